"""The weighted interval score, and the baselines that a forecast must beat.

Quantiles are at the hubs' `LEVELS`, along the first axis.
"""

import numpy as np

LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])  # those of the forecast hubs
BANDS = {"low_90": 0.05, "low_50": 0.25, "median": 0.5, "high_50": 0.75, "high_90": 0.95}  # those shown
HORIZON = 4  # weeks


def weighted_interval_score(
    quantiles: np.ndarray, observed: np.ndarray | float, levels: np.ndarray = LEVELS
) -> np.ndarray:
    """For a median and central intervals, it is twice the mean quantile loss."""
    errors = np.moveaxis(observed - quantiles, 0, -1)
    return 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=-1)


def covers(quantiles: np.ndarray, observed: np.ndarray | float, width: float) -> np.ndarray:
    low, high = (quantiles[np.abs(LEVELS - level).argmin()] for level in (0.5 - width / 2, 0.5 + width / 2))
    return (low <= observed) & (observed <= high)


def flat_baseline(seen: np.ndarray, past: np.ndarray) -> np.ndarray:
    """The hubs' baseline: the last value, plus sums of earlier weekly changes of either sign.

    `seen` is by week and series, and `past` by season too. Returns quantiles by horizon and series.
    """
    changes = np.vstack([*np.diff(past, axis=1), np.diff(seen, axis=0)])
    changes = np.vstack([changes, -changes])
    sums = changes[np.random.default_rng(0).integers(len(changes), size=(5000, HORIZON))].cumsum(axis=1)
    return np.maximum(seen[-1] + np.quantile([*sums, *-sums], LEVELS, axis=0), 0)


def seasonal_baseline(seen: np.ndarray, past: np.ndarray, *, anchored: bool = False) -> np.ndarray:
    """Past seasons' values in the same week, and in the week before and after it.

    `anchored` takes their growth since the last week seen instead, from this season's last value.
    """
    origins = len(seen) - 1 + np.arange(-1, 2)
    values = past.take(origins[:, None] + np.arange(1, HORIZON + 1), axis=1, mode="wrap")
    if anchored:
        values = values * seen[-1] / past.take(origins[:, None], axis=1, mode="wrap")
    return np.quantile(np.vstack(list(values)), LEVELS, axis=0, method="weibull")
