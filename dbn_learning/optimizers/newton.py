"""Methods that solve a linear system at each step."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from dbn_learning.optimizers.method import Method
from respvirus.io import InputError


def cholesky_step(matrix: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Solve by Cholesky, adding a multiple of the identity until that works (algorithm 3.3)."""
    shift = 0.0
    while True:
        try:
            return -cho_solve(cho_factor(matrix + shift * np.eye(len(matrix))), gradient)
        except LinAlgError:
            shift = max(2 * shift, 1e-3, 1e-3 - matrix.diagonal().min())


class Newton(Method):
    """Newton's method with a modified Hessian (algorithm 3.2)."""

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        if self.problem.hessian is None:
            raise InputError("Newton's method needs the problem's `hessian`.")
        return cholesky_step(self.problem.hessian(x), gradient)


class GaussNewton(Method):
    """Newton's method with JᵀJ in place of the Hessian (section 10.3)."""

    def direction(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        if self.problem.jacobian is None:
            raise InputError("Gauss-Newton needs the `jacobian` of the problem's residuals.")
        jacobian = self.problem.jacobian(x)
        return cholesky_step(jacobian.T @ jacobian, gradient)
