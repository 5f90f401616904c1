"""What changes the immunity that people already have: a virus's yearly drift, and a change in its rules."""

import datetime as dt
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from respvirus.compute.jit import kernel
from respvirus.compute.keys import Key, first_uniform, name_key, subkey
from respvirus.config.distributions import quantile
from respvirus.processes.base import Process
from respvirus.state.immunity import is_steady
from respvirus.state.people import LAST_DAY, NEVER
from respvirus.viruses import Virus

if TYPE_CHECKING:
    from respvirus.model import CityModel


class ImmunityChanges(Process):
    def __init__(self, viruses: Iterable[Virus]) -> None:
        self._medians = _steady_medians(viruses)

    def before_day(self, model: "CityModel") -> None:
        self.on(model, model.today.date)

    def on(self, model: "CityModel", date: dt.date) -> None:
        """On a season's first day, a drifting virus escapes the immunity of a share of people."""
        if model.city.day_of_season(date) or not any(virus.drift for virus in model.viruses.values()):
            return
        model.engine.write_people()
        for virus, dates in zip(model.viruses.values(), model.state.immunity.T, strict=True):
            if virus.drift:
                key = name_key(model.daily_seed, "drift", virus.name, model.day)
                model.threads.over(dates.size, partial(_forget, key, float(virus.drift), dates))
        model.engine.read_people(None, model.day)

    def update_rules(self, model: "CityModel") -> None:
        """A change in `immunity_days` stretches what is left of a steady immunity."""
        medians = _steady_medians(model.viruses.values())
        if medians.keys() != self._medians.keys():
            raise ValueError("`waning` holds for a whole run. Set it in the scenario.")
        if not model.state.infections.size and any(virus.has_memory for virus in model.viruses.values()):
            raise ValueError(
                "this run has not counted past infections. Set `lasting_protection` in the scenario."
            )
        if medians != self._medians:
            model.engine.write_people()
            for name, ends in zip(model.viruses, model.state.immunity.T, strict=True):
                if medians.get(name) != self._medians.get(name):
                    left = (ends[ends > model.day] - float(model.day)) * medians[name] / self._medians[name]
                    ends[ends > model.day] = np.minimum(model.day + left, LAST_DAY)
            model.engine.read_people(None, model.day)
            self._medians = medians

    def export_state(self) -> dict[str, Any]:
        return {"medians": self._medians}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        self._medians = dict(state["medians"])


def _steady_medians(viruses: Iterable[Virus]) -> dict[str, float]:
    steady = filter(is_steady, viruses)
    return {virus.name: min(max(quantile(virus.immunity_period(), 0.5), 1), LAST_DAY) for virus in steady}


@kernel
def _forget(key: Key, chance: float, dates: np.ndarray, first: int, last: int) -> None:
    for person in range(np.uint64(first), np.uint64(last)):
        lost = first_uniform(subkey(key, person)) < chance
        dates[person] += lost * (NEVER - dates[person])  # a branch here could not be predicted
