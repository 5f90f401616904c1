"""One household's or collective's contact graph, with who is infected, and by whom."""

import math

import networkx as nx
import numpy as np

from respvirus.engines.agents.collectives import Place
from respvirus.page.svg import Layers, tag, text, tooltip
from respvirus.page.town import Town

WIDTH, HEIGHT = 520, 235
LARGEST_RING = 30  # people


class ContactGraph:
    def __init__(self, town: Town, place: Place) -> None:
        self._town, self._place, graph = town, place, place.graph
        self._radius = min(12.0, 65 / math.sqrt(len(graph)))
        teacher = getattr(place, "teacher", None)
        if len(graph) <= LARGEST_RING:
            layout = nx.circular_layout(place.members) | ({teacher: np.zeros(2)} if teacher else {})
        else:
            layout = nx.spring_layout(graph, k=3 / math.sqrt(len(graph)), seed=0, method="force")
        points = np.array(list(layout.values()), float)
        half = np.array([WIDTH, HEIGHT]) / 2
        points = half + points / np.maximum(np.abs(points).max(axis=0), 0.5) * (
            half * [0.8, 1] - self._radius - 3
        )
        self._at = {person.index: complex(*point) for person, point in zip(layout, points, strict=True)}
        links = "".join(_line(self._at[one.index], self._at[other.index]) for one, other in graph.edges)
        self._back = tag("path", d=links, class_="links", stroke_width=self._radius / 14) + "".join(
            self._node(person.index, person.age, person is teacher, class_="node") for person in graph
        )

    def _node(self, index: int, age: float, is_teacher: bool, **look: object) -> str:
        at, words = self._at[index], f"{'Teacher' if is_teacher else 'Person'}, aged {int(age)}"
        circle = tag("circle", tooltip(words), cx=at.real, cy=at.imag, r=self._radius)
        label = text(str(int(age)), at.real, at.imag, class_="age") if self._radius > 8 else ""
        return tag("g", circle + label, **look)

    def draw(self) -> Layers:
        town, arrows, nodes = self._town, [], []
        for person in self._place.graph:
            if not person.course and (town.vaccinated[person.index] or not town.alive[person.index]):
                look = "node vaccinated" if town.alive[person.index] else "node absent"
                nodes.append(self._node(person.index, person.age, person.is_teacher, class_=look))
            if course := person.course:
                colour = town.colours[course.virus.name]
                look = "infected isolated" if course.isolated else "infected"
                nodes.append(
                    self._node(person.index, person.age, person.is_teacher, class_=look, color=colour)
                )
                source, setting = town.sources.get(person.index, (-1, ""))
                if setting == self._place.setting and source in self._at:
                    path = self._arrow(self._at[source], self._at[person.index])
                    arrows.append(tag("path", d=path, class_="arrow", stroke=colour))
        return Layers(WIDTH, HEIGHT, self._back, "".join(arrows + nodes))

    def _arrow(self, start: complex, end: complex) -> str:
        step = (end - start) / (abs(end - start) or 1) * self._radius
        tip = end - 1.15 * step
        return _line(start + step, tip) + "".join(_line(tip, tip - step * (0.7 + s)) for s in (0.35j, -0.35j))


def _line(start: complex, end: complex) -> str:
    return f"M{start.real:.1f} {start.imag:.1f}L{end.real:.1f} {end.imag:.1f}"
