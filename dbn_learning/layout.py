"""Where a drawing puts the variables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

import numpy as np

type Pair = tuple[str, str]
type Vertex = str | tuple[str, int]
"""A variable, or the point where its long arcs pass a layer together."""

_GAP = 0.16  # inches


def in_rows(names: Sequence[str], arcs: Sequence[Pair]) -> list[str]:
    """The variables in an order that keeps arcs short, and then those with no arc to another."""
    linked = sorted({name for a, b in arcs if a != b for name in (a, b)})
    joined = np.zeros((len(linked), len(linked)))
    for a, b in (map(linked.index, arc) for arc in arcs if arc[0] != arc[1]):
        joined[a, b] = joined[b, a] = 1
    # The Laplacian's lowest eigenvectors are level on each joined group, and the next ones run along it.
    vectors = np.linalg.eigh(np.diag(joined.sum(1)) - joined)[1]
    order = np.lexsort(vectors.round(6).T[::-1]) if linked else ()
    return [linked[i] for i in order] + [name for name in names if name not in linked]


def in_layers(
    arcs: Sequence[Pair], width: float, boxes: Mapping[str, float]
) -> tuple[dict[Vertex, tuple[float, int]], list[list[Vertex]]]:
    """Each vertex's x and layer, with parents above their children; and the vertices along each arc."""
    depth = _layers(arcs, 0.75 * width, boxes)
    routes: list[list[Vertex]] = [
        [a, *((a, layer) for layer in range(depth[a] + 1, depth[b])), b] for a, b in arcs
    ]
    layers: list[list[Vertex]] = [[] for _ in range(max(depth.values()) + 1)]
    neighbours: dict[Vertex, list[Vertex]] = defaultdict(list)
    for upper, lower in dict.fromkeys(link for route in routes for link in pairwise(route)):
        neighbours[upper].append(lower)
        neighbours[lower].append(upper)
    for vertex in neighbours:
        layers[depth[vertex] if isinstance(vertex, str) else vertex[1]].append(vertex)
    start = {name: width * (rank + 0.5) / len(depth) for rank, name in enumerate(in_rows((), arcs))}
    x = {vertex: start[vertex if isinstance(vertex, str) else vertex[0]] for vertex in neighbours}
    # Each vertex moves toward its neighbours, as far as the others in its layer leave room.
    for layer in (layers + layers[::-1]) * 8:
        wanted = {p: sum(x[other] for other in neighbours[p]) / len(neighbours[p]) for p in layer}
        layer.sort(key=wanted.__getitem__)
        sizes = np.array([_GAP + (boxes[vertex] if isinstance(vertex, str) else 0) for vertex in layer])
        packed = np.cumsum(sizes) - sizes / 2
        slack = np.array([wanted[vertex] for vertex in layer]) - packed
        slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
        spread = (packed + np.clip(slack, 0, max(0, width - sizes.sum()))) * min(1, width / sizes.sum())
        x.update(zip(layer, spread.tolist(), strict=True))
    ends = [x[p] + side * boxes[p] / 2 if isinstance(p, str) else x[p] for p in x for side in (-1, 1)]
    shift = (width - min(ends) - max(ends)) / 2
    return {p: (x[p] + shift, index) for index, layer in enumerate(layers) for p in layer}, routes


def _layers(arcs: Sequence[Pair], room: float, boxes: Mapping[str, float]) -> dict[str, int]:
    """Each variable's layer, where the boxes of one layer must fit in `room`."""
    parents: dict[str, list[str]] = defaultdict(list)
    for a, b in sorted(arcs):
        parents[b].append(a)
    order = list(TopologicalSorter(parents).static_order())
    depth: dict[str, int] = {}

    def fits(name: str, layer: int) -> bool:
        return sum(boxes[n] + _GAP for n in depth if depth[n] == layer or n == name) <= room

    for name in order:
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
        while not fits(name, depth[name]):
            depth[name] += 1
    for name in reversed(order):  # sink toward the children where that shortens the arcs
        below = [depth[b] for a, b in arcs if a == name]
        if len(below) > len(parents[name]):
            depth[name] = max(layer for layer in range(depth[name], min(below)) if fits(name, layer))
    used = sorted(set(depth.values()))
    return {name: used.index(layer) for name, layer in depth.items()}
