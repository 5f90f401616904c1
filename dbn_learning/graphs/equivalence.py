"""Which directions a graph's independences settle, and the distance between two graphs."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from dbn_learning.model.nodes import Parents


def reversible(graph: Sequence[Parents], fixed: Iterable[tuple[int, int]] = ()) -> set[tuple[int, int]]:
    """The arcs (column, child) that point the other way in some graph with the same independences.

    Arcs from earlier slices, those of a collider whose parents are not joined, and the `fixed` ones cannot
    turn. Meek's four rules then settle all the others that can be settled.
    """
    nodes = len(graph)

    def joined(a: int, b: int) -> bool:
        return (b < nodes and a in graph[b]) or (a < nodes and b in graph[a])

    free = {
        (a, b)
        for b, parents in enumerate(graph)
        for a in parents
        if a < nodes and all(joined(a, c) for c in parents if c != a)
    } - set(fixed)

    def into(node: int) -> list[int]:
        return [parent for parent in graph[node] if (parent, node) not in free] if node < nodes else []

    def settled(a: int, b: int) -> bool:
        beside = [c for c in into(b) if (a, c) in free or (c, a) in free]
        return (
            any(not joined(c, b) for c in into(a))
            or any(a in into(c) for c in into(b))
            or any(not joined(c, d) for c, d in combinations(beside, 2))
            or any(joined(a, c) and joined(a, d) and not joined(c, b) for d in into(b) for c in into(d))
        )

    while newly := {arc for arc in free if settled(*arc)}:
        free -= newly
    return free


def structural_distance(first: Sequence[Parents], second: Sequence[Parents]) -> int:
    """The pairs of nodes that differ between the two graphs' equivalence classes, each oriented by time."""

    def marks(graph: Sequence[Parents]) -> set[tuple[int, int]]:
        arcs = {(parent, child) for child, parents in enumerate(graph) for parent in parents}
        return arcs | {arc[::-1] for arc in reversible(graph)}

    return len({frozenset(arc) for arc in marks(first) ^ marks(second)})
