"""The immunity that last season left behind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import Threads, kernel, zero
from respvirus.compute.keys import first_uniform, name_key, subkey
from respvirus.state.people import PeopleState
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days

BATCH = 512  # people whose records stay in the processor's cache, from one virus to the next


class Recoveries(NamedTuple):
    weeks: Periods  # of the latest recovery; 0 for none
    distribution: np.ndarray  # by virus and age
    spared: np.ndarray  # the chance of none, likewise
    keys: np.ndarray  # by virus


def draw_recoveries(
    people: PeopleState,
    infected: np.ndarray,
    group_of_age: np.ndarray,
    names: Sequence[str],
    seed: int,
    threads: Threads,
) -> None:
    """Date each person's latest recovery. `infected` is last season's risk, by virus, age group and week."""
    # The latest recovery is in week w or before if there was none in weeks w + 1 … 51.
    none_since = np.cumprod(1 - infected[:, :, 50::-1], axis=2)[:, :, ::-1]
    tabulator = PeriodTabulator()
    numbers = np.array(
        [[tabulator.add_table(0, weeks) for weeks in groups] for groups in none_since], np.uint32
    )
    keys = np.array([name_key(seed, "last season", name) for name in names])
    distribution, spared = (table.take(group_of_age, axis=1) for table in (numbers, none_since[:, :, 0]))
    recoveries = Recoveries(tabulator.finish(), distribution, spared, keys)

    def draw(first: int, last: int) -> None:
        scratch = np.empty(BATCH, np.uint8), np.empty(BATCH), np.empty(BATCH + 1, np.uint32)
        _draw(first, last, recoveries, people, *scratch)

    threads.over(people.records.size, draw)


@kernel
def _draw(
    first: int,
    last: int,
    recoveries: Recoveries,
    people: PeopleState,
    ages: np.ndarray,
    uniforms: np.ndarray,
    recovered: np.ndarray,
) -> None:
    for start in range(first, last, BATCH):
        batch = slice(start, min(start + BATCH, last))
        records, immune_from = people.records[batch], people.immunity[batch]
        for i in range(np.uint64(records.size)):
            ages[i] = records[i].age_class
        for virus in range(np.uint64(recoveries.keys.size)):
            key, count = recoveries.keys[virus], zero()
            for i in range(np.uint64(records.size)):
                uniforms[i] = first_uniform(subkey(key, start + np.int64(i)))
            for i in range(np.uint64(records.size)):
                recovered[np.uint64(count)] = i
                count += uniforms[i] >= recoveries.spared[virus, ages[i]]
            for i in recovered[:count]:
                week = draw_days(recoveries.weeks, recoveries.distribution[virus, ages[i]], uniforms[i])
                immune_from[i, virus] = 7 * week - 365
