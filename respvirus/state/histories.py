"""People's immune histories and infections, apart from their indices in a population."""

from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import Threads, kernel, prefetch
from respvirus.population import Population
from respvirus.state.people import ABSENT, NEVER, PeopleState

NOBODY = -1  # the donor of an unborn child
AHEAD = 16  # people between a prefetch and its use


class Histories(NamedTuple):
    """A row for each donor. The ageing of a city and its starting state both deal these out."""

    free_on: np.ndarray
    immunity: np.ndarray
    infections: np.ndarray
    courses: np.ndarray  # `person` is the donor's row

    @classmethod
    def of(cls, people: PeopleState, courses: np.ndarray) -> "Histories":
        """A copy of these people's histories, with the `COURSE` records of those who are infected."""
        return cls(
            people.records["free_on"].copy(), people.immunity.copy(), people.infections.copy(), courses
        )

    def deal(
        self, donors: np.ndarray, people: PeopleState, population: Population, threads: Threads
    ) -> np.ndarray:
        """Give each person their donor's history. Returns the courses of infection that they take over."""
        course_of = np.full(self.free_on.size, -1, np.int32)
        course_of[self.courses["person"]] = np.arange(self.courses.size)
        taken = np.empty(donors.size, np.int32)
        arrays = self.free_on, self.immunity, self.infections, course_of
        threads.over(donors.size, lambda *ends: _copy(*ends, donors, *arrays, people, taken))
        infected = np.flatnonzero(taken >= 0)
        courses = self.courses[taken[infected]]
        courses["person"] = infected
        courses["needs_carer"] &= population.links["needs_carer"][infected]
        isolated = courses[courses["isolated"] > 0]
        last_days = isolated["infected_on"] + isolated["incubation"] + isolated["illness"]
        people.records["home_until"][isolated["person"]] = last_days
        return courses


@kernel
def _copy(
    first: int,
    last: int,
    donors: np.ndarray,
    free_on: np.ndarray,
    immunity: np.ndarray,
    infections: np.ndarray,
    course_of: np.ndarray,
    people: PeopleState,
    taken: np.ndarray,
) -> None:
    for person in range(np.uint64(first), np.uint64(last)):
        soon = donors[np.minimum(person + np.uint64(AHEAD), np.uint64(last - 1))]
        prefetch(immunity, soon)
        prefetch(course_of, soon)
        prefetch(free_on, soon)
        prefetch(infections, soon)
        donor, record = np.uint32(max(donors[person], 0)), people.records[person]
        is_born = donors[person] != NOBODY
        record.free_on, record.home_until = free_on[donor] if is_born else ABSENT, NEVER
        taken[person] = course_of[donor] if is_born else -1
        for virus in range(np.uint64(immunity.shape[1])):
            people.immunity[person, virus] = immunity[donor, virus] if is_born else NEVER
        for byte in range(np.uint64(infections.shape[1])):
            people.infections[person, byte] = infections[donor, byte] if is_born else 0
