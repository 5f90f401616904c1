"""Counts a run's events, in agents, day by day."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from respvirus.city.strata import strata
from respvirus.compute.jit import helper, kernel
from respvirus.config.ages import AGES, FIRST_CLASS, MONTHLY
from respvirus.population import Population
from respvirus.population.birthdays import infants
from respvirus.processes.risk_groups import OF_RISK_GROUPS
from respvirus.recording.absences import ROLES, Absences
from respvirus.recording.replicate import CASES, ILLNESSES, INFECTIONS, Replicate, summed
from respvirus.state.causes import CAUSES
from respvirus.state.conditions import Conditions
from respvirus.state.events import Events
from respvirus.state.levers import ISOLATION, Levers
from respvirus.state.people import LAST_DAY, PeopleState

if TYPE_CHECKING:
    from respvirus.scenario import Scenario

_CELL = 10  # people are looked up in runs of 2^10 to find their district
_TYPES = {"expected": np.float64}  # the others are counts


class History:
    """One run's daily counts so far, in agents."""

    def __init__(
        self, scenario: "Scenario", population: Population, people: PeopleState, threads: int
    ) -> None:
        city, viruses = scenario.city, len(scenario.viruses)
        severe, bands = scenario.outcomes.shape if scenario.outcomes else (0, 1)
        self._city, self._population = city, population
        self._stratum, groups, _ = strata(city)
        self._district = population.district_of(np.arange(0, len(population), 1 << _CELL))
        self._shapes = {  # of a day, in each of a Replicate's arrays that grow by days
            "counts": (len(scenario.measures), population.district_starts.size - 1, viruses, groups.size),
            "by_place": (viruses, len(city.setting_codes.names)),
            "lost": (len(city.settings), len(ROLES), len(CAUSES)),
            "severe": (severe, viruses, bands),
            "expected": (severe + 2 if severe else 0, viruses, bands),
            "beds": (2 if severe else 0, viruses),
            "by_risk_group": (len(OF_RISK_GROUPS), len(scenario.risk_groups), viruses),
        }
        self._days: dict[str, list[np.ndarray]] = {name: [] for name in self._shapes}
        self._degrees: list[float] = []
        self._offspring = [np.zeros((LAST_DAY, viruses, 2), np.int64) for _ in range(threads)]
        self._spent: dict[str, np.ndarray] = {}
        self._isolation_changed = False
        self.risk_group_sizes = np.zeros(len(scenario.risk_groups), np.int64)
        self.absences = Absences(population, people, len(city.settings), threads)

    def count(self, measure: str, by: Sequence[str] = (), *, days: int | None = None) -> np.ndarray:
        """Agents, by any of day, district, virus and stratum; over the last `days` days, or all so far."""
        return summed(self.last("counts", days), measure, by)

    def last(self, name: str, days: int | None = None) -> np.ndarray:
        """One of a Replicate's arrays, for the last `days` days or for all so far."""
        kept = self._days[name][-days:] if days else self._days[name]
        return np.array(kept, _TYPES.get(name, np.int32)).reshape(len(kept), *self._shapes[name])

    def today(self, name: str) -> np.ndarray:
        """The latest day of one of those arrays, which a process may add to."""
        return self._days[name][-1]

    def spend(self, item: str, amount: float, delay: int = 0) -> None:
        """Add an amount of some item to the costs of the next day, or of `delay` days later."""
        if item not in self._spent:
            self._spent[item] = np.zeros(LAST_DAY)
        self._spent[item][min(len(self._degrees) + delay, LAST_DAY - 1)] += amount

    @property
    def items(self) -> list[str]:
        """The names of what has been spent."""
        return list(self._spent)

    def spent(self, item: str, days: int) -> np.ndarray:
        """On each of the last `days` days."""
        return self._spent.get(item, np.zeros(LAST_DAY))[: len(self._degrees)][-days:]

    @contextmanager
    def counting(
        self, yesterday: Sequence[Events], today: Conditions, levers: Levers
    ) -> Iterator[Callable[[int, Events], None]]:
        """Add a day. Each thread counts its own events, by calling what this gives with its number and them.

        An illness is dated on its first day, so its onset is among yesterday's events.
        """
        day, threads = len(self._degrees), len(self._offspring)
        due = np.array([self._city.is_open(name, today.date) for name in self._city.settings], bool)
        is_open = np.array([today.open[name] for name in self._city.settings], bool)
        lost = self.absences.lost(day, due, is_open, levers)
        lookups = self._stratum, self._district, self._population.district_starts
        found: list[Any] = [None] * threads

        def count(thread: int, events: Events) -> None:
            counts, by_place = self._zeros("counts"), self._zeros("by_place")
            _tally(
                events.infections, events.absences, day, *lookups, counts, by_place, self._offspring[thread]
            )
            for part in yesterday[thread::threads] if len(counts) > ILLNESSES else ():
                _tally_onsets(part.onsets, *lookups, counts[ILLNESSES])
            found[thread] = (
                counts,
                by_place,
                events.absences,
                self.absences.enter(events.absences, day, thread),
            )

        yield count
        counts, by_place, absences, spells = zip(*found, strict=True)
        self.absences.keep(spells)
        for part in absences:
            levers.confinement.note_absences(part, day + 1)
        totals = {"counts": reduce(np.add, counts), "by_place": reduce(np.add, by_place), "lost": lost}
        for name, days in self._days.items():
            days.append(totals[name] if name in totals else self._zeros(name))
        self._degrees.append(today.degrees)
        self._isolation_changed |= levers.changes(ISOLATION)

    def _zeros(self, name: str) -> np.ndarray:
        return np.zeros(self._shapes[name], _TYPES.get(name, np.int32))

    def finish(self, number: int, courses: np.ndarray) -> Replicate:
        """The days so far, given the infections that are still under way."""
        days, (_, districts, viruses, bands) = len(self._degrees), self._shapes["counts"]
        unfinished = np.zeros((days, viruses), bool)
        started = courses["infected_on"] >= 0
        unfinished[courses["infected_on"][started], courses["virus"][started]] = True
        people, p = np.zeros((districts, bands), np.int64), self._population
        starts = p.district_starts.astype(np.int32)
        for age in range(MONTHLY // 12, AGES):
            people[:, self._stratum[FIRST_CLASS[age]]] += np.diff(
                np.searchsorted(p.aged(range(age, age + 1)), starts)
            )
        young, classes = infants(p)
        np.add.at(people, (p.district_of(young), self._stratum[classes]), 1)
        return Replicate(
            number=number, agents=p.living, people_by_stratum=people, unfinished=unfinished, **self._totals()
        )

    def export_state(self) -> dict[str, Any]:
        """What a saved run holds of this, for `restore_state`."""
        ahead = {item: np.trim_zeros(own[len(self._degrees) :], "b") for item, own in self._spent.items()}
        return {**self._totals(), "spent_ahead": ahead, "absences": self.absences.export_state()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Go on from what `export_state` returned."""
        self._days = {name: list(state[name]) for name in self._shapes}
        self._degrees, self._isolation_changed = list(state["degrees"]), bool(state["isolation_changed"])
        self._offspring[0][: len(self._degrees)] = np.stack([state["secondary"], state["intervals"]], axis=2)
        for item, column in zip(state["items"].tolist(), state["spent"].T, strict=True):
            column = np.append(column, state["spent_ahead"].get(item, []))
            self._spent[item] = np.pad(column, (0, LAST_DAY - column.size))
        self.risk_group_sizes = np.array(state["risk_group_sizes"])
        self.absences.restore_state(state["absences"], len(self._degrees))

    def _totals(self) -> dict[str, Any]:
        days = len(self._degrees)
        offspring = reduce(np.add, (own[:days] for own in self._offspring))
        spent = np.array([column[:days] for column in self._spent.values()])
        return {
            **{name: self.last(name) for name in self._shapes},
            "secondary": offspring[:, :, 0].copy(),
            "intervals": offspring[:, :, 1].copy(),
            "degrees": np.array(self._degrees),
            "spent": spent.reshape(len(self._spent), days).T,
            "items": np.array(list(self._spent), str),
            "risk_group_sizes": self.risk_group_sizes.copy(),
            "isolation_changed": self._isolation_changed,
        }


@kernel
def _tally(
    infections: np.ndarray,
    absences: np.ndarray,
    day: int,
    stratum: np.ndarray,
    districts: np.ndarray,
    district_starts: np.ndarray,
    counts: np.ndarray,
    by_setting: np.ndarray,
    offspring: np.ndarray,
) -> None:
    for event in infections:
        district = _district(event.person, districts, district_starts)
        counts[INFECTIONS, district, event.virus, np.uint32(stratum[event.age_class])] += 1
        by_setting[event.virus, event.setting] += 1
        if event.source >= 0 and event.interval <= day:
            cohort = np.uint32(day - event.interval)
            offspring[cohort, event.virus, 0] += 1
            offspring[cohort, event.virus, 1] += event.interval
    for event in absences:
        district = _district(event.person, districts, district_starts)
        counts[CASES, district, event.virus, np.uint32(stratum[event.age_class])] += event.is_case


@kernel
def _tally_onsets(
    onsets: np.ndarray,
    stratum: np.ndarray,
    districts: np.ndarray,
    district_starts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for event in onsets:
        district = _district(event.person, districts, district_starts)
        counts[district, event.virus, np.uint32(stratum[event.age_class])] += 1


@helper
def _district(person: int, districts: np.ndarray, district_starts: np.ndarray) -> np.uint32:
    district = np.uint32(districts[np.uint32(person >> _CELL)])
    while person >= district_starts[np.uint32(district + 1)]:
        district = np.uint32(district + 1)
    return district
