"""Windows as the terms of regressions, and their sufficient statistics."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dbn_learning.data.sequences import Sequences
from dbn_learning.data.variables import Variable
from dbn_learning.model.kernels import spline
from dbn_learning.model.nodes import Parents
from dbn_learning.model.regressions import Effect, RegressionNode, node_class

KNOTS = (0, 0.05, 0.35, 0.65, 0.95, 1)
"""The quantiles of a smooth effect's range and of its four knots, as Harrell advises."""

VARIANCE_FLOOR = 1e-10
"""The share of a term's variance that nothing can explain. It keeps exact copies from dividing by zero."""

CHUNK = 4_000_000
"""The most terms × windows held at once."""


def transformed(variables: Sequence[Variable], columns: np.ndarray, column: int) -> np.ndarray:
    """One of columns[column, window], on the scale where effects add up."""
    variable, first = variables[column % len(variables)], column - column % len(variables)
    return variable.transform(
        columns[column], None if variable.offset is None else columns[first + variable.offset]
    )


@dataclass(frozen=True)
class Basis:
    """Each variable's centre, scale and knots over all the data, once transformed."""

    variables: Sequence[Variable]
    centres: Sequence[float]
    scales: Sequence[float]
    knots: Sequence[np.ndarray | None]
    """None where the effect may not be smooth."""

    @classmethod
    def of(cls, data: Sequences, smooth: bool) -> "Basis":
        rows: list[tuple[float, float, np.ndarray | None]] = []
        for v, variable in enumerate(data.variables):
            if not variable.numeric:
                rows.append((0, 1, None))
                continue
            x = transformed(data.variables, data.values.T, v)
            x = np.sort(x[~np.isnan(x)])
            scale = x.std() if x[0] < x[-1] else 1.0
            rows.append((x.mean(), scale, _knots(x) if smooth else None))
        return cls(data.variables, *zip(*rows, strict=True))


def _knots(ordered: np.ndarray) -> np.ndarray | None:
    for _ in range(2):
        knots = ordered[np.round(np.multiply(KNOTS, len(ordered) - 1)).astype(int)]
        if (np.diff(knots[1:-1]) > 0).all():
            return knots
        ordered = np.unique(ordered)  # as where most weeks have no cases
    return None


class Design:
    """The terms of complete windows, as columns[column, window], each of which weighs `weight`.

    Every regression has the `base` terms: a constant, and calendar[term, window]. A numeric parent adds one
    term, or three if its effect is smooth. A categorical one adds a term for each state but the first.
    """

    def __init__(self, basis: Basis, columns: np.ndarray, calendar: np.ndarray, weight: float) -> None:
        self.basis, self.columns, self.weight = basis, columns, weight
        self.observations = columns.shape[1] * weight
        self._calendar_means = calendar.mean(1, keepdims=True)
        self.base = np.vstack([np.ones(columns.shape[1]), calendar - self._calendar_means])
        slices = len(columns) // len(basis.variables)
        self.variables = list(basis.variables) * slices
        self.linear = np.array([1 if v.numeric else len(v.states) - 1 for v in self.variables])
        """Each column's terms, if its effect is not smooth."""
        self.curved = np.array([0 if knots is None else len(knots) - 4 for knots in basis.knots] * slices)
        """The terms that a smooth effect has besides."""
        self._transformed: dict[int, np.ndarray] = {}

    def transformed(self, column: int) -> np.ndarray:
        if column not in self._transformed:
            self._transformed[column] = transformed(self.basis.variables, self.columns, column)
        return self._transformed[column]

    def terms(self, column: int, smooth: bool = False, windows: slice = slice(None)) -> np.ndarray:
        """[term, window], in units of the variable's standard deviation."""
        x, basis, v = self.transformed(column)[windows], self.basis, column % len(self.basis.variables)
        if not self.variables[column].numeric:
            return x == np.arange(1, self.linear[column] + 1)[:, None]
        x, knots = (x - basis.centres[v]) / basis.scales[v], basis.knots[v]
        return (
            spline(x, (knots - basis.centres[v]) / basis.scales[v])
            if smooth and knots is not None
            else x[None]
        )

    def matrix(self, parents: Parents, smooth: Collection[int]) -> np.ndarray:
        """The base terms and then each parent's, as [term, window]."""
        return np.concatenate([self.base, *(self.terms(parent, parent in smooth) for parent in parents)])

    def covariances(self) -> np.ndarray:
        """Those of all columns' terms, smooth ones too, once the base terms are regressed out."""
        base, windows = self.base.shape
        size = base + (self.linear + self.curved).sum()
        products, step = np.zeros((size, size)), max(2000, CHUNK // size)
        for start in range(0, windows, step):
            part = slice(start, start + step)
            terms = np.concatenate(
                [self.base[:, part], *(self.terms(c, True, part) for c in range(len(self.linear)))]
            )
            products += terms @ terms.T
        products /= windows
        products[np.diag_indices(size)] += VARIANCE_FLOOR
        explained = np.linalg.solve(np.linalg.cholesky(products[:base, :base]), products[:base, base:])
        return products[base:, base:] - explained.T @ explained

    def node(
        self, child: int, parents: Parents, smooth: Collection[int], coefficients: np.ndarray, spread: float
    ) -> RegressionNode:
        """The node, in the data's own units, whose predictors are coefficients.T @ `matrix`."""
        basis, base = self.basis, len(self.base)
        seasonal, effects, start = coefficients[1:base], [], base
        intercept = coefficients[0] - (self._calendar_means * seasonal).sum(0)
        for parent in parents:
            v, size = (
                parent % len(basis.variables),
                self.linear[parent] + self.curved[parent] * (parent in smooth),
            )
            own, start = coefficients[start : start + size] / basis.scales[v], start + size
            if basis.variables[v].numeric:
                intercept = intercept - own[0] * basis.centres[v]
            else:
                own = np.vstack([np.zeros(len(intercept)), own])
            effects.append(Effect(basis.variables[v], own, basis.knots[v] if parent in smooth else None))
        variable = basis.variables[child]
        return node_class(variable)(
            parents, variable, len(basis.variables), intercept, seasonal, tuple(effects), spread
        )
