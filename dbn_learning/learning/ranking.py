"""The evidence for every candidate arc, and the chance that each learned arc is false.

This is Efron's local false discovery rate. Each candidate's likelihood ratio, given the child's other
parents, becomes a squared z-score. Those of absent arcs are χ², widened if the bulk of the candidates says
so. Those of real arcs are wider still, by factors whose frequencies are fitted to all the candidates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.special import chdtrc, expit, ndtri_exp

from dbn_learning.categorical.scores import TableScores
from dbn_learning.graphs.equivalence import reversible
from dbn_learning.graphs.search import Rules, toggled
from dbn_learning.learning.methods import Graph

VARIANCES = np.array([1.0, *(8 * 4.0 ** np.arange(8))])
"""Those of an absent arc's z-score, and then of real arcs'."""

RIVALS = 30
"""The most parents that are weighed in a learned arc's place."""

NULL_MEDIAN = 0.455
"""That of χ² with one degree of freedom."""


@dataclass(frozen=True)
class Ranking:
    """Of the transition network."""

    log_odds: np.ndarray
    """[child, column]: that the arc is real. NaN where it is not allowed."""
    false_probabilities: dict[tuple[int, int], float]
    """By child and column, for each learned arc that was not required."""


def rank(graph: Graph, rules: Rules) -> Ranking:
    """Weigh every arc that the `rules` allow against the learned `graph`."""
    scores, (width, columns) = graph.scores, rules.allowed.shape
    assert scores
    z = np.array(
        [_z_squared(*scores.evidence(child, parents)) for child, parents in enumerate(graph.parents)]
    )
    learned = np.zeros(z.shape, bool)
    for child, parents in enumerate(graph.parents):
        learned[child, list(parents)] = True
    below = np.isfinite(shortest_path(csr_array(learned[:, :width].T), unweighted=True))  # [node, descendant]
    # A node tells of its ancestors even where no arc joins them, so such an arc must show both ways.
    within = z[:, :width]
    within[below] = np.minimum(within, within.T)[below]
    inflation = _inflation(z, rules.allowed & ~learned & (np.arange(columns) >= width))
    z /= inflation[:, None]

    # How common real arcs are differs from lag to lag, and for a variable's own past.
    own_past = np.arange(columns) % width == np.arange(width)[:, None]
    groups = np.where(own_past, columns // width, np.arange(columns) // width)
    weights = np.array(
        [_fit_weights(z[rules.allowed & (groups == group)]) for group in range(columns // width + 1)]
    )
    log_odds = np.array([_log_odds(row, weights[among]) for row, among in zip(z, groups, strict=True)])
    log_odds[~rules.allowed] = np.nan

    reversals, false = _reversals(graph, rules, below), {}
    for child, parents in enumerate(graph.parents):
        possible = rules.allowed[child] & ~learned[child] & ~own_past[child]
        possible[:width] &= ~below[child]
        rivals = np.flatnonzero(possible)
        rough = graph.quick if graph.quick and graph.families[child].kind != "logit" else scores
        for parent in (p for p in parents if p not in rules.required[child]):
            # The arc is false if nothing belongs in its place, or another parent does, or it points backward.
            gains, freedom = rough.evidence(child, toggled(parents, parent))
            best = rivals[np.argsort((gains - freedom)[rivals])[-RIVALS:]]
            *others, own = _z_squared(gains[[*best, parent]], freedom[[*best, parent]])
            relative = np.minimum(np.array(others) / max(own, 1e-9), 1)
            odds = _log_odds(relative * z[child, parent], weights[groups[child, best]])
            # A rival counts by how far its odds rise once the parent is gone.
            rises = np.logaddexp(odds, 0) - np.logaddexp(log_odds[child, best], 0)
            instead = np.logaddexp.reduce(np.log(-np.expm1(-rises[rises > 0])) + rises[rises > 0], initial=0)
            against = np.logaddexp(instead - log_odds[child, parent], reversals.get((parent, child), -np.inf))
            false[child, parent] = float(expit(against))
    return Ranking(log_odds, false)


def _z_squared(gains: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The χ² with one degree of freedom that is as unlikely as twice each gain in log-likelihood."""
    z = np.where(freedom > 0, 2 * np.maximum(gains, 0), 0)
    if (several := freedom > 1).any():
        x, k = z[several] + 1e-9, freedom[several]
        p = chdtrc(k, x)
        log_p = np.where(
            p > 1e-300, np.log(p + 1e-305), (k - x + k * np.log(x / k)) / 2
        )  # or Chernoff's bound
        z[several] = ndtri_exp(log_p - np.log(2)) ** 2
    return z


def _inflation(z: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """For each child, how much wider than χ² its `absent` arcs' scores surely are, or everyone's."""

    def at_least(values: np.ndarray, errors: float) -> float:
        # The median of n such scores has a relative standard error of 2.33 / √n.
        return (
            np.median(values) / NULL_MEDIAN * (1 - errors * 2.33 / len(values) ** 0.5) if len(values) else 1
        )

    common = max(1, at_least(z[absent], 1))
    return np.array(
        [max(common, at_least(row[among], 2)) for row, among in zip(z, absent, strict=True)], float
    )


def _log_densities(z: np.ndarray) -> np.ndarray:
    return -(z[..., None] / VARIANCES + np.log(VARIANCES)) / 2


def _fit_weights(z: np.ndarray) -> np.ndarray:
    """The share of candidates with each of the VARIANCES, by EM. The prior is one absent and one real arc."""
    levels, counts = np.unique(np.round(np.log1p(z), 2), return_counts=True)
    logs = _log_densities(np.expm1(levels))
    densities, real = np.exp(logs - logs.max(1, keepdims=True)), len(VARIANCES) - 1
    weights = prior = np.array([1, *[1 / real] * real])
    for _ in range(50):
        weights = weights * ((counts / (densities @ weights)) @ densities) + prior
    return weights / weights.sum()


def _log_odds(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    logs = _log_densities(z) + np.log(weights)
    widest = logs[..., -1:]
    return widest[..., 0] + np.log(np.exp(logs[..., 1:] - widest).sum(-1)) - logs[..., 0]


def _reversals(graph: Graph, rules: Rules, below: np.ndarray) -> dict[tuple[int, int], float]:
    """What the score would gain by reversing each arc within the slice whose direction the data settle."""
    free, gains = reversible(graph.parents), {}

    def gain(node: int, other: int) -> float:
        scores, before, after = graph.scores, graph.parents[node], toggled(graph.parents[node], other)
        tables = graph.quick if graph.families[node].kind == "table" else None
        if isinstance(tables, TableScores) and tables.tabulates(node, after):
            scores = tables  # which need no fit
        assert scores
        return scores.score(node, after) - scores.score(node, before)

    for child, parents in enumerate(graph.parents):
        within = [parent for parent in parents if parent < len(graph.parents)]
        for parent in within:
            cycle = below[parent, within].sum() > 1
            if rules.allowed[parent, child] and (parent, child) not in free and not cycle:
                gains[parent, child] = gain(child, parent) + gain(parent, child)
    return gains
