"""Each person's state as plain arrays, for users' code."""

from collections.abc import Mapping

import numpy as np

from respvirus.config.ages import YEARS_OF_CLASS
from respvirus.config.definitions import blaming, spelled
from respvirus.io import InputError
from respvirus.state.immunity import ImmunityDates
from respvirus.state.people import ABSENT, PeopleState, unpack_counts
from respvirus.viruses import Virus


class People:
    """Everyone's state on the morning of the next day, as arrays by person. Get it from `model.people`.

    Attributes:
        infected: Whether each has a virus, with or without symptoms.
        virus: Its position in `model.viruses`, or -1 for none.
        symptomatic: Whether each has symptoms on that day.
        alive: Whether each is born and has not died.
        age: In whole years.
        isolated: Whether each stays at home because of them.
    """

    def __init__(
        self, state: PeopleState, courses: np.ndarray, viruses: Mapping[str, Virus], seed: int, day: int
    ) -> None:
        self._state, self._viruses, self._seed, self._day = state, viruses, seed, day
        size, person = state.records.size, courses["person"]
        self.virus: np.ndarray = np.full(size, -1, np.int8)
        self.symptomatic: np.ndarray = np.zeros(size, bool)
        self.isolated: np.ndarray = np.zeros(size, bool)
        self.virus[person], self.isolated[person] = courses["virus"], courses["isolated"]
        past_incubation = courses["infected_on"] + courses["incubation"] < day
        self.symptomatic[person] = past_incubation & (courses["symptomatic"] > 0)
        self.infected: np.ndarray = self.virus >= 0
        self.alive: np.ndarray = (state.records["free_on"] != ABSENT) | self.infected
        self.age: np.ndarray = YEARS_OF_CLASS[state.records["age_class"]]

    def infected_with(self, virus: str) -> np.ndarray:
        """Whether each has the virus of this name."""
        return self.virus == self._position(virus)

    def immune(self, virus: str) -> np.ndarray:
        """Whether each has some immunity left from an infection with this virus. Vaccines do not count."""
        position = self._position(virus)
        dates = ImmunityDates(list(self._viruses.values())[position], self._seed)
        return dates.covers(self._state.immunity[:, position], self._day) & (self.virus != position)

    def past_infections(self, virus: str) -> np.ndarray:
        """How many each has had with this virus, a present one included. Three stands for three or more."""
        if not self._state.infections.size:
            raise InputError("past infections are counted only where a virus has `lasting_protection`.")
        return unpack_counts(self._state.infections, len(self._viruses))[:, self._position(virus)]

    def _position(self, virus: str) -> int:
        with blaming("people"):
            return list(self._viruses).index(spelled(virus, self._viruses, "virus"))
