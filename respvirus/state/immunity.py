"""How long each person's immunity lasts. Recomputing a length from a key is cheaper than storing it."""

from typing import Any

import numpy as np

from respvirus.compute.jit import helper, kernel
from respvirus.compute.keys import Key, first_uniform, name_key, subkey
from respvirus.state.people import NEVER
from respvirus.viruses import Virus
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days


def immunity_key(seed: int, virus: Virus) -> np.uint64:
    return name_key(seed, "immunity", virus.name)


@helper
def immunity_quantile(key: Key, person: int, immune_from: int) -> float:
    """Where in its distribution the length of an immunity lies."""
    return first_uniform(subkey(key, person + (np.int64(immune_from) << 32)))


class ImmunityLengths:
    """The days that immunities to one virus last, under its present rules."""

    def __init__(self, virus: Virus, seed: int) -> None:
        tabulator = PeriodTabulator()
        tabulator.add(virus.immunity_period(), rounded=False)
        self._key, self._periods = immunity_key(seed, virus), tabulator.finish()

    def of(self, people: Any, immune_from: Any) -> np.ndarray:
        """For these people, whose immunities began on these days."""
        lengths = np.empty(len(people), np.int64)
        _draw_lengths(
            self._key, self._periods, np.array(people, np.int64), np.array(immune_from, np.int64), lengths
        )
        return lengths

    def covers(self, immune_from: np.ndarray, day: int) -> np.ndarray:
        """Whether each of all people is within an immunity on that day."""
        immune = (immune_from != NEVER) & (immune_from <= day)
        began = immune_from[immune].astype(np.int64)
        immune[immune] = day < began + self.of(np.flatnonzero(immune), began)
        return immune


@kernel
def _draw_lengths(
    key: Key, periods: Periods, people: np.ndarray, immune_from: np.ndarray, lengths: np.ndarray
) -> None:
    for i in range(people.size):
        lengths[i] = draw_days(periods, 0, immunity_quantile(key, people[i], immune_from[i]))
