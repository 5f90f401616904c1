"""Predicts one block's outputs from its parameters, averaging the noise of the runs away."""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

LENGTHS = (2.0, 4.0, 8.0)  # of the kernel, in the units of the inputs
NOISES = (3e-4, 3e-3, 3e-2, 3e-1)


def floor_of(outputs: np.ndarray) -> float:
    """Added before taking logarithms: the ratios of outputs far below the mean do not matter."""
    return 0.2 * np.median(outputs.mean(axis=1)) or 1.0


class Emulator:
    """Kernel regression on the outputs' logarithms, with a linear trend: a Gaussian process's mean.

    The kernel's length and the noise are those that best predict each run from the others.
    """

    def __init__(self, inputs: np.ndarray, outputs: np.ndarray, efforts: np.ndarray) -> None:
        self._inputs = inputs
        self._floor = floor_of(outputs)
        logs = np.log(outputs + self._floor)
        self._mean = logs.mean(axis=0)
        logs -= self._mean
        weights = efforts / efforts.max()
        relevance = weights / (1 + (inputs**2).sum(axis=1) / max(inputs.shape[1], 1)) ** 2
        importance = np.exp(self._mean - self._mean.max())

        def fit(length: float, noise: float) -> tuple[float, float, np.ndarray]:
            inverse = np.linalg.inv(self._kernel(inputs, length) + np.diag(noise / weights))
            coefficients = inverse @ logs
            left_out = coefficients / np.diag(inverse)[:, None]
            return relevance @ np.abs(left_out) @ importance, length, coefficients

        fits = (fit(*choice) for choice in product(LENGTHS, NOISES))
        _, self._length, self._coefficients = min(fits, key=lambda fit: fit[0])
        self._ceiling = logs.max() + 2  # the trend must not overflow far from the runs

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        logs = np.minimum(self._kernel(inputs, self._length) @ self._coefficients, self._ceiling)
        return np.maximum(np.exp(logs + self._mean) - self._floor, 0)

    def _kernel(self, inputs: np.ndarray, length: float) -> np.ndarray:
        bumps = np.exp(cdist(inputs, self._inputs, "sqeuclidean") / (-2 * length**2))
        return 1 + inputs @ self._inputs.T / length**2 + bumps
