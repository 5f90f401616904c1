"""Where people went at the turn of a census year."""

from functools import cached_property
from typing import Any

import numpy as np

from respvirus.population.arrays import ranges
from respvirus.state.histories import NOBODY


class Moves:
    """People's numbers are their indices in the population, so they change when everyone moves up a year.

    Attributes:
        donors: For each new number, the old one. It is -1 for the unborn, and a migrant shares a resident's.
    """

    def __init__(self, donors: np.ndarray) -> None:
        self.donors = donors

    def follow(self, people: Any) -> np.ndarray:
        """The new numbers of these people, in order. Those who left have none, and migrants come along."""
        indices, starts = self._by_donor
        people = np.asarray(people, np.int64)
        return indices[ranges(starts[people], starts[people + 1] - starts[people])]

    def follow_rows(self, rows: np.ndarray) -> np.ndarray:
        """The same for records with a field `person`, or for rows with the person in their first column."""
        column: Any = "person" if rows.dtype.names else (slice(None), 0)
        people, starts = rows[column], self._by_donor[1]
        moved = np.repeat(rows, starts[people + 1] - starts[people], axis=0)
        moved[column] = self.follow(people)
        return moved

    def carry(self, values: np.ndarray, unborn: Any = 0) -> np.ndarray:
        """An array by person, under the new numbers. The unborn get the value `unborn`."""
        carried = values[self.donors]
        carried[self.donors == NOBODY] = unborn
        return carried

    @property
    def newcomers(self) -> np.ndarray:
        """The new numbers of migrants and of the unborn."""
        indices, starts = self._by_donor
        is_new = np.ones(self.donors.size, bool)
        is_new[indices[starts[:-1][np.diff(starts) > 0]]] = False
        return np.flatnonzero(is_new)

    @cached_property
    def _by_donor(self) -> tuple[np.ndarray, np.ndarray]:
        counts = np.bincount(self.donors - NOBODY, minlength=self.donors.size + 1)
        return np.argsort(self.donors, kind="stable").astype(np.int32), np.cumsum(counts)
