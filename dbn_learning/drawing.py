"""Drawings of a network, from rows of the table of arcs."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from dbn_learning.layout import in_layers, in_rows
from respvirus.io import charts
from respvirus.io.charts import Chart
from respvirus.io.palette import COLOURS, INK

type Point = tuple[float, float]  # with y downwards

_KINDS = {  # with their colours and dashes
    "from its own past": ("#9aa4b0", [2, 2]),
    "from another's past": (COLOURS[1], [1, 0]),
    "within the slice": (COLOURS[0], [1, 0]),
    "direction not settled": (COLOURS[2], [6, 3]),
}
_WIDTH, _PIXELS = 9.0, 100  # of the layered drawing, whose layout is in inches; and pixels to an inch
_HALF_BOX = 0.11
_LONGEST_LABEL = 26


def draw_slices(names: Sequence[str], arcs: pd.DataFrame, drivers: Collection[str], title: str) -> Chart:
    """A row for each variable and a column for each slice. Arcs within slice t bow out to its right."""
    names = in_rows(names, list(zip(arcs["parent"], arcs["child"], strict=True)))
    y, lags = {name: row for row, name in enumerate(names)}, sorted({0, *arcs["lag"].tolist()})
    x = dict(zip(lags, np.linspace(1, 0, len(lags)).tolist(), strict=True))
    paths: list[list[Point]] = []
    for parent, lag, child in zip(arcs["parent"], arcs["lag"], arcs["child"], strict=True):
        start, end = y[parent], y[child]
        end += 0.22 * np.tanh((start - end) / 3)  # arcs that meet at a node arrive apart
        if lag:
            bend = 0.3 * (1 - x[lag])
            lift = 0.5 if parent == child and lag != lags[1] else 0  # over the slices between
            paths.append([(x[lag], start), (x[lag] + bend, start - lift), (1 - bend, end - lift), (1, end)])
        else:
            bow = 1.1 + 0.3 * abs(start - end) / len(names)
            paths.append([(1, start), (bow, start), (bow, end), (1, end)])
    axes = _axes((-0.04, max(1.04, *(at for path in paths for at, _ in path))), (len(names) - 0.5, -0.6))
    plain = {"title": None, "ticks": False, "domain": False, "labelColor": INK, "labelOverlap": False}
    slices = (
        f"{['t' if lag == 0 else f't − {lag}' for lag in lags]}[round((1 - datum.value) * {len(lags) - 1})]"
    )
    axes["x"]["axis"] = plain | {
        "values": list(x.values()),
        "labelExpr": slices,
        "orient": "top",
        "grid": False,
        "labelOverlap": True,
        "labelFlush": False,
    }
    labels = [_label(name, drivers) for name in names]
    axes["y"]["axis"] = plain | {
        "values": list(y.values()),
        "labelExpr": "variables[datum.value]",
        "grid": True,
    }
    nodes = pd.DataFrame(
        [(x[lag], y[name], name) for lag in lags for name in names], columns=["x", "y", "name"]
    )
    dot = {"type": "point", "filled": True, "color": INK, "size": 35, "opacity": 1}
    tips = [90 if lag else 270 for lag in arcs["lag"]]
    layers = [
        *_arcs(arcs, paths, tips, axes, gap=4),
        charts.layer(dot, axes | {"tooltip": {"field": "name"}}, nodes),
    ]
    height = int(np.clip(400 / len(names), 22, 50)) * len(names)
    return _whole(
        arcs, layers, title, 640, height, params=[alt.VariableParameter(name="variables", value=labels)]
    )


def draw_one_slice(arcs: pd.DataFrame, drivers: Collection[str], title: str) -> Chart:
    """Arcs of lag 0, with parents above their children."""
    pairs = list(zip(arcs["parent"], arcs["child"], strict=True))
    boxes = {name: max(0.6, 0.072 * len(_label(name, drivers)) + 0.2) for pair in pairs for name in pair}
    vertices, routes = in_layers(pairs, _WIDTH, boxes)
    at = {vertex: (x, 0.7 * layer) for vertex, (x, layer) in vertices.items()}
    paths = []
    for pair, route in zip(pairs, routes, strict=True):
        points = np.array([at[vertex] for vertex in route])
        for end, beside in ((0, 1), (-1, -2)):  # an arc meets a box on the side that it comes from
            points[end, 0] += 0.4 * boxes[pair[end]] * np.tanh((at[route[beside]][0] - points[end, 0]) / 1.5)
        path: list[Point] = [(points[0, 0], points[0, 1] + _HALF_BOX)]
        for (x0, y0), (x1, y1) in pairwise(points):
            path += [(x0, y0 + _HALF_BOX + 0.12), (x1, y1 - _HALF_BOX - 0.2)]
        paths.append([*path, (points[-1, 0], points[-1, 1] - _HALF_BOX)])
    nodes = pd.DataFrame(
        [(*at[name], _label(name, drivers), name) for name in boxes], columns=["x", "y", "label", "name"]
    )
    half = np.array(list(boxes.values())) / 2
    nodes = nodes.assign(
        left=nodes["x"] - half,
        right=nodes["x"] + half,
        top=nodes["y"] - _HALF_BOX,
        bottom=nodes["y"] + _HALF_BOX,
    )
    across = [*nodes["left"], *nodes["right"], *(x for path in paths for x, _ in path)]
    axes = _axes((min(across), max(across)), (nodes["bottom"].max(), -_HALF_BOX))
    corners = {"x": axes["x"] | {"field": "left"}, "x2": {"field": "right"}}
    corners |= {"y": axes["y"] | {"field": "top"}, "y2": {"field": "bottom"}}
    layers = [
        *_arcs(arcs, paths, [180] * len(paths), axes, gap=0),
        charts.layer({"type": "rect", "fill": "#eef3f8", "stroke": "#aab3bd"}, corners, nodes),
        charts.layer(
            {"type": "text", "color": INK},
            axes | {"text": {"field": "label"}, "tooltip": {"field": "name"}},
            nodes,
        ),
    ]
    width, height = _PIXELS * np.ptp(across), _PIXELS * (nodes["bottom"].max() + _HALF_BOX)
    return _whole(
        arcs, layers, title, round(width), round(height), usermeta={"fixedWidth": True, "longestSeries": 21}
    )


def _label(name: str, drivers: Collection[str]) -> str:
    half = _LONGEST_LABEL // 2
    short = name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"
    return f"{short} (driver)" if name in drivers else short


def _axes(x: tuple[float, float], y: tuple[float, float]) -> dict[str, Any]:
    return {
        name: {"field": name, "type": "quantitative", "axis": None}
        | {"scale": {"domain": list(map(float, domain)), "nice": False, "zero": False}}
        for name, domain in (("x", x), ("y", y))
    }


def _arcs(
    arcs: pd.DataFrame, paths: list[list[Point]], tips: list[int], axes: dict[str, Any], gap: int
) -> list[alt.Chart]:
    """Curves that follow `paths`, and arrowheads that point `tips` degrees from up, `gap` pixels short."""
    lagged, own = arcs["lag"] > 0, arcs["parent"] == arcs["child"]
    kinds = np.select([own, lagged, arcs["settled"]], list(_KINDS)[:3], list(_KINDS)[3])
    shown = arcs.filter(["parent", "lag", "child", "strength", "confidence"])
    width = 0.6 + 2.5 * arcs.get("confidence", 0.63) ** 2
    rows = shown.assign(kind=kinds, width=width, tip=tips).reset_index(drop=True).reset_index(names="arc")
    points = [(arc, step, *point) for arc, path in enumerate(paths) for step, point in enumerate(path)]
    points_of_arcs = pd.DataFrame(points, columns=["arc", "step", "x", "y"]).round(3).merge(rows)
    used = [kind for kind in _KINDS if kind in kinds]
    by_kind = {
        "field": "kind",
        "type": "nominal",
        "legend": {"title": None, "symbolType": "stroke", "symbolSize": 700},
    }
    colour, dash = ({"scale": {"domain": used, "range": [_KINDS[kind][i] for kind in used]}} for i in (0, 1))
    line = {
        "color": by_kind | colour,
        "strokeDash": by_kind | dash,
        "strokeWidth": {"field": "width", "type": "quantitative", "scale": None},
        "detail": {"field": "arc"},
        "order": {"field": "step", "type": "quantitative"},
    }
    head = {
        "fill": by_kind | colour | {"field": "head", "legend": None},
        "angle": {"field": "tip", "type": "quantitative", "scale": None},
    }
    ends = points_of_arcs.drop_duplicates("arc", keep="last").assign(head=kinds)  # apart from the legend
    arrow = {"type": "point", "shape": f"M0 {gap}l3.5 9h-7z", "size": 4, "strokeWidth": 0, "opacity": 1}
    tooltip = {"tooltip": charts.tooltip(shown)}
    return [
        charts.layer({"type": "line", "interpolate": "basis"}, axes | line | tooltip, points_of_arcs),
        charts.layer(arrow, axes | head | tooltip, ends[ends["kind"] != list(_KINDS)[3]]),
    ]


def _whole(
    arcs: pd.DataFrame, layers: list[alt.Chart], title: str, width: int, height: int, **more: Any
) -> Chart:
    """The arcs themselves are the chart's table, and so what a reader saves."""
    more = {"usermeta": {"longestSeries": 21}} | more
    return alt.LayerChart(data=arcs, layer=layers, title=title, width=width, height=height, **more)
