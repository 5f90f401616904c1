"""The trend and the season, as functions of time that every regression node may add."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Calendar:
    """Its clock counts slices from `origin`."""

    origin: float = 0.0
    """The first time in the data: a number, or days or months since 1970."""
    span: float = 1.0
    """The slices from then to the last time in the data."""
    trend: int = 0
    """The trend's terms: none, one for a line, or more for a spline, which is level outside the span."""
    seasons: tuple[tuple[float, int], ...] = ()
    """Each cycle's length in slices, and its number of harmonics."""

    def __len__(self) -> int:
        return self.trend + 2 * sum(harmonics for _, harmonics in self.seasons)

    def terms(self, clock: np.ndarray) -> np.ndarray:
        """[term, time]: the trend's, and then a sine and a cosine for each harmonic."""
        rows = [np.empty((0, len(clock)))]
        if self.trend == 1:
            rows.append(clock[None] / self.span)
        elif self.trend:
            from dbn_learning.model.kernels import spline  # categorical models need no numba

            rows.append(spline(clock / self.span, np.array([0, *np.linspace(0, 1, self.trend + 1), 1])))
        for period, harmonics in self.seasons:
            angles = np.outer(np.arange(1, harmonics + 1), 2 * np.pi / period * clock)
            rows.append(np.stack([np.sin(angles), np.cos(angles)], 1).reshape(2 * harmonics, len(clock)))
        return np.concatenate(rows)

    def __str__(self) -> str:
        parts = [f"a season of {period:.4g} slices" for period, _ in self.seasons]
        if self.trend:
            parts.append("a linear trend" if self.trend == 1 else "a smooth trend")
        return " and ".join(parts)
