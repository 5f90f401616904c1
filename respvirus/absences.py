"""Who is away from their collective, and the days that they lose."""

from collections.abc import Sequence

import numpy as np

from respvirus.events import Events
from respvirus.jit import kernel, prefetch, zero
from respvirus.population import Population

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
    """Nobody loses a day twice: closure comes before illness, and illness before care."""

    def __init__(self, population: Population, settings: int) -> None:
        self._population, self._settings = population, settings
        self._room = np.empty(1024, SPELL)
        self._count = 0
        self.begun = 0  # the spells that lasted on the last day come first
        self.free_from = np.zeros(len(population), np.int16)  # each person's first day back
        groups = population.groups
        self._groups = np.stack([groups["setting"], groups["size"], groups["teachers"]], axis=1)
        self._everyone = np.stack(
            [np.bincount(groups["setting"], n, settings) for n in self._groups.T[1:]], 1
        )

    @property
    def spells(self) -> np.ndarray:
        return self._room[: self._count]

    @spells.setter
    def spells(self, spells: np.ndarray) -> None:
        self._room, self._count = spells, spells.size

    def lost(self, day: int, due: np.ndarray, is_open: np.ndarray, closed_until: np.ndarray) -> np.ndarray:
        """The day's losses by setting, role and cause, in the settings that were `due` to open or did."""
        lost = np.zeros((self._settings, len(ROLES), len(CAUSES)), np.int32)
        closures = bool(closed_until.max() >= day)
        self._count = self.begun = _sweep(self.spells, day, closures, closed_until, lost)
        if closures:
            _add_closed(np.flatnonzero(closed_until[:-1] >= day), self._groups, lost)
        lost[~is_open] = 0
        lost[due & ~is_open, :, CLOSURE] = self._everyone[due & ~is_open]
        return lost

    def enter(self, parts: Sequence[Events], day: int) -> None:
        """The absences that begin after `day`."""
        p = self._population
        for _, absences in parts:
            if (most := self._count + 2 * absences.size) > self._room.size:
                self._room = np.concatenate([self.spells, np.empty(most, SPELL)])
            self._count = _enter(
                absences, day, p.group, p.teacher, self._groups, self.free_from, self._room, self._count
            )

    def isolated(self) -> np.ndarray:
        """How many of each group's members were at home ill on the last day."""
        counts = np.zeros(len(self._groups), np.int32)
        _count_isolated(self._room[: self.begun], counts)
        return counts


@kernel
def _enter(
    absences: np.ndarray,
    day: int,
    group: np.ndarray,
    teacher: np.ndarray,
    groups: np.ndarray,
    free_from: np.ndarray,
    spells: np.ndarray,
    count: int,
) -> int:
    for i in range(absences.size):
        soon = absences[min(i + AHEAD, absences.size - 1)].person
        prefetch(group, soon)
        prefetch(teacher, soon)
        prefetch(free_from, soon)
        absence = absences[i]
        person = np.uint32(absence.person)
        if group[person] < 0:
            continue
        spell = spells[count]
        spell.group, spell.setting, spell.teacher = group[person], groups[group[person], 0], teacher[person]
        spell.last_day, spell.cause, spell.weight = absence.last_day, ILLNESS if absence.is_case else CARE, 1
        count += 1
        if free_from[person] > day + 1:
            spells[count] = spell
            overlap = spells[count]
            overlap.last_day = min(absence.last_day, free_from[person] - 1)
            overlap.cause, overlap.weight = CARE, -1
            count += 1
        free_from[person] = max(free_from[person], absence.last_day + 1)
    return count


@kernel
def _sweep(spells: np.ndarray, day: int, closures: bool, closed_until: np.ndarray, lost: np.ndarray) -> int:
    """Count the spells that last, and drop the others."""
    kept = zero()
    for i in range(np.uint64(spells.size)):
        spell = spells[i]
        lasts = spell.last_day >= day
        counted = lasts & (closed_until[spell.group] < day) if closures else lasts
        lost[spell.setting, spell.teacher, spell.cause] += spell.weight * counted
        spells[np.uint64(kept)] = spell
        kept += lasts
    return kept


@kernel
def _add_closed(closed: np.ndarray, groups: np.ndarray, lost: np.ndarray) -> None:
    for group in closed:
        for role in range(lost.shape[1]):
            lost[groups[group, 0], role, CLOSURE] += groups[group, 1 + role]


@kernel
def _count_isolated(spells: np.ndarray, counts: np.ndarray) -> None:
    for spell in spells:
        counts[spell.group] += (spell.cause == ILLNESS) & (not spell.teacher)
