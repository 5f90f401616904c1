"""Counts of one run's events, in agents, kept day by day."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from respvirus.ages import index_by_age
from respvirus.city import City
from respvirus.events import Events
from respvirus.jit import kernel
from respvirus.levers import LAST_DAY
from respvirus.population import Population

MEASURES = ("infections", "cases")
INFECTIONS, CASES = range(2)
EARLY_SHARE = 0.003
_CELL = 10  # people are looked up in runs of 2^10 to find their district


def strata(city: City) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The age bands that both the results' and the parameters' groups are made of.

    Returns the stratum of each age, and each stratum's group in the results and in the parameters.
    """
    groups = np.stack([index_by_age(city.age_groups), index_by_age(city.parameter_age_groups)])
    pairs, of_age = np.unique(groups, axis=1, return_inverse=True)
    return of_age.ravel(), pairs[0], pairs[1]


@dataclass(frozen=True)
class Replicate:
    """What one run leaves: plain arrays, each by day first."""

    number: int
    agents: int
    people_by_stratum: np.ndarray  # by district and stratum
    counts: np.ndarray  # by day, measure, district, virus and stratum
    by_place: np.ndarray  # infections, by day, virus and place
    secondary: np.ndarray  # infections caused by those infected that day, by virus
    intervals: np.ndarray  # the sum of their generation times
    unfinished: np.ndarray  # whether any of those infected that day is still a carrier, by virus
    degrees: np.ndarray

    def early_counts(self, virus: int) -> tuple[int, int] | None:
        """Secondary infections, and the infections that caused them, in a virus's early phase.

        It begins one generation time after the virus's arrival, when those infected are typical. It ends
        after four generations, or four weeks if that is longer, or once EARLY_SHARE of people have been
        infected. None until it is over.
        """
        infections = self.counts[:, INFECTIONS, :, virus].sum(axis=(1, 2))
        if not infections.any():
            return None
        first, days = int(np.argmax(infections > 0)), np.arange(infections.size)
        few = (days >= first) & (np.cumsum(infections) - infections <= EARLY_SHARE * self.agents)
        start = few & (days < first + 14)
        generation = self.intervals[start, virus].sum() / max(self.secondary[start, virus].sum(), 1)
        early = few & (days < first + max(28, 4 * generation))
        if early[-1] or self.unfinished[early, virus].any():
            return None
        early &= days >= first + generation
        return int(self.secondary[early, virus].sum()), int(infections[early].sum())


class History:
    def __init__(self, city: City, population: Population, viruses: int) -> None:
        self._population = population
        self._stratum, groups, _ = strata(city)
        self._district = population.district_of(np.arange(0, len(population), 1 << _CELL))
        self._shape = len(MEASURES), population.district_starts.size - 1, viruses, groups.size
        self._places = len(city.settings) + 2
        self.counts: list[np.ndarray] = []
        self._by_place: list[np.ndarray] = []
        self._degrees: list[float] = []
        self._offspring = np.zeros((LAST_DAY, viruses, 2), np.int64)

    def add(self, parts: Sequence[Events], degrees: float) -> None:
        counts, by_place = np.zeros(self._shape, np.int32), np.zeros((self._shape[2], self._places), np.int32)
        starts = self._population.district_starts
        for part in parts:
            _tally(
                *part,
                len(self.counts),
                self._stratum,
                self._district,
                starts,
                counts,
                by_place,
                self._offspring,
            )
        self.counts.append(counts)
        self._by_place.append(by_place)
        self._degrees.append(degrees)

    def finish(self, number: int, carriers: np.ndarray) -> Replicate:
        days, (_, districts, viruses, bands) = len(self.counts), self._shape
        unfinished = np.zeros((days, viruses), bool)
        started = carriers["infected_on"] >= 0
        unfinished[carriers["infected_on"][started], carriers["virus"][started]] = True
        people, p = np.zeros((districts, bands), np.int64), self._population
        for age, stratum in enumerate(self._stratum):
            people[:, stratum] += np.diff(
                np.searchsorted(p.aged(range(age, age + 1)), p.district_starts.astype(np.int32))
            )
        return Replicate(
            number,
            len(p),
            people,
            np.array(self.counts, np.int32).reshape(days, *self._shape),
            np.array(self._by_place, np.int32).reshape(days, viruses, self._places),
            self._offspring[:days, :, 0].copy(),
            self._offspring[:days, :, 1].copy(),
            unfinished,
            np.array(self._degrees),
        )


@kernel
def _tally(
    infections: np.ndarray,
    absences: np.ndarray,
    day: int,
    stratum: np.ndarray,
    districts: np.ndarray,
    district_starts: np.ndarray,
    counts: np.ndarray,
    by_place: np.ndarray,
    offspring: np.ndarray,
) -> None:
    def district_of(person: int) -> np.uint32:
        district = np.uint32(districts[np.uint32(person >> _CELL)])
        while person >= district_starts[np.uint32(district + 1)]:
            district = np.uint32(district + 1)
        return district

    for event in infections:
        counts[INFECTIONS, district_of(event.person), event.virus, np.uint32(stratum[event.age])] += 1
        by_place[event.virus, event.place] += 1
        if event.source >= 0 and event.interval <= day:
            cohort = np.uint32(day - event.interval)
            offspring[cohort, event.virus, 0] += 1
            offspring[cohort, event.virus, 1] += event.interval
    for event in absences:
        counts[CASES, district_of(event.person), event.virus, np.uint32(stratum[event.age])] += event.is_case
