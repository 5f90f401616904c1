import re
from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from respvirus.io import plots
from respvirus.io.report import Report


class Page(HTMLParser):
    """A written report: its tags with their attributes, and the text directly within each."""

    def __init__(self, report, folder):
        super().__init__()
        report.write(folder / "report.html")
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.elements = []
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data.strip()

    def texts(self, tag):
        return [element["text"] for element in self.elements if element["tag"] == tag]


def curve(label):
    with plots.style():
        figure, axes = plots.new_figure(1, 1, height=2)
        axes[0, 0].plot([1, 30_000], marker="o", label=label)
        axes[0, 0].set_title(label)
        plots.legend(figure)
    return figure


def test_users_text_stays_text_everywhere(tmp_path):
    name = '<script>$x^$ & {title} 流感 id="a" url(#b)'
    frame = pd.DataFrame({name: [name]})
    report = Report(name, name)
    report.headline({name: name})
    for _ in range(3):
        report.section(name)
    report.text(name)
    report.table(frame, name)
    report.details(name, frame)
    report.figure(curve(name), name)
    page = Page(report, tmp_path)
    assert page.texts("script") == []
    for tag in ("title", "h1", "a", "dt", "dd", "h2", "p", "caption", "th", "td", "summary"):
        assert set(page.texts(tag)) == {name}
    assert page.texts("text").count(name) == 2


def test_the_page_refers_only_to_its_own_unique_ids(tmp_path):
    report = Report("Title")
    for _ in range(2):
        report.figure(curve("FluA"), "The same figure")
    page = Page(report, tmp_path)
    ids = [element["id"] for element in page.elements if "id" in element]
    targets = set(re.findall(r'(?:href="|src="|url\()([^")]*)', page.source))
    assert len(ids) == len(set(ids))
    assert targets
    assert targets <= {f"#{name}" for name in ids}
    assert "30,000" in page.texts("text")


def test_tables_show_numbers_for_reading(tmp_path):
    frame = pd.DataFrame(
        {
            "cases": pd.array([1234567, None], dtype="Int64"),
            "rate": [1234.56, 0.04],
            "share": [0.5, np.nan],
            "week": pd.to_datetime(["2024-02-01", None]),
        },
        index=pd.Index(["FluA", "RSV"], name="virus"),
    )
    report = Report("Title")
    report.table(frame)
    page = Page(report, tmp_path)
    assert page.texts("td") == [
        "FluA",
        "1,234,567",
        "1,234.56",
        "0.5",
        "2024-02-01",
        "RSV",
        "",
        "0.04",
        "",
        "",
    ]
    assert [
        element["text"] for element in page.elements if element["tag"] == "th" and "class" in element
    ] == [
        "cases",
        "rate",
        "share",
    ]


def test_logarithmic_ticks_are_plain_numbers(tmp_path):
    figure = curve("FluA")
    figure.axes[0].set_yscale("log")
    report = Report("Title")
    report.figure(figure, "")
    assert {"100", "10,000"} <= set(Page(report, tmp_path).texts("text"))


def test_a_legend_of_many_series_fits_above_the_panels():
    with plots.style():
        figure, axes = plots.new_figure(1, 2, height=3)
        for index in range(20):
            axes[0, 0].plot([0, 1], label=f"Influenza A, strain {index}")
        plots.legend(figure)
        box = figure.legends[0].get_window_extent()
    assert axes[0, 1].bbox.y1 < box.y0 < box.y1 <= figure.bbox.y1
    assert box.x1 <= figure.bbox.x1


def test_the_style_neither_takes_nor_leaves_settings():
    with mpl.rc_context({"text.usetex": True}):
        before = mpl.rcParams.copy()
        with plots.style():
            assert not mpl.rcParams["text.usetex"]
        assert dict.__eq__(mpl.rcParams, before)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 2)])
def test_axes_are_always_a_grid(shape):
    assert plots.new_figure(*shape, height=6, sharex=True)[1].shape == shape


def test_every_series_has_its_own_colour():
    assert len({plots.colour(index) for index in range(64)}) == 64
    assert plots.colour(1) == plots.COLOURS[1]
