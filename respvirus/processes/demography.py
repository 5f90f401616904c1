"""Births, birthdays and deaths.

Within a census year people stay where they are, and babies are born into spare places. On each anniversary
of the start, everyone takes the place of someone of their new age, so the census holds for ever.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from dateutil.relativedelta import relativedelta

from respvirus.compute.keys import name_key
from respvirus.config.ages import AGES
from respvirus.population import Population, birthdays
from respvirus.processes.base import Process
from respvirus.state.histories import NOBODY, Histories
from respvirus.state.moves import Moves
from respvirus.state.people import ABSENT, NEVER

if TYPE_CHECKING:
    from respvirus.model import CityModel

MORTALITY_DOUBLES = 8  # years of age, by Gompertz's law


class Demography(Process):
    """As many die as are born. Whatever else the pyramid needs is migration, at the turn of the year."""

    def __init__(self, model: "CityModel") -> None:
        self.year = 0  # of the census, from 0
        self.first_day = 0  # of that year
        self.identities: np.ndarray | None = None  # who holds each place, once they are no longer its number
        self._next_identity = len(model.population)
        self._plan_deaths(model)

    def before_day(self, model: "CityModel") -> None:
        may_turn = model.day - self.first_day >= birthdays.YEAR  # asking the calendar takes longer
        if may_turn and model.today.date == model.city.start + relativedelta(years=self.year + 1):
            self.turn_year(model)
        self.live_a_day(model)

    def live_a_day(self, model: "CityModel") -> None:
        """The births, birthdays and deaths of `model.day`."""
        if day := model.day - self.first_day:
            model.birthdays = people, classes = birthdays.entering_classes(model.population, day)
            model.engine.set_people("age_class", people, classes)
            model.engine.set_people("free_on", people[classes == 0], model.day)
        # Whoever is infected on the day of their death still ends that course.
        first, last = np.searchsorted(self._death_days, [day, day + 1])
        model.engine.set_people("free_on", self._dying[first:last], ABSENT)

    def turn_year(self, model: "CityModel") -> None:
        """Move everyone to a place of their new age, with their immune history, infection and modifiers."""
        moves = Moves(_match(model.population, self._dying))
        model.engine.write_people()
        free_on, unborn = model.state.records["free_on"], model.population.unborn
        free_on[unborn[free_on[unborn] == ABSENT]] = model.day  # born this morning
        histories = Histories.of(model.state, model.engine.courses())
        home_until = moves.carry(model.state.records["home_until"], NEVER)  # carers' leave too
        courses = histories.deal(moves.donors, model.state, model.population, model.threads)
        model.state.records["home_until"] = home_until
        model.state.records["age_class"] = birthdays.classes_at_census(model.population)
        model.engine.read_people(courses, model.day)
        self._name_newcomers(moves)
        self.year, self.first_day = self.year + 1, model.day
        self._plan_deaths(model)
        model.follow(moves)

    def export_state(self) -> dict[str, Any]:
        return dict(vars(self))

    def restore_state(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)

    def _name_newcomers(self, moves: Moves) -> None:
        self.identities = moves.donors.copy() if self.identities is None else self.identities[moves.donors]
        new = moves.newcomers
        self.identities[new] = self._next_identity + np.arange(new.size)
        self._next_identity += new.size

    def _plan_deaths(self, model: "CityModel") -> None:
        population = model.population
        rng = np.random.default_rng(name_key(model.seed, "deaths", self.year))
        sizes = np.diff(population.age_starts)
        risks = sizes * 2.0 ** (np.arange(AGES) / MORTALITY_DOUBLES)
        deaths = np.minimum(rng.multinomial(population.unborn.size, risks / risks.sum()), sizes)
        chosen = [
            rng.choice(population.aged(range(age, age + 1)), deaths[age], replace=False)
            for age in np.flatnonzero(deaths)
        ]
        self._dying = rng.permutation(np.concatenate([np.zeros(0, np.int32), *chosen]))
        self._death_days = np.sort(rng.integers(birthdays.YEAR, size=self._dying.size))


def _match(population: Population, dead: np.ndarray) -> np.ndarray:
    """For each place, who takes it: someone a year younger, of the same sex and nearly the same birthday.

    Where the census has more of an age than of the one before, some are taken twice: a migrant has the
    history of a resident of that age. Where it has fewer, some leave.
    """
    years, past_birthday = np.divmod(birthdays.days_old(population), birthdays.YEAR)
    group = 2 * (years + 1) + population.male
    # The sort is stable, so those with one birthday stay in the order of their districts.
    order = np.argsort(past_birthday.astype(np.uint16), kind="stable").astype(np.int32)
    order = order[np.argsort(group[order].astype(np.uint8), kind="stable")]
    is_alive = np.ones(len(population), bool)
    is_alive[dead] = False
    living = order[is_alive[order]]
    places, people = (
        np.cumsum([0, *np.bincount(own, minlength=2 * AGES + 2)]) for own in (group, group[is_alive])
    )
    donors = np.full(len(population), NOBODY, np.int32)
    for own in np.flatnonzero(np.diff(places)[2:]) + 2:
        wanted, (first, last) = places[own + 1] - places[own], people[own - 2 : own]
        # In a small town nobody may be of that age, and then the next younger stands in.
        ranks = first + (2 * np.arange(wanted) + 1) * (last - first) // (2 * wanted) - (last == first > 0)
        donors[order[places[own] : places[own + 1]]] = living[ranks]
    return donors
