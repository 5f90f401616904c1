"""The page as users get it: the command, and Chromium."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

COMMAND = os.environ.get("RESPVIRUS_COMMAND") or Path(sys.executable).with_name("respvirus")
PICTURES = ("Town map", "Contact graph", "Infected, by virus", "Infected, by age")
PATIENCE = 120_000  # ms; other tests run beside these
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def offline():
    """Solara fetches the scripts that solara-assets lacks. Here it cannot, so the lack shows."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield os.environ | {"SOLARA_ASSETS_CDN": f"http://127.0.0.1:{closed.getsockname()[1]}/"}


@pytest.fixture(scope="module")
def address(browser, study, offline):
    command = [COMMAND, "serve", study, "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    with subprocess.Popen(command, env=offline, **output) as server:
        try:
            yield next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            server.send_signal(signal.SIGINT)
        assert server.communicate(timeout=20)[0] == "respvirus: interrupted.\n"


@pytest.fixture(scope="module")
def context(browser, address):
    """Every request must go to our own server, and succeed."""
    faults = []
    with closing(browser.new_context(viewport={"width": 1500, "height": 1100})) as context:
        context.set_default_timeout(PATIENCE)
        context.on("request", lambda r: r.url.startswith((address, "blob:")) or faults.append(r.url))
        context.on("response", lambda r: r.status < 400 or faults.append(r.url))
        context.on("weberror", lambda error: faults.append(error.error))
        yield context
    assert faults == []


def open_tab(context, address):
    tab = context.new_page()
    tab.goto(address)
    expect(tab.locator(".today")).to_contain_text("Day 0 of 365")
    return tab


def reach(tab, target):
    """Move the focus there with the Tab key alone."""
    target.wait_for()
    handle = target.element_handle()
    next_key = """it => it == document.activeElement ? ""
        : document.activeElement.compareDocumentPosition(it) & Node.DOCUMENT_POSITION_PRECEDING
        ? "Shift+Tab" : "Tab" """
    for _ in range(150):
        if not (key := handle.evaluate(next_key)):
            return target
        tab.keyboard.press(key)
    pytest.fail(f"the keyboard cannot reach {target}")


def press(tab, button):
    expect(target := tab.get_by_role("button", name=button, exact=True)).to_be_enabled()
    reach(tab, target)
    tab.keyboard.press("Enter")


def unfold(tab, title):
    reach(tab, tab.locator("summary", has_text=title))
    tab.keyboard.press("Enter")


def step_to(tab, first, last):
    for day in range(first, last + 1):
        press(tab, "Step")
        expect(tab.locator(".today")).to_contain_text(f"Day {day} of")


def enter(tab, label, text):
    field = reach(tab, tab.get_by_role("textbox", name=label, exact=True))
    tab.keyboard.press("Control+A")
    tab.keyboard.press("Delete")
    tab.keyboard.type(text + "\n")
    return field


def choose(tab, label, option):
    reach(tab, tab.get_by_role("combobox", name=label))
    tab.keyboard.type(option)


def add(tab, label, option):
    choose(tab, label, option)
    press(tab, label)


def pixels(tab):
    """Of each picture, as the browser has painted it."""
    tab.mouse.move(0, 0)
    screen = np.array(Image.open(io.BytesIO(tab.screenshot())).convert("RGB"), int)
    painted = {}
    for name in PICTURES:
        box = {key: round(value) for key, value in tab.get_by_role("img", name=name).bounding_box().items()}
        painted[name] = part = screen[box["y"] :, box["x"] :][: box["height"], : box["width"]]
        assert min(part.shape[:2]) > 100, name
        assert (part.min(axis=2) < 245).mean() > 0.01, name
    return painted


def coloured(part):
    return (np.ptp(part, axis=2) > 60).sum()


def changes(tab, action, pictures=("Infected, by virus",)):
    """Each picture arrives in a message of its own."""
    before = {name: tab.get_by_role("img", name=name).inner_html() for name in pictures}
    action()
    is_new = "([name, old]) => document.querySelector(`[aria-label='${name}']`).innerHTML != old"
    for name, old in before.items():
        tab.wait_for_function(is_new, arg=[name, old])


def download(tab, button):
    with tab.expect_download() as started:
        press(tab, button)
    return started.value.path().read_bytes()


def test_a_lesson_by_keyboard_alone(context, address, study, tmp_path, barriers):
    tab = open_tab(context, address)
    for words in ("Mon 5 September 2022", "1.0 °C", "school open", "among 2,000"):
        expect(tab.locator(".today")).to_contain_text(words)
    expect(tab.get_by_text("The key agents is not used")).to_be_visible()
    expect(tab.locator(".key", has_text="<b>&")).to_be_visible()
    first = pixels(tab)

    step_to(tab, 1, 7)
    expect(tab.locator(".today")).to_contain_text("school closed")
    stepped = pixels(tab)
    for name in ("Town map", "Infected, by virus", "Infected, by age"):
        assert coloured(stepped[name]) > coloured(first[name]), name

    # So many that the chosen class has infected pupils too.
    unfold(tab, "Introductions")
    changes(tab, lambda: enter(tab, "People infected", "1200"), PICTURES)
    changed = pixels(tab)
    for name in PICTURES:
        assert not np.array_equal(changed[name], stepped[name]), name
    assert coloured(changed["Contact graph"]) > coloured(stepped["Contact graph"])
    expect(tab.locator(".today")).to_contain_text("Day 7 of")

    expect(tab.locator(".verdict")).to_contain_text("more than chance alone is likely to make")
    assert tab.locator(".curve.earlier").count() == 6  # the total, four ages, and beds
    expect(tab.get_by_role("columnheader", name="Earlier")).to_be_visible()

    field = enter(tab, "People infected", "")
    expect(field).to_have_accessible_description(re.compile("Write a whole number.*Nothing was changed"))
    expect(field).to_have_value("")
    field = enter(tab, "Seed", "1,5")
    expect(field).to_have_accessible_description(re.compile("Write a whole number"))
    expect(field).to_have_value("1,5")

    choose(tab, "Constants of", "Novel")
    expect(tab.get_by_role("textbox", name="Response to warmth")).to_have_count(0)  # its own rule has none
    unfold(tab, "More constants")
    expect(tab.get_by_role("textbox", name="Load")).to_have_value("6")
    reach(tab, tab.get_by_role("slider", name="Transmissibility"))
    changes(tab, lambda: tab.keyboard.press("End"))
    expect(tab.get_by_role("textbox", name="Transmissibility")).to_have_value("5")
    reach(tab, tab.get_by_role("checkbox", name="Rhinovirus"))
    changes(tab, lambda: tab.keyboard.press("Space"))
    add(tab, "Add an intervention", "Vaccination")
    expect(tab.get_by_role("row", name="Doses")).to_contain_text(re.compile("1,000|999"))
    enter(tab, "Ages", "3-14")
    expect(tab.get_by_role("row", name="Doses")).not_to_contain_text(re.compile("1,000|999"))
    field = enter(tab, "Coverage", "50")
    expect(field).to_have_accessible_description(re.compile(r"^50\S* is not allowed"))
    assert barriers(tab) == {}
    tab.keyboard.press("Tab")
    tab.wait_for_timeout(1100)  # after which typing in a list starts afresh
    add(tab, "Add an intervention", "Warming")
    expect(tab.get_by_role("textbox", name="Degrees")).to_have_value("2")

    other = open_tab(context, address)
    expect(other.get_by_role("checkbox", name="Rhinovirus")).to_be_checked()
    step_to(other, 1, 1)
    tab.bring_to_front()
    step_to(tab, 8, 9)
    expect(tab.locator(".today")).to_contain_text("4.0 °C")  # 2 in the weather's file

    (tmp_path / "town.toml").write_bytes(download(tab, "Scenario"))
    archive = zipfile.ZipFile(io.BytesIO(download(tab, "Results")))
    shutil.copy(study.with_name("town_study.py"), tmp_path)
    subprocess.run([COMMAND, "run", "town.toml"], cwd=tmp_path, check=True)
    daily = tmp_path / "results" / "daily.csv"
    assert archive.read("daily.csv") == daily.read_bytes()
    infections = pd.read_csv(daily)["infections"].sum()
    expect(tab.locator(".today p", has_text="infections").locator("b")).to_have_text(f"{infections:,.0f}")

    enter(tab, "Days", "14")
    expect(tab.locator(".today")).to_contain_text("Day 9 of 14")
    press(tab, "▶")
    expect(tab.locator(".today")).to_contain_text("Day 14 of 14")
    enter(tab, "Days", "20")
    expect(tab.locator(".today")).to_contain_text("Day 14 of 20")
    step_to(tab, 15, 15)
    press(tab, "Reset")
    expect(tab.locator(".today")).to_contain_text("Day 0 of 20")
    expect(tab.get_by_role("checkbox", name="Rhinovirus")).not_to_be_checked()

    press(other, "▶")  # the server must stop even so
    expect(other.locator(".today")).not_to_contain_text("Day 1 of")


def test_a_tablet_and_a_pointer(context, address):
    tab = open_tab(context, address)
    tab.set_viewport_size({"width": 768, "height": 1024})
    tab.locator("[data-place]").last.click()
    expect(tab.get_by_role("combobox", name="Who meets whom").locator("option:checked")).to_contain_text(
        "Household"
    )
    for part in tab.get_by_role("button", name="▶"), tab.get_by_text("Mon 5 September 2022"):
        expect(part).to_be_in_viewport(ratio=1)
    for count in 2, 3:
        tab.get_by_role("button", name="Add an intervention").click()
        expect(tab.locator(".entry:visible")).to_have_count(count)
    # So slowly that the next entry's button has moved under the pointer.
    tab.get_by_role("button", name="Remove School closure").first.hover()
    for click in 1, 2:
        tab.mouse.down(click_count=click), tab.mouse.up(click_count=click)
        expect(tab.locator(".entry:visible")).to_have_count(2)
    tab.get_by_role("button", name="Step").click()
    expect(tab.locator(".today")).to_contain_text("Day 1 of")
    expect(tab.locator(".entry:visible")).to_have_count(2)


def test_only_its_own_page_is_served(address):
    own = urlsplit(address)
    assert own.hostname == "127.0.0.1"
    handshake = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Origin": "http://elsewhere.invalid",
    }
    for path, headers, status in [
        ("/", {}, 200),
        ("/", {"Host": "elsewhere.invalid"}, 400),
        ("/jupyter/api/kernels/1/channels", handshake, 403),
    ]:
        with closing(HTTPConnection(own.netloc)) as connection:
            connection.request("GET", path, headers=headers)
            assert connection.getresponse().status == status
