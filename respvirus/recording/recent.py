"""The counts of a run's last days, as interventions ask for them."""

from typing import TYPE_CHECKING

import numpy as np

from respvirus.city.strata import strata
from respvirus.config.definitions import spelled

if TYPE_CHECKING:
    from respvirus.model import CityModel

_BY = ["virus", "stratum"]
BEDS = ("beds", "icu_beds")
TESTS = ("tests", "positive_tests")


def count_recent(
    model: "CityModel", measure: str, days: int, virus: str | None, ages: str | None, delay: int = 0
) -> float:
    """In the city's people. See `CityModel.recent`."""
    history, outcomes = model.history, model.setup.outcomes
    severe = outcomes.measures if outcomes else []
    known = [*model.setup.measures, "reported", *severe, *(BEDS if severe else ()), *TESTS]
    measure = spelled(measure, known, "measure")
    if not isinstance(days, int | np.integer) or days < 1:
        raise ValueError(f"{days!r} is not a whole number of days, 1 or more.")
    if not isinstance(delay, int | np.integer) or delay < 0:
        raise ValueError(f"delay: {delay!r} is not a whole number of days, 0 or more.")
    if (ages and measure in BEDS + TESTS) or (virus and measure in TESTS):
        raise ValueError(f"{measure} are not counted by {'age' if ages else 'virus'}. Leave that out.")
    span = days + delay
    labels, groups = list(model.city.age_groups), strata(model.city).result_group
    if outcomes and measure in severe:
        daily = history.last("severe", span)[:, severe.index(measure)]
        labels, groups = list(outcomes.bands), np.arange(len(outcomes.bands))
    elif measure in BEDS:
        daily = history.last("beds", span)[:, BEDS.index(measure)] / days
    elif measure in TESTS:
        daily = history.spent(measure, span)
    elif measure == "reported":
        daily = _reported(model, span)
    else:
        daily = history.count(measure, ["day", *_BY], days=span)
    total = daily[: max(len(daily) - delay, 0)].sum(axis=0)
    if ages is not None:
        total = total[:, groups == labels.index(spelled(ages, labels, "age group"))]
    if virus is not None:
        total = total[list(model.viruses).index(spelled(virus, model.viruses, "virus"))]
    return float(total.sum() * model.people_per_agent)


def _reported(model: "CityModel", days: int) -> np.ndarray:
    observation = model.setup.observation
    daily = model.history.count(observation.measure, ["day", *_BY], days=days + observation.delays.size)
    return observation.reported(daily, model.day - len(daily))[-days:]
