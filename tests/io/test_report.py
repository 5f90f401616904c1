from html.parser import HTMLParser

import numpy as np
import pandas as pd

from respvirus.io.palette import COLOURS, colour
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
        "1 Feb 2024",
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


def test_every_series_has_its_own_colour():
    assert len({colour(index) for index in range(64)}) == 64
    assert colour(1) == COLOURS[1]
