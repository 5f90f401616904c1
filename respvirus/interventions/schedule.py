"""Calls a model's interventions on the right days."""

from typing import TYPE_CHECKING

from respvirus.config.definitions import blaming
from respvirus.interventions.base import Intervention
from respvirus.interventions.catalogue import parse, type_name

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
                with blaming(type_name(entry)):
                    entry.check(model.setup)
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
