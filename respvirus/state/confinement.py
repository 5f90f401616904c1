"""Isolation and quarantine: who must stay at home until when, and how many days they lose by it.

An order is one date in one record, so millions of them need no lifting and no daily search.
"""

import numpy as np

from respvirus.compute.jit import helper, kernel, prefetch
from respvirus.state.moves import Moves
from respvirus.state.people import LAST_DAY, PeopleState

# The columns of a person's row. Each of the first three is the first day on which that no longer holds.
ILL, IN_ISOLATION, IN_QUARANTINE, KIND = range(4)  # ill or caring; the kind is 2 × setting + teacher
ORDERS = {"isolation": IN_ISOLATION, "quarantine": IN_QUARANTINE}
AHEAD = 24  # people between a prefetch and its use


class Confinement:
    """`ends` has a row for each person, from the first order on."""

    def __init__(self, people: PeopleState) -> None:
        self._people = people
        self.ends = np.zeros((0, 4), np.int16)
        self._changes = np.zeros((0, 0, 2), np.int32)  # in the numbers away, by day, kind and order
        self._away = np.zeros((0, 2), np.int32)
        self._is_counted = False  # whether those two follow from `ends`

    def order(self, people: np.ndarray, column: int, day: int, end: int) -> int:
        """Keep people at home from `day` until before `end`. Returns how many were under no order."""
        if not self.ends.size:
            self.ends = np.zeros((self._people.records.size, 4), np.int16)
        people, ends = people.astype(np.int32, copy=False), np.array([min(end, LAST_DAY)], np.int16)
        return _extend(self.ends, people, ends, column, day, self._changes, self._is_counted)

    def holds(self, people: np.ndarray, day: int, columns: slice = slice(IN_ISOLATION, KIND)) -> np.ndarray:
        """Whether each is under an order on that day."""
        if not self.ends.size:
            return np.zeros(np.shape(people), bool)
        return (self.ends.take(people, axis=0)[..., columns] > day).any(axis=-1)

    def note_absences(self, absences: np.ndarray, day: int) -> None:
        """These `ABSENCE` records begin on `day`, and their days are no longer lost to an order."""
        if self._is_counted:
            people, ends = absences["person"].copy(), absences["last_day"] + np.int16(1)
            _extend(self.ends, people, ends, ILL, day, self._changes, True)

    def away(self, day: int, free_from: np.ndarray, settings: int) -> np.ndarray:
        """Those whom nothing else keeps at home, by setting, role and order. Ask once on each day.

        `free_from` is each person's first day back from illness or care.
        """
        if not self._is_counted:
            self._changes = np.zeros((LAST_DAY + 1, 2 * settings + 2, 2), np.int32)
            self._away, self._is_counted = np.zeros(self._changes.shape[1:], np.int32), True
            _count_afresh(self.ends, self._people.records, free_from, day, self._changes)
        self._away += self._changes[day]
        return self._away.reshape(-1, 2, 2)[:settings]

    def follow(self, moves: Moves, day: int) -> None:
        """Orders go with their people."""
        state = self.export_state(day)
        self.restore_state(moves.follow_rows(state))

    def export_state(self, day: int) -> np.ndarray:
        """A row of person and ends, for each who is under an order."""
        people = np.flatnonzero(np.maximum(self.ends[:, IN_ISOLATION], self.ends[:, IN_QUARANTINE]) > day)
        return np.column_stack([people, self.ends[people, IN_ISOLATION:KIND]])

    def restore_state(self, rows: np.ndarray) -> None:
        self.ends = np.zeros((self._people.records.size if len(rows) else 0, 4), np.int16)
        self.ends[rows[:, 0], IN_ISOLATION:KIND], self._is_counted = rows[:, 1:], False


@helper
def is_confined(ends: np.ndarray, person: int, day: int) -> bool:
    if not ends.size:
        return False
    return max(ends[np.uint32(person), IN_ISOLATION], ends[np.uint32(person), IN_QUARANTINE]) > day


@helper
def _count(row: np.ndarray, day: int, sign: int, changes: np.ndarray) -> None:
    """From `day` on a person is first ill, then isolated, then in quarantine. Each may take no days."""
    well = max(day, row[ILL])
    released = max(well, row[IN_ISOLATION])
    free, kind = max(released, row[IN_QUARANTINE]), np.uint32(row[KIND])
    changes[np.uint32(well), kind, 0] += sign
    changes[np.uint32(released), kind, 0] -= sign
    changes[np.uint32(released), kind, 1] += sign
    changes[np.uint32(free), kind, 1] -= sign


@kernel
def _extend(
    ends: np.ndarray,
    people: np.ndarray,
    new_ends: np.ndarray,
    column: int,
    day: int,
    changes: np.ndarray,
    is_counted: bool,
) -> int:
    """`new_ends` has one for each person, or one for all."""
    newly = 0
    for i in range(people.size):
        prefetch(ends, people[min(i + AHEAD, people.size - 1)])
        row, end = ends[np.uint32(people[i])], new_ends[min(i, new_ends.size - 1)]
        if end > row[column]:
            newly += max(row[IN_ISOLATION], row[IN_QUARANTINE]) <= day
            if is_counted:
                _count(row, day, -1, changes)
            row[column] = end
            if is_counted:
                _count(row, day, 1, changes)
    return newly


@kernel
def _count_afresh(
    ends: np.ndarray, records: np.ndarray, free_from: np.ndarray, day: int, changes: np.ndarray
) -> None:
    for person in range(np.uint64(records.size)):
        row = ends[person]
        row[ILL], row[KIND] = free_from[person], 2 * records[person].setting + records[person].teacher
        if is_confined(ends, person, day):
            _count(row, day, 1, changes)
