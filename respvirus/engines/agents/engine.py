"""Builds the agents, gives them the day's conditions, and collects what happens to them."""

import math
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from respvirus.city import HOME, UNKNOWN
from respvirus.config.ages import index_by_age
from respvirus.config.definitions import blaming
from respvirus.engines.agents.classes import PERSON, choose_classes
from respvirus.engines.agents.collectives import Collective, Household
from respvirus.engines.agents.person import Course, Exposure, Immunity, Person
from respvirus.engines.fast.engine import FastEngine
from respvirus.engines.fast.state import CARRIER, NEVER
from respvirus.state.events import ABSENCE, INFECTION, Day, Events
from respvirus.state.levers import SUSCEPTIBILITY
from respvirus.viruses import Virus
from respvirus.viruses.catalogue import protectors_of

if TYPE_CHECKING:
    from respvirus.model import CityModel


class MesaEngine:
    def __init__(self, model: "CityModel", state: FastEngine) -> None:
        """Take over from a fast engine's state, so that both engines can start alike."""
        self.model, self.day = model, model.day
        model.engine = self  # the agents look for it as they are made
        self.viruses = list(state.viruses)
        self.places = [*model.city.settings, HOME, UNKNOWN]
        self.tree = nx.DiGraph()
        self._group_of_age = index_by_age(model.city.parameter_age_groups)
        self._infections: list[tuple[int, ...]] = []
        self._absences: list[tuple[int, ...]] = []
        with blaming(model.setup.file, "classes"):
            self._build()
        self._load(state)
        self.retabulate()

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
                classes[self.places[row["setting"]]](model, group, people[: row["size"]], teacher)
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
        kinds = dict.fromkeys(map(type, [*self.households, *self.collectives, *self.people]))
        self._agents = [model.agents_by_type[kind] for kind in kinds]  # people last

    def _load(self, state: FastEngine) -> None:
        records, immune_from = state.people
        for person, free_on, home_until in zip(
            self.people, records["free_on"].tolist(), records["home_until"].tolist(), strict=True
        ):
            person.free_on, person.home_until = free_on, home_until
        quantiles = state.immunity_quantiles()
        for i, v in np.argwhere((immune_from != NEVER) & (immune_from <= self.day)).tolist():
            self.people[i].immunities[self.viruses[v]] = Immunity(int(immune_from[i, v]), 0, quantiles[i, v])
        for c in state.carriers():
            person = self.people[c["person"]]
            person.course = Course(
                self.viruses[c["virus"]],
                infected_on=int(c["infected_on"]),
                incubation=int(c["incubation"]),
                illness=int(c["illness"]),
                symptomatic=bool(c["symptomatic"]),
                isolated=bool(c["isolated"]),
                cared_for=person.needs_carer and not c["needs_carer"],
            )

    def retabulate(self) -> None:
        """Follow a change in a virus."""
        self.protectors = {
            virus: [(self.viruses[v], strength) for v, strength in protectors_of(virus, self.viruses)]
            for virus in self.viruses
        }
        for person in self.people:
            for virus, old in person.immunities.items():
                person.immunities[virus] = Immunity.to(virus, old.first_day, old.quantile)

    def step(self, day: Day) -> list[Events]:
        self._begin(day)
        for agents in self._agents:
            agents.do("step")
        for index, virus in day.introduced.tolist():
            self.people[index].exposures = [self.from_outside(self.viruses[virus])]
        for agents in reversed(self._agents):
            agents.do("advance")
        events = Events(np.array(self._infections, INFECTION), np.array(self._absences, ABSENCE))
        self._infections, self._absences, self.day = [], [], day.number + 1
        return [events]

    def _begin(self, day: Day) -> None:
        self.day, self.open, self._duration = day.number, day.open.tolist(), day.duration
        self.force = {
            virus: dict(zip(self.places, row, strict=False))
            for virus, row in zip(self.viruses, day.force.tolist(), strict=True)
        }
        factors = self.model.levers.factors
        self._factors = factors if (factors != 1).any() else None
        # Exposures are drawn as if all were the most vulnerable, and each person then keeps their share.
        self._importation = day.importation.T[self._group_of_age]
        self._drawn = np.minimum(self._importation * factors[:, :, SUSCEPTIBILITY].max(axis=0), 1)
        self.any_importation = (1 - np.prod(1 - self._drawn, axis=1)).tolist()

    def imported_viruses(self, age: int) -> list[tuple[Virus, float]]:
        """Those that an unknown source brings to a person today, given that it brings at least one.

        Each comes with its true chance, as a share of the chance with which it was drawn.
        """
        chances, random = self._drawn[age], self.model.random
        first_chances = chances * np.cumprod(np.append(1, 1 - chances[:-1]))
        (first,) = random.choices(range(chances.size), first_chances.tolist())
        later = [v for v in range(first + 1, chances.size) if chances[v] and random.random() < chances[v]]
        return [(self.viruses[v], self._importation[age, v] / chances[v]) for v in (first, *later)]

    def from_outside(self, virus: Virus) -> Exposure:
        return Exposure(virus, None, self.day, UNKNOWN)

    def duration_factor(self, hours: float) -> float:
        return 1 - math.exp(-self._duration * hours)

    def modifier(self, person: Person, virus: Virus | None, effect: int) -> float:
        if self._factors is None:
            return 1.0
        return self._factors[
            self.model.levers.profile[person.index], self.viruses.index(virus) if virus else 0, effect
        ]

    def record_infection(self, person: Person, course: Course, exposure: Exposure) -> None:
        virus, source, since, place = exposure
        self._infections.append(
            (
                person.index,
                source.index if source else -1,
                self.model.levers.profile[person.index],
                self.day - since,
                self.viruses.index(virus),
                self.places.index(place),
                person.age,
                course.symptomatic,
            )
        )
        self.tree.add_node((person.index, self.day + 1), virus=virus.name, age=person.age, setting=place)
        if source:
            if (parent := (source.index, since + 1)) not in self.tree:  # a carrier from before the first day
                self.tree.add_node(parent, virus=virus.name, age=source.age, setting=UNKNOWN)
            self.tree.add_edge(parent, (person.index, self.day + 1))

    def record_absence(self, person: Person, course: Course, *, is_case: bool) -> None:
        p, i, virus = self.model.population, person.index, self.viruses.index(course.virus)
        self._absences.append(
            (i, p.group[i], course.last_day, is_case, virus, person.age, p.setting[i], p.teacher[i])
        )

    def carriers(self) -> np.ndarray:
        """As on the fast engine, with the fields that describe a course."""
        fields = ["person", "virus", "infected_on", "incubation", "illness", "symptomatic", "isolated"]
        rows = [
            (p.index, self.viruses.index(c.virus), *(getattr(c, name) for name in fields[2:]))
            for p in self.people
            if (c := p.course)
        ]
        return np.array(rows, [(name, CARRIER[name]) for name in fields])

    def carrying(self) -> np.ndarray:
        viruses = [p.course.virus for p in self.people if p.course]
        return np.array([viruses.count(virus) for virus in self.viruses])

    def is_free(self, people: np.ndarray, day: int) -> np.ndarray:
        return np.array([self.people[index].free_on <= day for index in people.tolist()], bool)
