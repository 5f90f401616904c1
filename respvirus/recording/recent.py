"""The counts of a run's last days, as interventions ask for them."""

from typing import TYPE_CHECKING

import numpy as np

from respvirus.city.strata import strata
from respvirus.config.definitions import spelled

if TYPE_CHECKING:
    from respvirus.model import CityModel

_BY = ["virus", "stratum"]


def count_recent(model: "CityModel", measure: str, days: int, virus: str | None, ages: str | None) -> float:
    """In the city's people. See `CityModel.recent`."""
    history, outcomes = model.history, model.setup.outcomes
    severe = outcomes.measures if outcomes else []
    measure = spelled(measure, [*model.setup.measures, "reported", *severe], "measure")
    if not isinstance(days, int | np.integer) or days < 1:
        raise ValueError(f"{days!r} is not a whole number of days, 1 or more.")
    if outcomes and measure in severe:
        total = history.last("severe", days)[:, severe.index(measure)].sum(axis=0)
        labels, groups = list(outcomes.bands), np.arange(len(outcomes.bands))
    else:
        total = _reported(model, days) if measure == "reported" else history.count(measure, _BY, days=days)
        labels, groups = list(model.city.age_groups), strata(model.city).result_group
    if ages is not None:
        total = total[:, groups == labels.index(spelled(ages, labels, "age group"))]
    if virus is not None:
        total = total[list(model.viruses).index(spelled(virus, model.viruses, "virus"))]
    return float(total.sum() * model.people_per_agent)


def _reported(model: "CityModel", days: int) -> np.ndarray:
    observation = model.setup.observation
    daily = model.history.count(observation.measure, ["day", *_BY], days=days + observation.delays.size)
    return observation.reported(daily, model.day - len(daily))[-days:].sum(axis=0)
