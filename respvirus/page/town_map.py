"""The town's map: a box for each household and collective, and in it a dot for each person."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from respvirus.city import COMMUNITY, HOME
from respvirus.engines.agents.collectives import Collective, Place
from respvirus.page.svg import Layers, dots, tag, text, tooltip
from respvirus.page.town import Town

WIDTH, HEADING = 720, 22
GAP = 0.45  # between boxes, in dots
_HEADINGS = {
    HOME: "Households",
    "kindergarten": "Kindergarten groups",
    "school": "School classes",
    "college": "College groups",
    "work": "Workplaces",
    COMMUNITY: "Community: those now infected who caught it there",
}


def places_of(town: Town) -> list[Place]:
    """The page names a place by its position in this list."""
    return [*town.engine.collectives, *town.engine.households]


def name_of(place: Place) -> str:
    people = f"{len(place.graph)} {'person' if len(place.graph) == 1 else 'people'}"
    if not isinstance(place, Collective):
        return f"Household, {people}"
    grade = f", grade {place.grade}" if place.grade else ""
    return f"{place.setting.replace('_', ' ').capitalize()}{grade}, {people}"


class TownMap:
    def __init__(self, town: Town) -> None:
        self._town = town
        self._columns = max(50, round(2.05 * math.sqrt(len(town.population))))
        self._dot = WIDTH / self._columns
        self._boxes: dict[Place, dict[str, Any]] = {}
        self._spots: dict[tuple[Place, int], tuple[float, float]] = {}  # by place and person
        self._headings: dict[str, float] = {}
        self._height = 0.0
        places = places_of(town)
        for setting in [HOME, *town.city.settings]:
            if section := [place for place in places if place.setting == setting]:
                self._add_section(setting, section)
        self._community: dict[str, Any] = {}  # its box
        if COMMUNITY in town.shown.open and COMMUNITY not in town.city.settings:
            top, height = self._height + HEADING, 3 * self._dot
            self._community = {"x": 0, "y": top, "width": WIDTH, "height": height, "rx": self._dot / 3}
            self._headings[COMMUNITY], self._height = top - 6, top + height + 2
        self._back = "".join(
            tag("rect", tooltip(name_of(place)), class_="place", data_place=number, **self._boxes[place])
            for number, place in enumerate(places)
        ) + dots(self._spots.values(), 0.5 * self._dot, class_="well")
        if self._community:
            self._back += tag("rect", class_="community", **self._community)

    def _add_section(self, setting: str, places: Sequence[Place]) -> None:
        """In rows, like words on a page."""
        self._headings[setting] = self._height + HEADING - 6
        x, y, bottom, dot = 0.0, self._height + HEADING, 0.0, self._dot
        graded = setting == HOME or self._town.city.settings[setting].institutions
        for place in places if graded else sorted(places, key=lambda place: -len(place.graph)):
            people = len(place.graph)
            rows = 2 if setting == HOME else min(math.ceil(math.sqrt(people)), 4)
            rows = max(rows, math.ceil(people / self._columns))
            columns = math.ceil(people / rows)
            if x + columns * dot > WIDTH + 1:
                x, y = 0.0, bottom + GAP * dot
            self._boxes[place] = {"x": x, "y": y, "width": columns * dot, "height": rows * dot, "rx": dot / 3}
            for i, person in enumerate(place.graph):
                column, row = divmod(i, rows)
                self._spots[place, person.index] = x + (column + 0.5) * dot, y + (row + 0.5) * dot
            x, bottom = x + (columns + GAP) * dot, max(bottom, y + rows * dot)
        self._height = bottom + 2

    def _spots_of(self, chosen: np.ndarray) -> list[tuple[float, float]]:
        people = (self._town.engine.people[index] for index in np.flatnonzero(chosen).tolist())
        return [self._spots[place, p.index] for p in people for place in (p.household, p.collective) if place]

    def _in_community(self) -> list[tuple[str, tuple[float, float]]]:
        """The virus and the spot of each such person. When the box is full, dots move closer together."""
        if not self._community:
            return []
        town, dot = self._town, self._dot
        viruses = sorted(
            person.course.virus.name
            for person in town.infected
            if person.course and town.sources.get(person.index, (-1, ""))[1] == COMMUNITY
        )
        step = min(dot, (WIDTH - dot) / (len(viruses) // 3 + 1))
        top = self._community["y"]
        return [
            (name, (dot / 2 + i // 3 * step, top + (i % 3 + 0.5) * dot)) for i, name in enumerate(viruses)
        ]

    def draw(self, chosen: Place) -> Layers:
        town, dot = self._town, self._dot
        spots, isolated = defaultdict(list), []
        viruses: dict[Place, Counter[str]] = defaultdict(Counter)
        for person in town.infected:
            assert person.course
            for place in filter(None, (person.household, person.collective)):
                spots[person.course.virus.name].append(spot := self._spots[place, person.index])
                viruses[place][person.course.virus.name] += 1
                if person.course.isolated:
                    isolated.append(spot)
        front = [
            tag("rect", class_="tint", fill=town.colours[counts.most_common(1)[0][0]], **self._boxes[place])
            for place, counts in viruses.items()
        ]
        front.append(dots(self._spots_of(~town.alive), 0.6 * dot, class_="absent"))
        front.append(dots(self._spots_of(town.vaccinated & town.alive), 0.62 * dot, class_="vaccinated"))
        for name, spot in self._in_community():
            spots[name].append(spot)
        front += [dots(points, 0.95 * dot, stroke=town.colours[name]) for name, points in spots.items()]
        front.append(dots(isolated, 0.45 * dot, class_="hole"))
        front += [
            tag("rect", class_="closure", **self._boxes[collective])
            for collective in town.engine.collectives
            if town.closed[collective.group]
        ]
        for setting, y in self._headings.items():
            words = _HEADINGS.get(setting, setting.replace("_", " ").capitalize())
            is_open = setting == HOME or town.shown.open[setting]
            front.append(
                text(words if is_open else f"{words} (closed)", 0, y, class_="heading" if is_open else "")
            )
        front.append(tag("rect", class_="chosen", **self._boxes[chosen]))
        return Layers(WIDTH, self._height, self._back, "".join(front))
