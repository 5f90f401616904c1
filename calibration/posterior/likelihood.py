"""From residuals to a misfit, whose sum of squares is minus twice the log-likelihood.

The noise's exact likelihood would give little weight to an error that lasts for weeks, and much to weekly
fluctuations and to contrasts between ages. The model gets neither of those right, so on real data that
likelihood shrinks the model's cases toward zero and explains the epidemic as discrepancy. Here observations
are compared as if independent, and the variance along each parameter's effect is then corrected to what the
correlated noise gives: a sandwich adjustment.
"""

import numpy as np

from calibration.posterior.noise import Noise
from calibration.posterior.surrogate import Errors

WEAKEST_EFFECT = 1.0  # of a parameter's whole range, in standard deviations, that is adjusted separately


class Likelihood:
    """A composite likelihood with a sandwich adjustment.

    Args:
        noise: How the observations vary around the model.
        errors: How the emulator differs from the model.
        effects: The change in each observation's residual over each parameter's whole range, by parameter.

    Attributes:
        inflation_factor: By how much the adjustment widens standard deviations, as a root mean square.
        sums: Rows of weights on the residuals, whose weighted sums are independent standard normals.
    """

    def __init__(self, noise: Noise, errors: Errors, effects: np.ndarray) -> None:
        self._deviations, patterns = noise.homoscedastic.deviations, errors.patterns
        _, lengths, self._shapes = np.linalg.svd(patterns / self._deviations, full_matrices=False)
        self._discount = 1 - 1 / np.hypot(1, lengths)
        _, strengths, directions = np.linalg.svd(self.standardised(effects), full_matrices=False)
        self._directions = directions[: max((strengths > WEAKEST_EFFECT).sum(), 1)]
        sums = self._whiten_emulator_error(self._directions) / self._deviations
        covariance = noise.covariance(sums) + (sums @ patterns.T) @ (patterns @ sums.T)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        # In any direction where the emulator's measured errors exceed that covariance, they replace it.
        small, large = (rows @ (whitener @ sums).T for rows in (errors.small, errors.large))
        # The few full-size runs usually miss the rare large errors, so one standard error is added.
        sizes = np.square(large).mean(axis=1) / (np.square(small).mean() or 1)
        variance_ratio = sizes.mean() + sizes.std() / np.sqrt(sizes.size)
        widths, axes = np.linalg.eigh(small.T @ small * variance_ratio / len(small))
        self._whitener = (axes / np.sqrt(np.maximum(widths, 1))).T @ whitener
        self.inflation_factor = np.sqrt(np.square(np.linalg.inv(self._whitener)).sum(axis=1).mean())
        self.sums = self._whitener @ sums

    def misfit(self, residuals: np.ndarray) -> np.ndarray:
        """Each row of `residuals`, standardised and adjusted.

        Along the parameters' effects the adjustment is exact. Other directions get `inflation_factor`.
        """
        rows = self.standardised(residuals)
        along = rows @ self._directions.T
        return (
            rows / self.inflation_factor
            + (along @ self._whitener.T - along / self.inflation_factor) @ self._directions
        )

    def standardised(self, residuals: np.ndarray) -> np.ndarray:
        """Each row of `residuals`, standardised as if the observations were independent."""
        return self._whiten_emulator_error(residuals / self._deviations)

    def _whiten_emulator_error(self, rows: np.ndarray) -> np.ndarray:
        """Whitens the emulator's error, by Woodbury's identity."""
        return rows - rows @ self._shapes.T * self._discount @ self._shapes
