"""Reports as readers get them: a file, opened in Chromium."""

import io
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

A4 = 672  # px, within the margins
# Whatever sticks out of the page or of its own box, and any chart's text that is too small to read.
CUT_OFF = """() => [...document.querySelectorAll("main, main :is(.table, p, dd, td, svg, svg text)")]
.filter(part => {
    const [own, box] = [part, part.ownerSVGElement ?? document.body].map(it => it.getBoundingClientRect());
    if (!own.width || getComputedStyle(part).opacity == 0) return false;
    const outside = own.left < box.left - 1 || own.right > box.right + 1;
    return outside || (part.tagName == "text" ? own.height < 7 : part.scrollWidth > part.clientWidth + 1);
}).map(part => part.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def pages(browser, results, study, tmp_path_factory):
    """A run's and a comparison's. Neither may ask for anything, nor raise an error or a dialog."""
    faults, opened = [], {}
    # West of Greenwich, a date that was read as UTC would show as the day before.
    with closing(
        browser.new_context(viewport={"width": 1100, "height": 900}, timezone_id="America/Lima")
    ) as context:
        context.set_default_timeout(120_000)
        context.on(
            "request",
            lambda r: r.url.endswith("/report.html") or r.url.startswith("blob:") or faults.append(r.url),
        )
        context.on("console", lambda message: faults.append(message.text))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        for name, result in ("run", results), ("compare", study):
            result.write(folder := tmp_path_factory.mktemp(name))
            opened[name] = page = context.new_page()
            page.goto((folder / "report.html").as_uri())
            page.locator("body[data-ready]").wait_for()
        yield opened
    assert faults == []


def saved(page, figure, form):
    with page.expect_download() as started:
        page.locator(f"[data-name={figure}]").get_by_role("button", name=form).click()
    assert started.value.suggested_filename == f"{figure}.{form.lower()}"
    return started.value.path().read_bytes()


def pointed_at(page, mark):
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(0, 0)
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(tip := page.locator("#vg-tooltip-element")).to_be_visible()
    return dict(zip(*(tip.locator(part).all_text_contents() for part in (".key", ".value")), strict=True))


def test_the_value_under_the_pointer_is_that_of_the_csv_and_of_the_results(pages, results):
    page = pages["run"]
    table = pd.read_csv(io.BytesIO(saved(page, "weekly", "CSV")), parse_dates=["Week beginning"])
    weekly = results.weekly(by=())
    assert table.to_numpy().tolist() == weekly[["week_start", "cases"]].to_numpy().tolist()
    for week in 0, 3, 8:
        tip = pointed_at(page, page.locator("[data-name=weekly] .mark-symbol path").nth(week))
        assert [pd.Timestamp(tip["Week beginning"]), float(tip["Cases"].replace(",", ""))] == [
            *table.iloc[week]
        ]


def test_a_mean_in_a_panel_is_exact_too(pages):
    page = pages["compare"]
    table = pd.read_csv(io.BytesIO(saved(page, "weekly_averted", "CSV"))).set_index(
        ["Scenario", "Week beginning"]
    )
    tip = pointed_at(page, page.locator("[data-name=weekly_averted] .mark-symbol path").nth(4))
    assert (tip["Scenario"], tip["Week beginning"]) == ("vaccine", "3 Oct 2022")
    shown = [float(tip[name].replace("−", "-").replace(",", "")) for name in table]
    assert shown == table.loc["vaccine", "2022-10-03"].tolist()


def test_a_figure_is_saved_with_its_title(pages, hostile):
    texts = list(ElementTree.fromstring(saved(pages["run"], "virus", "SVG")).itertext())
    assert {"Cases each week, by virus", "Influenza A"} <= set(texts)
    assert hostile.replace(" ", "") in "".join(texts).replace(" ", "")
    picture = np.array(Image.open(io.BytesIO(saved(pages["run"], "weekly", "PNG"))).convert("RGB"), int)
    assert picture.shape[1] > 1500 and (np.ptp(picture, axis=2) > 100).mean() > 0.002  # the curve's colour


def test_the_maps_slider_chooses_the_week(pages, results):
    page, figure = pages["run"], pages["run"].locator("[data-name=map]")
    figure.get_by_role("slider").press("Home")
    figure.get_by_role("slider").press("ArrowRight")
    expect(figure).to_contain_text("Week beginning 12 Sep 2022")
    tip = pointed_at(page, figure.locator(".mark-shape path").first)
    cases = results.weekly("district").query("district == 'North' and week == 2")["cases"].item()
    people = results.people("district").query("district == 'North'")["people"].item()
    assert (tip["District"], float(tip["Cases per 1,000"])) == ("North", round(1000 * cases / people, 2))
    assert "Week beginning 12 Sep 2022" in saved(page, "map", "SVG").decode()


def test_hostile_names_stay_text(pages, hostile):
    for page in pages.values():
        expect(page.get_by_role("heading", level=1)).to_contain_text(hostile)
        expect(page.locator("img")).to_have_count(0)
    page = pages["compare"]
    assert pointed_at(page, page.locator("[data-name=weekly] .mark-symbol.role-mark path").first)["Scenario"]
    assert pd.read_csv(io.BytesIO(saved(page, "weekly", "CSV")))["Scenario"][0] == f"'{hostile}"
    page = pages["run"]
    assert pointed_at(page, page.locator("[data-name=map] .mark-shape path").last)["District"] == hostile


@pytest.mark.parametrize("name", ["run", "compare"])
def test_it_reads_whole_on_paper_and_on_a_phone_and_has_no_barriers(pages, name, barriers):
    page = pages[name]
    page.bring_to_front()
    page.mouse.move(0, 0)
    count_folded = "window.folded = document.querySelectorAll('details:not([open])').length"
    page.evaluate(f"addEventListener('beforeprint', () => {count_folded})")
    assert page.pdf(format="A4").startswith(b"%PDF") and page.evaluate("folded") == 0
    # Printing lays the page out anew without waiting for scripts, so the charts stay as they were drawn.
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    narrow = page.add_style_tag(content=f"body {{ width: {A4}px }}")
    assert page.evaluate(CUT_OFF) == []
    narrow.evaluate("style => style.remove()")
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("body[data-ready='390']").wait_for()
    assert page.evaluate(CUT_OFF) == []
    assert barriers(page) == {}
