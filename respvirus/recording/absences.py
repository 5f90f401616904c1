"""Who is away from their collective, and the days that they lose."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from respvirus.compute.jit import kernel, prefetch, zero
from respvirus.compute.records import from_columns, to_columns
from respvirus.population import Population
from respvirus.state.events import Events
from respvirus.state.people import LAST_DAY

ROLES = ("member", "teacher")  # a member is a pupil or a worker
CAUSES = ("illness", "care", "closure")
ILLNESS, CARE, CLOSURE = range(len(CAUSES))
AHEAD = 16  # absences between a prefetch and its use

# Lasts from the day after it was entered. Where two absences overlap, a spell of weight −1 cancels one.
SPELL = np.dtype(
    [
        ("group", np.uint32),
        ("last_day", np.int16),
        ("setting", np.uint8),
        ("teacher", np.uint8),
        ("cause", np.uint8),
        ("weight", np.int8),
    ]
)


class Absences:
    """Nobody loses a day twice: closure comes before illness, and illness before care.

    Running totals give a day's losses, so the spells are read only for closures and for `isolated`.
    """

    def __init__(self, population: Population, settings: int) -> None:
        self._room = np.empty(1024, SPELL)
        self._count = self._kept = 0
        self._day = -1  # the last that was counted
        self.begun = 0  # the spells that had begun on that day come first
        self.free_from = np.zeros(len(population), np.int16)  # each person's first day back
        self._away = np.zeros((settings, len(ROLES), len(CAUSES)), np.int32)
        self._back = np.zeros((LAST_DAY + 2, *self._away.shape), np.int32)  # by their first day back
        self._groups = population.groups
        self._everyone = np.stack(
            [np.bincount(self._groups["setting"], self._groups[n], settings) for n in ("size", "teachers")], 1
        )

    @property
    def spells(self) -> np.ndarray:
        """The `SPELL` records that are kept, some of which may have ended."""
        return self._room[: self._count]

    def export_state(self) -> dict[str, Any]:
        """What a saved run holds of this, for `restore_state`."""
        return {"spells": to_columns(self.spells), "begun": self.begun, "free_from": self.free_from}

    def restore_state(self, state: Mapping[str, Any], day: int) -> None:
        """Go on from what `export_state` returned, on the morning of `day`."""
        self._room = from_columns(state["spells"], SPELL)
        self._count, self.begun, self._day = self._room.size, state["begun"], day - 1
        self.free_from[:] = state["free_from"]
        _add_up(self._room, day, self._away, self._back)

    def lost(self, day: int, due: np.ndarray, is_open: np.ndarray, closed_until: np.ndarray) -> np.ndarray:
        """The day's losses by setting, role and cause, in the settings that were `due` to open or did."""
        self._away -= self._back[day]
        lost, closures = self._away.copy(), closed_until.max() >= day
        if closures or self._count > 4 * self._kept:
            self._count = self._kept = _drop_ended(self.spells, day)
        self._day, self.begun = day, self._count
        if closures:
            _close(
                self.spells, np.flatnonzero(closed_until[:-1] >= day), self._groups, closed_until, day, lost
            )
        lost[~is_open] = 0
        lost[due & ~is_open, :, CLOSURE] = self._everyone[due & ~is_open]
        return lost

    def enter(self, parts: Sequence[Events], day: int) -> None:
        """Add the absences among the events of `day`, which begin on the day after it."""
        for absences in (part.absences for part in parts):
            first = self._count
            if (most := first + 2 * absences.size) > self._room.size:
                self._room = np.concatenate([self.spells, np.empty(most, SPELL)])
            self._count = _enter(absences, day, self.free_from, self._room, first, self._away, self._back)

    def isolated(self) -> np.ndarray:
        """How many of each group's members were at home ill on the last day."""
        counts = np.zeros(len(self._groups), np.int32)
        _count_isolated(self._room[: self.begun], self._day, counts)
        self._kept = 0  # whoever asks once asks daily, so keep the list short
        return counts


@kernel
def _enter(
    absences: np.ndarray,
    day: int,
    free_from: np.ndarray,
    spells: np.ndarray,
    first: int,
    away: np.ndarray,
    back: np.ndarray,
) -> int:
    count = first
    for i in range(absences.size):
        prefetch(free_from, absences[min(i + AHEAD, absences.size - 1)].person)
        absence = absences[i]
        if absence.group < 0:
            continue
        person, spell = np.uint32(absence.person), spells[count]
        spell.group, spell.setting, spell.teacher = absence.group, absence.setting, absence.teacher
        spell.last_day, spell.cause, spell.weight = absence.last_day, ILLNESS if absence.is_case else CARE, 1
        count += 1
        if free_from[person] > day + 1:
            spells[count] = spell
            overlap = spells[count]
            overlap.last_day = min(absence.last_day, free_from[person] - 1)
            overlap.cause, overlap.weight = CARE, -1
            count += 1
        free_from[person] = max(free_from[person], absence.last_day + 1)
    _add_up(spells[first:count], day + 1, away, back)
    return count


@kernel
def _add_up(spells: np.ndarray, day: int, away: np.ndarray, back: np.ndarray) -> None:
    """Those that last on `day`."""
    for spell in spells:
        if spell.last_day >= day:
            away[spell.setting, spell.teacher, spell.cause] += spell.weight
            back[np.uint32(spell.last_day + 1), spell.setting, spell.teacher, spell.cause] += spell.weight


@kernel
def _drop_ended(spells: np.ndarray, day: int) -> int:
    kept = zero()
    for i in range(np.uint64(spells.size)):
        spells[np.uint64(kept)] = spells[i]
        kept += spells[i].last_day >= day
    return kept


@kernel
def _close(
    spells: np.ndarray,
    closed: np.ndarray,
    groups: np.ndarray,
    closed_until: np.ndarray,
    day: int,
    lost: np.ndarray,
) -> None:
    for spell in spells:
        lost[spell.setting, spell.teacher, spell.cause] -= spell.weight * (closed_until[spell.group] >= day)
    for number in closed:
        group = groups[number]
        lost[group.setting, 0, CLOSURE] += group["size"]
        lost[group.setting, 1, CLOSURE] += group.teachers


@kernel
def _count_isolated(spells: np.ndarray, day: int, counts: np.ndarray) -> None:
    for spell in spells:
        counts[spell.group] += (spell.cause == ILLNESS) & (not spell.teacher) & (spell.last_day >= day)
