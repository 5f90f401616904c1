"""Scores of families: log-likelihood − penalty × free parameters."""

from math import log

import numpy as np

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import Fitter
from dbn_learning.categorical.screening import logit_changes
from dbn_learning.graphs.search import Family, toggled
from dbn_learning.model.nodes import MAX_TABLE, Parents

MAX_LOGIT = 1000
"""The most free parameters in one logit node. A family that would need more stays a table."""

OPTIMISM = 1.5
"""What a logit gains or loses is only estimated, and gets this margin before a move is ruled out."""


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

    def family(self, child: int, parents: Parents) -> Family:
        return Family("table", self.score(child, parents))

    def evidence(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        value, likelihoods, freedom = self.counts.neighbours(child, parents)
        for parent in parents:
            freedom[parent] = self.parameters(child, parents) - self.parameters(
                child, toggled(parents, parent)
            )
        return abs(likelihoods - value), freedom

    def parameters(self, child: int, parents: Parents) -> int:
        return self.counts.table_rows(parents) * (self._sizes[child] - 1)

    def tabulates(self, child: int, parents: Parents) -> bool:
        return self.counts.table_rows((*parents, child)) <= MAX_TABLE

    def score(self, child: int, parents: Parents) -> float:
        return self.counts.log_likelihood(child, parents) - self.penalty * self.parameters(child, parents)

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

    Tables go through the optimiser if `fit_tables`. With one parent or none, a logit is a table. A logit
    pays `surcharge` for each further parent.
    """

    estimates = False

    def __init__(self, counts: Counts, penalty: float, nodes: str, fitter: Fitter, fit_tables: bool) -> None:
        self.counts, self.penalty, self.nodes = counts, penalty, nodes
        self.fitter, self.fit_tables = fitter, fit_tables
        self.tables = TableScores(counts, penalty)
        self.surcharge = 0.0
        self.known: dict[tuple[int, Parents], tuple[float, str]] = {}
        self.table_likelihoods: dict[tuple[int, Parents], float] = {}
        self._logits: dict[tuple[int, Parents], tuple[float, np.ndarray]] = {}

    def charge(self, surcharge: float) -> None:
        self.surcharge = surcharge
        self.known.clear()

    def family(self, child: int, parents: Parents) -> Family:
        score = self.score(child, parents)
        return Family(self.known[child, parents][1], score)

    def evidence(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        if self.family(child, parents).kind == "table":
            return self.tables.evidence(child, parents)
        free = self.counts.sizes - 1
        changes = logit_changes(
            self.counts, child, parents, self._logit(child, parents)[1], np.arange(len(free))
        )
        return abs(changes), free * free[child]

    def score(self, child: int, parents: Parents) -> float:
        if (child, parents) not in self.known:
            table = logit = -np.inf
            terms = self.logit_parameters(child, parents)
            may_be_logit = self.nodes != "table" and len(parents) > 1 and terms <= MAX_LOGIT
            if not (may_be_logit and self.nodes == "logit") and self.tables.tabulates(child, parents):
                table = self._table_score(child, parents)
            if may_be_logit:
                logit = self._logit(child, parents)[0] - self.penalty * terms
                logit -= self.surcharge * (len(parents) - 1)
            self.known[child, parents] = (logit, "logit") if logit > table else (table, "table")
        return self.known[child, parents][0]

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        if self.nodes == "table":
            wanted = wanted & np.isfinite(self.tables.costs(child, parents)[1])
        scores = np.full(len(wanted), -np.inf)
        for column in np.flatnonzero(wanted).tolist():
            scores[column] = self.score(child, toggled(parents, column))
        return self.score(child, parents), scores

    def _table_score(self, child: int, parents: Parents) -> float:
        if not self.fit_tables:
            return self.tables.score(child, parents)
        if (child, parents) not in self.table_likelihoods:
            self.table_likelihoods[child, parents] = self.fitter.table(self.counts.family(child, parents)[2])
        return self.table_likelihoods[child, parents] - self.penalty * self.tables.parameters(child, parents)

    def logit_parameters(self, child: int, parents: Parents) -> int:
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

    A table's closed form bounds both kinds of node, and `logit_changes` estimates a logit.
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
        change = self.counts.sizes - 1
        change[members] *= -1
        terms = self.logit_parameters(child, parents) + change * (self.counts.sizes[child] - 1)
        costs = self.penalty * terms + self.surcharge * (len(parents) - 1 + np.sign(change))
        costs[terms > MAX_LOGIT] = np.inf
        if self.nodes == "logit":
            scores[terms <= MAX_LOGIT] = -np.inf
        if self.logit_parameters(child, parents) <= MAX_LOGIT:
            likelihood, coefficients = self._logit(child, parents)
            hopeful = wanted & (bounds - costs > value)
            if hopeful.any():
                changes = logit_changes(self.counts, child, parents, coefficients, np.flatnonzero(hopeful))
                hopes = likelihood + np.maximum(changes * OPTIMISM, changes / OPTIMISM**2)
                bounds[hopeful] = np.minimum(bounds[hopeful], hopes)
        return value, np.maximum(scores, bounds - costs)
