"""A vaccination campaign."""

from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from respvirus.city.tables import AgeLabel
from respvirus.compute.keys import name_key, uniforms
from respvirus.config.definitions import (
    Chance,
    Converted,
    Definition,
    Positive,
    Whole,
    blaming,
    by_age,
    respelled,
)
from respvirus.interventions.base import Intervention
from respvirus.interventions.participants import random_share
from respvirus.state.levers import Modifier
from respvirus.state.people import LAST_DAY

if TYPE_CHECKING:
    from respvirus.model import CityModel
    from respvirus.scenario import Scenario
    from respvirus.state.moves import Moves

HALVINGS = 20  # after which nothing is left of a protection


class Efficacy(Definition):
    """Against one virus. Each holds given the one before, so overall they multiply."""

    infection: Chance = 0.0  # from any source
    symptoms_if_infected: Chance = 0.0
    severe_if_symptomatic: Chance = 0.0  # admission and death


_EFFECTS = dict(zip(Efficacy.model_fields, ("susceptibility", "symptoms", "severity"), strict=True))
type _EfficacyTables = Mapping[str, Efficacy | Mapping[str, float]]


class Vaccination(Intervention):
    """One dose for a share of each age. Protection outlasts the campaign.

    Doses are spread evenly from `start` to `end`, or given at `doses_per_day`; with neither that nor `end`,
    all are given on the first day.
    """

    coverage: Converted[Annotated[dict[AgeLabel, Chance], BeforeValidator(by_age)], float]
    efficacy: Converted[Annotated[dict[str, Efficacy], Field(min_length=1)], _EfficacyTables]  # by virus
    doses_per_day: Annotated[Positive | None, Field(description="In the whole city")] = None
    delay: Annotated[Whole, Field(le=LAST_DAY, description="Days from a dose to its protection")] = 0
    half_life: Annotated[Positive | None, Field(description="Days in which protection halves")] = None
    mode: Annotated[Literal["leaky", "all_or_nothing"], BeforeValidator(lambda x: str(x).casefold())] = (
        "leaky"
    )

    def check(self, scenario: "Scenario") -> None:
        with blaming("efficacy"):
            respelled(self.efficacy, (virus.name for virus in scenario.viruses), "virus")

    def begin(self, model: "CityModel") -> None:
        # One order serves all campaigns: those who take one vaccine first take any.
        key = name_key(model.seed, "vaccination")
        for ages, share in self.coverage.items():
            self.memory[ages] = random_share(model.aged(ages), share, key)
        if self.doses_per_day:
            doses = sum(self.memory[ages].size for ages in self.coverage) * model.people_per_agent
            days = doses / self.doses_per_day
        else:
            days = (self.end - model.today.date).days + 1 if self.end else 1
        self.memory.update(first_day=model.day, days=days, handles={})

    def act(self, model: "CityModel") -> None:
        elapsed, days = model.day - self.memory["first_day"], self.memory["days"]
        if elapsed < days:
            queues = (self.memory[ages] for ages in self.coverage)
            people = np.concatenate(
                [q[int(q.size * (elapsed / days)) : int(q.size * ((elapsed + 1) / days))] for q in queues]
            )
            model.spend("doses", people.size)
            if people.size:
                (self._lower_risks if self.mode == "leaky" else self._protect_some)(model, people)

    def follow(self, model: "CityModel", moves: "Moves") -> None:
        if model.day - self.memory["first_day"] < self.memory["days"]:
            done = (model.day - self.memory["first_day"]) / self.memory["days"]
            for ages in self.coverage:
                queue = self.memory[ages]
                waiting = moves.follow(queue[int(queue.size * done) :])
                # Those who have had their dose only keep the queue's length, so nobody gets two or none.
                size = next(
                    n
                    for n in count(int(waiting.size / (1 - done)) - 2)
                    if n - int(n * done) >= waiting.size and n >= 0
                )
                self.memory[ages] = np.concatenate([np.zeros(size - waiting.size, np.int32), waiting])

    def _lower_risks(self, model: "CityModel", people: np.ndarray) -> None:
        factors: dict[str, Any] = {
            effect: {virus: 1 - getattr(efficacy, name) for virus, efficacy in self.efficacy.items()}
            for name, effect in _EFFECTS.items()
        }
        if self.half_life is None:
            self._apply(model, "all", Modifier(**factors), people)
        else:
            days = np.arange(min(HALVINGS * self.half_life, LAST_DAY))
            strength = np.append(0.5 ** (days / self.half_life), 0)
            model.levers.apply(Modifier(**factors, strength=strength), people, delay=self.delay)

    def _protect_some(self, model: "CityModel", people: np.ndarray) -> None:
        """A person is immune for as long as their own number lies below the waning efficacy."""
        for name, effect in _EFFECTS.items():
            numbers = uniforms(people, name_key(model.seed, "response", name, self.memory["first_day"]))
            for virus, efficacy in self.efficacy.items():
                if (takes := numbers < (share := getattr(efficacy, name))).any():
                    days = self.half_life and np.ceil(self.half_life * np.log2(share / numbers[takes]))
                    immunity: dict[str, Any] = {effect: {virus: 0}}
                    self._apply(model, f"{name} {virus}", Modifier(**immunity), people[takes], days)

    def _apply(
        self, model: "CityModel", name: str, modifier: Modifier, people: np.ndarray, days: Any = None
    ) -> None:
        """Each day's people join those of the days before, which keeps the profiles few."""
        handles = self.memory["handles"]
        handles[name] = model.levers.apply(handles.get(name, modifier), people, delay=self.delay, days=days)
