"""The methods that learn one network's graph from complete windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from math import log

import numpy as np

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import Effort, Fitter
from dbn_learning.categorical.scores import FittedScores, ScreenedScores, TableScores, penalty_for
from dbn_learning.graphs.search import Family, Rules, Scores, Search, toggled
from dbn_learning.learning.estimation import Windows
from dbn_learning.learning.independence import Test, find_neighbours, g_squared, join, likelihood_ratio
from dbn_learning.learning.parallel import in_processes, in_threads
from dbn_learning.model.nodes import Parents
from dbn_learning.regression.gaussian import GaussianScores
from dbn_learning.regression.scores import RegressionScores

type Arc = tuple[int, int, int]
"""The network, the parent's column and the child."""

ROUNDS = 5
"""Random choices of directions tried at each node. Twice as many seldom find a better graph."""

FIT_BUDGET = 5e8
"""The work spent on disturbing nodes that need fits: about two seconds, but the same on every machine."""


@dataclass(frozen=True)
class Settings:
    """The options that choose how graphs are learned, once checked. `DBNLearner` describes them."""

    method: str
    criterion: str
    nodes: str
    optimizer: str
    line_search: str
    fit_tables: bool
    """Whether tables are scored by the optimiser, and not in closed form."""
    alpha: float
    prior: float
    seed: int
    threads: int

    def fitter(self) -> Fitter:
        return Fitter(self.optimizer, self.line_search)


@dataclass(frozen=True)
class Graph:
    """One network's arcs, and how its nodes were judged."""

    parents: Sequence[Parents]
    families: Sequence[Family]
    scores: Scores | None = None
    """What judged them; None if the windows were too few to search."""
    quick: Scores | None = None
    """Their counterpart in closed form, if any."""
    moves: int = 0
    blankets: np.ndarray | None = None

    def strengths(self, child: int) -> list[float]:
        """The score that the removal of each of the child's parents would lose."""
        parents, score = self.parents[child], self.families[child].score
        if self.scores is None:
            return [np.nan] * len(parents)
        return [score - self.scores.family(child, toggled(parents, parent)).score for parent in parents]


@dataclass(frozen=True)
class _Judges:
    """The ways to judge the families of one set of windows."""

    quick: Scores | None
    """In closed form, for the bulk of the iterated search."""
    exact: Scores
    test: Test
    fitted: Callable[[int, Parents], bool]
    """Whether `exact` may think much better or worse of this family than `quick` does."""


def _categorical(
    windows: Windows, rules: Rules, settings: Settings, fitter: Fitter, penalty: float
) -> _Judges:
    counts = Counts(windows.columns, windows.weight)
    tables, kind = (
        TableScores(counts, penalty),
        FittedScores if settings.method in ("paper", "fixed") else ScreenedScores,
    )
    fitted = kind(counts, penalty, settings.nodes, fitter, settings.fit_tables)
    if settings.criterion == "bic":
        # A logit's parent can cost a single parameter, and among many candidates some would win by chance.
        fitted.charge(log(len(counts.sizes)) / 2)
    exact: Scores = tables if settings.nodes == "table" and not settings.fit_tables else fitted
    small = all(tables.tabulates(child, parents) for child, parents in enumerate(rules.required))
    return _Judges(
        tables if small else None,
        exact,
        partial(g_squared, counts),
        lambda child, parents: exact.family(child, parents).kind == "logit",
    )


def parent_charge(rules: Rules, settings: Settings) -> float:
    """What the extended BIC charges a regression for naming one parent among all its candidates."""
    return log(max(1, rules.allowed.sum(1).max())) if settings.criterion == "bic" else 0.0


def _regression(
    windows: Windows, rules: Rules, settings: Settings, fitter: Fitter, penalty: float
) -> _Judges:
    # A discount on the penalty applies to the charge too.
    full = penalty_for(settings.criterion, windows.design.observations)
    charge = parent_charge(rules, settings) * penalty / full if full else 0.0
    gaussian = GaussianScores(windows.design, penalty, charge)
    exact = RegressionScores(gaussian, settings.nodes, fitter)
    return _Judges(
        gaussian, exact, partial(likelihood_ratio, gaussian), lambda child, _: not exact.closed_form(child)
    )


def learn_graph(
    windows: Windows,
    rules: Rules,
    settings: Settings,
    fitter: Fitter,
    discount: float = 1.0,
    start: Sequence[Parents] | None = None,
) -> Graph:
    """The best graph found, where `discount` scales the penalty, though not to below ½ a parameter.

    Given a graph to `start` from, the iterated search only climbs from there.
    """
    penalty = penalty_for(settings.criterion, windows.columns.shape[1] * windows.weight)
    penalty = max(discount * penalty, min(penalty, 0.5))
    judges = (_regression if windows.basis else _categorical)(windows, rules, settings, fitter, penalty)
    scores, nodes, rng = judges.exact, range(len(rules.required)), np.random.default_rng(settings.seed)
    parents, moves, blankets = list(rules.required), 0, None
    if settings.method == "paper":
        tests = partial(find_neighbours, judges.test, len(windows.columns), settings.alpha)
        skeleton = join(judges.test, settings.alpha, in_threads(tests, nodes, settings.threads))
        rules, blankets = replace(rules, allowed=rules.allowed & skeleton.neighbours), skeleton.blankets
        if settings.threads > 1 and settings.nodes == "table" and isinstance(scores, FittedScores):
            _fit_in_advance(scores, rules, settings)
    elif settings.method == "iterated" and start is not None:
        parents = list(start)
    elif settings.method == "iterated" and judges.quick:
        search = Search(judges.quick, rules, parents)
        search.iterate(rng, nodes, ROUNDS)
        parents, moves = search.parents, search.moves
    if settings.method != "fixed":
        # Fits cost far more than closed forms, so the iterated search turns to them only now.
        search = Search(scores, rules, parents)
        if settings.method == "paper":
            search.iterate(rng, nodes, ROUNDS)
        else:
            search.climb()
        if settings.method == "iterated" and discount == 1 and start is None:
            fitted = [v for v in nodes if judges.fitted(v, search.parents[v])]
            budget = fitter.work + FIT_BUDGET
            search.iterate(rng, fitted, 1, lambda: fitter.work > budget)
        parents, moves = search.parents, moves + search.moves
    if isinstance(scores, FittedScores):
        scores.charge(0)
    return Graph(parents, list(map(scores.family, nodes, parents)), scores, judges.quick, moves, blankets)


def _fit_in_advance(scores: FittedScores, rules: Rules, settings: Settings) -> None:
    """Fit, side by side, the tables that a dry run in closed form says the search will ask for."""
    dry = FittedScores(scores.counts, scores.penalty, "table", settings.fitter(), fit_tables=False)
    rng = np.random.default_rng(settings.seed)
    Search(dry, rules, rules.required).iterate(rng, range(len(rules.required)), ROUNDS)
    blocks = list(batched(dry.known, 50))
    tables = [[scores.counts.family(*family)[2] for family in block] for block in blocks]
    results = in_processes(partial(_fit_tables, settings), tables, settings.threads)
    for block, (likelihoods, effort) in zip(blocks, results, strict=True):
        scores.table_likelihoods.update(zip(block, likelihoods, strict=True))
        scores.fitter.effort.add(effort)


def _fit_tables(settings: Settings, tables: list[np.ndarray]) -> tuple[list[float], Effort]:
    fitter = settings.fitter()
    return list(map(fitter.table, tables)), fitter.effort
