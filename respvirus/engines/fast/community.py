"""Draws people in the community, for the kernel that finds exposures."""

from typing import NamedTuple

import numpy as np

from respvirus.compute.jit import helper
from respvirus.compute.keys import Key, first_uniform, second_uniform, subkey
from respvirus.config.ages import AGES, FIRST_CLASS, YEARS_OF_CLASS
from respvirus.engines.fast.tables import Rules
from respvirus.population import Population
from respvirus.population.mixing import Mixing
from respvirus.viruses.periods import Periods, PeriodTabulator, draw_days

# A day's meetings are Poisson. So many slots for each, every one a meeting with chance 1 ÷ SLOTS, give the
# same, and can be skipped over like the neighbours in a graph.
SLOTS = 1 << 16
LEAST_SHARE = 0.1
HIGHEST_BOUND = 1 / LEAST_SHARE  # which is a chance of 1 in every cohort


class Community(NamedTuple):
    """A cohort that is less susceptible to a virus is drawn less often, and each draw counts for more."""

    slots: np.ndarray  # a day, by virus and the infected one's age class, if everyone were the most sociable
    cohorts: Periods  # the distributions of the cohort that is met
    distribution: np.ndarray  # by virus and age class
    shares: np.ndarray  # by virus and cohort: its highest susceptibility, as a share of any cohort's
    starts: np.ndarray  # see Mixing
    in_district: float
    sociability: np.ndarray  # as shares of the highest
    key: Key
    by_age: np.ndarray
    district_starts: np.ndarray


def tabulate_community(mixing: Mixing | None, population: Population, rules: Rules) -> Community:
    """With no `mixing`, nobody meets."""
    mixing = mixing or Mixing(
        np.zeros((AGES, AGES + 1)),
        np.zeros((1, 2), np.int64),
        np.zeros(AGES + 1, np.uint8),
        0.0,
        np.ones(1),
        np.uint64(0),
    )
    by_year = np.maximum.reduceat(rules.age_shares, FIRST_CLASS[:-1], axis=1)
    # The unborn reach age 0 during a year, and each other cohort its next age.
    shares = np.maximum(np.pad(by_year, ((0, 0), (1, 0))), np.pad(by_year, ((0, 0), (0, 1))))
    shares *= rules.ceiling[:, mixing.lowest_ig] / np.maximum(rules.ceiling[:, :1], 1e-300)
    shares = np.maximum(shares, LEAST_SHARE)
    rows, row_of_year = np.unique(mixing.draws, axis=0, return_inverse=True)
    cumulative, row = np.cumsum(shares[:, None] * rows, axis=2), row_of_year.ravel()[YEARS_OF_CLASS]
    cohorts, highest = PeriodTabulator(), mixing.sociability.max()
    numbers = [[cohorts.add_table(0, own[:-1] / (own[-1] or 1)) for own in virus] for virus in cumulative]
    return Community(
        np.rint(cumulative[:, :, -1].take(row, axis=1) * highest**2 * SLOTS).astype(np.int64),
        cohorts.finish(),
        np.array(numbers, np.uint32).take(row, axis=1),
        shares,
        mixing.starts,
        mixing.in_district,
        mixing.sociability / highest,
        mixing.key,
        population.by_age,
        population.district_starts,
    )


@helper
def community_key(key: Key) -> Key:
    """From a carrier's key for the day's contacts, that of their contacts in the community."""
    return subkey(key, 0)


@helper
def draw_rank(community: Community, c: np.record, key: Key) -> tuple[int, float]:
    """Where in `by_age` to find someone whom this carrier meets, and their cohort's share."""
    cohort = draw_days(community.cohorts, community.distribution[c.virus, c.age_class], first_uniform(key))
    starts = community.starts[np.uint32(cohort)]
    first, last = starts[0], starts[starts.size - 1]
    if community.in_district > 0 and first_uniform(subkey(key, 1)) < community.in_district:
        low, high = 0, starts.size - 1
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if community.district_starts[middle] <= c.person else (low, middle)
        if starts[low] < starts[high]:  # or else the district has nobody of that age
            first, last = starts[low], starts[high]
    return first + int(second_uniform(key) * (last - first)), community.shares[c.virus, np.uint32(cohort)]


@helper
def sociability(community: Community, person: int) -> float:
    """The factor on this person's number of contacts in the community."""
    levels = community.sociability
    if levels.size == 1:
        return 1.0
    return levels[np.uint32(first_uniform(subkey(community.key, person)) * levels.size)]
