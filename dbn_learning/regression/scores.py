"""Scores of families in a network with numeric variables, a trend or a season."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import Fitter
from dbn_learning.categorical.scores import MAX_LOGIT, OPTIMISM, TableScores
from dbn_learning.graphs.search import Family, toggled
from dbn_learning.model.nodes import Parents
from dbn_learning.regression.gaussian import GaussianScores
from dbn_learning.regression.likelihoods import likelihood_of

SHORTLIST = 6
"""The new parents, best by the Gaussian approximation, that get Rao's test under the true likelihood."""


@dataclass(frozen=True)
class _Fit:
    score: float
    log_likelihood: float
    smooth: Parents
    x: np.ndarray


class RegressionScores:
    """Each child under its own likelihood. A move is fitted only once an estimate makes it the best.

    A categorical child whose parents are all categorical may be a table, as `nodes` allows.
    """

    estimates = True

    def __init__(self, gaussian: GaussianScores, nodes: str, fitter: Fitter) -> None:
        self.gaussian, self.design, self.penalty = gaussian, gaussian.design, gaussian.penalty
        self.nodes, self.fitter = nodes, fitter
        self._categorical = np.array([not variable.numeric for variable in self.design.variables])
        self._among_categorical: list[int] = (np.cumsum(self._categorical) - 1).tolist()
        self._likelihood = cache(lambda child: likelihood_of(gaussian.design, child))
        self._fits: dict[tuple[int, Parents], _Fit] = {}

    def closed_form(self, child: int) -> bool:
        """Whether the Gaussian score is the child's own."""
        return self.design.variables[child].gaussian

    def score(self, child: int, parents: Parents) -> float:
        if self.closed_form(child):
            return self.gaussian.score(child, parents)
        return max(self._both_scores(child, parents))

    def family(self, child: int, parents: Parents) -> Family:
        if self.closed_form(child):
            return self.gaussian.family(child, parents)
        table, regression = self._both_scores(child, parents)
        if table >= regression:
            return Family("table", self._tables.score(*self._renumbered(child, parents)))
        fit = self._fit(child, parents)
        parameters = self.gaussian.base_parameters(child) + self.design.linear[child] * self._terms(
            parents, fit.smooth
        )
        return Family("regression", fit.log_likelihood - self.penalty * parameters, fit.smooth)

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        if self.closed_form(child):
            return self.gaussian.neighbours(child, parents, wanted)
        scores = np.full(len(wanted), -np.inf)
        if self._may_regress(child, parents):
            fit, (scores, gains, terms) = self._fit(child, parents), self.gaussian.changes(child, parents)
            scores += fit.score - self.gaussian.score(child, parents)
            for column in self._test(child, parents, np.where(wanted, scores, -np.inf), gains, terms):
                hope, change = gains[column] * OPTIMISM, terms[column]
                if column in parents:
                    hope, change = -gains[column] / OPTIMISM**2, -change
                price = self._price(
                    child, int(self._terms(parents, fit.smooth) + change), toggled(parents, column)
                )
                scores[column] = fit.log_likelihood + hope - price
        if self._may_tabulate(child, parents):
            _, tables = self._tables.neighbours(*self._renumbered(child, parents), wanted)
            charges = self.gaussian.charges[child].copy()
            charges[list(parents)] *= -1
            tables -= charges[self._categorical] - charges[list(parents)].sum()
            scores[self._categorical] = np.maximum(scores[self._categorical], tables)
        return self.score(child, parents), scores

    def evidence(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        scores, gains, terms = self.gaussian.changes(child, parents)
        if not self.closed_form(child) and self._may_regress(child, parents):
            self._test(child, parents, scores, gains, terms)
        return gains, terms * self.design.linear[child]

    def _test(
        self, child: int, parents: Parents, scores: np.ndarray, gains: np.ndarray, terms: np.ndarray
    ) -> list[int]:
        """Put Wald's estimate in `gains` and `terms` for the parents, and Rao's for the best new columns."""
        design, fit, likelihood = self.design, self._fit(child, parents), self._likelihood(child)
        best = np.argsort(-scores, kind="stable")[: SHORTLIST + len(parents) + 1].tolist()
        new = [c for c in best if c not in (*parents, child) and scores[c] > -np.inf][:SHORTLIST]
        blocks = [design.terms(column, terms[column] > design.linear[column]) for column in new]
        gains[new], covariances = self._rao(child, design.matrix(parents, fit.smooth), fit.x, blocks)
        start = likelihood.extra + likelihood.outputs * len(design.base)
        for parent in parents:
            terms[parent] = self._terms((parent,), fit.smooth)
            own = slice(start, start := start + likelihood.outputs * int(terms[parent]))
            gains[parent] = fit.x[own] @ np.linalg.solve(covariances[own, own], fit.x[own]) / 2
        return [*new, *parents]

    def _rao(
        self, child: int, terms: np.ndarray, x: np.ndarray, blocks: Sequence[np.ndarray]
    ) -> tuple[list[float], np.ndarray]:
        """The log-likelihood that each block of further terms would gain, and the covariances of `x`."""
        likelihood, fitted = self._likelihood(child), len(x)
        wider = np.concatenate([terms, *blocks])
        padded = np.append(x, np.zeros(likelihood.outputs * (len(wider) - len(terms))))
        gradient, information = likelihood.loss(wider, padded)[1], likelihood.information(wider, padded)
        self.fitter.work += likelihood.outputs**2 * len(wider) * wider.size // 8
        covariances, gains, start = np.linalg.inv(information[:fitted, :fitted]), [], fitted
        for block in blocks:
            own = slice(start, start := start + likelihood.outputs * len(block))
            cross = information[own, :fitted] @ covariances
            slope = gradient[own] - cross @ gradient[:fitted]
            left = information[own, own] - cross @ information[:fitted, own]
            gains.append(max(slope @ np.linalg.solve(left, slope) / 2, 0))
        return gains, covariances

    def _fit(self, child: int, parents: Parents) -> _Fit:
        """The regression, with effects made smooth while that pays."""
        if (child, parents) not in self._fits:
            design, smooth, best = self.design, Parents(), None
            while True:
                terms = design.matrix(parents, smooth)
                value, x = self._likelihood(child).fit(terms, self.fitter)
                size = len(terms) - len(design.base)
                fit = _Fit(value - self._price(child, size, parents), value, smooth, x)
                if best and fit.score <= best.score:
                    break
                best = fit
                if not (plain := [p for p in parents if design.curved[p] and p not in smooth]):
                    break
                gains, _ = self._rao(child, terms, x, [design.terms(p, True)[1:] for p in plain])
                chosen = plain[int(np.argmax(gains))]
                if (
                    value + OPTIMISM * max(gains) - self._price(child, size + design.curved[chosen], parents)
                    < fit.score
                ):
                    break
                smooth = toggled(smooth, chosen)
            self._fits[child, parents] = best
        return self._fits[child, parents]

    def _terms(self, parents: Parents, smooth: Parents) -> int:
        return int(sum(self.design.linear[p] + self.design.curved[p] * (p in smooth) for p in parents))

    def _price(self, child: int, terms: int, parents: Parents) -> float:
        return self.gaussian.price(child, terms, parents) + self.penalty * self.gaussian.base_parameters(
            child
        )

    def _both_scores(self, child: int, parents: Parents) -> tuple[float, float]:
        """As a table and as a regression."""
        table = regression = -np.inf
        if self._may_tabulate(child, parents):
            table = self._tables.score(*self._renumbered(child, parents))
            table -= self.gaussian.charges[child, list(parents)].sum()
        if self._may_regress(child, parents) and not (self.nodes == "table" and table > -np.inf):
            regression = self._fit(child, parents).score
        return table, regression

    def _may_regress(self, child: int, parents: Parents) -> bool:
        return 0 < self.design.linear[child] * (len(self.design.base) + self._terms(parents, ())) <= MAX_LOGIT

    def _may_tabulate(self, child: int, parents: Parents) -> bool:
        if not self._categorical[[child, *parents]].all():
            return False
        if self._may_regress(child, parents):
            if self.nodes == "logit":
                return False
            # A table has no season, so a seasonal child would take seasonal parents in its stead.
            if len(self.design.base) > 1 and self._fit(child, ()).score > self._tables.score(
                *self._renumbered(child, ())
            ):
                return False
        return self._tables.tabulates(*self._renumbered(child, parents))

    @cached_property
    def _tables(self) -> TableScores:
        return TableScores(Counts(self.design.columns[self._categorical], self.design.weight), self.penalty)

    def _renumbered(self, child: int, parents: Parents) -> tuple[int, Parents]:
        return self._among_categorical[child], tuple(self._among_categorical[parent] for parent in parents)
