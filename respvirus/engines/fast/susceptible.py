"""A search of its own for the few people whom a risk group makes much more susceptible.

Candidates are drawn as if everyone were the most susceptible, so those few would multiply the work for all.
Instead the usual search sees them as immune, and a second one sees everyone else as immune and looks only
where they are. Each contact is judged in exactly one of the two.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from respvirus.compute.jit import kernel, prefetch, zero
from respvirus.compute.keys import Key, first_uniform, name_key, subkey
from respvirus.engines.fast.community import SLOTS, Community, community_key, tabulate_community
from respvirus.engines.fast.tables import Rules
from respvirus.engines.fast.today import Today
from respvirus.population import Population
from respvirus.population.mixing import Mixing
from respvirus.processes.risk_groups import RiskGroups
from respvirus.state.levers import SUSCEPTIBILITY, Levers
from respvirus.state.people import pack_counts

if TYPE_CHECKING:
    from respvirus.engines.fast.engine import FastEngine

LEAST_FACTOR, LARGEST_SHARE = 2, 0.1  # beyond these, one search is as quick as two
AT_HOME, IN_GROUP = 1, 2  # bits: where someone meets one of the few
AHEAD = 32  # carriers between a prefetch and its use
OTHER_NUMBERS = name_key("the most susceptible")


class Few(NamedTuple):
    """Those who are in such a group, or may grow into one during this census year."""

    groups: list[str]
    near: np.ndarray  # for each of all people, where they meet one; in two bits, so that it fits the cache
    by_age: np.ndarray
    group_ages: np.ndarray  # the ends of each parameter age group in `by_age`
    community: Community

    @classmethod
    def of(cls, engine: "FastEngine", risk_groups: RiskGroups) -> "Few | None":
        """None if there are none, or too many."""
        population = engine.population
        names = risk_groups.raising_susceptibility(LEAST_FACTOR)
        if not names or (is_one := risk_groups.within_a_year(names)).mean() > LARGEST_SHARE:
            return None
        people, ranks = np.flatnonzero(is_one), np.flatnonzero(is_one[population.by_age])
        near = np.zeros(is_one.size, np.uint8)
        near[population.household_of(people)] = AT_HOME
        near[population.contacts_of(people)] |= IN_GROUP
        community = _community(engine.mixing, population, ranks, engine.rules)
        return cls(
            names,
            pack_counts(near[None])[0],
            _frozen(population.by_age[ranks]),
            np.searchsorted(ranks, engine.group_ages),
            community,
        )

    def factors(self, levers: Levers, risk_groups: RiskGroups) -> tuple[np.ndarray, np.ndarray]:
        """The levers' factors, as the usual search sees them and as the second does."""
        is_one = levers.having(
            [risk_groups.handles[name] for name in self.groups if name in risk_groups.handles]
        )
        usual, own = levers.factors.copy(), levers.factors.copy()
        usual[is_one, :, SUSCEPTIBILITY] = own[~is_one, :, SUSCEPTIBILITY] = 0
        return usual, own

    def search(self, carriers: np.ndarray, rules: Rules, today: Today) -> tuple[np.ndarray, Today]:
        """The carriers who may infect one of the few today, and the day to search with."""
        today = today._replace(contact_key=today.contact_key ^ OTHER_NUMBERS)
        loads = rules.by_age["load"] * rules.shedding.max() * rules.spreading.max(initial=1)
        outside = (loads * self.community.slots / SLOTS * today.bounds[:, today.community, :1]).max()
        chosen = np.empty(carriers.size + 1, carriers.dtype)
        return chosen[: _choose(carriers, self.near, today.contact_key, outside, chosen)], today


def _community(mixing: Mixing | None, population: Population, ranks: np.ndarray, rules: Rules) -> Community:
    """Of the people with these ranks alone; but where contacts keep to districts, of everyone."""
    if mixing is None or mixing.in_district:
        return tabulate_community(mixing, population, rules)
    starts = np.searchsorted(ranks, mixing.starts)
    own, everyone = (ends[:, -1] - ends[:, 0] for ends in (starts, mixing.starts))
    mixing = mixing._replace(draws=mixing.draws * own / np.maximum(everyone, 1), starts=starts)
    return tabulate_community(mixing, population, rules)._replace(by_age=_frozen(population.by_age[ranks]))


def _frozen(array: np.ndarray) -> np.ndarray:
    """Read-only like the population's arrays, or else the kernels would be compiled a second time."""
    array.flags.writeable = False
    return array


@kernel
def _choose(carriers: np.ndarray, near: np.ndarray, key: Key, outside: float, chosen: np.ndarray) -> int:
    """No carrier expects more than `outside` candidates in the community."""
    count = zero()
    for i in range(np.uint64(carriers.size)):
        prefetch(near, carriers[np.minimum(i + np.uint64(AHEAD), np.uint64(carriers.size - 1))].person >> 2)
        person = np.uint32(carriers[i].person)
        where = near[person >> 2] >> 2 * (person & 3) & 3
        if (where > 0) | (first_uniform(community_key(subkey(key, person))) < outside):
            chosen[count] = carriers[i]
            c = chosen[count]
            c.housemates, c.degree = c.housemates * (where & AT_HOME), c.degree * (where >= IN_GROUP)
            count += 1
    return count
