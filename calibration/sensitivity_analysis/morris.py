"""Morris's elementary effects, with dummy factors that the model ignores, whose effects measure its noise."""

from typing import Any

import numpy as np
import pandas as pd
from SALib.analyze.morris import analyze
from SALib.sample.morris import sample
from scipy.stats import norm, sem

SAMPLES = 36
RANKED_BY = "mu_star"
DUMMIES = 3  # one would often miss the rare jumps that chance gives the peak's week


def design(parameters: int, samples: int, seed: int) -> np.ndarray:
    """Points in the unit cube, by trajectory, run and factor. More `samples` begin with the same ones."""
    return sample(_factors(parameters + DUMMIES), samples, seed=seed + 1).reshape(
        samples, -1, parameters + DUMMIES
    )


def indices(units: np.ndarray, values: np.ndarray) -> tuple[pd.DataFrame, dict[str, float]]:
    """A row of μ*, μ and σ for each parameter, and the same for the dummies, in the output's own unit.

    Args:
        units: The points from `design`.
        values: The output at each, by trajectory and run.
    """
    factors = units.shape[-1]
    found = analyze(_factors(factors), units.reshape(-1, factors), values.ravel(), num_resamples=1000, seed=1)
    size, margin, mu, sigma = (
        np.asarray(found[k])[:-DUMMIES] for k in ("mu_star", "mu_star_conf", "mu", "sigma")
    )
    steps = np.diff(units[..., -DUMMIES:], axis=1).sum(axis=-1)
    dummy_effects = (np.diff(values)[steps != 0] / steps[steps != 0]).reshape(-1, DUMMIES)
    noise, noise_margin = (
        np.abs(dummy_effects).mean(),
        norm.ppf(0.975) * sem(np.abs(dummy_effects).mean(axis=1)),
    )
    table = pd.DataFrame(_estimate(size, margin) | {"mu": mu, "sigma": sigma})
    above = size - noise > np.hypot(margin, noise_margin)
    return table.assign(above_noise=above), _estimate(noise, noise_margin) | {
        "sigma": dummy_effects.std(ddof=1)
    }


def _estimate(size: Any, margin: Any) -> dict[str, Any]:
    return {"mu_star": size, "mu_star_low": np.maximum(size - margin, 0), "mu_star_high": size + margin}


def _factors(count: int) -> dict[str, Any]:
    return {"num_vars": count, "names": [f"x{i}" for i in range(count)], "bounds": [[0, 1]] * count}
