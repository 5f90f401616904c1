"""The community on the Mesa engine: a draw for each meeting."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from respvirus.compute.keys import uniforms
from respvirus.population.mixing import Mixing
from respvirus.state.levers import MIXING

if TYPE_CHECKING:
    from respvirus.engines.agents.engine import MesaEngine
    from respvirus.engines.agents.person import Person


class Community:
    """Contacts outside the home and the collective, drawn anew each day by age and district."""

    def __init__(self, engine: "MesaEngine", mixing: Mixing) -> None:
        self._engine, self._mixing = engine, mixing
        population, levels = engine.model.population, mixing.sociability
        everyone = np.arange(len(population), dtype=np.int32)
        self._sociability = levels[(uniforms(everyone, mixing.key) * levels.size).astype(int)].tolist()
        self._most_sociable = float(levels.max())
        self._district, self._by_age = population.district_of(everyone).tolist(), population.by_age.tolist()
        self._cumulative, self._starts = np.cumsum(mixing.draws, axis=1).tolist(), mixing.starts.tolist()

    def meetings(self, person: "Person") -> Iterator[tuple["Person", float]]:
        """Those whom `person` meets today and could infect, and for how many hours."""
        engine, random = self._engine, person.random
        cumulative = self._cumulative[(person.course or person).age]
        # People are drawn as if all were the most sociable, and each then keeps their own share.
        mean = cumulative[-1] * self._going_out(person) * self._most_sociable
        count = engine.model.rng.poisson(mean)
        for starts in random.choices(self._starts, cum_weights=cumulative, k=count) if count else ():
            first, last = starts[self._district[person.index] :][:2]
            if first == last or random.random() >= self._mixing.in_district:
                first, last = starts[0], starts[-1]
            other = engine.people[self._by_age[random.randrange(first, last)]]
            if other.is_free and random.random() * self._most_sociable < self._going_out(other):
                yield other, engine.model.city.community.hours.draw(random)

    def _going_out(self, person: "Person") -> float:
        if person.is_confined:
            return 0.0
        return self._sociability[person.index] * self._engine.modifier(person, None, MIXING)
