"""The live curves. Their time axis is the whole run, so a late day costs no more to draw than a year."""

import math

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.ticker import MaxNLocator

from respvirus.page.svg import Layers, tag, text
from respvirus.page.town import Town

WIDTH, HEIGHT = 520, 165
LEFT, RIGHT, TOP, BOTTOM = 38, WIDTH - 6, 8, HEIGHT - 20
MOST_POINTS = 800  # of a curve; a longer run shows only some of its days


def age_colours(town: Town) -> dict[str, str]:
    """From warm for the youngest to dark for the oldest, unlike the viruses'."""
    groups = town.city.age_groups
    shades = colormaps["plasma"](np.linspace(0.82, 0.05, len(groups)))
    return {group: colors.to_hex(shade) for group, shade in zip(groups, shades, strict=True)}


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
        """Carriers, stacked."""
        town = self._town
        days, carriers = self._so_far()
        tops = carriers.sum(axis=2).cumsum(axis=1)
        axis, scale = self._scale(tops.max(), "")
        areas = [
            tag("path", d=f"{self._path(days, top * scale)}V{BOTTOM}H{LEFT}z", fill=town.colours[name])
            for name, top in zip(town.viruses, tops.T, strict=True)
        ]
        return Layers(WIDTH, HEIGHT, self._back + axis, "".join(reversed(areas)))

    def by_age(self) -> Layers:
        """The percentage of each age group who are carriers."""
        days, carriers = self._so_far()
        people = self._town.people_by_age
        shares = 100 * carriers.sum(axis=1) / np.maximum(people, 1)
        axis, scale = self._scale(shares.max(), "%")
        lines = [
            tag("path", d=self._path(days, share * scale), class_="curve", stroke=colour)
            for share, colour, count in zip(shares.T, self._age_colours.values(), people, strict=True)
            if count
        ]
        return Layers(WIDTH, HEIGHT, self._back + axis, "".join(lines))

    def _so_far(self) -> tuple[np.ndarray, np.ndarray]:
        days = np.append(np.arange(0, self._town.day, self._stride), self._town.day)
        return days, self._town.carriers_by_day[days]

    def _x(self, day: int) -> float:
        return LEFT + (RIGHT - LEFT) * day / self._days

    def _path(self, days: np.ndarray, heights: np.ndarray) -> str:
        points = np.column_stack([LEFT + (RIGHT - LEFT) * days / self._days, BOTTOM - heights])
        return "M" + "%.1f %.1f " * len(points) % tuple(points.ravel().tolist())

    def _scale(self, highest: float, unit: str) -> tuple[str, float]:
        """The vertical axis, and its length for a value of 1."""
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, max(highest, 10)))
        scale = (BOTTOM - TOP) / ticks[-1]
        return "".join(
            tag("path", d=f"M{LEFT} {y:.1f}H{RIGHT}", class_="grid" if tick else "axis")
            + text(f"{tick:,.0f}{unit}", LEFT - 5, y + 4, text_anchor="end")
            for tick, y in zip(ticks, BOTTOM - ticks * scale, strict=True)
        ), scale
