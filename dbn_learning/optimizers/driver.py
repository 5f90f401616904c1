"""The loop that every optimiser shares."""

from dataclasses import dataclass

import numpy as np

from dbn_learning.choices import LINE_SEARCHES, choose
from dbn_learning.optimizers.line_search import wolfe_step
from dbn_learning.optimizers.method import Method, Problem
from dbn_learning.optimizers.newton import GaussNewton, Newton
from dbn_learning.optimizers.quasi_newton import BFGS, DFP, LBFGS, Broyden
from dbn_learning.optimizers.steepest_descent import SteepestDescent

OPTIMIZERS: dict[str, type[Method]] = {
    "steepest-descent": SteepestDescent,
    "newton": Newton,
    "gauss-newton": GaussNewton,
    "broyden": Broyden,
    "dfp": DFP,
    "bfgs": BFGS,
    "l-bfgs": LBFGS,
}


@dataclass(frozen=True)
class Minimum:
    """Where a minimisation ended."""

    x: np.ndarray
    value: float
    iterations: int
    failure: str | None = None
    """Why it stopped short of the tolerance."""

    @property
    def converged(self) -> bool:
        return self.failure is None


def minimize(
    problem: Problem,
    start: np.ndarray,
    optimizer: str | type[Method] = "bfgs",
    *,
    line_search: str = "weak",
    tolerance: float = 1e-6,
    max_iterations: int = 5000,
) -> Minimum:
    """Descend from `start` until no component of the gradient exceeds `tolerance`."""
    kind = OPTIMIZERS[choose("optimizer", optimizer, OPTIMIZERS)] if isinstance(optimizer, str) else optimizer
    strong = choose("line search", line_search, LINE_SEARCHES) == "strong"
    x = np.array(start, float)
    value, gradient = problem.evaluate(x)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        return Minimum(x, value, 0, "the function or its gradient is not finite at the start")
    method, fresh, iterations = kind(problem, len(x)), True, 0
    while not np.abs(gradient).max(initial=0) <= tolerance:
        if iterations == max_iterations:
            return Minimum(x, value, iterations, f"it reached the limit of {max_iterations} iterations")
        direction = method.direction(x, gradient)
        slope, step = float(gradient @ direction), None
        if slope < 0:
            step = wolfe_step(
                problem.evaluate, x, direction, value, slope, curvature=method.curvature, strong=strong
            )
        if step is not None:
            method.update(step[0] - x, step[2] - gradient)
            (x, value, gradient), fresh = step, False
            iterations += 1
        elif fresh:
            return Minimum(x, value, iterations, "the line search found no acceptable step")
        else:
            method, fresh = kind(problem, len(x)), True
    return Minimum(x, value, iterations)
