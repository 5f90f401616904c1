"""The forecaster that hubs and cities share: trees, and simulated courses that make paths of their weeks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from calibration.forecasting.features import OFFSET, WINDOW, Origins, Panel, at, features
from calibration.forecasting.trees import KNOTS, SHALLOW, Examples, Trees, interpolated

SAMPLES = 500
NEAR = 5  # weeks ahead. Later ones have trees of their own.
FADING = 0.8  # of what a series' own past adds to the last near week, in each later one
WIDER = 1.05  # real series stray further than simulated ones
OWN_ROWS, OWN_ROUNDS = 12_000, 50
OWN_WEEKS = 52  # of a series' own errors, at which they count as much as the simulated ones
_MIDDLE = len(KNOTS) // 2
# What makes two moments alike, with the size of a difference that matters
_ALIKE = {
    "trend of 4 weeks, pooled": 0.3,
    "from the season's peak, pooled": 0.5,
    "from the low of 26 weeks, pooled": 1.0,
    "day": 14,
}


class Courses(NamedTuple):
    """What followed some simulated moments. Only their order in each week is used (the Schaake shuffle)."""

    moments: np.ndarray  # by course and feature of `_ALIKE`
    changes: np.ndarray  # by course, series and step

    @classmethod
    def of(cls, panel: Panel, origins: Origins) -> "Courses":
        ahead = at(panel.logs, origins.systems, origins.weeks[:, None, None] + np.arange(1, WINDOW + 1))
        return cls(_moments(panel, origins), np.nan_to_num(ahead - origins.recent[:, :, :1]).astype("f2"))

    def ranks(self, panel: Panel, origin: Origins) -> np.ndarray:
        """Of the courses that are most like that origin, by sample, the panel's series and step."""
        distances = np.nansum((self.moments - _moments(panel, origin)) ** 2, axis=1)
        nearest = np.resize(np.argsort(distances, kind="stable")[:SAMPLES], SAMPLES)
        ranks = self.changes[nearest].argsort(axis=0, kind="stable").argsort(axis=0)
        return ranks.take(np.arange(panel.counts.shape[1]), axis=1, mode="wrap")


@dataclass(frozen=True)
class Forecaster:
    """Get one from `training.general`."""

    near: Trees
    far: Trees
    courses: Courses
    own: Trees | None = None  # the near trees, once a series' own past has corrected them
    width: float = WIDER  # of the intervals, as a factor

    def taught_by(self, history: Sequence[Panel], seasons: float) -> "Forecaster":
        """After learning from the observed weeks of `history`, which hold so many whole past `seasons`.

        They set the intervals' width. From the second season on they also correct the centre, since a single
        one teaches its own accidents.
        """
        parts, weeks = [], 0
        for panel in history:
            seen = np.flatnonzero(np.isfinite(panel.counts[0]).any(axis=0))[-10 * WINDOW :]
            parts.append(Examples.of(panel, Origins.of(panel, 0 * seen, seen), np.arange(1, NEAR + 1)))
            weeks += len(seen)
        examples = Examples.joined(parts).known(OWN_ROWS, np.random.default_rng(0))
        if not len(examples.change):
            return self
        quantiles = self.near.quantiles(examples)
        # Four errors in five should lie between the 10% and the 90% quantiles.
        low, middle, high = quantiles[:, [1, _MIDDLE, -2]].T
        errors = examples.change - middle
        reach = np.abs(errors) / (np.where(errors > 0, high - middle, middle - low) + 1e-6)
        needed = np.clip(np.quantile(reach, 0.8, weights=examples.weight, method="inverted_cdf"), 0.5, 2)
        share = weeks / (weeks + OWN_WEEKS)
        taught = replace(self, width=WIDER ** (1 - share) * needed**share)
        if seasons < 2:
            return taught
        weight = (seasons - 1) / (seasons + 1)
        return replace(taught, own=self.near.with_stage(examples, SHALLOW, OWN_ROUNDS, weight))

    def paths(self, panel: Panel, span: int | None = None) -> np.ndarray:
        """Counts by sample, series and week, for a panel of one system. Observed weeks are as they were.

        Each series needs a count, and is forecast from its own last one. `span` keeps only the last weeks.
        """
        logs, weeks = panel.logs[0], np.arange(panel.counts.shape[2])
        last = (np.isfinite(logs) * weeks).max(axis=1)
        latest = Origins.of(panel, np.zeros(1, int), last.max(keepdims=True))
        ranks, levels = self.courses.ranks(panel, latest), (np.arange(SAMPLES) + 0.5) / SAMPLES
        filled = pd.DataFrame(logs.T).interpolate(limit_direction="both").to_numpy().T
        steps = np.clip(weeks - last[:, None], 1, WINDOW)  # a gap is as uncertain as the next week
        quantiles = np.empty((*logs.shape, len(KNOTS)))
        for week in np.unique(last):
            own = np.flatnonzero(last == week)
            quantiles[own] = self._quantiles(panel, week, own)[np.arange(len(own))[:, None], steps[own] - 1]
        quantiles -= (weeks < last[:, None])[:, :, None] * quantiles[:, :, [_MIDDLE]]
        kept = slice(-span if span else None, None)
        quantiles, steps, filled, seen = (own[:, kept] for own in (quantiles, steps, filled, panel.counts[0]))
        ordered = np.moveaxis(interpolated(quantiles, levels), -1, 0)
        changes = np.take_along_axis(ordered, np.take_along_axis(ranks, steps[None] - 1, axis=2), axis=0)
        counts = np.maximum(np.exp(filled + changes) - OFFSET, 0)
        return np.where(np.isnan(seen), counts, seen)

    def _quantiles(self, panel: Panel, week: int, series: np.ndarray) -> np.ndarray:
        """Of the change from `week`, by series, step and knot."""
        origin, count = Origins.of(panel, np.zeros(1, int), np.array([week])), panel.counts.shape[1]
        steps = np.arange(1, WINDOW + 1)
        near, far = (Examples.of(panel, origin, own) for own in (steps[:NEAR], steps[NEAR:]))
        parts = self.near.quantiles(near), self.far.quantiles(far)
        quantiles = np.concatenate([own.reshape(count, -1, len(KNOTS)) for own in parts], axis=1)
        middle = quantiles[:, :, [_MIDDLE]]
        quantiles = middle + self.width * (quantiles - middle)
        if self.own:
            added = (self.own.centre(near) - self.near.centre(near)).reshape(count, NEAR)
            quantiles += np.hstack([added, added[:, -1:] * FADING ** (steps[NEAR:] - NEAR)])[:, :, None]
        return quantiles[series]


def _moments(panel: Panel, origins: Origins) -> np.ndarray:
    found = features(panel, origins, np.ones(1, int))
    return np.column_stack([found[name].ravel() / unit for name, unit in _ALIKE.items()]).astype("f4")
