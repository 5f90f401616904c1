"""Each person's changing state, as arrays that belong to neither engine. They hold dates, not counters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from respvirus.compute.jit import Threads, kernel
from respvirus.population import Population

NEVER = -32_768
LAST_DAY = 32_767  # days are stored in 16 bits

# The census's part is repeated here, so that judging a contact takes one read from memory.
PERSON = np.dtype(
    [
        ("free_on", np.int16),  # the first day as neither infected nor resistant
        ("home_until", np.int16),  # the last day of isolation or of carer's leave
        ("group", np.int32),
        ("profile", np.int32),  # see Levers
        ("age", np.uint8),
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
        ("symptomatic", np.uint8),
        ("isolated", np.uint8),
        ("needs_carer", np.uint8),  # until the carer's leave has begun
    ]
)


class PeopleState(NamedTuple):
    """Views of one buffer, in which all of a person's state lies together."""

    records: np.ndarray
    immune_from: np.ndarray  # by person and virus; written at infection, so it may lie ahead

    @classmethod
    def of(cls, population: Population, viruses: int, threads: Threads) -> "PeopleState":
        """People who have never been infected."""
        people, p = _allocate(len(population), viruses), population
        threads.over(len(p), lambda *ends: _fill(*ends, p.age, p.ig, p.setting, p.teacher, p.group, people))
        return people

    def export_state(self) -> dict[str, np.ndarray]:
        dates = {name: self.records[name] for name in ("free_on", "home_until")}
        return {**dates, "immune_from": self.immune_from}

    def restore_state(self, state: Mapping[str, np.ndarray]) -> None:
        for name, array in self.export_state().items():
            array[:] = state[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, tuple(self)  # copied one by one, the views would no longer share a buffer


def _allocate(count: int, viruses: int) -> PeopleState:
    width = -(-(PERSON.itemsize + 2 * viruses) // 32) * 32
    buffer = np.empty(count * width + 64, np.uint8)
    start = -buffer.ctypes.data % 64  # so that no person lies across two cache lines
    return PeopleState(
        np.ndarray(count, PERSON, buffer, start, (width,)),
        np.ndarray((count, viruses), np.int16, buffer, start + PERSON.itemsize, (width, 2)),
    )


def _rebuilt(*arrays: np.ndarray) -> PeopleState:
    people = _allocate(*arrays[1].shape)
    for view, array in zip(people, arrays, strict=True):
        view[:] = array
    return people


@kernel
def _fill(
    first: int,
    last: int,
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
        record.age, record.ig, record.teacher = age[person], ig[person], teacher[person]
        record.setting, record.group = setting[person], group[person]
        for virus in range(np.uint64(people.immune_from.shape[1])):
            people.immune_from[person, virus] = NEVER
