"""Calls a model's interventions on the right days."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from respvirus.config.definitions import blaming
from respvirus.interventions.base import Intervention
from respvirus.interventions.catalogue import check, describe, parse, type_name
from respvirus.state.checkpoint import encoded
from respvirus.state.moves import Moves

if TYPE_CHECKING:
    from respvirus.model import CityModel


class Schedule:
    """Follows `model.interventions`. An entry that is replaced by an equal one goes on undisturbed."""

    def __init__(self) -> None:
        # Each entry that is in force, with the copy of it that acts and remembers.
        self.running: list[tuple[Intervention, Intervention]] = []
        self._checked: list[Intervention] = []

    def act(self, model: "CityModel") -> None:
        with blaming("interventions"):
            listed = list(map(parse, model.interventions))
            for entry in listed if listed != self._checked else ():
                check(entry, model.setup)
        self._checked = listed
        ended, self.running, new = self.running, [], []
        for entry in listed:
            if entry.in_force(model.today.date):
                at = next((i for i, (old, _) in enumerate(ended) if old is entry or old == entry), None)
                self.running.append((entry, entry.model_copy(deep=True)) if at is None else ended.pop(at))
                new.append(at is None)
        for _, actor in ended:
            actor.finish(model)
        for (_, actor), is_new in zip(self.running, new, strict=True):
            if is_new:
                actor.begin(model)
            actor.act(model)

    def follow(self, model: "CityModel", moves: Moves) -> None:
        for _, actor in self.running:
            actor.follow(model, moves)

    def export_state(self) -> list[dict[str, Any]]:
        for entry, actor in self.running:
            with blaming(type_name(entry)):
                if describe(actor) != describe(entry):
                    raise ValueError(
                        "a setting has changed during the run. Keep what changes in `self.memory`."
                    )
            with blaming(type_name(entry), "memory"):
                encoded(actor.memory, {})  # here, where a refusal can name the intervention
        return [{"entry": describe(entry), "memory": actor.memory} for entry, actor in self.running]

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
            self.running.append((entry, actor))
