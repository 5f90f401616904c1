"""Puts a new model into the state of its first morning."""

from typing import TYPE_CHECKING

import numpy as np

from respvirus.compute.records import from_columns, to_columns
from respvirus.config.ages import YEARS_OF_CLASS, index_by_class
from respvirus.initial.immunity import draw_recoveries
from respvirus.initial.last_season import simulate_last_season
from respvirus.initial.warm_up import deal_settled_state
from respvirus.state.events import ABSENCE, INFECTION, TRANSITION, Events
from respvirus.state.immunity import ImmunityDates, is_steady
from respvirus.state.people import NEVER

if TYPE_CHECKING:
    from respvirus.model import CityModel

PREVALENT_FROM = 50  # those infected from this week of last season on are still infected


def start(model: "CityModel", simulator: "type[CityModel]") -> list[Events]:
    """Returns the events of the eve of the first day. `simulator` is the class that runs a warm-up."""
    infected, immunity = model.setup.last_season, model.state.immunity
    if not model.setup.settles:
        if model.city.previous_season == "warm-up":
            infected = simulate_last_season(model, simulator)
        _recover(model, infected)
        return model.engine.start(infected[:, :, PREVALENT_FROM:].sum(axis=2))
    courses = deal_settled_state(model, simulator)
    if (named := infected.any(axis=(1, 2))).any():  # the user's own last season has the last word
        own = immunity[courses["person"], courses["virus"]]
        immunity[:, named] = NEVER
        _recover(model, infected)
        immunity[courses["person"], courses["virus"]] = own
    model.engine.read_people(courses, 0)
    return [_eve_of(courses, model.state.records)]


def _eve_of(courses: np.ndarray, records: np.ndarray) -> Events:
    """Who falls ill on the first day, and who is at home ill already."""
    eve_of_illness = courses["infected_on"] + courses["incubation"]
    onsets = courses[(courses["symptomatic"] > 0) & (eve_of_illness == -1)]
    at_home = courses[courses["isolated"] > 0]
    known = to_columns(at_home) | to_columns(records[at_home["person"]])
    absences = from_columns(known | {"last_day": known["home_until"]}, ABSENCE)
    absences["is_case"], absences["age"] = True, YEARS_OF_CLASS[absences["age_class"]]
    return Events(
        np.zeros(0, INFECTION),
        from_columns(to_columns(onsets), TRANSITION),
        np.zeros(0, TRANSITION),
        absences,
    )


def _recover(model: "CityModel", infected: np.ndarray) -> None:
    """Give people the immunity that these weekly chances of infection left."""
    groups, state = index_by_class(model.city.parameter_age_groups), model.state
    draw_recoveries(state, infected, groups, list(model.viruses), model.seed, model.threads)
    for virus, dates, chances in zip(model.viruses.values(), state.immunity.T, infected, strict=True):
        if chances.any() and is_steady(virus):
            people = np.flatnonzero(dates != NEVER)
            dates[people] = ImmunityDates(virus, model.seed).beginning(people, dates[people])
    state.immunity[model.population.unborn] = NEVER
