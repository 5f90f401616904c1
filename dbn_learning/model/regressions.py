"""Nodes whose parents' effects add up to a predictor: Gaussian, negative binomial and softmax."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, log_softmax

from dbn_learning.data.variables import Variable
from dbn_learning.model.nodes import Node

MAX_LOG_MEAN = 34.5
"""A count's mean stops near 10¹⁵, where floats still hold whole numbers."""

TINY_OFFSET = 1e-12
"""Stands in for an offset of zero, whose logarithm is needed."""


@dataclass(frozen=True)
class Effect:
    """What one parent adds to a predictor."""

    variable: Variable
    coefficients: np.ndarray
    """[term, predictor]. The terms are the parent's states, its transformed value, or its spline's."""
    knots: np.ndarray | None = None
    """For a smooth effect, those of `kernels.spline`."""

    def __call__(self, values: Any, offsets: Any = None) -> np.ndarray:
        """With the predictors on a last axis."""
        if not self.variable.numeric:
            return self.coefficients[np.asarray(values, np.intp)]
        x = np.asarray(self.variable.transform(values, offsets), float)
        if self.knots is None:
            return x[..., None] * self.coefficients[0]
        from dbn_learning.model.kernels import spline  # categorical models need no numba

        return (spline(x.flatten(), self.knots).T @ self.coefficients).reshape(
            *x.shape, len(self.coefficients.T)
        )


@dataclass(frozen=True)
class RegressionNode(Node):
    """The predictor is the intercept, plus the calendar's terms, plus each parent's effect."""

    variable: Variable
    width: int
    """The number of variables in the network."""
    intercept: np.ndarray
    """One value, or one for each state."""
    seasonal: np.ndarray
    """[term of the calendar, predictor], with no rows if the node has no trend or season."""
    effects: tuple[Effect, ...]
    spread: float = 0.0
    """A Gaussian's standard deviation, or a count's dispersion α, where the variance is μ + α μ²."""

    @cached_property
    def offset_columns(self) -> list[int | None]:
        """The column of each parent's offset, and then of the node's own."""
        members = zip((*self.parents, 0), (*(e.variable for e in self.effects), self.variable), strict=True)
        return [
            None if v.offset is None else column - column % self.width + v.offset for column, v in members
        ]

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys([*self.parents, *(c for c in self.offset_columns if c is not None)]))

    @property
    def free_parameters(self) -> int:
        terms = (
            1 + len(self.seasonal) + sum(len(e.coefficients) - (not e.variable.numeric) for e in self.effects)
        )
        return terms + 1 if self.variable.numeric else terms * (len(self.intercept) - 1)

    def contributions(self, values: Sequence[Any]) -> Iterator[np.ndarray]:
        """What each parent adds to the predictors, which are on a last axis."""
        for effect, value, column in zip(self.effects, values, self.offset_columns, strict=False):
            yield effect(value, None if column is None else values[self.inputs.index(column)])

    def predictor(self, values: Sequence[Any], calendar: Any) -> np.ndarray:
        """With the predictors on a last axis. A count's includes the logarithm of its offset."""
        total = self.intercept + calendar.T @ self.seasonal if len(self.seasonal) else self.intercept
        total = sum(self.contributions(values), total)
        if (offset := self.offset_columns[-1]) is None:
            return total
        return total + np.log(np.maximum(values[self.inputs.index(offset)], TINY_OFFSET))[..., None]


class GaussianNode(RegressionNode):
    """Normal round the predictor: the value itself, or the logarithm of a positive one."""

    kind: ClassVar[str] = "gaussian"

    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        own = self.variable.transform(values[-1])
        z = (own - self.predictor(values[:-1], calendar)[..., 0]) / self.spread
        density = -(z**2) / 2 - np.log(self.spread * np.sqrt(2 * np.pi))
        return density - own if self.variable.type == "positive" else density

    def draw(self, values: Sequence[Any], calendar: Any, count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = self.predictor(values, calendar)[..., 0] + self.spread * rng.standard_normal(count)
        if self.variable.type == "positive":
            return np.maximum(np.exp(np.minimum(drawn, 230)) - self.variable.shift, 0)
        return drawn


class CountNode(RegressionNode):
    """Negative binomial. The predictor is the logarithm of the mean."""

    kind: ClassVar[str] = "negative-binomial"

    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        log_mean = np.minimum(self.predictor(values[:-1], calendar)[..., 0], MAX_LOG_MEAN)
        own, size = values[-1], 1 / self.spread
        ways = gammaln(own + size) - gammaln(size) - gammaln(own + 1) - own * np.log(size)
        return ways + own * log_mean - (own + size) * np.log1p(np.exp(log_mean) / size)

    def draw(self, values: Sequence[Any], calendar: Any, count: int, rng: np.random.Generator) -> np.ndarray:
        mean = np.exp(np.minimum(self.predictor(values, calendar)[..., 0], MAX_LOG_MEAN))
        rate = mean * rng.gamma(1 / self.spread, self.spread, count)
        return rng.poisson(np.minimum(rate, np.exp(MAX_LOG_MEAN))).astype(float)


class SoftmaxNode(RegressionNode):
    """A multinomial logit whose parents may be numeric. Each state has a predictor, the log of its odds."""

    kind: ClassVar[str] = "softmax"

    def probabilities(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        return np.exp(log_softmax(self.predictor(values, calendar), -1))

    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        logs = log_softmax(self.predictor(values[:-1], calendar), -1)
        return np.asarray(sum(logs[..., state] * (values[-1] == state) for state in range(logs.shape[-1])))


def node_class(variable: Variable) -> type[RegressionNode]:
    """The regression that suits `variable`."""
    return {"categorical": SoftmaxNode, "count": CountNode}.get(variable.type, GaussianNode)
