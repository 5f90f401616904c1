"""Builds the agents, gives them the day's conditions, and collects what happens to them."""

import math
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np

from respvirus.city import HOME, IMPORTATION
from respvirus.config.ages import AGE_CLASSES, index_by_class
from respvirus.config.definitions import blaming
from respvirus.config.distributions import gamma_levels
from respvirus.engines.agents.classes import PERSON, choose_classes
from respvirus.engines.agents.collectives import Collective, Household
from respvirus.engines.agents.community import Community
from respvirus.engines.agents.person import Course, Exposure, Immunity, Person
from respvirus.engines.protocol import Counter
from respvirus.state.conditions import Day
from respvirus.state.events import RECORD_TYPES, Events
from respvirus.state.immunity import ImmunityDates
from respvirus.state.levers import SUSCEPTIBILITY
from respvirus.state.people import COURSE, NEVER, pack_counts, unpack_counts
from respvirus.viruses import Virus
from respvirus.viruses.base import SPREADING_LEVELS
from respvirus.viruses.catalogue import protectors_of

if TYPE_CHECKING:
    from respvirus.model import CityModel


class MesaEngine:
    """An `Engine` whose state lives in Mesa agents. That protocol documents its methods."""

    def __init__(self, model: "CityModel") -> None:
        self.model, self.day = model, 0
        model.engine = self  # the agents look for it as they are made
        self.viruses = list(model.viruses.values())
        self.settings = model.city.setting_codes.names
        self._group_of_class = index_by_class(model.city.parameter_age_groups)
        self._events: dict[str, list[tuple[int, ...]]] = {kind: [] for kind in Events._fields}
        self._factors: np.ndarray | None = None
        with blaming(model.setup.file, "classes"):
            self._build()
        self.community = model.mixing and Community(self, model.mixing)
        self.update_rules()

    def _build(self) -> None:
        model, population = self.model, self.model.population
        classes = choose_classes(model.setup.classes, model.city, "mesa")
        self.people: list[Person] = [classes[PERSON](model, index) for index in range(len(population))]
        self.households: list[Household] = []
        self.collectives: list[Collective] = []
        for first in np.flatnonzero(population.links["position"] == 0).tolist():
            self.households.append(
                classes[HOME](model, [self.people[i] for i in population.household_of(first)])
            )
            for person in self.households[-1].members:
                person.household = self.households[-1]
        for group, row in enumerate(population.groups):
            people = [self.people[i] for i in population.members_of(group)]
            teacher = people[-1] if row["teachers"] else None
            self.collectives.append(
                classes[self.settings[row["setting"]]](model, group, people[: row["size"]], teacher)
            )
            for person in people:
                person.collective = self.collectives[-1]
        for collective, row in zip(self.collectives, population.groups, strict=True):
            block = self.collectives[
                row["first_in_lecture"] : row["first_in_lecture"] + row["groups_in_lecture"]
            ]
            collective.lecture_mates = [
                mate for other in block if other is not collective for mate in other.members
            ]
        agents = [*self.households, *self.collectives, *self.people]  # people last
        self._kinds = list(dict.fromkeys(map(type, agents)))

    def start(self, prevalence: np.ndarray) -> list[Events]:
        self.read_people(np.zeros(0, COURSE), -1)
        random, chances = self.model.random, prevalence.T[self._group_of_class].tolist()
        for person in self.people:
            own = zip(self.viruses, chances[person.age.age_class], strict=True)
            if person.is_free and (caught := [v for v, chance in own if chance and random.random() < chance]):
                person.catch_earlier(self.from_outside(random.choice(caught)))
        return self._end_day()

    def set_people(self, field: str, people: np.ndarray, values: Any) -> None:
        self.model.state.records[field][people] = values
        for index, value in zip(people.tolist(), np.broadcast_to(values, people.shape).tolist(), strict=True):
            if field == "age_class":
                self.people[index].age = AGE_CLASSES[value]
            else:
                setattr(self.people[index], field, value)

    def write_people(self) -> None:
        state = self.model.state
        state.records["free_on"] = [person.free_on for person in self.people]
        state.records["home_until"] = [person.home_until for person in self.people]
        for v, virus in enumerate(self.viruses):
            state.immunity[:, v] = [
                p.immunities[virus].date if virus in p.immunities else NEVER for p in self.people
            ]
        if state.infections.size:
            counts = [[person.past_infections[virus] for virus in self.viruses] for person in self.people]
            state.infections[:] = pack_counts(np.array(counts))

    def read_people(self, courses: np.ndarray | None, day: int) -> None:
        self.day, state = day, self.model.state
        records = state.records[["free_on", "home_until", "age_class"]].tolist()
        counts = unpack_counts(state.infections, len(self.viruses)).tolist()
        for person, record, own in zip(self.people, records, counts, strict=True):
            person.free_on, person.home_until, person.age = record[0], record[1], AGE_CLASSES[record[2]]
            person.course, person.immunities = person.course if courses is None else None, {}
            person.past_infections = dict(zip(self.viruses, own, strict=True))
        for virus, dates in zip(self.viruses, state.immunity.T, strict=True):
            self._give_immunity(
                virus, np.flatnonzero(dates != NEVER).tolist(), dates[dates != NEVER].tolist()
            )
        for c in () if courses is None else courses:
            person = self.people[c["person"]]
            person.course = Course(
                self.viruses[c["virus"]],
                age=AGE_CLASSES[c["age_class"]],
                infected_on=int(c["infected_on"]),
                incubation=int(c["incubation"]),
                illness=int(c["illness"]),
                symptomatic=bool(c["symptomatic"]),
                spreading=self.draw_spreading(self.viruses[c["virus"]]),
                isolated=bool(c["isolated"]),
                cared_for=person.needs_carer and not c["needs_carer"],
            )

    def update_rules(self) -> None:
        self.protectors = {
            virus: [(self.viruses[v], strength) for v, strength in protectors_of(virus, self.viruses)]
            for virus in self.viruses
        }
        self.age_factors = {virus: list(map(virus.age_factor, AGE_CLASSES)) for virus in self.viruses}
        self._spreading = {v: gamma_levels(v.dispersion, SPREADING_LEVELS).tolist() for v in self.viruses}
        self._dates = {virus: ImmunityDates(virus, self.model.seed) for virus in self.viruses}
        for virus in self.viruses:
            immune = [person for person in self.people if virus in person.immunities]
            self._give_immunity(virus, [p.index for p in immune], [p.immunities[virus].date for p in immune])

    def _give_immunity(self, virus: Virus, people: list[int], dates: list[int]) -> None:
        for index, date, end in zip(
            people, dates, self._dates[virus].ends(people, dates).tolist(), strict=True
        ):
            self.people[index].immunities[virus] = Immunity(date, end)

    def immunity_after(self, person: Person, course: Course) -> Immunity:
        """The immunity that this course of infection will leave the person with."""
        dates, people = self._dates[course.virus], [person.index]
        date = dates.beginning(people, [course.last_day + 1])
        return Immunity(date.item(), dates.ends(people, date).item())

    def draw_spreading(self, virus: Virus) -> float:
        """A factor on one infection's infectiousness."""
        return self.model.random.choice(self._spreading[virus]) if virus.dispersion else 1.0

    def step(self, day: Day, count: Counter | None = None) -> list[Events]:
        self._begin(day)
        for agents in self._with_own("step"):
            agents.do("step")
        for index, virus in day.introduced.tolist():
            self.people[index].exposures = [self.from_outside(self.viruses[virus])]
        for agents in reversed(self._with_own("advance")):
            agents.do("advance")
        events = self._end_day()
        if count:
            count(0, events[0])
        return events

    def _with_own(self, method: str) -> list[mesa.agentset.AbstractAgentSet]:
        """The agents of each class that overrides this method of Mesa's, which does nothing."""
        kinds = [kind for kind in self._kinds if getattr(kind, method) is not getattr(mesa.Agent, method)]
        return [self.model.agents_by_type[kind] for kind in kinds]

    def _end_day(self) -> list[Events]:
        events = Events(*map(np.array, self._events.values(), RECORD_TYPES))
        self._events, self.day = {kind: [] for kind in Events._fields}, self.day + 1
        return [events]

    def _begin(self, day: Day) -> None:
        self.day, self.open, self._duration = day.number, day.open.tolist(), day.duration
        self.force = {
            virus: dict(zip(self.settings, row, strict=True))
            for virus, row in zip(self.viruses, day.force.tolist(), strict=True)
        }
        factors = self.model.levers.factors
        self._factors = factors if (factors != 1).any() else None
        # Exposures are drawn as if all were the most vulnerable, and each person then keeps their share.
        self._importation = day.importation.T[self._group_of_class]
        self._drawn = np.minimum(self._importation * factors[:, :, SUSCEPTIBILITY].max(axis=0), 1)
        chances = (1 - np.prod(1 - self._drawn, axis=1))[self.model.state.records["age_class"]]
        self.reached_from_outside = {*np.flatnonzero(self.model.rng.random(chances.size) < chances).tolist()}
        # A subclass's own vulnerability has no known bound.
        is_usual = type(self.people[0]).vulnerability is Person.vulnerability
        self.most_vulnerable = float(factors[:, :, SUSCEPTIBILITY].max()) if is_usual else math.inf

    def imported_viruses(self, age_class: int) -> list[tuple[Virus, float]]:
        """Those that importation brings to a person today, given that it brings at least one.

        Each comes with its true chance, as a share of the chance with which it was drawn.
        """
        chances, random = self._drawn[age_class], self.model.random
        first_chances = chances * np.cumprod(np.append(1, 1 - chances[:-1]))
        (first,) = random.choices(range(chances.size), first_chances.tolist())
        later = [v for v in range(first + 1, chances.size) if chances[v] and random.random() < chances[v]]
        return [(self.viruses[v], self._importation[age_class, v] / chances[v]) for v in (first, *later)]

    def from_outside(self, virus: Virus) -> Exposure:
        """An exposure to this virus today by importation, which has no source."""
        return Exposure(virus, None, self.day, IMPORTATION)

    def duration_factor(self, hours: float) -> float:
        """The factor on a contact's chance to transmit, from 0 to 1, for a meeting of so many hours."""
        return 1 - math.exp(-self._duration * hours)

    def modifier(self, person: Person, virus: Virus | None, effect: int) -> float:
        """Today's factor on one of the levers' `EFFECTS`. Give no virus for attendance and mixing."""
        if self._factors is None:
            return 1.0
        return self._factors[
            self.model.levers.profile[person.index], self.viruses.index(virus) if virus else 0, effect
        ]

    def record_infection(self, person: Person, course: Course, exposure: Exposure) -> None:
        """Add to today's events that this exposure began this course."""
        virus, source, since, setting = exposure
        self._events["infections"].append(
            (
                person.index,
                source.index if source else -1,
                self.model.levers.profile[person.index],
                self.day - since,
                course.incubation,
                course.illness,
                self.viruses.index(virus),
                self.settings.index(setting),
                person.age,
                person.age.age_class,
                course.symptomatic,
            )
        )

    def record_onset(self, person: Person, course: Course) -> None:
        """Add to today's events that the person's symptoms begin tomorrow."""
        self._events["onsets"].append((person.index, self.viruses.index(course.virus), course.age.age_class))

    def record_recovery(self, person: Person, course: Course) -> None:
        """Add to today's events that this was the person's last day of infection."""
        self._events["recoveries"].append(
            (person.index, self.viruses.index(course.virus), course.age.age_class)
        )

    def record_absence(self, person: Person, course: Course, *, is_case: bool) -> None:
        """Add to today's events that the person stays home until the course ends, as a case or a carer."""
        p, i, virus = self.model.population, person.index, self.viruses.index(course.virus)
        self._events["absences"].append(
            (
                i,
                p.group[i],
                course.last_day,
                is_case,
                virus,
                person.age,
                person.age.age_class,
                p.setting[i],
                p.teacher[i],
            )
        )

    def courses(self) -> np.ndarray:
        def row(person: Person, c: Course) -> tuple[int, ...]:
            periods, waiting = (
                (c.infected_on, c.incubation, c.illness),
                person.needs_carer and not c.cared_for,
            )
            virus = self.viruses.index(c.virus)
            return person.index, *periods, virus, c.age.age_class, c.symptomatic, c.isolated, waiting

        return np.array([row(person, person.course) for person in self.people if person.course], COURSE)

    def count_infected(self) -> np.ndarray:
        viruses = [p.course.virus for p in self.people if p.course]
        return np.array([viruses.count(virus) for virus in self.viruses])

    def is_free(self, people: np.ndarray, day: int) -> np.ndarray:
        return np.array([self.people[index].free_on <= day for index in people.tolist()], bool)

    def __getstate__(self) -> tuple[dict[str, Any], list[tuple[Any, Any]]]:
        """Agents are copied as a flat list. Following their links would overflow Python's stack."""
        return vars(self), [
            (agent, vars(agent)) for agent in [*self.people, *self.households, *self.collectives]
        ]

    def __setstate__(self, state: tuple[dict[str, Any], list[tuple[Any, Any]]]) -> None:
        vars(self).update(state[0])
        for agent, attributes in state[1]:
            vars(agent).update(attributes)
