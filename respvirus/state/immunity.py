"""When each person's immunity ends.

One date stands for it. An immunity that wanes has its first day, and its length is recomputed from a key,
which is cheaper than storing it. A steady one, of one strength throughout, has the day on which it ends.
"""

from typing import Any

import numpy as np

from respvirus.compute.jit import helper, kernel
from respvirus.compute.keys import Key, first_uniform, name_key, subkey
from respvirus.state.people import LAST_DAY, NEVER
from respvirus.viruses import Virus
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days


def immunity_key(seed: int, virus: Virus) -> np.uint64:
    """The random key from which the lengths of immunities to this virus are drawn."""
    return name_key(seed, "immunity", virus.name)


def is_steady(virus: Virus) -> bool:
    """Whether immunity to this virus has one strength from its first day to its last."""
    return virus.waning == "sudden" and len({virus.immunity_factor(step / 100) for step in range(101)}) == 1


@helper
def immunity_quantile(key: Key, person: int, first_day: int) -> float:
    """Where in its distribution the length of an immunity lies."""
    return first_uniform(subkey(key, person + (np.int64(first_day) << 32)))


class ImmunityDates:
    """Reads and makes the dates of immunities to one virus, under its present rules."""

    def __init__(self, virus: Virus, seed: int) -> None:
        tabulator = PeriodTabulator()
        tabulator.add(virus.immunity_period(), rounded=False)
        self._key, self._periods, self._steady = (
            immunity_key(seed, virus),
            tabulator.finish(),
            is_steady(virus),
        )

    def beginning(self, people: Any, first_days: Any) -> np.ndarray:
        """The dates that stand for these people's immunities, given their first days."""
        return (
            np.minimum(self._after(people, first_days), LAST_DAY) if self._steady else np.asarray(first_days)
        )

    def ends(self, people: Any, dates: Any) -> np.ndarray:
        """The first day without immunity, for these people with these dates."""
        return np.asarray(dates) if self._steady else self._after(people, dates)

    def covers(self, dates: np.ndarray, day: int) -> np.ndarray:
        """Whether each of all people has an immunity that has not ended on that day."""
        immune = dates != NEVER
        immune[immune] = day < self.ends(np.flatnonzero(immune), dates[immune])
        return immune

    def _after(self, people: Any, first_days: Any) -> np.ndarray:
        days = np.array(first_days, np.int64)
        _add_lengths(self._key, self._periods, np.array(people, np.int64), days)
        return days


@kernel
def _add_lengths(key: Key, periods: Periods, people: np.ndarray, days: np.ndarray) -> None:
    for i in range(people.size):
        days[i] += draw_days(periods, 0, immunity_quantile(key, people[i], days[i]))
