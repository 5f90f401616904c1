"""Monthly means, and the daily and weekly values that lie between them."""

import datetime as dt
from calendar import monthrange
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from respvirus.city.tables import WEEKS, AgeLabel, Degrees, Season
from respvirus.definitions import Definition, NonNegative, Positive

type Twelve[T] = Annotated[tuple[T, ...], Field(min_length=12, max_length=12)]  # January first


def _periodic(monthly: Any) -> Callable[[Sequence[dt.date]], np.ndarray]:
    """A shape-preserving cubic through figures that stand at mid-month, along the last axis."""
    from scipy.interpolate import PchipInterpolator

    curve = PchipInterpolator(np.arange(-12, 24) + 0.5, np.tile(monthly, 3), axis=-1)
    return lambda dates: curve([d.month - 1 + (d.day - 0.5) / monthrange(d.year, d.month)[1] for d in dates])


class MonthlyTemperature(Definition):
    mergeable = False
    monthly: Twelve[Degrees]

    @cached_property
    def _by_day(self) -> dict[tuple[int, int], float]:
        leap_year = [dt.date(2000, 1, 1) + dt.timedelta(day) for day in range(366)]
        degrees = _periodic(self.monthly)(leap_year).tolist()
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
        midweeks = [start + dt.timedelta(7 * week + 3 - 365) for week in range(WEEKS)]
        totals = _periodic(list(self.cases.values()))(midweeks)
        shares = np.maximum(_periodic(list(self.percentages.values()))(midweeks), 0)
        shares /= np.maximum(shares.sum(0), 1e-300)
        rows = [
            (week + 1, group, virus, float(total[week] * share[week]))
            for week in range(WEEKS)
            for group, total in zip(self.cases, totals, strict=True)
            for virus, share in zip(self.percentages, shares, strict=True)
        ]
        return Season(**dict(zip(Season.columns, zip(*rows, strict=True), strict=True)), people=self.people)
