"""The frame of every report.html: one file that needs no network, where users' text stays text.

To report on a kind of result, write a module with two functions:

    def build_report(forecast) -> Report:
        report = Report("Forecast for Berlin", "made on 5 Jan 2026")
        report.answer("Cases will most likely peak in the week of 2 Feb 2026.")  # the answer comes first,
        report.warning("The model misses the last three weeks.")  # with any warning beside it
        report.headline({"Cases to come": 120_000})
        report.terms({"Case": "someone who stays at home with symptoms"})
        report.section("Week by week")
        chart = charts.curves(table, "Week beginning", "Cases", bands=[("Low", "High")], title="Weekly cases")
        report.figure(chart, "The band holds 95% of the runs.", name="weekly")
        report.table(overview(forecast))
        return report

    def overview(forecast) -> pd.DataFrame:  # the few rows that a notebook shows

Register the module in pyproject.toml's `respvirus.reports` entry points, and derive the result's class from
`respvirus.io.reporters.Reported`. `respvirus.io.charts` has the usual charts, and `respvirus.reports.words`
the shared definitions and the viruses' full names.
"""

import base64
import datetime as dt
import hashlib
import json
import math
import numbers
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

if TYPE_CHECKING:
    from respvirus.io.charts import Chart

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_NUMERIC_TEXT = re.compile(r"[-+]?\d[\d,.;\n]*%?(\s\(.*\))?")  # such as "1,200 (900 to 1,500)"


class Report:
    """A page built from top to bottom. Every string given to it is plain text, never markup.

    `charts` holds the chart of each figure by its name, in the page's order.
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.charts: dict[str, Chart] = {}
        self._title, self._subtitle = title, subtitle
        self._blocks: list[dict[str, Any]] = []

    def answer(self, sentences: str) -> None:
        """What the reader came for, in words and numbers. It goes first."""
        self._add("answer", text=sentences)

    def warning(self, sentences: str) -> None:
        """A reason to distrust the answer. It goes right after that."""
        self._add("warning", text=sentences)

    def headline(self, figures: Mapping[str, Any]) -> None:
        """A row of cards, each with a label and a number, date or short text."""
        self._add("headline", entries=[(label, shown(value)) for label, value in figures.items()])

    def terms(self, meanings: Mapping[str, str]) -> None:
        """Definitions, to stand where the terms first appear."""
        self._add("terms", entries=list(meanings.items()))

    def section(self, title: str) -> None:
        """A heading. Three or more get a list of contents."""
        self._add("section", text=title)

    def text(self, paragraph: str) -> None:
        """A paragraph."""
        self._add("text", text=paragraph)

    def table(self, frame: pd.DataFrame, caption: str = "") -> None:
        """A table. Its index is shown if it has a name or holds anything but integers."""
        self._add("table", columns=_columns(frame), caption=caption)

    def details(self, summary: str, frame: pd.DataFrame) -> None:
        """A table that stays folded under `summary` until the reader opens it, or prints."""
        self._add("details", columns=_columns(frame), summary=summary)

    def figure(self, chart: "Chart", caption: str = "", *, name: str = "") -> None:
        """Any Altair chart that has a title and a DataFrame. The page sets its width.

        The reader can save the chart, and that DataFrame as CSV. `name` names those files, and the chart
        in `.plot(name)`; it is made from the title unless given.
        """
        title = str(chart.title)
        name = name or re.sub(r"\W+", "_", title.lower()).strip("_")
        if name in self.charts:
            name = f"{name}_{len(self.charts) + 1}"
        self.charts[name] = chart
        self._add("figure", name=name, title=title, caption=caption)

    def write(self, path: str | Path) -> None:
        """Write the page to this file."""
        blocks = [
            block | {"content": _content(self.charts[block["name"]])} if block["kind"] == "figure" else block
            for block in self._blocks
        ]
        own = files(__package__).joinpath("templates/report.js").read_text(encoding="utf-8")
        scripts = [_vega(), own] if self.charts else [own]
        page = _TEMPLATES.get_template("report.html").render(
            title=self._title,
            subtitle=self._subtitle,
            blocks=blocks,
            scripts=map(Markup, scripts),
            allowed_scripts=" ".join(map(_script_hash, scripts)),
        )
        Path(path).write_text(page, encoding="utf-8", errors="replace")

    def _add(self, kind: str, **content: Any) -> None:
        number = 1 + sum(block["kind"] == kind for block in self._blocks)
        self._blocks.append({"kind": kind, "number": number, **content})


def table_html(frame: pd.DataFrame, caption: str = "") -> str:
    """A table alone, as reports show it."""
    return str(_TEMPLATES.get_template("table.html").module.table(_columns(frame), caption))  # type: ignore[attr-defined]


def shown(value: Any, decimals: int | None = None) -> str:
    """A value for reading: 12,300 or 0.0123 or 5 Jan 2026, and nothing for a blank."""
    if pd.isna(value) is True:
        return ""
    if _is_number(value):
        if isinstance(value, numbers.Integral):
            return f"{value:,}"
        return f"{value:z,.{_decimals([value]) if decimals is None else decimals}f}"
    if isinstance(value, dt.date):
        return f"{value.day} {value:%b %Y}"
    return str(value)


class _Column(NamedTuple):
    title: str
    cells: list[str]
    numeric: bool


def _columns(frame: pd.DataFrame) -> list[_Column]:
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    columns = []
    for name, column in frame.items():
        values = column.tolist()
        decimals = _decimals(values) if pd.api.types.is_float_dtype(column) else None
        cells = [shown(value, decimals) for value in values]
        numeric = any(cells) and all(_NUMERIC_TEXT.fullmatch(cell) for cell in cells if cell)
        columns.append(
            _Column(" ".join(map(str, name)) if isinstance(name, tuple) else str(name), cells, numeric)
        )
    return columns


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _decimals(values: list[Any]) -> int:
    """Places enough for three digits of the largest value and one of the smallest, less trailing zeros."""
    sizes = [abs(float(value)) for value in values if _is_number(value) and math.isfinite(value) and value]
    if not sizes:
        return 0
    most = max(0, 2 - math.floor(math.log10(max(sizes))), min(4, -math.floor(math.log10(min(sizes)))))
    return next(n for n in range(most + 1) if all(round(size, n) == round(size, most) for size in sizes))


def _content(chart: "Chart") -> dict[str, Any]:
    """What report.js draws from: the Vega-Lite specification, and its tables with the main one first."""
    import altair as alt  # only here, so that a notebook's table need not wait for it

    tables: dict[str, Any] = {}

    def set_aside(data: Any) -> Any:
        if not isinstance(data, pd.DataFrame):
            return data
        tables[name := f"table{len(tables)}"] = _rows(data)
        return {"name": name}

    alt.data_transformers.register("respvirus", set_aside)
    # Checking against the schema would take longer than all the rest, and a user's theme is for notebooks.
    with alt.data_transformers.enable("respvirus"), alt.theme.enable("none"):
        spec = chart.to_dict(validate=False)
    return {"title": spec.pop("title"), "spec": spec, "tables": tables}


def _rows(frame: pd.DataFrame) -> dict[str, Any]:
    """Numbers keep four decimals, as in the results' files, or six digits if they are below 1."""

    def rounded(column: pd.Series) -> pd.Series:
        small = column.map(lambda value: float(f"{value:.6g}"), na_action="ignore")
        return column.round(4).where(column.abs() >= 1, small).where(np.isfinite(column))

    floats = {name: rounded(column) for name, column in frame.select_dtypes("float").items()}
    text = frame.assign(**floats).to_json(
        orient="values", date_format="iso", date_unit="s", double_precision=15
    )
    # pandas writes 15 decimals, whose last can be noise.
    return {"columns": list(frame), "data": json.loads(text, parse_float=lambda n: float(f"{float(n):.15g}"))}


@cache
def _vega() -> str:
    """The scripts that hatch_build.py bundled."""
    if (script := distribution("respvirus").read_text("extra_metadata/vega.js")) is None:
        raise FileNotFoundError(
            "this installation lacks the scripts that draw reports. Run `uv sync --all-extras`."
        )
    return script


def _script_hash(script: str) -> str:
    """The page's security policy lets only scripts with these hashes run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
