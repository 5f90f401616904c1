"""Drawings of a network, from rows of the table of arcs. All lengths are in inches."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dbn_learning.layout import in_layers, in_rows
from respvirus.io.plots import COLOURS, WIDTH, style

type Point = tuple[float, float]

_MEANINGS: dict[str, tuple[str, Any]] = {
    "from its own past": ("#b4bcc6", "solid"),
    "from another's past": (COLOURS[1], "solid"),
    "within the slice": (COLOURS[0], "solid"),
    "within the slice, direction not settled": (COLOURS[2], "dashed"),
}
_HALF_BOX = 0.11
_LONGEST_LABEL = 30


def _label(name: str) -> str:
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def _box_width(name: str) -> float:
    return max(0.6, sum(0.066 if letter.islower() else 0.078 for letter in _label(name)) + 0.2)


def _curve(*points: Point) -> np.ndarray:
    """A cubic Bézier curve."""
    t = np.linspace(0, 1, 24)[:, None]
    return np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3]) @ np.array(points)


class _Canvas:
    def __init__(self, height: float) -> None:
        self.figure = Figure(figsize=(WIDTH, height))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, x: float, y: float, text: str, ha: str = "center", weight: str = "normal") -> None:
        self.axes.text(x, y, text, ha=ha, va="center_baseline", size=8.5, weight=weight)

    def boxes(self, centres: dict[str, Point], widths: dict[str, float], drivers: Collection[str]) -> None:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        fills = ["#fdf0d5" if name in drivers else "#eef3f8" for name in centres]
        shapes = [corners * (widths[name] / 2, _HALF_BOX) + centre for name, centre in centres.items()]
        self.axes.add_collection(
            PolyCollection(shapes, facecolors=fills, edgecolors="#aab3bd", linewidths=0.6)
        )
        for name, centre in centres.items():
            self.text(*centre, _label(name))

    def arcs(self, arcs: pd.DataFrame, paths: list[np.ndarray]) -> None:
        lagged, own, settled = arcs["lag"] > 0, arcs["parent"] == arcs["child"], arcs["settled"]
        widths = 0.4 + 2 * arcs.get("confidence", pd.Series(0.63, arcs.index)) ** 2
        keys = []
        kinds = (own, lagged & ~own, ~lagged & settled, ~settled)
        for (meaning, (colour, line)), rows in zip(_MEANINGS.items(), kinds, strict=True):
            if lines := [paths[row] for row in np.flatnonzero(rows)]:
                keys.append(Line2D([], [], color=colour, linestyle=line, label=meaning))
                self.axes.add_collection(
                    LineCollection(lines, colors=colour, linewidths=widths[rows], linestyles=line)
                )
                if line == "solid":
                    heads = list(map(_arrowhead, lines))
                    self.axes.add_collection(PolyCollection(heads, facecolors=colour, zorder=3))
        self.figure.legend(handles=keys, loc="upper left", ncols=len(_MEANINGS))


def _arrowhead(path: np.ndarray) -> np.ndarray:
    back = path - path[-1]
    along = back[np.flatnonzero(np.hypot(*back.T) > 0.08)[-1]]
    along *= 0.1 / np.hypot(*along)
    across = along[::-1] * (0.35, -0.35)
    return path[-1] + np.array([(0, 0), along + across, along - across])


def draw_slices(names: Sequence[str], arcs: pd.DataFrame, drivers: Collection[str]) -> Figure:
    """A row for each variable and a column for each slice. Arcs within slice t bow out to its right."""
    names = in_rows(names, list(zip(arcs["parent"], arcs["child"], strict=True)))
    pitch, box = float(np.clip(4 / len(names), 0.26, 0.55)), max(map(_box_width, names))
    y = {name: 0.8 + pitch * (row + 0.5) for row, name in enumerate(names)}
    lags, right = sorted({0, *arcs["lag"].tolist()}), 0.78 * WIDTH
    x = dict(zip(lags, np.linspace(right - box, box + 0.1, len(lags)).tolist(), strict=True))
    paths = []
    for parent, lag, child in zip(arcs["parent"], arcs["lag"], arcs["child"], strict=True):
        start, end = y[parent], y[child]
        shift = 0.09 * np.tanh((start - end) / (3 * pitch))  # arcs that meet at a node arrive apart
        if lag:
            bend = 0.35 * (x[0] - x[lag])
            lift = 0.6 * pitch * (parent == child and lag != lags[1])  # over the slices between
            middle = (x[lag] + bend, start - lift), (x[0] - bend, end + shift - lift)
            paths.append(_curve((x[lag], start), *middle, (x[0], end + shift)))
        else:
            bow = right + min(WIDTH - right, 0.3 + 0.6 * abs(start - end))
            start, end = start - shift, end + shift
            paths.append(_curve((right, start), (bow, start), (bow, end), (right, end)))
    with style():
        canvas = _Canvas(pitch * len(names) + 0.9)
        canvas.arcs(arcs, paths)
        canvas.boxes({name: (x[0] + box / 2, y[name]) for name in names}, dict.fromkeys(names, box), drivers)
        canvas.text(x[0] + box / 2, 0.65, "t", weight="bold")
        starts = [path[0] for path, lag in zip(paths, arcs["lag"], strict=True) if lag]
        canvas.axes.plot(*np.transpose(starts), "o", color="#5b6775", markersize=5)
        for lag in lags[1 :: 1 + len(lags) // 13]:  # as many as have room
            canvas.text(x[lag], 0.65, f"t − {lag}", weight="bold")
        for name in names:
            canvas.text(x[lags[-1]] - 0.12, y[name], _label(name), ha="right")
    return canvas.figure


def draw_one_slice(arcs: pd.DataFrame, drivers: Collection[str]) -> Figure:
    """Arcs of lag 0, with parents above their children."""
    pairs = list(zip(arcs["parent"], arcs["child"], strict=True))
    boxes, pitch = {name: _box_width(name) for pair in pairs for name in pair}, 0.7
    vertices, routes = in_layers(pairs, WIDTH, boxes)
    at = {vertex: (x, 0.6 + pitch * layer) for vertex, (x, layer) in vertices.items()}
    paths = []
    for pair, route in zip(pairs, routes, strict=True):
        points = np.array([at[vertex] for vertex in route])
        for end, beside in ((0, 1), (-1, -2)):  # an arc meets a box on the side that it comes from
            points[end, 0] += 0.4 * boxes[pair[end]] * np.tanh((at[route[beside]][0] - points[end, 0]) / 1.5)
        pieces = []
        for (x0, y0), (x1, y1) in pairwise(points):
            top, bottom = y0 + _HALF_BOX, y1 - _HALF_BOX
            pieces.append(_curve((x0, top), (x0, top + 0.2), (x1, bottom - 0.28), (x1, bottom)))
        paths.append(np.vstack(pieces))
    with style():
        canvas = _Canvas(max(y for _, y in at.values()) + 0.25)
        canvas.arcs(arcs, paths)
        canvas.boxes(
            {vertex: point for vertex, point in at.items() if isinstance(vertex, str)}, boxes, drivers
        )
    return canvas.figure
