"""The house style of figures. Nothing here uses pyplot or leaves a global setting changed."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatterMathtext, MaxNLocator, NullFormatter, ScalarFormatter

# Okabe and Ito's palette without its yellow, which is faint on white, then Paul Tol's.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#882255",
    "#999933", "#555555", "#EE8866", "#225522", "#AA4499", "#44BB99", "#664400", "#AAAAAA",
)  # fmt: skip

WIDTH = 10.0  # inches: the width of the report's column
INK, _MUTED = "#1d2733", "#5b6775"
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab3bd",
    "axes.formatter.limits": (-5, 10),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": _MUTED,
    "axes.prop_cycle": cycler(color=COLOURS),  # Under Solara, text here is not parsed.
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # Left to itself, matplotlib measures every tick to place a title.
    "axes.xmargin": 0.01,
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": "#e4e8ec",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # Text stays text: quick to write, searchable, and in any script.
    "svg.hashsalt": "respvirus",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": "#aab3bd",
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
    "ytick.left": False,
}


def colour(index: int) -> str:
    """The colour of a series. Past the palette's end it comes round again, paler each time."""
    lap, place = divmod(index, len(COLOURS))
    red, green, blue = 1 - (1 - np.array(mpl.colors.to_rgb(COLOURS[place]))) / (1 + 0.6 * lap)
    return mpl.colors.to_hex((red, green, blue)).upper()


@contextmanager
def style() -> Iterator[None]:
    """Draw in the house style, whatever the user's own settings are."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class _Grouped(ScalarFormatter):
    """Tick labels with thousands separators."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        label = super().__call__(x, pos)
        return f"{int(label):,}" if label.isdecimal() else label


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float, **subplots_kw: Any
) -> tuple[Figure, np.ndarray]:
    """A figure as wide as the report and `height` inches high, and its axes as a 2-D array.

    Margins are fixed, with room for titles, ticks and axis labels, because a layout engine draws everything
    twice. For long tick labels, pass `gridspec_kw={"left": 0.2}` or the like.
    """
    left, right, top, bottom, down = 0.9, 0.15, 0.3, 0.5, 0.7
    across = 0.3 if subplots_kw.get("sharey") in (True, "all", "row") else 0.85
    panel_width = max(0.3, (WIDTH - left - right - across * (columns - 1)) / columns)
    panel_height = max(0.3, (height - top - bottom - down * (rows - 1)) / rows)
    with style():
        figure = Figure(figsize=(WIDTH, height))
        figure.subplots_adjust(
            left=left / WIDTH,
            right=1 - right / WIDTH,
            top=1 - top / height,
            bottom=bottom / height,
            wspace=across / panel_width,
            hspace=down / panel_height,
        )
        axes = figure.subplots(rows, columns, squeeze=False, **subplots_kw)
        for panel in axes.flat:
            # Ticks are most of a panel's cost.
            panel.yaxis.set_major_locator(MaxNLocator(4 if panel_height < 2 else 6, steps=[1, 2, 5, 10]))
            panel.yaxis.set_major_formatter(_Grouped())
    return figure, axes


def legend(figure: Figure, source: Axes | None = None) -> None:
    """Put the labelled series of `source`, or else of the first panel, in rows above the whole figure."""
    handles, labels = (source or figure.axes[0]).get_legend_handles_labels()
    inches_each = 0.65 + 0.075 * max(map(len, labels), default=0)
    per_row = max(1, math.floor((WIDTH - 1) / inches_each))
    lines = math.ceil(len(labels) / per_row)
    if not lines:
        return
    # The figure grows by the legend's height, and its panels keep their size.
    before = figure.get_figheight()
    figure.set_figheight(before + 0.19 * lines)
    shrink = before / figure.get_figheight()
    for panel in figure.axes:
        box = panel.get_position(original=True)
        panel.set_position((box.x0, box.y0 * shrink, box.width, box.height * shrink))
    corner = (figure.subplotpars.left, 1)
    with style():
        columns = math.ceil(len(labels) / lines)
        figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, ncols=columns, borderpad=0)


def to_svg(figure: Figure) -> str:
    """The figure as SVG that is the same on every run, with its ticks fitted to its panels."""
    buffer = io.StringIO()
    with style():
        for panel in figure.axes:
            _fit_ticks(panel)
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return buffer.getvalue()


def _fit_ticks(panel: Axes) -> None:
    for axis in (panel.xaxis, panel.yaxis):
        # Logarithmic ticks are written in mathtext, which the style turns off.
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter("{x:,.10g}")
            narrow = max(axis.get_view_interval()) < 10 * min(axis.get_view_interval())
            axis.set_minor_formatter("{x:,.10g}" if narrow else NullFormatter())
    # The default for dates is a dozen ticks, however narrow the panel.
    locator, formatter = panel.xaxis.get_major_locator(), panel.xaxis.get_major_formatter()
    if isinstance(locator, AutoDateLocator) and isinstance(formatter, ConciseDateFormatter):
        room = max(5, int(panel.get_position().width * WIDTH / 0.45))
        locator.minticks = 2
        locator.maxticks = {unit: min(most, room) for unit, most in locator.maxticks.items()}


def inline_svg(figure: Figure, prefix: str) -> str:
    """The figure as an element of a page, where its ids begin with `prefix`."""
    svg = to_svg(figure)
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1)
    reference = re.compile(r' id="|href="#|url\(#')
    return re.sub(r"<[^>]+>", lambda tag: reference.sub(rf"\g<0>{prefix}", tag[0]), svg)
