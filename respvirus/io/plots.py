"""The house style of figures. Nothing here uses pyplot or leaves a global setting changed."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

# Okabe and Ito's palette without its yellow, which is faint on white, then Paul Tol's.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#882255",
    "#999933", "#555555", "#EE8866", "#225522", "#AA4499", "#44BB99", "#664400", "#AAAAAA",
)  # fmt: skip

WIDTH = 10.0  # inches: the width of the report's column
_INK, _MUTED = "#1d2733", "#5b6775"
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab3bd",
    "axes.formatter.limits": (-5, 10),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": _MUTED,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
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
    "text.color": _INK,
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
    left, right, top, bottom, across, down = 0.85, 0.15, 0.35, 0.5, 0.75, 0.7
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
    with style():
        figure.legend(handles, labels, loc="lower left", bbox_to_anchor=(0.075, 0.99), ncols=per_row)
