"""Finding the trend and the season that the data show."""

from dataclasses import replace
from math import log

import numpy as np
from scipy import fft
from scipy.optimize import minimize_scalar

from dbn_learning.data.sequences import Sequences
from dbn_learning.data.timeline import measure
from dbn_learning.data.variables import is_missing
from dbn_learning.model.calendar import Calendar
from dbn_learning.regression.design import transformed
from respvirus.io import InputError

YEAR = 365.25  # days
MAX_HARMONICS = 8
MAX_CYCLES = 3
TREND_TERMS = (0, 1, 3, 6, 12)
WINDOWS_PER_TERM = 6
MAX_WINDOWS = 20_000
"""A random choice of this many is enough to judge by."""
MAX_SPECTRUM = 4_000_000
"""The most slices × variables whose spectrum is searched for a cycle."""


def find_calendar(data: Sequences, rows: np.ndarray, lags: int, season: float | str, trend: str) -> Calendar:
    """The calendar for the windows that end at `rows`. "auto" looks only where some variable is numeric.

    A term that any variable needs is given to all, since otherwise a series with a faint season would take
    one with a strong season as its parent.
    """
    if not data.numeric:
        season, trend = "none" if season == "auto" else season, "none" if trend == "auto" else trend
    if season == trend == "none":
        return Calendar()
    origin = float(measure(data.first_times, data.step.unit).min())
    clock = data.clock(origin)
    judge = _Judge(data, rows, lags, clock)
    # While cycles are sought, a line keeps a trend from passing for a slow one.
    calendar = Calendar(origin, float(clock.max()), int(trend != "none"))
    if not isinstance(season, str):
        if season > calendar.span + 1.5:
            raise InputError(
                f"`season` is {season:g} slices, but the data span only {calendar.span + 1:g}. "
                "Give its length in slices, not days, or leave it out."
            )
        calendar = judge.with_season(calendar, season, 1)
    elif season == "auto" and data.step.unit == "number":
        for _ in range(MAX_CYCLES):
            if (period := judge.strongest_cycle(calendar)) is None:
                break
            calendar = judge.with_season(calendar, period, 1)
    elif season == "auto":
        for length in [12] if data.step.unit == "month" else [YEAR, 7, 1]:
            if 2 <= length / data.step.size <= 1.1 * calendar.span:
                calendar = judge.with_season(calendar, length / data.step.size, 0)
    if trend == "auto":
        calendar = judge.with_trend(calendar)
        if season == "auto" and data.step.unit == "number" and calendar.seasons:
            # What looked like a slow cycle may be no more than a bend in the trend.
            calendar = max(calendar, judge.with_trend(replace(calendar, seasons=())), key=judge.total)
    return calendar or Calendar()


class _Judge:
    """Compares calendars by what they add to each variable's regression on its own past."""

    def __init__(self, data: Sequences, rows: np.ndarray, lags: int, clock: np.ndarray) -> None:
        series = np.array([_filled(data, v) for v in range(len(data.variables))])
        self.series, self.rows, self.all_times = series, rows, clock
        if len(rows) > MAX_WINDOWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MAX_WINDOWS, replace=False))
        self.clock = clock[rows]
        self.windows = np.stack([series[:, rows - lag] for lag in range(min(lags, 3), -1, -1)], 1)
        self.windows -= self.windows.mean(2, keepdims=True)
        self.products = self.windows @ self.windows.transpose(0, 2, 1)
        self.penalty = log(len(rows)) / 2
        self.doubt = 2 * self.penalty + log(len(series))
        """What the first term must gain besides its penalty, since slow parents can mimic a faint one."""

    def likelihoods(self, calendar: Calendar) -> np.ndarray:
        """[terms, variable]: the log-likelihood, less a constant, with the first 0, 1, 2, ... terms."""
        terms = calendar.terms(self.clock)
        terms -= terms.mean(1, keepdims=True)
        size = len(self.clock)
        axes = np.linalg.solve(np.linalg.cholesky(terms @ terms.T + 1e-9 * size * np.eye(len(terms))), terms)
        parts = (axes @ self.windows.reshape(-1, size).T).reshape(len(terms), *self.windows.shape[:2])
        explained = np.cumsum([np.zeros_like(self.products), *(parts[..., None] * parts[..., None, :])], 0)
        left = self.products - explained + 1e-6 * size * np.eye(self.windows.shape[1])
        return -size * np.log(np.linalg.cholesky(left)[..., -1, -1])

    def best(self, options: list[Calendar], doubt: float) -> Calendar:
        """The largest of `options` that any variable prefers. All but the first must also gain `doubt`."""
        options = [options[0], *(c for c in options[1:] if len(c) * WINDOWS_PER_TERM <= len(self.clock))]
        if len({calendar.trend for calendar in options}) == 1:  # each is the last one, cut short
            likelihoods = self.likelihoods(options[-1])[list(map(len, options))]
        else:
            likelihoods = np.array([self.likelihoods(calendar)[-1] for calendar in options])
        scores = likelihoods - self.penalty * np.array(list(map(len, options)))[:, None]
        scores[1:] -= doubt
        return options[scores.argmax(0).max()]

    def total(self, calendar: Calendar) -> float:
        """The BIC of all the variables together."""
        return (self.likelihoods(calendar)[-1] - self.penalty * len(calendar)).sum()

    def with_trend(self, calendar: Calendar) -> Calendar:
        """`calendar` with the trend that pays, if any."""
        return self.best([replace(calendar, trend=terms) for terms in TREND_TERMS], self.doubt)

    def with_season(self, calendar: Calendar, period: float, fewest: int) -> Calendar:
        """`calendar` with a cycle of `period` slices, unless `fewest` harmonics is 0 and none pays."""
        options = [
            replace(calendar, seasons=(*calendar.seasons, (period, harmonics))) if harmonics else calendar
            for harmonics in range(fewest, min(MAX_HARMONICS, int(period / 2)) + 1)
        ]
        return self.best(options, 0 if fewest else self.doubt / 2)

    def strongest_cycle(self, calendar: Calendar) -> float | None:
        """The length in slices of a cycle that `calendar` lacks and that clearly pays."""
        if (
            calendar.span < 8
            or calendar.span > MAX_SPECTRUM
            or (len(calendar) + 2) * WINDOWS_PER_TERM > len(self.clock)
        ):
            return None

        def gains(frequency: float, harmonics: int = 1) -> np.ndarray:
            likelihoods = self.likelihoods(
                replace(calendar, seasons=(*calendar.seasons, (1 / frequency, harmonics)))
            )
            return likelihoods[-1] - likelihoods[len(calendar)]

        peaks, spacing = self._peaks(calendar)
        at_peaks = {peak: gains(peak) for peak in peaks}
        peak = max(at_peaks, key=lambda frequency: at_peaks[frequency].max())
        if at_peaks[peak].max() < self.penalty + self.doubt + log(calendar.span):
            return None
        harmonics = int(np.clip(0.5 / peak, 1, 3))
        bounds, accuracy = (peak - spacing, min(peak + spacing, 0.5)), {"xatol": spacing / 500}
        found = minimize_scalar(lambda f: -gains(f, harmonics).sum(), bounds=bounds, options=accuracy)
        for period in round(1 / found.x), YEAR / 7, YEAR:  # the likely ones, if they fit about as well
            if (
                gains(1 / period, harmonics).sum() > -found.fun - self.penalty
                and abs(1 / period - peak) < spacing
            ):
                return float(period)
        return 1 / float(found.x)

    def _peaks(self, calendar: Calendar) -> tuple[set[float], float]:
        """The strongest frequency in the series and in their changes, and the spacing of those tried."""
        times, slices = self.all_times[self.rows], round(calendar.span) + 1
        terms = np.vstack([np.ones(len(times)), calendar.terms(times)])
        series = self.series[: max(1, MAX_SPECTRUM // slices), self.rows]
        series -= np.linalg.lstsq(terms @ terms.T, terms @ series.T)[0].T @ terms
        sums = [np.bincount(np.round(times).astype(int), row, slices) for row in series]
        size = fft.next_fast_len(4 * slices if slices < 10_000 else 2 * slices, True)
        frequencies, power = fft.rfftfreq(size), abs(fft.rfft(sums, size)) ** 2
        # Persistent noise is strongest at low frequencies, where it can hide a cycle.
        persistence = (self.products[:, -1, -2] / (self.products[:, -2, -2] + 1e-9))[: len(series), None]
        whitened = power * (1 + persistence**2 - 2 * persistence * np.cos(2 * np.pi * frequencies))
        repeats = frequencies * slices >= 1.5
        spectra = (p[:, repeats] / (p.mean(1, keepdims=True) + 1e-300) for p in (power, whitened))
        return {float(frequencies[repeats][(p**2).sum(0).argmax()]) for p in spectra}, 1 / size


def _filled(data: Sequences, v: int) -> np.ndarray:
    """A variable in standard units, with lines drawn across what is missing."""
    x, rows = transformed(data.variables, data.values.T, v), np.arange(len(data.values))
    if (missing := is_missing(x)).any():
        x = np.interp(rows, rows[~missing], x[~missing])
    return (x - x.mean()) / (x.std() or 1)
