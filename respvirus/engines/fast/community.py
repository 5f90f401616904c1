"""Draws people in the community, for the kernel that finds exposures."""

from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import helper
from respvirus.compute.keys import Key, first_uniform, second_uniform, subkey
from respvirus.config.ages import CLASSES, YEARS_OF_CLASS
from respvirus.population import Population
from respvirus.population.mixing import Mixing
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days

# A day's meetings are Poisson. So many chances of a meeting, each of them small, give the same, and can be
# skipped over like the neighbours in a graph.
SLOTS = 65_536


class Community(NamedTuple):
    draws: np.ndarray  # a day, by the age class of the one who goes out, if everyone were the most sociable
    cohorts: Periods  # the distributions of the cohort that is met
    distribution: np.ndarray  # by age class
    starts: np.ndarray  # see Mixing
    in_district: float
    sociability: np.ndarray  # as shares of the highest
    key: Key
    by_age: np.ndarray
    district_starts: np.ndarray


def tabulate_community(mixing: Mixing | None, population: Population) -> Community:
    """With no mixing, nobody meets anybody."""
    mixing = mixing or Mixing(
        np.zeros((CLASSES, 1)), np.zeros((1, 2), np.int64), 0.0, np.ones(1), np.uint64(0)
    )
    draws, cohorts, highest = mixing.draws.sum(axis=1), PeriodTabulator(), mixing.sociability.max()
    shares = np.cumsum(mixing.draws, axis=1)
    numbers = [cohorts.add_table(0, row[:-1] / (row[-1] or 1)) for row in shares]
    return Community(
        draws[YEARS_OF_CLASS] * highest**2,
        cohorts.finish(),
        np.array(numbers, np.uint32)[YEARS_OF_CLASS],
        mixing.starts,
        mixing.in_district,
        mixing.sociability / highest,
        mixing.key,
        population.by_age,
        population.district_starts,
    )


@helper
def draw_rank(community: Community, person: int, age_class: int, key: Key) -> int:
    """Where in `by_age` to find someone whom this person meets."""
    cohort = draw_days(community.cohorts, community.distribution[age_class], first_uniform(key))
    starts = community.starts[np.uint32(cohort)]
    first, last = starts[0], starts[starts.size - 1]
    if community.in_district > 0 and first_uniform(subkey(key, 1)) < community.in_district:
        low, high = 0, starts.size - 1
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if community.district_starts[middle] <= person else (low, middle)
        if starts[low] < starts[high]:  # or else the district has nobody of that age
            first, last = starts[low], starts[high]
    return first + int(second_uniform(key) * (last - first))


@helper
def sociability(community: Community, person: int) -> float:
    levels = community.sociability
    if levels.size == 1:
        return 1.0
    return levels[np.uint32(first_uniform(subkey(community.key, person)) * levels.size)]
