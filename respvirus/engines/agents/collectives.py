"""Households, classes, groups and workplaces on the Mesa engine, each with its contact graph."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import mesa
import networkx as nx

from respvirus.city import HOME
from respvirus.engines.agents.base import CityAgent
from respvirus.engines.agents.person import Person

if TYPE_CHECKING:
    from respvirus.config.distributions import Distribution


class Place(CityAgent):
    """People who meet along a graph. The hooks to override are `build_graph` and `hours`."""

    setting: str

    def __init__(self, model: mesa.Model, members: Sequence[Person]) -> None:
        super().__init__(model)
        self.members = list(members)
        graph = self.build_graph(len(members))
        if set(graph) != set(range(len(members))):
            raise ValueError(
                f"{type(self).__name__}.build_graph({len(members)}) must number its nodes from 0 to "
                f"{len(members) - 1}. Use nx.convert_node_labels_to_integers."
            )
        self.graph = nx.empty_graph(self.members)
        self.graph.add_edges_from((members[a], members[b]) for a, b in graph.edges())

    def build_graph(self, size: int) -> nx.Graph:
        """Who meets whom, on the numbers from 0 to `size` − 1. Any networkx generator will do."""
        return nx.complete_graph(size)

    def hours(self, one: Person, other: Person) -> float:
        """How long these two are together today."""
        raise NotImplementedError

    def contacts(self, person: Person) -> Iterable[Person]:
        """Those whom `person` may meet here today."""
        return self.graph.neighbors(person)

    def meet(self, person: Person, other: Person) -> float:
        """The hours that `person` spends today with `other`, one of their contacts; 0 if they do not meet."""
        return self.hours(person, other)


class Household(Place):
    """People who live together. By default each meets every other, every day."""

    setting = HOME

    @property
    def carer(self) -> Person:
        """The adult who takes leave when a child is ill."""
        return self.members[0]

    def hours(self, one: Person, other: Person) -> float:
        """The hours that `one` and `other` spend together today.

        They are fewer when either goes out; the first such setting in the city's list decides.
        """
        first: Collective | None = None
        for person in one, other:
            if (
                (own := person.collective)
                and person.goes_today
                and (not first or own.setting_code < first.setting_code)
            ):
                first = own
        hours: Distribution = (first.definition if first else self.model.city).hours_at_home
        return hours.draw(self.random)


class Collective(Place):
    """One group of a setting: a class, say, with its teacher. It has the hook `is_open` too.

    Args:
        group: Its number in `model.population`.
        members: Its pupils or workers.
        teacher: Theirs, if they have one.
    """

    def __init__(
        self, model: mesa.Model, group: int, members: Sequence[Person], teacher: Person | None
    ) -> None:
        row = model.population.groups[group]
        self.group = group  # in `model.population`
        self.setting_code = int(row["setting"])
        self.setting, self.definition = list(model.city.settings.items())[self.setting_code]
        self.institution, self.grade = int(row["institution"]), int(row["grade"])
        self.teacher = teacher
        self.lecture_mates: list[Person] = []
        super().__init__(model, members)
        if teacher:
            self.graph.add_edges_from((teacher, pupil) for pupil in members)

    def build_graph(self, size: int) -> nx.Graph:
        """Who meets whom among the `size` members, without the teacher.

        By default it is the population's Barabási-Albert graph.
        """
        position = {member.index: i for i, member in enumerate(self.members)}
        graph = nx.empty_graph(size)
        for index, i in position.items():
            others = self.model.population.contacts_of(index).tolist()
            graph.add_edges_from((i, position[other]) for other in others if position.get(other, -1) > i)
        return graph

    def is_open(self) -> bool:
        """Whether it meets today, by the calendar and any closure."""
        return bool(self.engine.open[self.setting_code] and not self.model.levers.is_closed(self.group))

    def hours(self, one: Person, other: Person) -> float:
        """The hours that `one` and `other` spend together today, drawn from the setting's distribution."""
        return self.definition.hours.draw(self.random)

    def contacts(self, person: Person) -> Iterable[Person]:
        """Those whom `person` may meet here today, in lectures too."""
        neighbours = self.graph.neighbors(person)
        return (
            chain(neighbours, self.lecture_mates)
            if self.lecture_mates and not person.is_teacher
            else neighbours
        )

    def meet(self, person: Person, other: Person) -> float:
        """The hours that `person` spends today with `other`, one of their contacts; 0 if they do not meet."""
        if not other.attends_today:
            return 0.0
        if other in self.graph:
            return self.hours(person, other)
        lectures = self.definition.lectures
        return lectures.hours.draw(self.random) if self.random.random() < lectures.chance else 0.0


class Kindergarten(Collective):
    """One group of a kindergarten, with its teacher."""

    setting = "kindergarten"


class School(Collective):
    """One class of a school, with its teacher."""

    setting = "school"


class College(Collective):
    """One group of a college, which shares lectures with other groups."""

    setting = "college"


class Workplace(Collective):
    """The people of one workplace."""

    setting = "work"
