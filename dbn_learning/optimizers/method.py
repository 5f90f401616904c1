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

    def rescaled(self, origin: np.ndarray, axes: np.ndarray) -> "Problem":
        """The problem in coordinates z, where x = origin + axes @ z."""
        hessian, jacobian = self.hessian, self.jacobian

        def evaluate(z: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.evaluate(origin + axes @ z)
            return value, gradient @ axes

        return Problem(
            evaluate,
            None if hessian is None else lambda z: axes.T @ hessian(origin + axes @ z) @ axes,
            None if jacobian is None else lambda z: jacobian(origin + axes @ z) @ axes,
        )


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
