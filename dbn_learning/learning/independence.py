"""The first stage of the paper's method: tests of independence find the skeleton and the Markov blankets.

Each node takes in, one at a time, the column that stays most associated with it under every set of the
neighbours found so far. One pass tests all columns against one such set.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from dbn_learning.categorical.counting import Counts
from dbn_learning.model.nodes import MAX_TABLE, Parents
from dbn_learning.regression.gaussian import GaussianScores

MAX_GIVEN = 3
"""The most variables that a test conditions on."""

MAX_POOL = 12
"""They come from this many of the node's strongest neighbours."""

WINDOWS_PER_FREEDOM = 5
"""A test with fewer windows for each degree of freedom cannot show independence."""


@dataclass(frozen=True)
class Skeleton:
    neighbours: np.ndarray
    """Whether [node, column] are joined."""
    blankets: np.ndarray
    """Whether the column is the node's neighbour, or shares a child with it in the node's slice."""


type Test = Callable[[int, Parents], tuple[np.ndarray, np.ndarray] | None]
"""Given a node and a set to condition on: each column's p-value, and its statistic less its freedom.

None if the set is too large to test.
"""


def g_squared(counts: Counts, node: int, given: Parents) -> tuple[np.ndarray, np.ndarray] | None:
    """The `Test` for categorical data."""
    if counts.table_rows((*given, node)) > MAX_TABLE:
        return None
    likelihood, likelihoods, freedom = counts.neighbours(node, given)
    return _chi_squared(likelihoods - likelihood, freedom, counts.observations if given else np.inf)


def likelihood_ratio(scores: GaussianScores, node: int, given: Parents) -> tuple[np.ndarray, np.ndarray]:
    """The `Test` for numeric data: that of a partial correlation, or of several."""
    return _chi_squared(*scores.evidence(node, given), scores.observations if given else np.inf)


def _chi_squared(gains: np.ndarray, freedom: np.ndarray, windows: float) -> tuple[np.ndarray, np.ndarray]:
    statistic = np.maximum(2 * gains, 0)
    p = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), 1)
    p[windows < WINDOWS_PER_FREEDOM * freedom] = 0
    return p, statistic - freedom


def find_neighbours(
    test: Test, columns: int, alpha: float, node: int
) -> tuple[np.ndarray, dict[int, Parents]]:
    """The columns that no test separates from `node`, and the set that separates each of the others."""
    alive = np.ones(columns, bool)
    alive[node] = False
    weakest, separators = np.full(len(alive), np.inf), {}
    for given in _conditions(alive, weakest):
        if (result := test(node, given)) is None:
            continue
        p, excess = result
        tested = alive.copy()
        tested[list(given)] = False
        np.minimum(weakest, excess, out=weakest, where=tested)
        for column in np.flatnonzero(tested & (p > alpha)).tolist():
            alive[column], separators[column] = False, given
    return alive, separators


def _conditions(alive: np.ndarray, weakest: np.ndarray) -> Iterator[Parents]:
    """The sets to condition on, chosen as the caller updates the two arrays."""
    yield ()
    pool: list[int] = []
    while True:
        pool = [column for column in pool if alive[column]]
        waiting = [column for column in np.flatnonzero(alive).tolist() if column not in pool]
        if not waiting or len(pool) == MAX_POOL:
            return
        newest = max(waiting, key=weakest.__getitem__)
        for size in range(MAX_GIVEN):
            for others in combinations(pool, size):
                if alive[[newest, *others]].all():
                    yield tuple(sorted((newest, *others)))
        pool.append(newest)


def join(test: Test, alpha: float, found: list[tuple[np.ndarray, dict[int, Parents]]]) -> Skeleton:
    """Keep the edges that both ends found, and test for spouses."""
    nodes = len(found)
    neighbours = np.array([alive for alive, _ in found])
    neighbours[:, :nodes] &= neighbours[:, :nodes].T.copy()
    blankets = neighbours.copy()
    for node, (_, separators) in enumerate(found):
        for child in np.flatnonzero(neighbours[node, :nodes]).tolist():
            for spouse in np.flatnonzero(neighbours[child] & ~blankets[node]).tolist():
                if spouse == node:
                    continue
                separator = separators[spouse] if spouse in separators else found[spouse][1][node]
                given = tuple(sorted({*separator, child}))
                if child not in separator and (result := test(node, given)):
                    blankets[node, spouse] = result[0][spouse] <= alpha
    blankets[:, :nodes] |= blankets[:, :nodes].T.copy()
    return Skeleton(neighbours, blankets)
