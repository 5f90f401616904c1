"""Calls a model's interventions on the right days."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from respvirus.config.definitions import blaming
from respvirus.interventions.base import Intervention
from respvirus.interventions.catalogue import check, describe, parse, trigger_of, type_name
from respvirus.state.checkpoint import encoded
from respvirus.state.moves import Moves

if TYPE_CHECKING:
    from respvirus.model import CityModel


@dataclass
class Running:
    """An entry of `model.interventions` that is between its dates."""

    entry: Intervention
    actor: Intervention  # the copy of it that acts and remembers
    since: int | None = None  # the day on which it began; None while it waits for its trigger
    has_begun: bool = False


class Schedule:
    """Follows `model.interventions`. An entry that is replaced by an equal one goes on undisturbed."""

    def __init__(self) -> None:
        self.running: list[Running] = []
        self.positives: list[np.ndarray] = []  # this morning's test results: rows of person and day of onset
        self._checked: list[Intervention] = []

    def act(self, model: "CityModel") -> None:
        """Finish those that are over, begin the new ones, and let all that are in force act."""
        with blaming("interventions"):
            listed = list(map(parse, model.interventions))
            for entry in listed if listed != self._checked else ():
                check(entry, model.setup, listed)
        self._checked, self.positives = listed, []
        ended, self.running = self.running, []
        for entry in listed:
            if entry.in_force(model.today.date):
                at = next((i for i, old in enumerate(ended) if old.entry is entry), None)
                at = (
                    next((i for i, old in enumerate(ended) if old.entry == entry), None) if at is None else at
                )
                self.running.append(
                    Running(entry, entry.model_copy(deep=True)) if at is None else ended.pop(at)
                )
        acting: list[Running] = []
        for own in self.running:
            trigger = trigger_of(own.entry)
            (acting if trigger is None or trigger.holds(model, own.since) else ended).append(own)
        for own in ended:
            if own.since is not None:
                own.actor.finish(model)
                own.since = None
        for own in sorted(acting, key=lambda own: own.actor.acts_last):
            if own.since is None:
                own.since, own.has_begun = model.day, True
                own.actor.begin(model)
            own.actor.act(model)
        if any(trigger_of(own.entry) for own in acting):
            model.spend("days_triggered", 1 / model.people_per_agent)

    def follow(self, model: "CityModel", moves: Moves) -> None:
        """Tell each that has begun that people have new numbers."""
        for own in self.running:
            if own.has_begun:
                own.actor.follow(model, moves)

    def export_state(self) -> list[dict[str, Any]]:
        """What a saved run holds of this, for `restore_state`."""
        for own in self.running:
            with blaming(type_name(own.entry)):
                if describe(own.actor) != describe(own.entry):
                    raise ValueError(
                        "a setting has changed during the run. Keep what changes in `self.memory`."
                    )
            with blaming(type_name(own.entry), "memory"):
                encoded(own.actor.memory, {})  # here, where a refusal can name the intervention
        return [
            {
                "entry": describe(own.entry),
                "memory": own.actor.memory,
                "since": own.since,
                "has_begun": own.has_begun,
            }
            for own in self.running
        ]

    def restore_state(
        self, state: Sequence[Mapping[str, Any]], listed: Sequence[Intervention], folder: Path
    ) -> None:
        """One no longer `listed` is rebuilt so that it can finish. Users' classes are in `folder`."""
        for running in state:
            with blaming("interventions"):
                same = (entry for entry in listed if describe(entry) == running["entry"])
                entry = next(same, None) or parse(running["entry"], folder)
            actor = entry.model_copy(deep=True)
            actor.memory.update(copy.deepcopy(running["memory"]))
            self.running.append(Running(entry, actor, running["since"], running["has_begun"]))
