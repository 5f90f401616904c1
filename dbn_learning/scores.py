"""Scores of families: log-likelihood − penalty × free parameters."""

from math import log

import numpy as np
from scipy.special import softmax

from dbn_learning.counting import MAX_TABLE, Counts, Parents
from dbn_learning.likelihood import RIDGE, Fitter
from dbn_learning.search import toggled

MAX_LOGIT = 1000
"""The most free parameters in one logit node."""

OPTIMISM = 1.5
"""A score test only approximates the gain from a parent, so it is inflated before it rules one out."""


def penalty_for(score: str, observations: float) -> float:
    return {"log-likelihood": 0.0, "aic": 1.0, "bic": log(observations) / 2}[score]


class TableScores:
    """Tables, in closed form."""

    estimates = False

    def __init__(self, counts: Counts, penalty: float) -> None:
        self.counts, self.penalty = counts, penalty
        self._sizes: list[int] = counts.sizes.tolist()
        self._growth = counts.sizes.astype(float)
        self._widest = max(self._sizes)

    def kind(self, child: int, parents: Parents) -> str:
        return "table"

    def tabulates(self, child: int, parents: Parents) -> bool:
        return self.counts.table_rows((*parents, child)) <= MAX_TABLE

    def score(self, child: int, parents: Parents) -> float:
        return self.counts.log_likelihood(child, parents) - self.costs(child, parents)[0]

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        value, likelihoods, _ = self.counts.neighbours(child, parents)
        cost, costs = self.costs(child, parents)
        return value - cost, likelihoods - costs

    def costs(self, child: int, parents: Parents) -> tuple[float, np.ndarray]:
        """The table's penalty, and that with each column removed or added; infinite if that cannot pay."""
        rows, states = self.counts.table_rows(parents), self._sizes[child]
        cost = self.penalty * rows * (states - 1)
        costs = cost * self._growth
        # No parent can gain more than the child's whole entropy.
        growth = MAX_TABLE / (rows * states)
        if cost:
            growth = min(growth, 1 + self.counts.observations * log(states) / cost)
        if growth < self._widest:
            costs[self._growth > growth] = np.inf
        for parent in parents:
            costs[parent] = cost / self._sizes[parent]
        return cost, costs


class FittedScores:
    """Tables, logits or the better of the two, with every candidate fitted.

    Tables go through the optimiser if `fit_tables`. With one parent or none, a logit is a table.
    """

    estimates = False

    def __init__(self, counts: Counts, penalty: float, nodes: str, fitter: Fitter, fit_tables: bool) -> None:
        self.counts, self.penalty, self.nodes = counts, penalty, nodes
        self.fitter, self.fit_tables = fitter, fit_tables
        self.tables = TableScores(counts, penalty)
        self.known: dict[tuple[int, Parents], tuple[float, str]] = {}
        self.table_likelihoods: dict[tuple[int, Parents], float] = {}
        self._logits: dict[tuple[int, Parents], tuple[float, np.ndarray]] = {}

    def kind(self, child: int, parents: Parents) -> str:
        self.score(child, parents)
        return self.known[child, parents][1]

    def score(self, child: int, parents: Parents) -> float:
        if (child, parents) not in self.known:
            table = logit = -np.inf
            if self._may_be_table(len(parents)) and self.tables.tabulates(child, parents):
                table = self._table_score(child, parents)
            if self.nodes != "table" and len(parents) > 1 and self._terms(child, parents) <= MAX_LOGIT:
                logit = self._logit(child, parents)[0] - self.penalty * self._terms(child, parents)
            self.known[child, parents] = (logit, "logit") if logit > table else (table, "table")
        return self.known[child, parents][0]

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        if self.nodes == "table":
            wanted = wanted & np.isfinite(self.tables.costs(child, parents)[1])
        scores = np.full(len(wanted), -np.inf)
        for column in np.flatnonzero(wanted).tolist():
            scores[column] = self.score(child, toggled(parents, column))
        return self.score(child, parents), scores

    def _may_be_table(self, parents: int) -> bool:
        return self.nodes != "logit" or parents < 2

    def _table_score(self, child: int, parents: Parents) -> float:
        if not self.fit_tables:
            return self.tables.score(child, parents)
        if (child, parents) not in self.table_likelihoods:
            self.table_likelihoods[child, parents] = self.fitter.table(self.counts.family(child, parents)[2])
        return self.table_likelihoods[child, parents] - self.tables.costs(child, parents)[0]

    def _terms(self, child: int, parents: Parents) -> int:
        """A logit's free parameters."""
        free = self.counts.sizes - 1
        return int(free[child] * (1 + free[list(parents)].sum()))

    def _logit(self, child: int, parents: Parents) -> tuple[float, np.ndarray]:
        """A logit's log-likelihood and coefficients."""
        if (child, parents) not in self._logits:
            _, combinations, counts = self.counts.family(child, parents)
            fit = self.fitter.logit(combinations, counts, self.counts.sizes[list(parents)])
            self._logits[child, parents] = fit.log_likelihood, fit.coefficients
        return self._logits[child, parents]


class ScreenedScores(FittedScores):
    """As `FittedScores`, but a candidate is fitted only if a cheap, hopeful estimate makes it the best move.

    A table's closed form bounds both kinds of node, and Rao's score test estimates what a logit gains.
    """

    estimates = True

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        value = self.score(child, parents)
        members = list(parents)
        bounds, scores = np.zeros(len(wanted)), np.full(len(wanted), -np.inf)
        if self.tables.tabulates(child, parents):
            bounds = self.counts.neighbours(child, parents)[1]
            scores = bounds - self.tables.costs(child, parents)[1]
        else:
            scores[members] = [self.score(child, toggled(parents, parent)) for parent in parents]
        if self.nodes == "table" or not parents:
            return value, scores
        if self.nodes == "logit":
            scores[:] = -np.inf
        change = self.counts.sizes - 1
        change[members] *= -1
        terms = self._terms(child, parents) + change * (self.counts.sizes[child] - 1)
        if self._terms(child, parents) <= MAX_LOGIT:
            likelihood = self._logit(child, parents)[0]
            # Next to one parent lies a table, which the ridge does not hold back.
            if len(parents) > 2:
                bounds[members] = np.minimum(bounds[members], likelihood)
            hopeful = wanted & (change > 0) & (terms <= MAX_LOGIT) & (bounds - self.penalty * terms > value)
            if hopeful.any():
                gains = self._score_tests(child, parents, np.flatnonzero(hopeful))
                bounds[hopeful] = np.minimum(bounds[hopeful], likelihood + OPTIMISM * gains)
        return value, np.maximum(scores, np.where(terms <= MAX_LOGIT, bounds - self.penalty * terms, -np.inf))

    def _score_tests(self, child: int, parents: Parents, columns: np.ndarray) -> np.ndarray:
        """Half of Rao's statistic for adding each of `columns` to the logit."""
        data = self.counts
        numbers, combinations, counts = data.family(child, parents)
        design = np.column_stack(
            [np.ones(len(counts))]
            + [np.eye(data.sizes[p])[combinations[:, i]] for i, p in enumerate(parents)]
        )
        shares = softmax(design @ self._logit(child, parents)[1], axis=1)[:, 1:]
        free = shares.shape[1]
        variance = shares[:, :, None] * (np.eye(free) - shares[:, None])
        spread = (design[:, None, :, None] * variance[:, :, None]).reshape(len(counts), -1)
        fitted = design.shape[1] * free
        information = ((design.T * counts.sum(1)) @ spread).reshape(fitted, fitted) + RIDGE * np.eye(fitted)

        indicators = data.by_number(numbers).T
        gradient = data.by_number(data.columns[child]).T[:, 1:] - indicators @ shares
        own = (indicators @ variance.reshape(len(counts), -1)).reshape(-1, free, free)
        inverse = np.linalg.inv(information)
        gains = np.zeros(len(columns))
        for size in np.unique(data.sizes[columns]) - 1:
            group = data.sizes[columns] - 1 == size
            states = data.offsets[columns[group], None] + np.arange(size)
            terms = size * free
            cross = (indicators[states.ravel()] @ spread).reshape(-1, terms, fitted)
            block = np.einsum("cskl,st->csktl", own[states], np.eye(size)).reshape(-1, terms, terms)
            block += RIDGE * np.eye(terms) - cross @ inverse @ cross.transpose(0, 2, 1)
            u = gradient[states].reshape(-1, terms, 1)
            gains[group] = (u * np.linalg.solve(block, u)).sum((1, 2)) / 2
        return gains
