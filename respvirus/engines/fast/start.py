"""The first day: carriers and immunity that last season left behind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import kernel, zero
from respvirus.compute.keys import first_uniform, name_key, subkey
from respvirus.engines.fast.state import NEVER, People
from respvirus.engines.fast.tables import Rules
from respvirus.engines.fast.transmission import immunity_quantile
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days


class Recoveries(NamedTuple):
    weeks: Periods  # of the latest recovery; 0 for none
    distribution: np.ndarray  # by virus and age
    spared: np.ndarray  # the chance of none, likewise
    keys: np.ndarray  # by virus


def tabulate_recoveries(
    infected: np.ndarray, group_of_age: np.ndarray, names: Sequence[str], seed: int
) -> Recoveries:
    """`infected` is the chance of an infection last season, by virus, age group and week."""
    # The latest recovery is in week w or before if there was none in weeks w + 1 … 51.
    none_since = np.cumprod(1 - infected[:, :, 50::-1], axis=2)[:, :, ::-1]
    tabulator = PeriodTabulator()
    numbers = np.array(
        [[tabulator.add_table(0, weeks) for weeks in groups] for groups in none_since], np.uint32
    )
    keys = np.array([name_key(seed, "last season", name) for name in names])
    distribution, spared = (table.take(group_of_age, axis=1) for table in (numbers, none_since[:, :, 0]))
    return Recoveries(tabulator.finish(), distribution, spared, keys)


@kernel
def settle(
    first: int,
    last: int,
    age: np.ndarray,
    ig: np.ndarray,
    setting: np.ndarray,
    teacher: np.ndarray,
    group: np.ndarray,
    recoveries: Recoveries,
    people: People,
    uniforms: np.ndarray,
    recovered: np.ndarray,
) -> None:
    for start in range(first, last, uniforms.size):
        batch = slice(start, min(start + uniforms.size, last))
        records, immune_from, ages = people.records[batch], people.immune_from[batch], age[batch]
        for i in range(np.uint64(ages.size)):
            record, person = records[i], np.uint64(start) + i
            record.free_on, record.home_until, record.profile = NEVER, NEVER, 0
            record.age, record.ig, record.teacher = ages[i], ig[person], teacher[person]
            record.setting, record.group = setting[person], group[person]
        for virus in range(np.uint64(recoveries.keys.size)):
            key, count = recoveries.keys[virus], zero()
            for i in range(np.uint64(ages.size)):
                uniforms[i] = first_uniform(subkey(key, start + np.int64(i)))
            for i in range(np.uint64(ages.size)):
                immune_from[i, virus], recovered[np.uint64(count)] = NEVER, i
                count += uniforms[i] >= recoveries.spared[virus, ages[i]]
            for i in recovered[:count]:
                week = draw_days(recoveries.weeks, recoveries.distribution[virus, ages[i]], uniforms[i])
                immune_from[i, virus] = 7 * week - 365


@kernel
def immunity_quantiles(people: People, rules: Rules, quantiles: np.ndarray) -> None:
    for person in range(quantiles.shape[0]):
        for virus in range(quantiles.shape[1]):
            quantiles[person, virus] = immunity_quantile(
                rules, person, virus, people.immune_from[person, virus]
            )
