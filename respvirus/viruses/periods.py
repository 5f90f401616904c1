"""Distributions of whole days, tabulated so that a kernel draws from one in a step or two."""

import math
from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import helper
from respvirus.config.distributions import Length, whole_days
from respvirus.viruses.checks import TAIL

FOR_LIFE = 2**30
GUIDES = 512


class Periods(NamedTuple):
    cumulative: np.ndarray  # all distributions, end to end
    guide: np.ndarray  # where in `cumulative` to start looking, by distribution and slice of [0, 1)
    offset: np.ndarray  # from an index in `cumulative` to days


@helper
def draw_days(periods: Periods, distribution: int, uniform: float) -> int:
    """By the inverse of the distribution function, so that near parameters give near draws."""
    index = np.uint32(periods.guide[distribution, np.uint32(uniform * GUIDES)])
    index = np.uint32(index + (periods.cumulative[index] <= uniform))  # so that the loop is rarely entered
    while periods.cumulative[index] <= uniform:
        index = np.uint32(index + 1)
    return index + periods.offset[distribution]


class PeriodTabulator:
    def __init__(self) -> None:
        self._tables: list[tuple[int, np.ndarray]] = []
        self._by_content: dict[tuple[int, bytes], int] = {}
        self._previous: tuple[object, bool, int] = (None, False, 0)

    def add(self, length: Length, *, rounded: bool) -> int:
        """The distribution's number."""
        if length is not self._previous[0] or rounded != self._previous[1]:
            first, last = (min(whole_days(length, q, rounded=rounded), FOR_LIFE) for q in (TAIL, 1 - TAIL))
            ends = np.arange(first, last) + (0.5 if rounded else 1)
            cumulative = length.cdf(ends) if hasattr(length, "cdf") else ends
            self._previous = length, rounded, self.add_table(int(first), cumulative)
        return self._previous[2]

    def add_table(self, first: int, cumulative: np.ndarray) -> int:
        """`cumulative` leaves out the last value's 1."""
        table = first, np.append(cumulative, math.inf)
        number = self._by_content.setdefault((first, table[1].tobytes()), len(self._tables))
        if number == len(self._tables):
            self._tables.append(table)
        return number

    def longest(self, numbers: np.ndarray) -> int:
        return max(self._tables[n][0] + self._tables[n][1].size - 1 for n in np.unique(numbers))

    def finish(self) -> Periods:
        starts = np.cumsum([0, *(table.size for _, table in self._tables)])[:-1]
        slices = np.arange(GUIDES) / GUIDES
        guide = np.array([np.searchsorted(table, slices, side="right") for _, table in self._tables])
        return Periods(
            np.concatenate([table for _, table in self._tables]),
            (guide + starts[:, None]).astype(np.int32),
            np.array([first for first, _ in self._tables]) - starts,
        )
