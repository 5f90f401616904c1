"""The community on the Mesa engine: a draw for each meeting."""

from bisect import bisect
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from respvirus.city import COMMUNITY
from respvirus.compute.keys import uniforms
from respvirus.population.mixing import Mixing
from respvirus.state.levers import MIXING

if TYPE_CHECKING:
    from respvirus.engines.agents.engine import MesaEngine
    from respvirus.engines.agents.person import Person


class Community:
    """Contacts outside the home and the collective, drawn anew each day by age and district."""

    setting = COMMUNITY

    def __init__(self, engine: "MesaEngine", mixing: Mixing) -> None:
        self._engine, self._mixing = engine, mixing
        population, levels = engine.model.population, mixing.sociability
        everyone = np.arange(len(population), dtype=np.int32)
        self._sociability = levels[(uniforms(everyone, mixing.key) * levels.size).astype(int)].tolist()
        self._most_sociable = float(levels.max())
        self._district, self._by_age = population.district_of(everyone).tolist(), population.by_age.tolist()
        self._cumulative, self._starts = np.cumsum(mixing.draws, axis=1).tolist(), mixing.starts.tolist()

    def contacts(self, person: "Person") -> Iterator["Person"]:
        """Those whom `person` would meet today if they were all the most sociable."""
        cumulative, random = self._cumulative[(person.course or person).age], self._engine.model.random.random
        count = self._engine.model.rng.poisson(cumulative[-1] * self._going_out(person) * self._most_sociable)
        in_district, district = self._mixing.in_district, self._district[person.index]
        for _ in range(count):
            starts = self._starts[bisect(cumulative, random() * cumulative[-1])]
            first, last = starts[0], starts[-1]
            if in_district and random() < in_district and starts[district] < starts[district + 1]:
                first, last = starts[district], starts[district + 1]
            yield self._engine.people[self._by_age[first + int(random() * (last - first))]]

    def meet(self, person: "Person", other: "Person") -> float:
        """The hours that `person` spends today with `other`, one of their contacts; 0 if they do not meet."""
        model = self._engine.model
        meets = model.random.random() * self._most_sociable < self._going_out(other)
        return model.city.community.hours.draw(model.random) if meets else 0.0

    def _going_out(self, person: "Person") -> float:
        if person.is_confined:
            return 0.0
        return self._sociability[person.index] * self._engine.modifier(person, None, MIXING)
