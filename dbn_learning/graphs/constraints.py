"""What the user knows of the graph, as rules for each network's search."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dbn_learning.data.sequences import find_name
from dbn_learning.data.variables import Variable
from dbn_learning.graphs.search import Rules
from respvirus.io import InputError

type Arcs = Iterable[Sequence[Any]] | pd.DataFrame
"""Triples (parent, lag, child), or a table with those columns."""

ANY = "*"


def triples(arcs: Arcs) -> list[tuple[Any, ...]]:
    if isinstance(arcs, pd.DataFrame):
        columns = [find_name(name, list(map(str, arcs)), "the arcs") for name in ("parent", "lag", "child")]
        return list(arcs[columns].itertuples(index=False, name=None))
    arcs = list(arcs)
    for arc in arcs:
        if not isinstance(arc, tuple | list) or len(arc) != 3:
            raise InputError(f"Arcs are a list of (parent, lag, child), like [('A', 1, 'B')]; found {arc!r}.")
    return [tuple(arc) for arc in arcs]


def make_rules(
    variables: Sequence[Variable], lags: int, required: Arcs, forbidden: Arcs, max_parents: int | None
) -> list[Rules]:
    """Rules for the networks of the first `lags` slices, then for the transition network."""
    names = [variable.name for variable in variables]
    width = len(names)

    def mark(arcs: Arcs, role: str, wildcards: bool) -> np.ndarray:
        marked = np.zeros((width, lags + 1, width), bool)
        for parent, lag, child in triples(arcs):
            if not (isinstance(lag, Integral) and 0 <= int(lag) <= lags) and not (wildcards and lag == ANY):
                raise InputError(
                    f"The {role} arc from '{parent}' to '{child}' has lag {lag!r}, but lags run from 0 to "
                    f"{lags}. Correct it, or raise `lags`."
                )
            to, origin = (
                slice(None)
                if wildcards and name == ANY
                else names.index(find_name(name, names, f"a {role} arc"))
                for name in (child, parent)
            )
            marked[to, slice(None) if lag == ANY else lag, origin] = True
        return marked.reshape(width, -1)

    must, allowed = mark(required, "required", False), ~mark(forbidden, "forbidden", True)
    graph = [tuple(np.flatnonzero(row).tolist()) for row in must]
    offsets = {variable.offset for variable in variables}
    for child, (variable, parents) in enumerate(zip(variables, graph, strict=True)):
        if parents and variable.driver:
            raise InputError(f"'{variable.name}' is a driver, so no arc into it can be required.")
        if max_parents is not None and len(parents) > max_parents:
            raise InputError(
                f"'{variable.name}' has {len(parents)} required parents, but `max_parents` is {max_parents}."
            )
        for lag, parent in (divmod(column, width) for column in parents if not allowed[child, column]):
            raise InputError(
                f"The arc from '{names[parent]}' to '{variable.name}' at lag {lag} "
                "is both required and forbidden."
            )
        allowed[child] &= not variable.driver
        allowed[child, child] = False
        if child in offsets:
            # An offset follows only its own past, so it is always known before the counts that need it.
            allowed[child] &= np.arange(allowed.shape[1]) % width == child
            if any(column % width != child for column in parents):
                raise InputError(f"'{variable.name}' is an offset, so only its own past can be its parent.")
    try:
        TopologicalSorter(dict(enumerate(graph))).prepare()
    except CycleError as error:
        raise InputError(
            f"Required arcs form a cycle within one slice: {' → '.join(names[v] for v in error.args[1])}. "
            "Give one of them a lag."
        ) from None
    return [
        Rules(
            allowed[:, :end],
            [tuple(column for column in parents if column < end) for parents in graph],
            end if max_parents is None else max_parents,
        )
        for end in range(width, (lags + 2) * width, width)
    ]
