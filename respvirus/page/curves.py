"""The live curves. Their time axis is the whole run, so a late day costs no more to draw than a year."""

import math

import numpy as np

from respvirus.page.svg import Layers, tag, text
from respvirus.page.town import Town

WIDTH, HEIGHT = 520, 165
LEFT, RIGHT, TOP, BOTTOM = 38, WIDTH - 6, 8, HEIGHT - 20
MOST_POINTS = 800  # of a curve; a longer run shows only some of its days


def age_colours(town: Town) -> dict[str, str]:
    """From warm for the youngest to dark for the oldest, unlike the viruses'."""
    groups = town.city.age_groups
    steps = np.linspace(0, 1, len(groups))
    return {
        group: f"hsl({40 - 150 * t:.0f}, 85%, {48 - 22 * t:.0f}%)"
        for group, t in zip(groups, steps, strict=True)
    }


class Curves:
    def __init__(self, town: Town) -> None:
        self._town, self._days = town, town.setup.days
        self._stride = math.ceil(self._days / MOST_POINTS)
        self._age_colours = age_colours(town)
        dates = [town.setup.date(day) for day in range(self._days)]
        if self._days <= 100:
            marks = {day: f"{date.day} {date:%b}" for day, date in enumerate(dates) if day % 14 == 0}
        elif self._days <= 800:
            marks = {day: f"{date:%b}" for day, date in enumerate(dates) if date.day == 1}
        else:
            marks = {day: str(date.year) for day, date in enumerate(dates) if date.month == date.day == 1}
        self._back = "".join(
            tag("path", d=f"M{self._x(day + 1):.1f} {BOTTOM}v5", class_="axis")
            + text(label, self._x(day + 1) + 2, BOTTOM + 15)
            for day, label in list(marks.items())[:: math.ceil(len(marks) / 14) or 1]
        )

    def by_virus(self) -> Layers:
        """The infected, stacked, and the earlier run's total."""
        town = self._town
        days = self._days_of(town)
        tops = town.infected_by_day[days].sum(axis=2).cumsum(axis=1)
        before = [
            (own := self._days_of(run), run.infected_by_day[own].sum(axis=(1, 2))) for run in self._earlier
        ]
        axis, scale = self._scale(max([tops.max(), *(total.max() for _, total in before)]), "")
        areas = [
            tag("path", d=f"{self._path(days, top * scale)}V{BOTTOM}H{LEFT}z", fill=town.colours[name])
            for name, top in zip(town.viruses, tops.T, strict=True)
        ]
        lines = [
            tag("path", d=self._path(own, total * scale), class_="curve earlier total")
            for own, total in before
        ]
        return Layers(WIDTH, HEIGHT, self._back + axis, "".join([*reversed(areas), *lines]))

    def by_age(self) -> Layers:
        """The percentage of each age group who are infected, in this run and in the earlier one."""
        curves = []
        for run in *self._earlier, self._town:
            days = self._days_of(run)
            shares = 100 * run.infected_by_day[days].sum(axis=1) / np.maximum(run.people_by_day[days], 1)
            look = "curve" if run is self._town else "curve earlier"
            curves += [(days, *each, look) for each in zip(shares.T, self._age_colours.values(), strict=True)]
        axis, scale = self._scale(max(share.max() for _, share, _, _ in curves), "%")
        lines = [
            tag("path", d=self._path(days, share * scale), class_=look, stroke=colour)
            for days, share, colour, look in curves
        ]
        return Layers(WIDTH, HEIGHT, self._back + axis, "".join(lines))

    def beds(self) -> Layers:
        """The people in hospital, in this run and in the earlier one."""
        runs = [
            (run, days := self._days_of(run), run.beds_by_day[days]) for run in (*self._earlier, self._town)
        ]
        axis, scale = self._scale(max(beds.max() for *_, beds in runs), "")
        lines = [
            tag(
                "path",
                d=self._path(days, beds * scale),
                class_="curve total" if run is self._town else "curve total earlier",
            )
            for run, days, beds in runs
        ]
        return Layers(WIDTH, HEIGHT, self._back + axis, "".join(lines))

    @property
    def _earlier(self) -> list[Town]:
        return [self._town.earlier] if self._town.earlier else []

    def _days_of(self, run: Town) -> np.ndarray:
        last = min(run.day, self._days)
        return np.append(np.arange(0, last, self._stride), last)

    def _x(self, day: int) -> float:
        return LEFT + (RIGHT - LEFT) * day / self._days

    def _path(self, days: np.ndarray, heights: np.ndarray) -> str:
        points = np.column_stack([LEFT + (RIGHT - LEFT) * days / self._days, BOTTOM - heights])
        return "M" + "%.1f %.1f " * len(points) % tuple(points.ravel().tolist())

    def _scale(self, highest: float, unit: str) -> tuple[str, float]:
        """The vertical axis, and its length for a value of 1."""
        ticks = _ticks(max(highest, 10))
        scale = (BOTTOM - TOP) / ticks[-1]
        return "".join(
            tag("path", d=f"M{LEFT} {y:.1f}H{RIGHT}", class_="grid" if tick else "axis")
            + text(f"{tick:,.0f}{unit}", LEFT - 5, y + 4, text_anchor="end")
            for tick, y in zip(ticks, BOTTOM - ticks * scale, strict=True)
        ), scale


def _ticks(highest: float) -> np.ndarray:
    """Round values from 0 to `highest` or beyond, in at most five steps."""
    power = 10 ** math.floor(math.log10(highest / 5))
    step = next(n * power for n in (1, 2, 5, 10) if 5 * n * power >= highest)
    return step * np.arange(math.ceil(highest / step) + 1)
