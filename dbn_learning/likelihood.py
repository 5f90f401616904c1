"""Tables and multinomial logits as problems for the optimisers.

Both are softmax models of a node's counts. Each parameter is measured in a rough guess at its standard
error, so that the identity is a fair first Hessian and one tolerance suits every sample size.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from dbn_learning.kernels import softmax_loss
from dbn_learning.optimizers import Minimum, Problem, minimize

RIDGE = 0.01
"""The precision of a normal prior on each logit coefficient, which keeps it finite under separation."""

TABLE_BLOCK = 100
"""A table's rows are independent, and are fitted in blocks of about this many parameters."""

FIXED, RULED_OUT = -1, -2


class Softmax:
    """Minus a log-likelihood, plus a ridge. See `softmax_loss` for the arguments."""

    def __init__(self, counts: np.ndarray, slots: np.ndarray, scale: np.ndarray, ridge: float) -> None:
        self.counts, self.slots, self.scale = counts, slots, scale
        self.ridge = ridge * scale**2
        self.shares = np.empty_like(counts)
        self.problem = Problem(self.penalised if ridge else self.loss, self.hessian, self.jacobian)

    def loss(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        return softmax_loss(x, self.slots, self.scale, self.counts, self.shares)

    def penalised(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        (loss, gradient), pull = self.loss(x), self.ridge * x
        return loss + (pull @ x) / 2, gradient + pull

    def hessian(self, x: np.ndarray) -> np.ndarray:
        expected, slopes = self._linearise(x)
        return (slopes.T * expected) @ slopes + np.diag(self.ridge)

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """That of the deviance residuals, whose squares sum to twice the loss less a constant."""
        expected, slopes = self._linearise(x)
        observed = self.counts.ravel()
        ratio = np.where(observed > 0, observed, 1) / np.maximum(expected, 1e-150)
        deviance = 2 * (observed * np.log(ratio) - observed + expected)
        # The quotient tends to `expected` as a cell's fit becomes perfect.
        weight = np.divide((expected - observed) ** 2, deviance, out=expected.copy(), where=deviance > 1e-6)
        return np.vstack([np.sqrt(weight)[:, None] * slopes, np.diag(np.sqrt(self.ridge))])

    def _linearise(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's expected count, and the gradient of its logarithm."""
        self.loss(x)
        design = np.zeros((*self.counts.shape, len(x) + 2))  # the last two take FIXED and RULED_OUT
        np.put_along_axis(design, self.slots, 1, axis=2)
        design = design[..., :-2] * self.scale
        design -= self.shares[:, None] @ design
        return (self.shares * self.counts.sum(1, keepdims=True)).ravel(), design.reshape(-1, len(x))


@dataclass(frozen=True)
class Logit:
    log_likelihood: float
    shares: np.ndarray
    """The child's probabilities for each combination of parent states."""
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
            total -= self._minimize(Softmax(block, slots[..., None], scale, 0), np.zeros(len(scale))).value
        return total

    def logit(self, combinations: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> Logit:
        """Fit a logit to the child's `counts` in `combinations` of the states of parents of `sizes`."""
        offsets = np.cumsum([1, *sizes])
        terms = np.column_stack([np.zeros(len(counts), int), combinations + offsets[:-1]])
        margins = np.zeros((offsets[-1], counts.shape[1]))
        np.add.at(margins, terms, counts[:, None])
        # The commonest state of each variable is its reference, which conditions the problem best.
        free = np.ones(margins.shape, bool)
        free[:, margins[0].argmax()] = False
        for low, high in pairwise(offsets):
            free[low + margins[low:high].sum(1).argmax()] = False
        numbers = np.full(margins.shape, FIXED)
        numbers[free] = np.arange(free.sum())
        variance = counts * (1 - counts / (counts.sum(1, keepdims=True) + 1))
        information = np.zeros(margins.shape)
        np.add.at(information, terms, variance[:, None])
        scale = (information[free] + 0.1) ** -0.5
        model = Softmax(counts, numbers[terms].transpose(0, 2, 1).copy(), scale, RIDGE)
        coefficients = np.zeros(margins.shape)
        coefficients[0] = np.log((margins[0] + 0.5) / (margins[0].max() + 0.5))
        x = self._minimize(model, coefficients[free] / scale).x
        coefficients[free] = x * scale
        return Logit(-model.loss(x)[0], model.shares, coefficients)

    def _minimize(self, model: Softmax, start: np.ndarray) -> Minimum:
        minimum = minimize(model.problem, start, self.optimizer, line_search=self.line_search, tolerance=1e-3)
        self.effort.fits += 1
        self.effort.iterations += minimum.iterations
        if minimum.failure:
            self.effort.failures[minimum.failure] += 1
        return minimum
