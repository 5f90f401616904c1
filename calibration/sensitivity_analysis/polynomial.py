"""A polynomial chaos expansion on the unit cube, whose Sobol variances are sums of squared coefficients."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import cho_factor, cho_solve

MOST_TERMS = 400
DEGREE = 8
DECAY = 0.4  # of a term's expected variance with each degree
ROUNDS = 3


@dataclass(frozen=True)
class Polynomial:
    """A sum of products of orthonormal Legendre polynomials."""

    degrees: np.ndarray  # by term and parameter; the constant is apart
    coefficients: np.ndarray
    mean: float

    @classmethod
    def fit(cls, units: np.ndarray, values: np.ndarray, importance: np.ndarray) -> "Polynomial":
        """By ridge regression, with a penalty learnt for each term.

        Args:
            units: Points in the unit cube, by sample, run and parameter.
            values: The output at each, scaled to a variance of about 1.
            importance: A rough total index for each parameter, by which the terms are chosen.
        """
        degrees, prior = _likeliest_terms(importance, min(MOST_TERMS, values.size // 3))
        terms, values = _terms(units, degrees).reshape(values.size, -1), values.ravel()
        centres = terms.mean(axis=0)
        terms -= centres
        gram, moments, misfit = terms.T @ terms, terms.T @ values, 0.1
        # The runs of a sample are strongly correlated, so they count as fewer independent ones.
        design_effect = max(units.shape[1] / 4, 1)
        for _ in range(ROUNDS):
            penalty = design_effect * misfit
            inverse = cho_solve(cho_factor(gram + np.diag(penalty / prior)), np.eye(len(gram)))
            coefficients = inverse @ moments
            prior = coefficients**2 + penalty * inverse.diagonal()
            misfit = max(np.var(values - terms @ coefficients), 1e-6)
        return cls(degrees, coefficients, values.mean() - centres @ coefficients)

    def __call__(self, units: np.ndarray) -> np.ndarray:
        """The polynomial's value at `units`, minus its mean."""
        return _terms(units, self.degrees) @ self.coefficients

    def main_effects(self, units: np.ndarray) -> np.ndarray:
        """What each parameter adds alone, along a last axis."""
        return _terms(units, self.degrees) @ (self._is_main_effect * self.coefficients[:, None])

    @property
    def variance(self) -> float:
        """The polynomial's variance over the unit cube."""
        return self.coefficients @ self.coefficients

    @property
    def first(self) -> np.ndarray:
        """The variance that each parameter causes alone."""
        return self.coefficients**2 @ self._is_main_effect

    @property
    def total(self) -> np.ndarray:
        """The variance that each parameter causes, its interactions included."""
        return self.coefficients**2 @ (self.degrees > 0)

    @property
    def _is_main_effect(self) -> np.ndarray:
        """By term and parameter: whether the term depends on that parameter alone."""
        has = self.degrees > 0
        return has & (has.sum(axis=1, keepdims=True) == 1)


def _likeliest_terms(importance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` terms of largest prior variance: their degrees, and those variances."""
    entering = np.clip(importance, 1e-6, 0.5)
    waiting: list[tuple[float, tuple[int, ...]]] = [(-weight, (i,)) for i, weight in enumerate(entering)]
    heapq.heapify(waiting)
    degrees: list[np.ndarray] = []
    variances = []
    while waiting and len(degrees) < count:
        weight, term = heapq.heappop(waiting)
        degrees.append(np.bincount(term, minlength=importance.size))
        variances.append(-weight)
        for i in range(term[-1], importance.size):
            if degrees[-1][i] < DEGREE:
                heapq.heappush(waiting, (weight * (DECAY if i == term[-1] else entering[i]), (*term, i)))
    return np.array(degrees), np.array(variances)


def _terms(units: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Each term's value at `units`. The last axis is the terms, in place of the parameters."""
    each = legvander(2 * units - 1, DEGREE) * np.sqrt(2 * np.arange(DEGREE + 1) + 1)
    terms = np.ones((len(degrees), *units.shape[:-1]))
    for term, parameter in np.argwhere(degrees):
        terms[term] *= each[..., parameter, degrees[term, parameter]]
    return np.moveaxis(terms, 0, -1)
