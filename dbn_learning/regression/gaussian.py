"""Gaussian nodes, scored and fitted in closed form."""

from collections.abc import Collection
from math import log, pi

import numpy as np

from dbn_learning.graphs.search import Family
from dbn_learning.model.nodes import Parents
from dbn_learning.model.regressions import RegressionNode
from dbn_learning.regression.design import VARIANCE_FLOOR, Design
from dbn_learning.regression.kernels import fit_family, neighbours, price


class GaussianScores:
    """Every family as a Gaussian regression, from one matrix of covariances.

    That is exact for continuous children. For a count's logarithm and a categorical child's indicators it
    is a quick approximation. Each parent but the child's own past pays `charge` besides its parameters.
    """

    estimates = True  # a move may change which other effects are smooth

    def __init__(self, design: Design, penalty: float, charge: float) -> None:
        self.design, self.penalty, self.observations = design, penalty, design.observations
        starts = np.append(0, np.cumsum(design.linear + design.curved))
        self._moments = design.covariances(), starts, design.linear
        self._costs = np.array([design.observations, penalty, len(design.base)], float)
        width = len(design.basis.variables)
        self.charges = charge * (np.arange(len(design.linear)) % width != np.arange(width)[:, None])
        """[child, column]"""
        self._fits: dict[tuple[int, Parents], tuple[float, float, np.ndarray]] = {}

    def price(self, child: int, terms: int, parents: Parents) -> float:
        """The penalty in the search for `parents` that have so many `terms`."""
        charge = sum(self.charges[child, parent] for parent in parents)
        return price(self._costs, self.design.linear[child], terms, float(charge))

    def base_parameters(self, child: int) -> int:
        """The parameters that the child has with no parents."""
        return self.design.linear[child] * len(self.design.base) + self.design.variables[child].numeric

    def score(self, child: int, parents: Parents) -> float:
        return self._fit(child, parents)[0]

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        return self.score(child, parents), self.changes(child, parents)[0]

    def changes(self, child: int, parents: Parents) -> np.ndarray:
        """For each column added or removed: the score, the log-likelihood at stake, and its terms."""
        family, sizes = np.array((*parents, child)), self._fit(child, parents)[2]
        return neighbours(*self._moments, family, sizes, self.charges[child], self._costs)

    def evidence(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        _, gains, terms = self.changes(child, parents)
        return gains, terms * self.design.linear[child]

    def family(self, child: int, parents: Parents) -> Family:
        _, likelihood, sizes = self._fit(child, parents)
        design = self.design
        # From standard deviations back to the data's units, and from the logarithm to the value.
        constant = (log(2 * pi) + 1) / 2 + log(design.basis.scales[child])
        if design.variables[child].type == "positive":
            constant += design.transformed(child).mean()
        parameters = self.base_parameters(child) + sizes[:-1].sum()
        smooth = tuple(p for p, size in zip(parents, sizes, strict=False) if size > design.linear[p])
        return Family(
            "regression", likelihood - self.observations * constant - self.penalty * parameters, smooth
        )

    def _fit(self, child: int, parents: Parents) -> tuple[float, float, np.ndarray]:
        if (fit := self._fits.get((child, parents))) is None:
            fit = fit_family(*self._moments, np.array((*parents, child)), self.charges[child], self._costs)
            self._fits[child, parents] = fit
        return fit


def least_squares(terms: np.ndarray, response: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The coefficients of terms[term, window]. Terms that are copies of each other share theirs."""
    weighted = terms if weights is None else terms * weights
    products = weighted @ terms.T
    return np.linalg.solve(
        products + VARIANCE_FLOOR * products[0, 0] * np.eye(len(terms)), weighted @ response
    )


def gaussian_node(design: Design, child: int, parents: Parents, smooth: Collection[int]) -> RegressionNode:
    """The node of a continuous or positive child, by least squares."""
    terms, (response,) = design.matrix(parents, smooth), design.terms(child)
    coefficients = least_squares(terms, response)
    residuals = response - coefficients @ terms
    variance = design.weight * (residuals @ residuals) / max(design.observations - len(terms), 1)
    scale = design.basis.scales[child]
    coefficients = coefficients[:, None] * scale
    coefficients[0] += design.basis.centres[child]
    return design.node(child, parents, smooth, coefficients, scale * np.sqrt(variance + VARIANCE_FLOOR))
