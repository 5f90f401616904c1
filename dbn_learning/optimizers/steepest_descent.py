"""Steepest descent."""

import numpy as np

from dbn_learning.optimizers.method import Method


class SteepestDescent(Method):
    """Down the gradient (section 2.2), first trying the length that suits the last step's curvature."""

    length = 1.0

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return -self.length * gradient

    def update(self, s: np.ndarray, y: np.ndarray) -> None:
        self.length = (s @ y) / (y @ y)
