"""Sobol's indices of a noisy function's mean.

A sample is a point A, a point B, and A with each parameter in turn taken from B. A is run twice, which
measures the noise, and that is taken out of every variance.

The usual estimators, Saltelli's and Jansen's, are applied only to what a polynomial leaves unexplained, since
the polynomial's own indices are exact. It is fitted to other samples than those that it is used on, so a poor
fit costs precision and brings no bias.
"""

import numpy as np
import pandas as pd
from scipy.stats import bootstrap, qmc

from calibration.sensitivity_analysis.polynomial import Polynomial

SAMPLES = 128
RANKED_BY = "total"
FOLDS = 8
_A, _A_REPEATED, _B, _MIXED = 0, 1, 2, slice(3, None)


def design(parameters: int, samples: int, seed: int) -> np.ndarray:
    """Points in the unit cube, by sample, run and parameter. More `samples` begin with the same ones."""
    points = qmc.Sobol(2 * parameters, seed=seed).random_base2((samples - 1).bit_length())[:samples]
    a, b = np.split(points[:, None], 2, axis=-1)
    return np.concatenate([a, a, b, np.where(np.eye(parameters), b, a)], axis=1)


def indices(units: np.ndarray, values: np.ndarray) -> tuple[pd.DataFrame, dict[str, float]]:
    """A row of first-order and total indices for each parameter, and the noise's share of all variance.

    Args:
        units: The points from `design`.
        values: The output at each, by sample and run.
    """
    values = (values - values.mean()) / (values.std() or 1)
    folds = np.array_split(np.arange(len(values)), FOLDS)
    variances = np.concatenate([_variances(units, values, fold) for fold in folds])
    resampled = bootstrap(
        (variances,), np.mean, method="percentile", n_resamples=2000, batch=100, random_state=1
    ).bootstrap_distribution
    means = np.column_stack([variances.mean(axis=0), resampled])  # the estimate, then its resamples
    noise, signal, first, total = means[0], means[1], *np.split(means[2:], 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Shares of a variance that may be all noise mean nothing.
        whole = signal if np.quantile(signal, 0.025) > 0 else np.nan
        table = pd.DataFrame(_estimate("first", first / whole) | _estimate("total", total / whole))
        share = _estimate("share", noise / (noise + np.maximum(signal, 0)))
    for column in "first", "first_low", "first_high":  # a first-order index cannot exceed the total one
        table[column] = np.minimum(table[column], table["total_high"])
    return table.assign(above_noise=table["total_low"] > 0), {name: float(v) for name, v in share.items()}


def _variances(units: np.ndarray, values: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each sample in `fold`, estimates of the variances: noise, output, first-order and total."""
    others = np.delete(units, fold, axis=0), np.delete(values, fold, axis=0)
    polynomial = Polynomial.fit(*others, importance=_rough_totals(others[1]))
    units, values = units[fold], values[fold]
    fitted, alone = polynomial(units), polynomial.main_effects(units)
    residuals = values - fitted - polynomial.mean
    noise = (values[:, _A] - values[:, _A_REPEATED]) ** 2 / 2

    def steps(runs: np.ndarray) -> np.ndarray:
        return runs[:, _MIXED] - runs[:, [_A, _A_REPEATED]].mean(axis=1, keepdims=True)

    step = steps(residuals)
    first = polynomial.first + (alone[:, _B] - alone[:, _A] + residuals[:, [_B]]) * step
    # A step holds the noise of one run and of the mean of two.
    total = polynomial.total + steps(fitted) * step + step**2 / 2 - 0.75 * noise[:, None]
    # The runs near A are strongly correlated, so together they weigh as much as B.
    weights = np.where(np.arange(values.shape[1]) == _B, 0.5, 0.5 / (values.shape[1] - 1))
    whole = (
        polynomial.variance
        + (residuals * (2 * fitted + residuals)) @ weights
        - residuals[:, _A] * residuals[:, _B]
        - noise
    )
    return np.column_stack([noise, whole, first, total])


def _rough_totals(values: np.ndarray) -> np.ndarray:
    return ((values[:, _MIXED] - values[:, [_A]]) ** 2).mean(axis=0) / 2


def _estimate(name: str, shares: np.ndarray) -> dict[str, np.ndarray]:
    """A share and its 95% interval. If it is clipped to 0 or 1, its interval is shifted with it."""
    value = shares[..., 0]
    low, high = np.quantile(shares[..., 1:], [0.025, 0.975], axis=-1)
    found = {
        name: value,
        f"{name}_low": low - np.maximum(value - 1, 0),
        f"{name}_high": high - np.minimum(value, 0),
    }
    return {key: np.clip(value, 0, 1) for key, value in found.items()}
