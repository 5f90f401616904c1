"""A simulated year that stands in for a last season which nobody observed."""

from typing import TYPE_CHECKING

import numpy as np

from respvirus.city.strata import strata
from respvirus.city.tables import WEEKS
from respvirus.compute.keys import name_key
from respvirus.recording.replicate import in_weeks

if TYPE_CHECKING:
    from respvirus.model import CityModel

MOST_AGENTS = 200_000  # enough to measure weekly chances, and a small part of a large run's cost


def simulate_last_season(model: "CityModel", simulator: "type[CityModel]") -> np.ndarray:
    """By virus, parameter age group and week.

    The year has the model's own parameters and the calendar and weather of its first year, with no
    introduction or intervention. Nobody begins it immune.
    """
    setup, small = model.setup, len(model.population) <= MOST_AGENTS
    year = setup.replace(
        city=setup.city.model_copy(update={"previous_season": "none"}),
        viruses=list(model.viruses.values()),
        parameters=model.parameters,
        **dict.fromkeys(["introductions", "interventions", "classes"], ()),
        outcomes=None,
        risk_groups={},
        engine="fast",
        days=min(setup.days, 7 * WEEKS),  # no more of its weather need suit the viruses
        agents=setup.agents if small else MOST_AGENTS,
        seed=int(name_key(model.seed, "warm-up")),
    )
    past = simulator(year, threads=1, population=model.population if small else None)
    try:
        past.run_for(7 * WEEKS)
        daily = past.history.count("infections", ["day", "virus", "stratum"])
        sizes = past.results().replicates[0].people_by_stratum.sum(axis=0)
    finally:
        past.close()
    groups = setup.city.parameter_age_groups
    weekly = in_weeks(daily) @ np.eye(len(groups))[strata(setup.city).parameter_group]
    people = np.maximum(np.bincount(strata(setup.city).parameter_group, sizes, len(groups)), 1)
    return np.minimum(weekly / people, 1).transpose(1, 2, 0)
