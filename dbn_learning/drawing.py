"""A network's slices side by side: a row for each variable, and a column for each slice."""

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from respvirus.io.plots import COLOURS, WIDTH, style

EARLIER, SAME, UNSETTLED, OWN_PAST = COLOURS[1], COLOURS[0], COLOURS[2], "#b4bcc6"
_LETTER, _LONGEST = 0.078, 30  # inches a character; characters in a label


def arrange(names: list[str], arcs: pd.DataFrame) -> list[str]:
    """The variables in an order that keeps arcs short, with joined groups together, largest first."""
    graph = nx.Graph()
    graph.add_nodes_from(range(len(names)))
    graph.add_edges_from((names.index(a), names.index(b)) for a, b in arcs[["parent", "child"]].to_numpy())
    order: list[int] = []
    for group in sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True):
        joined = nx.to_numpy_array(graph, group)
        # The Laplacian's second eigenvector puts neighbours near each other.
        vectors = np.linalg.eigh(np.diag(joined.sum(1)) - joined)[1]
        order += [group[i] for i in np.argsort(vectors[:, min(1, len(group) - 1)].round(9), kind="stable")]
    return [names[i] for i in order]


def draw_slices(names: list[str], arcs: pd.DataFrame, now: str, drivers: list[str]) -> Figure:
    """Lagged arcs run across to the slice titled `now`, and those within it bow out to its right."""
    pitch = float(np.clip(4.5 / len(names), 0.25, 0.55))
    height = pitch * len(names) + 0.95
    y = {name: height - 0.85 - pitch * (row + 0.5) for row, name in enumerate(names)}
    labels = [name if len(name) <= _LONGEST else name[: _LONGEST - 1] + "…" for name in names]
    box = max(0.6, _LETTER * max(map(len, labels)) + 0.2)
    lags = sorted({*arcs["lag"].tolist()} - {0}, reverse=True)
    right = WIDTH * 0.68 if lags else 1.0 + box
    x = dict(zip([0, *lags[::-1]], np.linspace(right - box, box + 0.1, len(lags) + 1).tolist(), strict=True))

    t = np.linspace(0, 1, 32)[:, None]
    curves, colours, widths, heads, head_colours = [], [], [], [], []
    same_slice = arcs[arcs["lag"] == 0]
    longest = max((abs(y[a] - y[b]) for a, b in same_slice[["parent", "child"]].to_numpy()), default=1)
    for arc in arcs.sort_values("lag", kind="stable", ascending=False).itertuples():
        start, end = y[arc.parent], y[arc.child]
        # Arcs that meet at one node arrive apart.
        shift = 0.07 * np.tanh((start - end) / (3 * pitch))
        if arc.lag:
            colour = OWN_PAST if arc.parent == arc.child else EARLIER
            left, bend = x[arc.lag] + 0.06, (x[0] - x[arc.lag]) * 0.4
            # An arc from further back passes above the slices between.
            lift = 0.6 * pitch * (arc.parent == arc.child and arc.lag != lags[-1])
            points = [
                (left, start),
                (left + bend, start + lift),
                (x[0] - bend, end + lift),
                (x[0], end + shift),
            ]
        else:
            colour = SAME if arc.settled else UNSETTLED
            bow = right + 0.25 + min(WIDTH - right, 1.5 * longest) * (abs(start - end) / longest) ** 0.7
            points = [(right, start - shift), (bow, start - shift), (bow, end + shift), (right, end + shift)]
        p = np.array(points)
        curves.append(
            (1 - t) ** 3 * p[0] + 3 * (1 - t) ** 2 * t * p[1] + 3 * (1 - t) * t**2 * p[2] + t**3 * p[3]
        )
        colours.append(colour)
        widths.append(0.3 + 1.5 * arc.confidence if "confidence" in arcs else 1.2)
        if arc.settled:
            back = -0.1 if arc.lag else 0.1
            heads.append(p[3] + [(0, 0), (back, 0.035), (back, -0.035)])
            head_colours.append(colour)

    with style():
        figure = Figure(figsize=(WIDTH, height))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height))
        axes.set_axis_off()
        dashes = [(0, (3, 1.5)) if colour == UNSETTLED else "solid" for colour in colours]
        axes.add_collection(
            LineCollection(curves, colors=colours, linewidths=widths, linestyles=dashes or "solid")
        )
        axes.add_collection(PolyCollection(heads, facecolors=head_colours, linewidths=0, zorder=3))
        corners = np.array([(0, -0.1), (box, -0.1), (box, 0.1), (0, 0.1)])
        fills = ["#fdf0d5" if name in drivers else "#eef3f8" for name in names]
        boxes = [corners + np.array([x[0], y[name]]) for name in names]
        axes.add_collection(PolyCollection(boxes, facecolors=fills, edgecolors="#aab3bd", linewidths=0.6))
        for name, label in zip(names, labels, strict=True):
            axes.text(x[0] + box / 2, y[name], label, ha="center", va="center_baseline", size=8.5)
            if lags:
                axes.text(x[lags[0]] - 0.12, y[name], label, ha="right", va="center_baseline", size=8.5)
        for lag in lags:
            axes.plot([x[lag]] * len(y), list(y.values()), "o", color="#5b6775", markersize=5)
            axes.text(x[lag], height - 0.7, f"{now} − {lag}", ha="center", weight="bold")
        axes.text(x[0] + box / 2, height - 0.7, now, ha="center", weight="bold")
        meanings = {
            OWN_PAST: "from its own past",
            EARLIER: "from another's past",
            SAME: "within the slice",
            UNSETTLED: "within the slice, direction not settled",
        }
        keys = [
            Line2D([], [], color=colour, label=label, linestyle="--" if colour == UNSETTLED else "-")
            for colour, label in meanings.items()
            if colour in colours
        ]
        figure.legend(handles=keys, loc="upper left", ncols=4)
    return figure
