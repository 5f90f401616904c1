"""Tables and multinomial logits as problems for the optimisers.

Both are softmax models of a node's counts. Each parameter is measured in a rough guess at its standard
error, so that the identity is a fair first Hessian and one tolerance suits every sample size.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from dbn_learning.categorical.kernels import softmax_loss
from dbn_learning.optimizers import Minimum, Problem, minimize

RIDGE = 0.01
"""The precision of a normal prior on each logit coefficient, which keeps it finite under separation."""

TABLE_BLOCK = 100
"""A table's rows are independent, and are fitted in blocks of about this many parameters."""

PATIENCE = 30
"""Iterations after which a logit is rescaled by its Hessian."""

TOLERANCE = 1e-3
"""The largest slope at which a fit has converged, for parameters in units of their standard errors."""

FIXED, RULED_OUT = -1, -2


def covariances(shares: np.ndarray) -> np.ndarray:
    """For each row of probabilities, the covariance matrix of one draw's indicators, flattened."""
    return (shares[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None])).reshape(len(shares), -1)


def _sum_by(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` groups, the sum of the rows of `values` whose row of `groups` lists it."""
    starts = np.arange(0, groups.size + 1, groups.shape[1])
    return csc_array((np.ones(groups.size), groups.ravel(), starts), (size, len(groups))) @ values


class Softmax:
    """Minus a log-likelihood, plus a ridge. See `softmax_loss` for the arguments."""

    def __init__(
        self, counts: np.ndarray, terms: np.ndarray, slots: np.ndarray, scale: np.ndarray, ridge: float
    ) -> None:
        self.counts, self.slots, self.scale = counts, slots, scale
        self.terms = terms.astype(np.uint32, order="C")
        self.ridge = ridge * scale**2
        self.shares = np.empty_like(counts)
        self.problem = Problem(self.penalised if ridge else self.loss, self.hessian, self.jacobian)

    def loss(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return softmax_loss(x, self.slots, self.scale, self.terms, self.counts, self.shares)

    def penalised(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        (loss, gradient), pull = self.loss(x), self.ridge * x
        return loss + (pull @ x) / 2, gradient + pull

    def hessian(self, x: np.ndarray) -> np.ndarray:
        self.loss(x)
        terms, states = self.terms.astype(np.int64), self.counts.shape[1]
        pairs, which = np.unique(terms[:, :, None] * len(self.slots) + terms[:, None], return_inverse=True)
        sums = _sum_by(
            which.reshape(len(terms), -1), covariances(self.shares) * self.counts.sum(1)[:, None], len(pairs)
        )
        first, second = (self.slots[term] for term in np.divmod(pairs, len(self.slots)))
        matrix = np.zeros((len(x) + 2,) * 2)  # the last two take FIXED and RULED_OUT
        matrix[first[:, :, None], second[:, None]] = sums.reshape(-1, states, states)
        return matrix[:-2, :-2] * np.outer(self.scale, self.scale) + np.diag(self.ridge)

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """That of the deviance residuals, whose squares sum to twice the loss less a constant."""
        self.loss(x)
        observed, expected = self.counts.ravel(), (self.shares * self.counts.sum(1, keepdims=True)).ravel()
        ratio = np.where(observed > 0, observed, 1) / np.maximum(expected, 1e-150)
        deviance = 2 * (observed * np.log(ratio) - observed + expected)
        # The quotient tends to `expected` as a cell's fit becomes perfect.
        weight = np.divide((expected - observed) ** 2, deviance, out=expected.copy(), where=deviance > 1e-6)
        design = np.zeros((*self.counts.shape, len(x) + 2))
        np.put_along_axis(design, self.slots[self.terms].transpose(0, 2, 1), 1, axis=2)
        design = design[..., :-2] * self.scale
        slopes = (design - self.shares[:, None] @ design).reshape(-1, len(x))  # of each log(expected)
        return np.vstack([np.sqrt(weight)[:, None] * slopes, np.diag(np.sqrt(self.ridge))])


@dataclass(frozen=True)
class Logit:
    log_likelihood: float
    coefficients: np.ndarray
    """A row for the intercept, then one for each state of each parent; a column for each child state."""


@dataclass
class Effort:
    """What an optimiser did."""

    fits: int = 0
    iterations: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Effort") -> None:
        self.fits += other.fits
        self.iterations += other.iterations
        self.failures += other.failures


@dataclass
class Fitter:
    """Fits nodes with one optimiser, and keeps account."""

    optimizer: str = "bfgs"
    line_search: str = "weak"
    effort: Effort = field(default_factory=Effort)
    work: int = 0
    """Roughly the multiplications spent on logits and other regressions."""

    def table(self, counts: np.ndarray) -> float:
        """A table's greatest log-likelihood, found from uniform rows. An empty cell has probability 0."""
        counts = counts[(counts > 0).sum(1) > 1]
        free = counts > 0
        free[np.arange(len(counts)), counts.argmax(1)] = False
        blocks = np.flatnonzero(np.diff(np.cumsum(free.sum(1)) // TABLE_BLOCK)) + 1
        total = 0.0
        for block, free_cells in zip(np.split(counts, blocks), np.split(free, blocks), strict=True):
            slots = np.where(block > 0, FIXED, RULED_OUT)
            slots[free_cells] = np.arange(free_cells.sum())
            scale = (block * (1 - block / block.sum(1, keepdims=True)))[free_cells] ** -0.5
            model = Softmax(block, np.arange(len(block))[:, None], slots, scale, 0)
            total -= self._record(self._minimize(model.problem, np.zeros(len(scale)))).value
        return total

    def logit(self, combinations: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> Logit:
        """Fit a logit to the child's `counts` in `combinations` of the states of parents of `sizes`."""
        offsets = np.cumsum([1, *sizes])
        terms = np.column_stack([np.zeros(len(counts), int), combinations + offsets[:-1]])
        variance = counts * (1 - counts / (counts.sum(1, keepdims=True) + 1))
        margins, information = np.hsplit(_sum_by(terms, np.hstack([counts, variance]), offsets[-1]), 2)
        # The commonest states are the references, which conditions the problem best.
        free = np.ones(margins.shape, bool)
        free[range(len(free)), margins.argmax(1)] = False
        for low, high in pairwise(offsets):
            free[low + margins[low:high].sum(1).argmax()] = False
        slots = np.full(margins.shape, FIXED)
        slots[free] = np.arange(free.sum())
        scale = (information[free] + 0.1) ** -0.5
        model = Softmax(counts, terms, slots, scale, RIDGE)
        coefficients = np.zeros(margins.shape)
        coefficients[0] = np.log((margins[0] + 0.5) / (margins[0].max() + 0.5))
        minimum = self._minimize(model.problem, coefficients[free] / scale, max_iterations=PATIENCE)
        self.work += minimum.iterations * (terms.size * counts.shape[1] + 10_000)
        if minimum.converged:
            self._record(minimum)
        else:
            self.effort.iterations += minimum.iterations
            minimum = self.descend_rescaled(model.problem, minimum.x)
        coefficients[free] = minimum.x * scale
        return Logit(-model.loss(minimum.x)[0], coefficients)

    def descend_rescaled(self, problem: Problem, x: np.ndarray, tolerance: float = TOLERANCE) -> Minimum:
        """Correlated parents make a narrow valley. Descend from `x` in coordinates where it is round."""
        assert problem.hessian
        for limit in ({"max_iterations": PATIENCE}, {"max_iterations": PATIENCE}, {}):
            axes = np.linalg.inv(np.linalg.cholesky(problem.hessian(x))).T
            with np.errstate(all="ignore"):  # the line search steps back from an overflow
                minimum = self._minimize(problem.rescaled(x, axes), np.zeros(len(x)), tolerance, **limit)
            x = x + axes @ minimum.x
            if minimum.converged or not limit:
                break
            self.effort.iterations += minimum.iterations
        return self._record(replace(minimum, x=x))

    def _minimize(
        self, problem: Problem, start: np.ndarray, tolerance: float = TOLERANCE, **limit: int
    ) -> Minimum:
        return minimize(
            problem, start, self.optimizer, line_search=self.line_search, tolerance=tolerance, **limit
        )

    def _record(self, minimum: Minimum) -> Minimum:
        self.effort.fits += 1
        self.effort.iterations += minimum.iterations
        if minimum.failure:
            self.effort.failures[minimum.failure] += 1
        return minimum
