"""A step length that meets the weak or the strong Wolfe conditions (section 3.1)."""

import math

import numpy as np

from dbn_learning.optimizers.method import Evaluate

SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 60


def wolfe_step(
    evaluate: Evaluate,
    x: np.ndarray,
    direction: np.ndarray,
    value: float,
    slope: float,
    *,
    curvature: float,
    strong: bool,
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """The new point with its value and gradient, or None if no length serves.

    Grows the step until it has bracketed an acceptable one, then narrows the bracket by quadratic
    interpolation. The low end always has enough decrease and too steep a descent.
    """
    low, low_value, low_slope = 0.0, value, slope
    high, high_value, length = math.inf, math.inf, 1.0
    for _ in range(MAX_TRIALS):
        point = x + length * direction
        new_value, gradient = evaluate(point)
        new_slope = float(gradient @ direction)
        decreased = new_value <= value + SUFFICIENT_DECREASE * length * slope  # false for NaN too
        if not decreased or (strong and new_slope > -curvature * slope):
            high, high_value = length, new_value
        elif new_slope < curvature * slope:
            low, low_value, low_slope = length, new_value, new_slope
        else:
            return point, new_value, gradient
        if high == math.inf:
            length *= 3
        else:
            width = high - low
            bend = high_value - low_value - low_slope * width
            share = -low_slope * width / (2 * bend) if bend > 0 else 0.5
            length = low + width * min(max(share, 0.1), 0.9)
    return None
