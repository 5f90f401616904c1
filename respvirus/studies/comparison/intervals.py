"""Intervals from paired replicates: for a difference, its percentage, and the ratio of two differences."""

import numpy as np
from scipy.special import stdtrit

from respvirus.parameters.draws import LEVEL, central_interval


def effects(baselines: np.ndarray, variants: np.ndarray, sign: int, drawn: int) -> dict[str, np.ndarray]:
    """Each row of the two arrays holds one quantity, in replicates that are paired."""
    changes = sign * (variants - baselines) + 0.0  # never −0
    base, change = baselines.mean(axis=1), changes.mean(axis=1)
    percent_of_base = 100 / np.where(base > 0, base, np.nan)
    percent = change * percent_of_base
    if drawn:
        low, high = central_interval(changes, drawn)
        percents = central_interval(100 * changes / np.where(baselines > 0, baselines, np.nan), drawn)
    else:  # Student's interval; for the percentage, by the delta method
        low, high = change + _margins(changes)
        percents = percent + _margins(changes - percent[:, None] / 100 * baselines) * percent_of_base
    limits = (-100, None) if sign > 0 else (None, 100)  # a count cannot fall below nothing
    percent_low, percent_high = np.clip(percents, *limits)
    return {
        "baseline": base,
        "variant": variants.mean(axis=1),
        "change": change,
        "low": low,
        "high": high,
        "percent": percent,
        "percent_low": percent_low,
        "percent_high": percent_high,
    }


def _margins(differences: np.ndarray) -> np.ndarray:
    """From each mean, down and up."""
    if (count := differences.shape[1]) < 2:
        return np.full((2, len(differences)), np.nan)
    margin = stdtrit(count - 1, (1 + LEVEL) / 2) * differences.std(axis=1, ddof=1) / np.sqrt(count)
    return np.array([-margin, margin])


def ratio(above: np.ndarray, below: np.ndarray, drawn: int) -> tuple[float, float, float]:
    """The ratio of the means of two paired quantities, and its interval.

    The ratio is blank unless the mean `below` is positive, and the interval unless that one's whole interval
    is. For one set of parameters it is Fieller's (1954); for draws, the spread of their own ratios.
    """
    a, b, count = above.mean(), below.mean(), below.size
    if not b > 0:
        return np.nan, np.nan, np.nan
    low = high = np.nan
    if drawn:
        if central_interval(below, drawn)[0] > 0:
            own = np.divide(above, below, out=np.copysign(np.full(count, 1e300), above), where=below > 0)
            low, high = central_interval(own, drawn)
    elif count > 1:
        (aa, ab), (_, bb) = np.cov(above, below) / count * stdtrit(count - 1, (1 + LEVEL) / 2) ** 2
        if b**2 > bb:
            root = np.sqrt(max((a * b - ab) ** 2 - (a**2 - aa) * (b**2 - bb), 0))
            low, high = (a * b - ab + np.array([-root, root])) / (b**2 - bb)
    return float(a / b), float(low), float(high)
