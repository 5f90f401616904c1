"""A sum of products of Legendre polynomials on the unit cube, whose Sobol variances are sums of squares."""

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
    degrees: np.ndarray  # by term and parameter; the constant is apart
    coefficients: np.ndarray
    mean: float

    @classmethod
    def fit(cls, units: np.ndarray, values: np.ndarray, importance: np.ndarray) -> "Polynomial":
        """By ridge regression, where each term's penalty is learnt. `values` have a variance of about 1."""
        degrees, prior = _likeliest_terms(importance, min(MOST_TERMS, values.size // 3))
        terms, values = _terms(units, degrees).reshape(values.size, -1), values.ravel()
        centres = terms.mean(axis=0)
        terms -= centres
        gram, moments, misfit = terms.T @ terms, terms.T @ values, 0.1
        # The runs of a sample are much alike, and count as a few.
        alike = max(units.shape[1] / 4, 1)
        for _ in range(ROUNDS):
            penalty = alike * misfit
            inverse = cho_solve(cho_factor(gram + np.diag(penalty / prior)), np.eye(len(gram)))
            coefficients = inverse @ moments
            prior = coefficients**2 + penalty * inverse.diagonal()
            misfit = max(np.var(values - terms @ coefficients), 1e-6)
        return cls(degrees, coefficients, values.mean() - centres @ coefficients)

    def __call__(self, units: np.ndarray) -> np.ndarray:
        """Less its mean."""
        return _terms(units, self.degrees) @ self.coefficients

    def main_effects(self, units: np.ndarray) -> np.ndarray:
        """What each parameter adds alone, along a last axis."""
        return _terms(units, self.degrees) @ (self._alone * self.coefficients[:, None])

    @property
    def variance(self) -> float:
        return self.coefficients @ self.coefficients

    @property
    def first(self) -> np.ndarray:
        return self.coefficients**2 @ self._alone

    @property
    def total(self) -> np.ndarray:
        return self.coefficients**2 @ (self.degrees > 0)

    @property
    def _alone(self) -> np.ndarray:
        """Whether each term is of each parameter, and of no other."""
        has = self.degrees > 0
        return has & (has.sum(axis=1, keepdims=True) == 1)


def _likeliest_terms(importance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Their degrees, and the variance expected of each. A term is a sorted tuple of its factors."""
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
    """Orthonormal, along the last axis in place of the parameters."""
    each = legvander(2 * units - 1, DEGREE) * np.sqrt(2 * np.arange(DEGREE + 1) + 1)
    terms = np.ones((len(degrees), *units.shape[:-1]))
    for term, parameter in np.argwhere(degrees):
        terms[term] *= each[..., parameter, degrees[term, parameter]]
    return np.moveaxis(terms, 0, -1)
