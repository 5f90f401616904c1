"""Negative binomial and softmax regressions, as problems for the optimisers.

A vector of parameters holds any dispersion first, and then each term's coefficient in each predictor.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import digamma, gammaln

from dbn_learning.categorical.likelihood import RIDGE, Fitter
from dbn_learning.model.nodes import Parents
from dbn_learning.model.regressions import TINY_OFFSET, RegressionNode
from dbn_learning.optimizers import Problem
from dbn_learning.regression.design import VARIANCE_FLOOR, Design
from dbn_learning.regression.gaussian import least_squares

MIN_DISPERSION = 1e-5
"""A count this close to Poisson is as good as one, and log Γ(1 / α) still keeps its digits."""


class Likelihood(ABC):
    """That of one child's values, for any terms[term, window]."""

    extra = 0
    """The parameters that are no coefficients."""

    def __init__(self, design: Design, child: int) -> None:
        self.design, self.child, self.weight = design, child, design.weight
        self.outputs = int(design.linear[child])

    @abstractmethod
    def start(self, terms: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def loss(self, terms: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log-likelihood, and its gradient."""

    @abstractmethod
    def information(self, terms: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Fisher's, with that of the coefficients' prior."""

    @abstractmethod
    def parameters(self, x: np.ndarray) -> tuple[np.ndarray, float]:
        """The node's coefficients[term, predictor], and its spread."""

    def fit(self, terms: np.ndarray, fitter: Fitter) -> tuple[float, np.ndarray]:
        """The log-likelihood and the parameters, under a wide normal prior round the start's intercepts."""
        start = self.start(terms)
        centre = np.where(np.arange(len(start)) < self.extra + self.outputs, start, 0)

        def penalised(x: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self.loss(terms, x)
            fitter.work += self.outputs * terms.size + 30 * terms.shape[1] + 50_000
            return loss + RIDGE * ((x - centre) @ (x - centre)) / 2, gradient + RIDGE * (x - centre)

        information = partial(self.information, terms)
        # With these as the Hessian and the Jacobian, Newton's and Gauss-Newton's steps are Fisher scoring.
        problem = Problem(penalised, information, lambda x: np.linalg.cholesky(information(x)).T)
        minimum = fitter.descend_rescaled(problem, start, tolerance=1e-2)
        return RIDGE * ((minimum.x - centre) @ (minimum.x - centre)) / 2 - minimum.value, minimum.x

    def node(self, parents: Parents, smooth: Collection[int], fitter: Fitter) -> RegressionNode:
        _, x = self.fit(self.design.matrix(parents, smooth), fitter)
        return self.design.node(self.child, parents, smooth, *self.parameters(x))

    @staticmethod
    def _with_prior(information: np.ndarray) -> np.ndarray:
        # The second part keeps the matrix positive definite when huge counts would round the first away.
        information[np.diag_indices(len(information))] += RIDGE + 1e-12 * information.diagonal()
        return information


class NegativeBinomial(Likelihood):
    """The dispersion is MIN_DISPERSION + x[0]², so that a Poisson count has its optimum at a finite x[0]."""

    extra = 1

    def __init__(self, design: Design, child: int) -> None:
        super().__init__(design, child)
        self.counts, offset = design.columns[child], design.variables[child].offset
        self.log_offsets = 0.0 if offset is None else np.log(np.maximum(design.columns[offset], TINY_OFFSET))
        self.distinct, self.repeats = np.unique(self.counts, return_counts=True)
        self.log_factorials = self.repeats @ gammaln(self.distinct + 1)

    def start(self, terms: np.ndarray) -> np.ndarray:
        # Least squares on the logarithms, in which a count of zero says little.
        counts, tested = self.counts, np.greater(self.log_offsets, np.log(TINY_OFFSET))
        weights = tested * (counts + 0.5) / (counts + 5) + 1e-9
        coefficients = least_squares(terms, np.log(counts + 0.5) - self.log_offsets, weights)
        means = self._means(terms, coefficients)
        coefficients[0] += np.log(ratio := (counts.sum() + 0.1) / means.sum())
        means *= ratio
        weights = (1 + means / 5) ** -2.0
        dispersion = weights @ ((counts - means) ** 2 - counts) / (weights @ means**2)
        return np.append(np.sqrt(np.clip(dispersion, 0.05 / (1 + counts.mean()), 10)), coefficients)

    def loss(self, terms: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
        counts, size = self.counts, 1 / (MIN_DISPERSION + x[0] ** 2)
        logs = x[1:] @ terms + self.log_offsets
        means = np.exp(logs)
        excess = np.log1p(means / size)
        ways = self.repeats @ (gammaln(self.distinct + size) - gammaln(size) - self.distinct * np.log(size))
        likelihood = ways - self.log_factorials + counts @ logs - (counts + size) @ excess
        residuals = (counts - means) / (1 + means / size)
        by_size = (
            self.repeats @ (digamma(self.distinct + size) - digamma(size))
            - excess.sum()
            - residuals.sum() / size
        )
        return -self.weight * likelihood, -self.weight * np.append(
            -2 * x[0] * size**2 * by_size, terms @ residuals
        )

    def information(self, terms: np.ndarray, x: np.ndarray) -> np.ndarray:
        means = self._means(terms, x[1:])
        weights = means / (1 + (MIN_DISPERSION + x[0] ** 2) * means)
        matrix, scaled = np.zeros((len(x), len(x))), terms * np.sqrt(weights)
        matrix[1:, 1:] = self.weight * (scaled @ scaled.T)
        # The dispersion's has no closed form. This is close, and stays above zero where x[0] is zero.
        of_dispersion = self.weight * (weights @ weights) / 2
        matrix[0, 0] = 4 * x[0] ** 2 * of_dispersion + np.sqrt(of_dispersion)
        return self._with_prior(matrix)

    def parameters(self, x: np.ndarray) -> tuple[np.ndarray, float]:
        return x[1:, None], MIN_DISPERSION + float(x[0]) ** 2

    def _means(self, terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(coefficients @ terms + self.log_offsets, -100, 100))


class Multinomial(Likelihood):
    """A softmax, in which the first state's predictor is zero."""

    def __init__(self, design: Design, child: int) -> None:
        super().__init__(design, child)
        self.indicators = design.terms(child).astype(float)

    def start(self, terms: np.ndarray) -> np.ndarray:
        counts, x = self.indicators.sum(1), np.zeros(len(terms) * self.outputs)
        x[: self.outputs] = np.log((counts + 0.5) / (terms.shape[1] - counts.sum() + 0.5))
        return x

    def loss(self, terms: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
        logits, normalisers = self._logits(terms, x)
        gradient = terms @ (np.exp(logits - normalisers) - self.indicators).T
        return self.weight * (
            normalisers.sum() - np.vdot(logits, self.indicators)
        ), self.weight * gradient.ravel()

    def information(self, terms: np.ndarray, x: np.ndarray) -> np.ndarray:
        shares = np.exp(np.subtract(*self._logits(terms, x)))
        matrix = np.empty((len(terms), self.outputs) * 2)
        for a, b in combinations_with_replacement(range(self.outputs), 2):
            matrix[:, a, :, b] = matrix[:, b, :, a] = (terms * (shares[a] * ((a == b) - shares[b]))) @ terms.T
        return self._with_prior(self.weight * matrix.reshape(len(x), len(x)))

    def parameters(self, x: np.ndarray) -> tuple[np.ndarray, float]:
        return np.pad(x.reshape(-1, self.outputs), [(0, 0), (1, 0)]), 0.0

    def _logits(self, terms: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = x.reshape(-1, self.outputs).T @ terms
        top = logits.max(0, initial=0)
        return logits, top + np.log(np.exp(-top) + np.exp(logits - top).sum(0))


def likelihood_of(design: Design, child: int) -> Likelihood:
    """That of a count or of a categorical child."""
    return (NegativeBinomial if design.variables[child].numeric else Multinomial)(design, child)


def likelihood_gain(
    design: Design, child: int, others: Parents, parent: int, smooth: Collection[int], fitter: Fitter
) -> tuple[float, int]:
    """The log-likelihood that `parent` adds to a regression on the `others`, and the parameters."""
    smaller, larger = design.matrix(others, smooth), design.matrix((*others, parent), smooth)
    if design.variables[child].gaussian:
        (response,) = design.terms(child)
        residuals = (response - least_squares(terms, response) @ terms for terms in (smaller, larger))
        values = [-design.observations * np.log(np.mean(r**2) + VARIANCE_FLOOR) / 2 for r in residuals]
    else:
        values = [likelihood_of(design, child).fit(terms, fitter)[0] for terms in (smaller, larger)]
    return values[1] - values[0], (len(larger) - len(smaller)) * design.linear[child]
