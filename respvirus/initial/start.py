"""Puts a new model into the state of its first morning."""

from typing import TYPE_CHECKING

from respvirus.compute.jit import Threads
from respvirus.config.ages import index_by_age
from respvirus.initial.immunity import draw_recoveries
from respvirus.initial.warm_up import infection_chances
from respvirus.state.events import Events

if TYPE_CHECKING:
    from respvirus.model import CityModel

PREVALENT_FROM = 50  # those infected from this week of last season on are still infected


def start(model: "CityModel", threads: Threads, simulator: "type[CityModel]") -> list[Events]:
    """Returns the events of the eve of the first day. `simulator` is the class that runs a warm-up."""
    city = model.city
    warm_up = city.previous_season == "warm-up"
    infected = infection_chances(model, simulator) if warm_up else model.setup.last_season
    groups = index_by_age(city.parameter_age_groups)
    draw_recoveries(model.state, infected, groups, list(model.viruses), model.seed, threads)
    return model.engine.start(infected[:, :, PREVALENT_FROM:].sum(axis=2))
