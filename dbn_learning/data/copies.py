"""Columns that are copies of each other."""

from collections import defaultdict

import numpy as np
import pandas as pd

from dbn_learning.data.sequences import Sequences
from dbn_learning.data.variables import is_missing

CORRELATION = 0.9999
"""Numbers that agree this closely are the same but for their unit and their rounding."""

GLANCE = 1000
"""Only columns that look alike in about this many rows are compared in all."""


def find_copies(data: Sequences) -> list[list[str]]:
    """Groups of names: numbers that differ only in their unit, and states only in their labels."""
    columns, groups = data.values.T, defaultdict(list)
    glance = columns[:, :: max(1, columns.shape[1] // GLANCE)]
    for v, variable in enumerate(data.variables):
        if len(variable.states) > 1:
            groups[_pattern(glance[v])].append(v)
    pairs = [(a, b) for g in groups.values() for a in g for b in g if a < b]
    if numeric := [v for v, variable in enumerate(data.variables) if variable.numeric]:
        pairs += [(numeric[a], numeric[b]) for a, b in np.argwhere(np.triu(_agree(glance[numeric]), 1))]
    originals: dict[int, int] = {}
    for a, b in sorted(pairs):
        if a not in originals and b not in originals:
            numbers = data.variables[a].numeric
            if _agree(columns[[a, b]])[0, 1] if numbers else _pattern(columns[a]) == _pattern(columns[b]):
                originals[b] = a
    return [
        [data.variables[v].name for v in (first, *(b for b, a in originals.items() if a == first))]
        for first in sorted(set(originals.values()))
    ]


def _pattern(states: np.ndarray) -> bytes:
    """The states, numbered in the order in which they first appear."""
    return np.where(is_missing(states), -1, pd.factorize(states)[0]).astype(np.int8).tobytes()


def _agree(columns: np.ndarray) -> np.ndarray:
    """Whether each two columns lie on a line, over the rows that have both."""
    seen = ~np.isnan(columns)
    x, seen = np.where(seen, columns, 0), seen.astype(float)
    x -= seen * (x.sum(1) / np.maximum(seen.sum(1), 1))[:, None]
    if seen.all():
        rows, products = seen.shape[1], x @ x.T
        squares = np.broadcast_to(products.diagonal()[:, None], products.shape)
    else:
        rows, sums = np.maximum(seen @ seen.T, 1), x @ seen.T
        products, squares = x @ x.T - sums * sums.T / rows, x**2 @ seen.T - sums**2 / rows
    spreads = np.sqrt(np.maximum(squares, 0))
    return (abs(products) > CORRELATION * spreads * spreads.T) & (spreads * spreads.T > 0) & (rows >= 10)
