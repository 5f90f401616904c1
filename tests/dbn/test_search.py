from graphlib import CycleError, TopologicalSorter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import Fitter
from dbn_learning.categorical.scores import FittedScores, ScreenedScores, TableScores
from dbn_learning.categorical.screening import logit_changes
from dbn_learning.graphs.equivalence import reversible, structural_distance
from dbn_learning.graphs.search import Rules, Search, toggled
from dbn_learning.learning.independence import g_squared


def plain_log_likelihood(columns, child, parents):
    frame = pd.DataFrame(columns.T).assign(all=0)
    family = frame.groupby([*parents, child])["all"].transform("size")
    return np.log(family / frame.groupby([*parents, "all"])["all"].transform("size")).sum()


def acyclic(graph):
    try:
        TopologicalSorter(dict(enumerate(graph))).prepare()
    except CycleError:
        return False
    return True


def tangled_columns(seed, count, windows):
    rng = np.random.default_rng(seed)
    columns = rng.integers(3, size=(count, windows))
    for column in range(1, count):
        a, b = rng.integers(column, size=2)
        derived = np.minimum(columns[a] + columns[b] // 2, 2)
        columns[column] = np.where(rng.random(windows) < 0.6, derived, columns[column])
    return columns[rng.permutation(count)]


@pytest.mark.parametrize("parents", [(), (3,), (0, 2, 5)])
def test_counting_agrees_with_plain_grouping(parents):
    # Over 64 states in all, cells of over 255 windows, a constant column, and a state never seen.
    rng = np.random.default_rng(0)
    columns = np.array([rng.binomial(size - 1, 0.4, 3000) for size in (2, 3, 1, 4, 90, 3, 99, 80, 2)])
    columns[5] *= 2
    counts = Counts(columns)
    assert counts.offsets[-1] > 64
    value, neighbours, _ = counts.neighbours(1, parents)
    assert value == pytest.approx(plain_log_likelihood(columns, 1, parents))
    assert counts.log_likelihood(1, parents) == pytest.approx(value)
    for column in (0, *range(2, 9)):
        assert neighbours[column] == pytest.approx(plain_log_likelihood(columns, 1, toggled(parents, column)))


def test_g_squared_agrees_with_scipy():
    columns = np.random.default_rng(3).integers(3, size=(2, 300))
    table = pd.crosstab(*columns)
    expected = chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert g_squared(Counts(columns), 0, ())[0][1] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_iterated_search_finds_the_best_of_all_graphs(seed):
    nodes, width = 5, 7
    scores = TableScores(Counts(tangled_columns(seed, width, 800)), np.log(800) / 2)
    best = {frozenset(): 0.0}  # the best score of each set of nodes, by its last node in order
    for size in range(1, nodes + 1):
        for group in map(frozenset, combinations(range(nodes), size)):
            best[group] = max(
                best[group - {last}] + scores.score(last, parents)
                for last in group
                for count in range(width)
                for parents in combinations([*sorted(group - {last}), *range(nodes, width)], count)
            )
    search = Search(scores, Rules(~np.eye(nodes, width, dtype=bool), [()] * nodes, width), [()] * nodes)
    search.iterate(np.random.default_rng(0), range(nodes), 5)
    assert acyclic(search.parents)
    assert search.score == pytest.approx(best[frozenset(range(nodes))])


@pytest.mark.parametrize("nodes", ["auto", "logit"])
def test_screening_reaches_a_graph_that_no_fitted_move_improves(nodes):
    counts, rules = Counts(tangled_columns(2, 8, 500)), Rules(~np.eye(4, 8, dtype=bool), [()] * 4, 8)
    screened = Search(ScreenedScores(counts, 3.0, nodes, Fitter(), False), rules, [()] * 4)
    screened.climb()
    full = Search(FittedScores(counts, 3.0, nodes, Fitter(), False), rules, screened.parents)
    full.climb()
    assert full.moves == 0
    assert full.score == pytest.approx(screened.score)
    assert "logit" in [family.kind for family in map(screened.scores.family, range(4), screened.parents)]


def test_reversible_arcs_are_those_that_turn_in_some_equivalent_graph():
    def colliders(graph):
        pairs = {frozenset((p, c)) for c, parents in enumerate(graph) for p in parents}
        return {
            (a, b, child)
            for child, parents in enumerate(graph)
            for a, b in combinations(sorted(parents), 2)
            if {a, b} not in pairs
        }

    rng = np.random.default_rng(0)
    for _ in range(150):
        inner = [arc for arc in combinations(range(5), 2) if rng.random() < 0.6]
        lagged = [(5 + p, c) for p in range(2) for c in range(5) if rng.random() < 0.12]
        fixed = [arc for arc in inner if rng.random() < 0.15]

        def build(arcs, lagged=lagged):
            return [tuple(sorted(p for p, c in [*arcs, *lagged] if c == child)) for child in range(5)]

        expected, original = set(), colliders(build(inner))
        for arcs in product(*([arc] if arc in fixed else [arc, arc[::-1]] for arc in inner)):
            if colliders(build(arcs)) == original and acyclic(build(arcs)):
                expected |= set(inner) - set(arcs)
        assert reversible(build(inner), fixed) == expected


def test_distance_counts_pairs_between_equivalence_classes():
    chain, turned, collider = [(), (0,), (1,)], [(1,), (2,), ()], [(), (0, 2), ()]
    assert structural_distance(chain, turned) == 0
    assert structural_distance(chain, collider) == 2
    # A parent from the past settles both directions.
    assert structural_distance(chain, [(3,), (0,), (1,)]) == 3


def test_a_logits_changes_are_estimated_closely():
    counts = Counts(np.vstack([tangled_columns(1, 6, 3000), np.zeros(3000, int)]))
    fits, parents, columns = FittedScores(counts, 0, "logit", Fitter(), False), (1, 2, 4), np.arange(1, 7)
    _, combinations, table = counts.family(0, parents)
    coefficients = Fitter().logit(combinations, table, counts.sizes[list(parents)]).coefficients
    true = [fits.score(0, toggled(parents, column)) - fits.score(0, parents) for column in columns.tolist()]
    assert logit_changes(counts, 0, parents, coefficients, columns) == pytest.approx(true, rel=0.25, abs=0.05)
