"""Who is away from their collective, and the days that they lose."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from respvirus.compute.jit import kernel, prefetch, zero
from respvirus.compute.records import from_columns, to_columns
from respvirus.population import Population
from respvirus.state.causes import CARE, CAUSES, CLOSURE, ILLNESS, ISOLATED, QUARANTINED
from respvirus.state.confinement import IN_ISOLATION, is_confined
from respvirus.state.levers import Levers
from respvirus.state.people import LAST_DAY, PeopleState

ROLES = ("member", "teacher")  # a member is a pupil or a worker
GOLDEN = 0.6180339887  # its multiples spread evenly between whole numbers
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
    """Nobody loses a day twice: see `CAUSES` for the order.

    Running totals give a day's losses, so the spells are read only for closures and for `isolated`.
    """

    def __init__(self, population: Population, people: PeopleState, settings: int, threads: int) -> None:
        self._room = np.empty(1024, SPELL)
        self._count = self._kept = 0
        self._day = -1  # the last that was counted
        self.begun = 0  # the spells that had begun on that day come first
        self.free_from = np.zeros(len(population), np.int16)  # each person's first day back
        self._away = np.zeros((settings, len(ROLES), CARE + 1), np.int32)
        # Each thread's changes in those numbers, by day.
        self._changes = [np.zeros((LAST_DAY + 2, *self._away.shape), np.int32) for _ in range(threads)]
        self._population, self._groups, self._people = population, population.groups, people
        self._modified = np.zeros(0, np.int32)  # those whose modifiers may keep them away
        self._is_listed = np.zeros(len(population), bool)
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
        _add_up(self._room, day, self._changes[0])

    def lost(self, day: int, due: np.ndarray, is_open: np.ndarray, levers: Levers) -> np.ndarray:
        """The day's losses by setting, role and cause, in the settings that were `due` to open or did."""
        for changes in self._changes:
            self._away += changes[day]
        lost, closed_until = np.zeros((*self._away.shape[:2], len(CAUSES)), np.int32), levers.closed_until
        lost[:, :, : CARE + 1], closures = self._away, closed_until.max() >= day
        if closures or self._count > 4 * self._kept:
            self._count = self._kept = _drop_ended(self.spells, day)
        self._day, self.begun = day, self._count
        if (confined := levers.confinement.ends).size:
            lost[:, :, ISOLATED : QUARANTINED + 1] = levers.confinement.away(day, self.free_from, len(lost))
        if closures:
            closed = np.flatnonzero(closed_until[:-1] >= day)
            _close(self.spells, closed, self._groups, closed_until, day, lost)
            if confined.size:
                members = self._population.members_of(closed)
                _uncount_confined(members, self._people.records, confined, self.free_from, day, lost)
        if levers.absentees or self._modified.size:
            lost += self._lost_to_modifiers(day, levers)
        lost[~is_open] = 0
        lost[due & ~is_open, :, CLOSURE] = self._everyone[due & ~is_open]
        return lost

    def _lost_to_modifiers(self, day: int, levers: Levers) -> np.ndarray:
        """An attendance of 0.7 loses 0.3 days. The sums are rounded so that they are right over time."""
        people = np.concatenate([self._modified, *levers.absentees], dtype=np.int32)
        shares = np.zeros((*self._away.shape[:2], len(CAUSES)))
        others = self.free_from, levers.confinement.ends, levers.closed_until
        self._is_listed[self._modified] = False
        kept = _add_modified(
            people, self._is_listed, self._people.records, levers.attendance, *others, day, shares
        )
        self._modified, levers.absentees = people[:kept], []
        return (shares.round(6) + day * GOLDEN % 1).astype(np.int32)

    def enter(self, absences: np.ndarray, day: int, thread: int = 0) -> np.ndarray:
        """Count the `ABSENCE` records of `day`, which begin on the day after it. Returns spells to `keep`.

        Threads may do this at once, for different households.
        """
        spells = np.empty(2 * absences.size, SPELL)
        return spells[: _enter(absences, day, self.free_from, spells, self._changes[thread])]

    def keep(self, parts: Sequence[np.ndarray]) -> None:
        """Add to `spells` what `enter` returned."""
        for part in parts:
            if (end := self._count + part.size) > self._room.size:
                self._room = np.concatenate([self.spells, np.empty(end, SPELL)])
            self._room[self._count : end].view(np.uint8)[:] = part.view(np.uint8)  # faster than records
            self._count = end

    def isolated(self) -> np.ndarray:
        """How many of each group's members were at home ill on the last day."""
        counts = np.zeros(len(self._groups), np.int32)
        _count_isolated(self._room[: self.begun], self._day, counts)
        self._kept = 0  # whoever asks once asks daily, so keep the list short
        return counts


@kernel
def _enter(
    absences: np.ndarray, day: int, free_from: np.ndarray, spells: np.ndarray, changes: np.ndarray
) -> int:
    count = zero()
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
    _add_up(spells[:count], day + 1, changes)
    return count


@kernel
def _add_up(spells: np.ndarray, day: int, changes: np.ndarray) -> None:
    """Count those that last on `day` as beginning then."""
    for spell in spells:
        if spell.last_day >= day:
            changes[day, spell.setting, spell.teacher, spell.cause] += spell.weight
            changes[np.uint32(spell.last_day + 1), spell.setting, spell.teacher, spell.cause] -= spell.weight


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
def _uncount_confined(
    people: np.ndarray,
    records: np.ndarray,
    confined: np.ndarray,
    free_from: np.ndarray,
    day: int,
    lost: np.ndarray,
) -> None:
    for person in people:
        if is_confined(confined, person, day) and free_from[person] <= day:
            cause = ISOLATED if confined[person, IN_ISOLATION] > day else QUARANTINED
            lost[records[person].setting, records[person].teacher, cause] -= 1


@kernel
def _add_modified(
    people: np.ndarray,
    is_listed: np.ndarray,
    records: np.ndarray,
    attendance: np.ndarray,
    free_from: np.ndarray,
    confined: np.ndarray,
    closed_until: np.ndarray,
    day: int,
    lost: np.ndarray,
) -> int:
    """Returns how many still have such a modifier. They are moved to the front, each once."""
    kept = zero()
    for i in range(people.size):
        soon = people[min(i + AHEAD, people.size - 1)]
        prefetch(records, soon)
        prefetch(free_from, soon)
        person = np.uint32(people[i])
        record = records[person]
        if attendance[record.profile, -1] or record.group < 0 or is_listed[person]:
            continue
        people[kept], is_listed[person], kept = person, True, kept + 1
        if (
            free_from[person] <= day
            and closed_until[record.group] < day
            and not is_confined(confined, person, day)
        ):
            left = 1.0
            for cause in range(lost.shape[2]):
                lost[record.setting, record.teacher, cause] += left * (1 - attendance[record.profile, cause])
                left *= attendance[record.profile, cause]
    return kept


@kernel
def _count_isolated(spells: np.ndarray, day: int, counts: np.ndarray) -> None:
    for spell in spells:
        counts[spell.group] += (spell.cause == ILLNESS) & (not spell.teacher) & (spell.last_day >= day)
