"""Each person's changing state, as arrays that belong to neither engine. They hold dates, not counters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from respvirus.compute.jit import Threads, kernel
from respvirus.config.ages import FIRST_CLASS
from respvirus.io import InputError
from respvirus.population import Population
from respvirus.population.birthdays import infants

NEVER = -32_768
LAST_DAY = 32_767  # days are stored in 16 bits
ABSENT = LAST_DAY  # the `free_on` of the unborn and the dead
MOST_COUNTED = 3  # past infections with one virus, which take two bits

# The census's part is repeated here, so that judging a contact takes one read from memory.
PERSON = np.dtype(
    [
        ("free_on", np.int16),  # the first day as neither infected nor resistant
        ("home_until", np.int16),  # the last day of isolation or of carer's leave
        ("group", np.int32),
        ("profile", np.int32),  # see Levers
        ("age_class", np.uint8),
        ("ig", np.uint8),
        ("setting", np.uint8),
        ("teacher", np.uint8),
    ]
)

# An infection that is under way.
COURSE = np.dtype(
    [
        ("person", np.int32),
        ("infected_on", np.int16),
        ("incubation", np.int16),
        ("illness", np.int16),
        ("virus", np.uint8),
        ("age_class", np.uint8),  # on the day of infection; it holds for the whole course
        ("symptomatic", np.uint8),
        ("isolated", np.uint8),
        ("needs_carer", np.uint8),  # until the carer's leave has begun
    ]
)


class PeopleState(NamedTuple):
    """Views of one buffer, in which all of a person's state lies together."""

    records: np.ndarray
    immunity: np.ndarray  # a date by person and virus, written at infection: see state/immunity.py
    infections: np.ndarray  # the counts of four viruses in each byte; no bytes if no virus has a memory

    @classmethod
    def of(cls, population: Population, viruses: int, threads: Threads, *, memory: bool) -> "PeopleState":
        """People who have never been infected."""
        people, p = _allocate(len(population), viruses, -(-viruses // 4) if memory else 0), population
        census = FIRST_CLASS, p.age, p.ig, p.setting, p.teacher, p.group
        threads.over(len(p), lambda *ends: _fill(*ends, *census, people))
        young, classes = infants(p)
        people.records["age_class"][young], people.records["free_on"][p.unborn] = classes, ABSENT
        return people

    def are_living_at(self, classes: range, people: np.ndarray, threads: Threads) -> np.ndarray:
        """Whether each of `people` is alive and in those age classes. Both engines keep that up to date."""
        found = np.empty(people.size, bool)
        arguments = self.records, people, classes.start, classes.stop, found
        threads.over(people.size, lambda *ends: _find_living(*ends, *arguments))
        return found

    def export_state(self) -> dict[str, np.ndarray]:
        """What a saved run holds of this, for `restore_state`."""
        own = {name: self.records[name] for name in ("free_on", "home_until", "age_class")}
        return {**own, "immunity": self.immunity, "infections": self.infections}

    def restore_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Go on from what `export_state` returned."""
        views = self.export_state()
        for name, array in state.items():
            if views[name].shape != array.shape:
                raise InputError("whether any virus has `lasting_protection` must stay as in the saved run.")
            views[name][:] = array

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, tuple(self)  # copied one by one, the views would no longer share a buffer


def pack_counts(counts: np.ndarray) -> np.ndarray:
    """From past infections by person and virus, to the bytes of `PeopleState.infections`."""
    padded = np.pad(counts.astype(np.uint8), ((0, 0), (0, -counts.shape[1] % 4)))
    return np.bitwise_or.reduce([padded[:, first::4] << 2 * first for first in range(4)])


def unpack_counts(packed: np.ndarray, viruses: int) -> np.ndarray:
    """From `PeopleState.infections`, to past infections by person and virus; 0 if none are kept."""
    counts = np.zeros((len(packed), viruses), np.uint8)
    for virus in range(viruses if packed.shape[1] else 0):
        counts[:, virus] = packed[:, virus // 4] >> 2 * (virus % 4) & MOST_COUNTED
    return counts


def _allocate(count: int, viruses: int, count_bytes: int) -> PeopleState:
    dated = PERSON.itemsize + 2 * viruses
    width = -(-(dated + count_bytes) // 32) * 32
    buffer = np.empty(count * width + 64, np.uint8)
    start = -buffer.ctypes.data % 64  # so that no person lies across two cache lines
    return PeopleState(
        np.ndarray(count, PERSON, buffer, start, (width,)),
        np.ndarray((count, viruses), np.int16, buffer, start + PERSON.itemsize, (width, 2)),
        np.ndarray((count, count_bytes), np.uint8, buffer, start + dated, (width, 1)),
    )


def _rebuilt(*arrays: np.ndarray) -> PeopleState:
    people = _allocate(len(arrays[0]), arrays[1].shape[1], arrays[2].shape[1])
    for view, array in zip(people, arrays, strict=True):
        view[:] = array
    return people


@kernel
def _find_living(
    first: int, last: int, records: np.ndarray, people: np.ndarray, low: int, high: int, found: np.ndarray
) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        record = records[np.uint32(people[i])]
        found[i] = (low <= record.age_class) & (record.age_class < high) & (record.free_on != ABSENT)


@kernel
def _fill(
    first: int,
    last: int,
    first_class: np.ndarray,
    age: np.ndarray,
    ig: np.ndarray,
    setting: np.ndarray,
    teacher: np.ndarray,
    group: np.ndarray,
    people: PeopleState,
) -> None:
    for person in range(np.uint64(first), np.uint64(last)):
        record = people.records[person]
        record.free_on, record.home_until, record.profile = NEVER, NEVER, 0
        record.age_class, record.ig, record.teacher = first_class[age[person]], ig[person], teacher[person]
        record.setting, record.group = setting[person], group[person]
        for virus in range(np.uint64(people.immunity.shape[1])):
            people.immunity[person, virus] = NEVER
        for byte in range(np.uint64(people.infections.shape[1])):
            people.infections[person, byte] = 0
