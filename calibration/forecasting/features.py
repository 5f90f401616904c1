"""What the trees see of a series: its last weeks, those of its neighbours, the calendar and past seasons.

Counts enter as log(count + OFFSET), and mostly as differences, so that one set of trees serves every size.
"""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from calibration.forecasting.surveillance import YEAR

OFFSET = 3
WINDOW = 52  # weeks that a forecast looks back, and at most ahead
MOST_YEARS = 10  # of a series' own past that tell what is usual


class Usual(NamedTuple):
    """Past seasons, on the weeks of the present. Each is by system, series and week."""

    level: np.ndarray  # the mean logarithm
    path: np.ndarray  # the running sum of the mean weekly change, which a missing year does not bend
    smooth: np.ndarray  # the path without its odd weeks
    peak: np.ndarray  # the mean of each year's highest level, within half a year of the week
    years: np.ndarray


@dataclass(frozen=True, eq=False)
class Panel:
    """Series that are forecast together, for one surveillance system or for many."""

    counts: np.ndarray  # by system, series and week; NaN in a gap, and in weeks to come
    days: np.ndarray  # by system and week: the week's last day, counted from the start of a season
    syndrome: np.ndarray  # by system: 1 for illness of all causes, 0 for one pathogen, NaN if unknown
    south: np.ndarray  # by system
    past: Sequence[np.ndarray] | None = None  # seasons, shaped like `counts`; by default its earlier years

    @classmethod
    def of(
        cls,
        counts: np.ndarray,
        first: dt.date,
        *,
        syndrome: float = np.nan,
        south: bool = False,
        past: Sequence[np.ndarray] | None = None,
    ) -> "Panel":
        """One system. `counts` and each of `past` are by series and week. The first ends on `first`."""
        days = (first - season_start(first, south)).days + 7.0 * np.arange(counts.shape[1])
        seasons = None if past is None else [own[None] for own in past]
        return cls(counts[None], days[None], np.array([syndrome]), np.array([south]), seasons)

    @cached_property
    def logs(self) -> np.ndarray:
        return np.log(self.counts + OFFSET, dtype="f4")

    @cached_property
    def usual(self) -> Usual:
        if self.past is None:
            lags = [round(years * YEAR / 7) for years in range(1, MOST_YEARS + 1)]
            past = [_later(self.logs, lag) for lag in lags if lag < self.logs.shape[2]]
        else:
            past = [np.log(own + OFFSET, dtype="f4") for own in self.past]
        logs = np.array(past or [np.nan * self.logs])
        level, years = _mean(logs, 0), np.isfinite(logs).sum(axis=0, dtype="f4")
        path = np.nancumsum(_mean(np.diff(logs, prepend=logs[..., :1]), 0), axis=2)
        peaks = maximum_filter1d(np.nan_to_num(logs), WINDOW + 1)
        peak = _mean(np.where(np.isfinite(logs), peaks, np.nan), 0)
        return Usual(level, path + 0 * level, gaussian_filter1d(path, 2) + 0 * level, peak, years)


class Origins(NamedTuple):
    """Moments from which to forecast."""

    systems: np.ndarray
    weeks: np.ndarray  # the last that is known
    recent: np.ndarray  # logarithms as they were known then, by origin, series and weeks ago
    remembers: np.ndarray  # whether past seasons are known

    @classmethod
    def of(cls, panel: Panel, systems: np.ndarray, weeks: np.ndarray) -> "Origins":
        recent = at(panel.logs, systems, weeks[:, None, None] - np.arange(WINDOW))
        return cls(systems, weeks, recent, np.ones(len(weeks), bool))


def season_start(day: dt.date, south: bool) -> dt.date:
    """The last 1 August on or before `day`; in the southern hemisphere, the last 1 February."""
    month = 2 if south else 8
    return dt.date(day.year - (day.month < month), month, 1)


def at(values: np.ndarray, systems: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """By origin, series and the last axis of `weeks`. Weeks outside `values` are NaN."""
    _, series, length = values.shape
    found = values[systems[:, None, None], np.arange(series)[:, None], np.clip(weeks, 0, length - 1)]
    return np.where((weeks >= 0) & (weeks < length), found, np.nan)


def features(panel: Panel, origins: Origins, steps: np.ndarray) -> dict[str, np.ndarray]:
    """Each broadcasts to origin, series and step, as do `steps`, which are weeks ahead."""
    systems, now, recent = origins.systems, origins.weeks[:, None, None], origins.recent
    last, day = recent[:, :, :1], panel.days[systems, origins.weeks][:, None, None] % YEAR
    remembered = np.where(origins.remembers, 1, np.nan).astype("f4")[:, None, None]

    def usual(values: np.ndarray, ahead: np.ndarray | int = 0) -> np.ndarray:
        return at(values, systems, now + ahead) * remembered

    def mean(start: int, stop: int) -> np.ndarray:
        return _mean(recent[:, :, start:stop], 2)[:, :, None]

    def lowest(weeks: int) -> np.ndarray:
        return np.fmin.reduce(recent[:, :, :weeks], axis=2, keepdims=True)

    changes, level = recent[:, :, :15] - recent[:, :, 1:16], mean(0, 2)
    past, in_season = panel.usual, np.where(np.arange(WINDOW) * 7 <= day, recent, np.nan)
    total = np.log(np.nansum(np.exp(in_season), axis=2, keepdims=True) + 1)
    usual_rise = usual(past.path) - (usual(past.path, -1) + usual(past.path, -2)) / 2
    own = {
        "change": changes[:, :, :1],
        "change before": changes[:, :, 1:2],
        "rise": last - mean(0, 3),
        "trend of 4 weeks": level - mean(2, 4),
        "trend of 6 weeks": mean(0, 3) - mean(3, 6),
        "trend of 10 weeks": mean(0, 4) - mean(4, 10),
        "curvature": level - 2 * mean(2, 4) + mean(4, 6),
        "from the season's peak": level - np.fmax.reduce(in_season, axis=2, keepdims=True),
        "from the low of 10 weeks": level - lowest(10),
        "from the low of 26 weeks": level - lowest(26),
        "season's total": total - level,
        "from the usual level": level - usual(past.level),
        "from the usual peak": level - usual(past.peak),
        "total over the usual peak": total - usual(past.peak),
        "usual change": usual(past.path, steps) - usual(past.path),
        "usual trend": usual(past.smooth, steps) - usual(past.smooth),
        "to the usual level": usual(past.level, steps) - last,
        "odd week": usual(past.path) - usual(past.smooth),
        "unusual rise": last - mean(1, 3) - usual_rise,
    }
    # Large series say more of what all have in common, but not in proportion.
    weights = np.nan_to_num(np.minimum(np.exp(mean(0, 4) / 2), 15))

    def pooled(values: np.ndarray) -> np.ndarray:
        return _mean(values, 1, weights)[:, None]

    found = own | {f"{name}, pooled": pooled(values) for name, values in own.items()}
    for name in "change", "rise", "trend of 4 weeks", "from the usual peak":
        found[f"{name}, apart"] = own[name] - found[f"{name}, pooled"]
    roughness = _mean(np.abs(np.diff(changes)), 2)[:, :, None]
    return found | {
        "disagreement": pooled(np.abs(found["trend of 4 weeks, apart"])),
        "roughness": roughness,
        "roughness, pooled": pooled(roughness),
        "range": pooled(np.fmax.reduce(recent, axis=2, keepdims=True) - lowest(WINDOW)),
        "last": last,
        "series": np.minimum(np.isfinite(last).sum(axis=1, keepdims=True), 6),
        "past seasons": np.minimum(usual(past.years, steps), 4),
        "day": day,
        "day ahead": (day + 7 * steps) % YEAR,
        "step": steps,
        "syndrome": panel.syndrome[systems, None, None],
        "south": panel.south[systems, None, None],
    }


def _later(values: np.ndarray, weeks: int) -> np.ndarray:
    return np.pad(values[..., :-weeks], [(0, 0), (0, 0), (weeks, 0)], constant_values=np.nan)


def _mean(values: np.ndarray, axis: int, weights: np.ndarray | int = 1) -> np.ndarray:
    """Of the values that are known; NaN if none is."""
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values * weights, 0).sum(axis) / (known * weights).sum(axis, dtype="f4")
