"""What an optimiser is given, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Problem:
    """A function to minimise."""

    evaluate: Evaluate
    """Its value and gradient."""
    hessian: Callable[[np.ndarray], np.ndarray] | None = None
    """Needed by Newton's method."""
    jacobian: Callable[[np.ndarray], np.ndarray] | None = None
    """Needed by Gauss-Newton: that of the residuals r, where the function is ½ Σ r² plus a constant."""


class Method:
    """A rule for the direction of the next step. One instance serves one minimisation."""

    curvature = 0.9
    """The constant c₂ of the Wolfe conditions."""

    def __init__(self, problem: Problem, size: int) -> None:
        self.problem = problem

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The step to try first."""
        raise NotImplementedError

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        """Learn from a step `s` that changed the gradient by `y`. The line search ensures s·y > 0."""
