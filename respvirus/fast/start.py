"""The first day: carriers and immunity that last season left behind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from respvirus.fast.periods import Periods, PeriodTabulator, draw_days
from respvirus.fast.state import NEVER, People
from respvirus.fast.tables import Rules
from respvirus.fast.transmission import immunity_quantile
from respvirus.jit import kernel
from respvirus.keys import first_uniform, name_key, subkey


class Recoveries(NamedTuple):
    weeks: Periods  # of the latest recovery; 0 for none
    distribution: np.ndarray  # by age and virus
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
    return Recoveries(tabulator.finish(), np.ascontiguousarray(numbers.T[group_of_age]), keys)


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
) -> None:
    for person in range(np.uint64(first), np.uint64(last)):
        record = people.records[person]
        record.free_on, record.home_until, record.group, record.profile = NEVER, NEVER, group[person], 0
        record.age, record.ig, record.setting, record.teacher = (
            age[person],
            ig[person],
            setting[person],
            teacher[person],
        )
        for virus in range(np.uint64(recoveries.keys.size)):
            uniform = first_uniform(subkey(recoveries.keys[virus], person))
            week = draw_days(recoveries.weeks, recoveries.distribution[age[person], virus], uniform)
            people.immune_from[person, virus] = 7 * week - 365 if week else NEVER


@kernel
def immunity_quantiles(people: People, rules: Rules, quantiles: np.ndarray) -> None:
    for person in range(quantiles.shape[0]):
        for virus in range(quantiles.shape[1]):
            quantiles[person, virus] = immunity_quantile(
                rules, person, virus, people.immune_from[person, virus]
            )
