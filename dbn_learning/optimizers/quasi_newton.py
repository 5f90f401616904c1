"""Methods that build up H, the inverse of the Hessian, from gradients. All start from the identity."""

from collections import deque

import numpy as np
from scipy.linalg.blas import dger

from dbn_learning.optimizers.method import Method, Problem


class DenseInverse(Method):
    def __init__(self, problem: Problem, size: int) -> None:
        super().__init__(problem, size)
        self.h = np.eye(size, order="F")

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return -(self.h @ gradient)

    def add(self, factor: float, left: np.ndarray, right: np.ndarray) -> None:
        """H += factor × left rightᵀ, in place."""
        self.h = dger(factor, left, right, a=self.h, overwrite_a=True)


class Broyden(DenseInverse):
    """Broyden's rank-one update (section 11.1) for the equations gradient = 0, in inverse form.

    H is not symmetric and may point uphill, and then `minimize` starts it afresh.
    """

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        hy = self.h @ y
        if abs(s @ hy) > 1e-12 * np.sqrt((s @ s) * (hy @ hy)):
            self.add(1 / (s @ hy), s - hy, s @ self.h)


class DFP(DenseInverse):
    """Davidon, Fletcher and Powell (section 6.1)."""

    curvature = 0.1  # it corrects a poor H slowly unless the line search is accurate

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        hy = self.h @ y
        self.add(-1 / (y @ hy), hy, hy)
        self.add(1 / (y @ s), s, s)


class BFGS(DenseInverse):
    """Broyden, Fletcher, Goldfarb and Shanno (algorithm 6.1), multiplied out into two rank-one terms."""

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        rho, hy = 1 / (y @ s), self.h @ y
        self.add(rho, (1 + rho * (y @ hy)) * s - hy, s)
        self.add(-rho, s, hy)


class LBFGS(Method):
    """BFGS from the last ten steps alone, by the two-loop recursion (algorithm 7.4)."""

    def __init__(self, problem: Problem, size: int) -> None:
        super().__init__(problem, size)
        self.steps: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=10)
        self.scale = 1.0

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        q, alphas = -gradient, []
        for s, y, rho in reversed(self.steps):
            alphas.append(rho * (s @ q))
            q -= alphas[-1] * y
        q *= self.scale
        for s, y, rho in self.steps:
            q += (alphas.pop() - rho * (y @ q)) * s
        return q

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        self.steps.append((s, y, 1 / (y @ s)))
        self.scale = (s @ y) / (y @ y)
