"""Counts of one run's events, in agents, kept day by day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from respvirus.city import City
from respvirus.compute.jit import kernel
from respvirus.compute.keys import name_key
from respvirus.config.ages import index_by_age
from respvirus.population import Population
from respvirus.processes.outcomes import Outcomes, tally_severe
from respvirus.recording.absences import CAUSES, ROLES, Absences
from respvirus.state.events import Events
from respvirus.state.levers import LAST_DAY, Conditions, Levers
from respvirus.viruses import Virus

MEASURES = ("infections", "cases")
INFECTIONS, CASES = range(2)
EARLY_SHARE = 0.003
_CELL = 10  # people are looked up in runs of 2^10 to find their district


def strata(city: City) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The age bands that both the results' and the parameters' groups are made of.

    Returns the stratum of each age, and each stratum's group in the results and in the parameters.
    """
    groups = np.stack([index_by_age(city.age_groups), index_by_age(city.parameter_age_groups)])
    groups = np.vstack([groups, *city.further_bands])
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
    lost: np.ndarray  # days, by day, setting, role and cause
    severe: np.ndarray  # by day of infection, outcome, virus and the outcomes' age band
    spent: np.ndarray  # by day and item
    items: np.ndarray  # the names of what interventions spent, such as doses
    isolation_changed: bool  # then its cases are not those of other runs

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        values = {field.name: arrays[field.name] for field in fields(cls)}
        return cls(**{name: value if value.ndim else value.item() for name, value in values.items()})  # type: ignore[arg-type]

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
    def __init__(
        self,
        city: City,
        population: Population,
        viruses: Sequence[Virus],
        outcomes: Outcomes | None,
        seed: int,
    ) -> None:
        self._city, self._population, self._viruses, self._outcomes = city, population, viruses, outcomes
        self.seed = seed
        self._stratum, groups, _ = strata(city)
        self._district = population.district_of(np.arange(0, len(population), 1 << _CELL))
        self._shape = len(MEASURES), population.district_starts.size - 1, len(viruses), groups.size
        self._places = len(city.settings) + 2
        self.counts: list[np.ndarray] = []
        self._by_place: list[np.ndarray] = []
        self._degrees: list[float] = []
        self._offspring = np.zeros((LAST_DAY, len(viruses), 2), np.int64)
        self.absences = Absences(population, len(city.settings))
        self._lost: list[np.ndarray] = []
        self.severe: list[np.ndarray] = []
        self._band = index_by_age(outcomes.bands if outcomes else ["0+"])
        self._spent: dict[str, np.ndarray] = {}
        self._isolation_changed = False
        self.retabulate()

    def retabulate(self) -> None:
        """Follow a change in a virus."""
        none = np.zeros((0, len(self._viruses), self._band.size))
        self._risks = self._outcomes.given_symptoms(self._viruses) if self._outcomes else none

    def spend(self, item: str, amount: float) -> None:
        """On the next day."""
        if item not in self._spent:
            self._spent[item] = np.zeros(LAST_DAY)
        self._spent[item][len(self.counts)] += amount

    def add(self, parts: Sequence[Events], today: Conditions, levers: Levers) -> None:
        day = len(self.counts)
        due = np.array([self._city.is_open(name, today.date) for name in self._city.settings], bool)
        is_open = np.array(list(today.open.values()), bool)
        self._lost.append(self.absences.lost(day, due, is_open, levers.closed_until))
        self.absences.enter(parts, day)
        self.severe.append(np.zeros(self._severe_shape, np.int32))
        if self._outcomes:
            keys = np.array([name_key(self.seed, "severity", virus.name, day) for virus in self._viruses])
            for infections, _ in parts:
                tally_severe(infections, keys, self._risks, levers.factors, self._band, self.severe[-1])
        self._isolation_changed |= levers.changes_isolation
        counts, by_place = np.zeros(self._shape, np.int32), np.zeros((self._shape[2], self._places), np.int32)
        starts = self._population.district_starts
        for part in parts:
            _tally(
                *part,
                day,
                self._stratum,
                self._district,
                starts,
                counts,
                by_place,
                self._offspring,
            )
        self.counts.append(counts)
        self._by_place.append(by_place)
        self._degrees.append(today.degrees)

    def restore(self, past: Replicate, seed: int) -> None:
        self.seed = seed
        self.counts, self._by_place, self._degrees = (
            list(past.counts),
            list(past.by_place),
            list(past.degrees),
        )
        self._lost, self.severe = list(past.lost), list(past.severe)
        self._offspring[: len(past.counts)] = np.stack([past.secondary, past.intervals], axis=2)
        for item, column in zip(past.items.tolist(), past.spent.T, strict=True):
            self._spent[item] = np.pad(column, (0, LAST_DAY - column.size))
        self._isolation_changed = past.isolation_changed

    @property
    def _severe_shape(self) -> tuple[int, ...]:
        return *self._risks.shape[:2], self._band.max() + 1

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
            np.array(self._lost, np.int32).reshape(days, len(self._city.settings), len(ROLES), len(CAUSES)),
            np.array(self.severe, np.int32).reshape(days, *self._severe_shape),
            np.array([column[:days] for column in self._spent.values()]).reshape(len(self._spent), days).T,
            np.array(list(self._spent), str),
            self._isolation_changed,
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
