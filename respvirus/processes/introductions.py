"""A virus's arrival in the city."""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from respvirus.city.definition import Date
from respvirus.compute.keys import name_key
from respvirus.config.definitions import Definition, NonNegative, Whole
from respvirus.processes.base import Process

if TYPE_CHECKING:
    from respvirus.model import CityModel


class Introduction(Definition):
    """`people` are infected on `date`. From then to `until`, importation exposes `per_day` more.

    Both count the city's people, however many agents stand for them.
    """

    virus: str
    date: Date
    people: Whole = 0
    per_day: NonNegative = 0.0
    until: Date | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until and (self.until < self.date or not self.per_day):
            raise ValueError("`until` ends `per_day`, so it needs that, and a day on or after `date`.")
        return self

    def act(self, model: "CityModel") -> None:
        today = model.today
        if self.date <= today.date <= (self.until or today.date):
            today.arrivals[self.virus] += self.per_day
        if today.date == self.date and self.people:
            rng = np.random.default_rng(
                name_key(model.seed, "introduction", self.virus.casefold(), model.day)
            )
            agents = int(self.people / model.people_per_agent + rng.random())  # right on average
            size = len(model.population)
            drawn = rng.choice(size, min(4 * agents + 1000, size), replace=False)
            if model.is_free(drawn).sum() < agents:
                drawn = rng.permutation(size)
            model.infect(drawn[model.is_free(drawn)][:agents], self.virus)


class Introductions(Process):
    def before_day(self, model: "CityModel") -> None:
        for introduction in model.setup.introductions:
            introduction.act(model)
