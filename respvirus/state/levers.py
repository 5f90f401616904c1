"""What a user's code can change between two days. Both engines read it, and it costs nothing unused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Any

import numpy as np

from respvirus.config.definitions import blaming, checked, respelled
from respvirus.io import InputError
from respvirus.state.moves import Moves
from respvirus.state.people import LAST_DAY, PeopleState

type ByVirus = float | Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Modifier:
    """Factors on some people's chances, for all viruses or for those named. Several multiply."""

    susceptibility: ByVirus = 1.0  # to infection from any source
    infectiousness: ByVirus = 1.0
    symptoms: ByVirus = 1.0
    severity: ByVirus = 1.0  # admission and death, given symptoms
    isolation: ByVirus = 1.0
    attendance: float = 1.0  # at the collective
    mixing: float = 1.0  # contacts in the community, on either side
    # On the first day, the second, and so on; the last value holds. At strength s, a factor f acts
    # as 1 − s × (1 − f).
    strength: Sequence[float] | np.ndarray = field(default=(1.0,), repr=False)


EFFECTS = tuple(effect.name for effect in fields(Modifier) if effect.name != "strength")
SUSCEPTIBILITY, INFECTIOUSNESS, SYMPTOMS, SEVERITY, ISOLATION, ATTENDANCE, MIXING = range(len(EFFECTS))


class Levers:
    """Closures of single groups, and modifiers of single people.

    People with the same modifiers share a profile, so a waning vaccine changes a small table each day
    and not millions of people.
    """

    def __init__(self, people: PeopleState, groups: int, viruses: Sequence[str]) -> None:
        self.day = 0  # the one that the next step simulates
        self._people = people
        self.closed_until = np.full(groups + 1, -1, np.int16)  # the last entry is for people in no group
        self.factors = np.ones((1, len(viruses), len(EFFECTS)))  # by profile, virus and effect
        self._viruses = list(viruses)
        # One row for each handle. The first is no modifier.
        self._values = np.ones((1, len(viruses), len(EFFECTS)))
        self._first_day = np.zeros(1, np.int64)
        self._strength_at = np.zeros((1, 2), np.int64)  # its first and last index in `_strengths`
        self._strengths = np.zeros(1)
        self._curves: dict[bytes, tuple[int, int]] = {}  # the same indices, so that each is stored once
        self._profiles: dict[tuple[int, ...], int] = {(): 0}  # by their handles, in order
        self._rows = np.zeros((1, 0), np.int64)  # the handles of each profile, padded with zeros
        self._due: dict[int, dict[int, list[np.ndarray]]] = {}  # people by day and handle; negative to leave
        self._settled_on = -1  # the last day on which a factor changes

    @property
    def profile(self) -> np.ndarray:
        """Each person's row in `factors`."""
        return self._people.records["profile"]

    def close(self, groups: Any, days: int) -> None:
        """Close these groups for the next `days` days, whatever closure they had. 0 opens them."""
        if not isinstance(days, int | np.integer) or days < 0:
            raise InputError(f"close: {days!r} is not a whole number of days, 0 or more.")
        self.closed_until[numbers(groups, self.closed_until.size - 1, "groups")] = min(
            self.day + days - 1, LAST_DAY
        )

    def is_closed(self, groups: Any = slice(-1)) -> Any:
        """Whether these groups, or each group, will be under a closure on the next day."""
        return self.closed_until[groups] >= self.day

    def apply(self, modifier: Modifier | int, people: Any, *, delay: int = 0, days: Any = None) -> int:
        """Modify these people from the next day, or `delay` days later. Returns a handle for `lift`.

        `days` limits it, with one number or one for each person. A handle in place of the modifier adds
        people to those who have it, at its present strength.
        """
        people = numbers(people, self.profile.size, "people")
        if not isinstance(delay, int | np.integer) or delay < 0:
            raise InputError(f"apply: delay: {delay!r} is not a whole number of days, 0 or more.")
        if days is not None:
            days = np.asarray(days, float)
            if days.shape not in ((), people.shape) or not ((days >= 1) & (days == np.floor(days))).all():
                raise InputError("apply: days: give a whole number of 1 or more, or one for each person.")
        first_day = self.day + int(delay)
        handle = (
            self._define(modifier, first_day) if isinstance(modifier, Modifier) else self._known(modifier)
        )
        if delay:
            self._plan(first_day, handle, people.astype(np.int32))
        else:
            self._move(handle, people)
        if days is not None:
            self._plan_each(np.minimum(first_day + days, LAST_DAY).astype(np.int16), -handle, people)
        return handle

    def lift(self, handle: int, people: Any = None) -> None:
        """End a modifier from the next day on, for these people or for all who have it."""
        if people is not None:
            return self._move(-self._known(handle), numbers(people, self.profile.size, "people"))
        self._values[self._known(handle)] = 1
        self._settled_on = max(self._settled_on, self.day)

    def refresh(self) -> None:
        """Bring profiles and `factors` up to the day."""
        for handle, parts in sorted(self._due.pop(self.day, {}).items()):
            self._move(handle, np.concatenate(parts))
        if self.day <= self._settled_on:
            first, last = self._strength_at.T
            strength = self._strengths[np.clip(first + self.day - self._first_day, first, last)]
            viruses, effects = np.nonzero((self._values != 1).any(axis=0))  # few of them, as a rule
            each = 1 - strength[:, None] * (1 - self._values[:, viruses, effects])
            product = np.ones((len(self._rows), viruses.size))
            for handles in self._rows.T:
                product *= each.take(handles, axis=0)
            self.factors = np.ones((len(self._rows), *self._values.shape[1:]))
            self.factors[:, viruses, effects] = product

    def follow(self, moves: Moves) -> None:
        """Modifiers, present and planned, go with their people."""
        self.profile[:] = moves.carry(self.profile)
        for planned in self._due.values():
            for handle, parts in planned.items():
                planned[handle] = [moves.follow(np.concatenate(parts))]

    @property
    def changes_isolation(self) -> bool:
        """Whether a modifier changes anyone's chance of going home ill, and so what counts as a case."""
        return bool((self._values[:, :, ISOLATION] != 1).any())

    def export_state(self) -> dict[str, np.ndarray]:
        """What a saved run holds of this, for `restore_state`."""
        due = [(day, h, part) for day, moves in self._due.items() for h in moves for part in moves[h]]
        return {
            "profile": self.profile,
            "closed_until": self.closed_until,
            **{effect: self._values[:, :, column] for column, effect in enumerate(EFFECTS)},
            "first_day": self._first_day,
            "strength_at": self._strength_at,
            "strengths": self._strengths,
            "handles": self._rows,
            "due": np.array([(day, handle, part.size) for day, handle, part in due], np.int64).reshape(-1, 3),
            "due_people": np.concatenate([np.zeros(0, np.int32), *(part for _, _, part in due)]),
        }

    def restore_state(self, arrays: Mapping[str, np.ndarray], day: int) -> None:
        """Go on from what `export_state` returned, on the morning of `day`."""
        self.day = day
        self.profile[:], self.closed_until[:] = arrays["profile"], arrays["closed_until"]
        self._values = np.stack([arrays[effect] for effect in EFFECTS], axis=2)
        self._first_day, self._strength_at = arrays["first_day"], arrays["strength_at"]
        self._strengths, self._rows = arrays["strengths"], arrays["handles"]
        self._profiles = {tuple(filter(None, row)): i for i, row in enumerate(self._rows.tolist())}
        parts = np.split(arrays["due_people"], np.cumsum(arrays["due"][:, 2]))
        for (when, handle, _), people in zip(arrays["due"].tolist(), parts, strict=False):
            self._plan(when, handle, people)
        self._settled_on = int((self._first_day + np.diff(self._strength_at).ravel()).max(initial=day))

    def _known(self, handle: Any) -> int:
        if not (isinstance(handle, int | np.integer) and 0 < handle < self._first_day.size):
            raise InputError(f"{handle!r:.60} is not a handle that `apply` returned.")
        return int(handle)

    def _define(self, modifier: Modifier, first_day: int) -> int:
        values = np.ones((1, *self._values.shape[1:]))
        for column, effect in enumerate(EFFECTS):
            given = getattr(modifier, effect)
            with blaming("Modifier", effect):
                if column in (ATTENDANCE, MIXING):
                    checked(given, high=1)
                named = given if isinstance(given, Mapping) else dict.fromkeys(self._viruses, given)
                for virus, value in respelled(named, self._viruses, "virus").items():
                    values[0, self._viruses.index(virus), column] = checked(value)
        strength = np.asarray(modifier.strength, float)
        if strength.ndim != 1 or not strength.size or not ((strength >= 0) & (strength <= 1)).all():
            raise InputError("Modifier: strength: give one or more numbers from 0 to 1.")

        if (curve := strength.tobytes()) not in self._curves:
            self._curves[curve] = self._strengths.size, self._strengths.size + strength.size - 1
            self._strengths = np.append(self._strengths, strength)
        self._strength_at = np.vstack([self._strength_at, self._curves[curve]])
        self._values = np.concatenate([self._values, values])
        self._first_day = np.append(self._first_day, first_day)
        self._settled_on = max(self._settled_on, first_day + strength.size - 1)
        return self._first_day.size - 1

    def _plan(self, day: int, handle: int, people: np.ndarray) -> None:
        self._due.setdefault(day, {}).setdefault(handle, []).append(people)

    def _plan_each(self, days: np.ndarray, handle: int, people: np.ndarray) -> None:
        days = np.broadcast_to(days, people.shape)
        order = np.argsort(days, kind="stable")
        days, people = days[order], people[order].astype(np.int32)
        starts = np.flatnonzero(np.diff(days, prepend=-1)).tolist()
        for day, (start, stop) in zip(days[starts].tolist(), pairwise([*starts, days.size]), strict=True):
            self._plan(day, handle, people[start:stop])

    def _move(self, handle: int, people: np.ndarray) -> None:
        """Give these people a modifier, or for a negative handle take it from them."""
        before = self.profile[people]
        present, known = np.flatnonzero(np.bincount(before)), len(self._profiles)
        rows = np.column_stack([self._rows[present], np.full(present.size, max(handle, 0))])
        rows[:, :-1][rows[:, :-1] == abs(handle)] = 0
        rows.sort(axis=1)
        after = np.zeros(known, np.int32)
        profiles = self._profiles
        after[present] = [
            profiles.setdefault(tuple(filter(None, row)), len(profiles)) for row in rows.tolist()
        ]
        self.profile[people] = after[before]
        if new := list(profiles)[known:]:
            width = max(self._rows.shape[1], *map(len, new))
            old = np.pad(self._rows, ((0, 0), (0, width - self._rows.shape[1])))
            self._rows = np.vstack([old, [row + (0,) * (width - len(row)) for row in new]])
            self._settled_on = max(self._settled_on, self.day)


def numbers(selection: Any, count: int, what: str) -> np.ndarray:
    """People or groups, given by their numbers or by a mask over all of them."""
    chosen = np.atleast_1d(np.asarray(selection))
    if chosen.dtype == bool and chosen.shape == (count,):
        return np.flatnonzero(chosen)
    if not chosen.size:
        return np.zeros(0, np.int64)
    if chosen.dtype.kind not in "iu" or chosen.ndim != 1 or chosen.min() < 0 or chosen.max() >= count:
        raise InputError(f"{what} must be numbers from 0 to {count - 1:,}, or a mask over all {count:,}.")
    return chosen
