"""What a user's code can change between two days. Both engines read it, and it costs nothing unused."""

import datetime as dt
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from respvirus.definitions import blaming, respelled, spelled
from respvirus.io import InputError
from respvirus.viruses.checks import checked

LAST_DAY = 32_767  # days are stored in 16 bits


class Named(MutableMapping[str, Any]):
    """A value for each setting or each virus. Unlike a dict, it refuses a misspelt name."""

    def __init__(self, what: str, values: dict[str, Any]) -> None:
        self._what, self._values = what, values

    def _name(self, name: str) -> str:
        if name in self._values:
            return name
        with blaming():
            return spelled(name, self._values, self._what)

    def __getitem__(self, name: str) -> Any:
        return self._values[self._name(name)]

    def __setitem__(self, name: str, value: Any) -> None:
        with blaming(name):
            checked(float(value))
        self._values[self._name(name)] = value

    def __delitem__(self, name: str) -> None:
        raise TypeError(f"a {self._what} cannot be removed")

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(slots=True)
class Conditions:
    """The day that the next step simulates. Changes to it last for that day only."""

    date: dt.date
    degrees: float  # °C
    open: Named  # by setting
    transmission: Named  # by setting, and "home": multiplies each contact's chance
    importation: float  # multiplies every chance of infection from an unknown source
    arrivals: (
        Named  # by virus: how many of the city's people such a source exposes, beside `importation_share`
    )


type ByVirus = float | Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Modifier:
    """Factors on some people's chances, for all viruses or for those named. Several multiply."""

    susceptibility: ByVirus = 1.0  # to infection from any source
    infectiousness: ByVirus = 1.0
    symptoms: ByVirus = 1.0
    severity: ByVirus = 1.0  # admission and death, given symptoms
    isolation: ByVirus = 1.0
    attendance: float = 1.0
    # On the first day, the second, and so on; the last value holds. At strength s, a factor f acts
    # as 1 − s × (1 − f).
    strength: Sequence[float] = field(default=(1.0,), repr=False)


EFFECTS = tuple(effect.name for effect in fields(Modifier) if effect.name != "strength")
SUSCEPTIBILITY, INFECTIOUSNESS, SYMPTOMS, SEVERITY, ISOLATION, ATTENDANCE = range(len(EFFECTS))


class Levers:
    """Closures of single groups, and modifiers of single people.

    People with the same modifiers share a profile, so a waning vaccine changes a small table each day
    and not millions of people.
    """

    def __init__(self, profile: np.ndarray, groups: int, viruses: Sequence[str]) -> None:
        self.day = 0  # the one that the next step simulates
        self.profile = profile  # of each person
        self.closed_until = np.full(groups + 1, -1, np.int16)  # the last entry is for people in no group
        self.factors = np.ones((1, len(viruses), len(EFFECTS)))  # by profile, virus and effect
        self._viruses = list(viruses)
        # One row for each application of a modifier. The first row is none.
        self._values = np.ones((1, len(viruses), len(EFFECTS)))
        self._first_day = np.zeros(1, np.int64)
        self._strength_at = np.zeros((1, 2), np.int64)  # its first and last place in `_strengths`
        self._strengths = np.zeros(1)
        self._rows = np.zeros((1, 0), np.int64)  # the applications of each profile, padded with zeros
        self._settled_on = -1  # the last day on which a factor changes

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

    def apply(self, modifier: Modifier, people: Any) -> int:
        """Modify these people from the next day on. Returns a handle for `lift`."""
        people = numbers(people, self.profile.size, "people")
        values = np.ones((1, *self._values.shape[1:]))
        for column, effect in enumerate(EFFECTS):
            given = getattr(modifier, effect)
            with blaming("Modifier", effect):
                if column == ATTENDANCE:
                    checked(given, high=1)
                named = given if isinstance(given, Mapping) else dict.fromkeys(self._viruses, given)
                for virus, value in respelled(named, self._viruses, "virus").items():
                    values[0, self._viruses.index(virus), column] = checked(value)
        strength = np.asarray(modifier.strength, float)
        if strength.ndim != 1 or not strength.size or not ((strength >= 0) & (strength <= 1)).all():
            raise InputError("Modifier: strength: give one or more numbers from 0 to 1.")

        handle = self._first_day.size
        self._values = np.concatenate([self._values, values])
        self._first_day = np.append(self._first_day, self.day)
        places = self._strengths.size, self._strengths.size + strength.size - 1
        self._strength_at = np.vstack([self._strength_at, places])
        self._strengths = np.append(self._strengths, strength)
        self._settled_on = max(self._settled_on, self.day + strength.size - 1)

        before = self.profile[people]
        present = np.bincount(before, minlength=len(self._rows)) > 0
        rows = self._rows[present]
        if rows.all(axis=1).any():  # some profile has no free place
            self._rows, rows = (np.pad(table, ((0, 0), (0, 1))) for table in (self._rows, rows))
        if rows.size:
            rows[np.arange(len(rows)), np.count_nonzero(rows, axis=1)] = handle
        self.profile[people] = (len(self._rows) - 1 + np.cumsum(present))[before]
        self._rows = np.concatenate([self._rows, rows])
        return handle

    def lift(self, handle: int) -> None:
        """End a modifier from the next day on."""
        if not 0 < handle < self._first_day.size:
            raise InputError(f"lift: {handle!r} is not a handle that `apply` returned.")
        self._values[handle] = 1
        self._settled_on = max(self._settled_on, self.day)

    def refresh(self) -> None:
        """Bring `factors` up to the day."""
        if self.day <= self._settled_on:
            first, last = self._strength_at.T
            strength = self._strengths[np.minimum(first + self.day - self._first_day, last)]
            each = 1 - strength[:, None, None] * (1 - self._values)
            self.factors = np.ones((len(self._rows), *each.shape[1:]))
            for applications in self._rows.T:
                self.factors *= each[applications]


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
