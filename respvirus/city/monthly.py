"""Monthly means, and the daily and weekly values that lie between them."""

import datetime as dt
from calendar import monthrange
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from respvirus.city.tables import WEEKS, AgeLabel, Degrees, Season
from respvirus.config.definitions import Definition, NonNegative, Positive

type Twelve[T] = Annotated[tuple[T, ...], Field(min_length=12, max_length=12)]  # January first
type _Rows = tuple[tuple[str, tuple[float, ...]], ...]


def _periodic(monthly: Any, dates: Sequence[dt.date]) -> np.ndarray:
    """A shape-preserving cubic through figures that stand at mid-month, along the last axis."""
    from scipy.interpolate import PchipInterpolator

    curve = PchipInterpolator(np.arange(-12, 24) + 0.5, np.tile(monthly, 3), axis=-1)
    return curve([d.month - 1 + (d.day - 0.5) / monthrange(d.year, d.month)[1] for d in dates])


class MonthlyTemperature(Definition):
    mergeable = False
    monthly: Twelve[Degrees]

    @cached_property
    def _by_day(self) -> dict[tuple[int, int], float]:
        leap_year = [dt.date(2000, 1, 1) + dt.timedelta(day) for day in range(366)]
        degrees = _periodic(self.monthly, leap_year).tolist()
        return {(date.month, date.day): value for date, value in zip(leap_year, degrees, strict=True)}

    def on(self, date: dt.date) -> float:
        return self._by_day[date.month, date.day]


class Observed(Definition):
    """A surveillance system's mean season: reported cases a week, and each virus's percentage of them."""

    mergeable = False
    source: str
    people: Positive
    cases: dict[AgeLabel, Twelve[NonNegative]] = Field(min_length=1)
    percentages: dict[str, Twelve[NonNegative]] = Field(min_length=1)

    def season_before(self, start: dt.date) -> Season:
        return _season_before(start, self.people, tuple(self.cases.items()), tuple(self.percentages.items()))


@lru_cache(16)  # Every run of a calibration asks for it.
def _season_before(start: dt.date, people: float, cases: _Rows, percentages: _Rows) -> Season:
    midweeks = [start + dt.timedelta(7 * week + 3 - 365) for week in range(WEEKS)]
    (groups, monthly_cases), (viruses, monthly_shares) = (
        zip(*cases, strict=True),
        zip(*percentages, strict=True),
    )
    totals = np.maximum(_periodic(monthly_cases, midweeks), 0)
    shares = np.maximum(_periodic(monthly_shares, midweeks), 0)
    shares /= np.maximum(shares.sum(0), 1e-300)
    rows = [
        (week + 1, group, virus, float(total[week] * share[week]))
        for week in range(WEEKS)
        for group, total in zip(groups, totals, strict=True)
        for virus, share in zip(viruses, shares, strict=True)
    ]
    return Season(**dict(zip(Season.columns, zip(*rows, strict=True), strict=True)), people=people)
