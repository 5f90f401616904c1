"""A search of its own for the few people whom a risk group makes much more susceptible.

Candidates are drawn as if everyone were the most susceptible, so those few would multiply the work for all.
Instead the usual search sees them as immune, and a second one sees everyone else as immune and looks only
where they are. Each contact is judged in exactly one of the two.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from respvirus.compute.jit import kernel, prefetch, zero
from respvirus.compute.keys import name_key
from respvirus.engines.fast.community import Community, tabulate_community
from respvirus.engines.fast.tables import Rules
from respvirus.engines.fast.today import Today
from respvirus.population import Population
from respvirus.population.mixing import Mixing
from respvirus.processes.risk_groups import RiskGroups
from respvirus.state.levers import SUSCEPTIBILITY, Levers

if TYPE_CHECKING:
    from respvirus.engines.fast.engine import FastEngine

LEAST_FACTOR, LARGEST_SHARE = 2, 0.1  # beyond these, one search is as quick as two
AT_HOME, IN_GROUP = 1, 2  # bits: where someone meets one of the few
OTHER_NUMBERS = name_key("the most susceptible")


class Few(NamedTuple):
    """Those who are in such a group, or may grow into one during this census year."""

    groups: list[str]
    near: np.ndarray  # for each of all people, where they meet one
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
            near,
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

    def searches(self, carriers: np.ndarray, today: Today) -> Iterator[tuple[np.ndarray, Today]]:
        """The carriers and the day to search with: at home and in collectives, and then in the community."""
        today = today._replace(contact_key=today.contact_key ^ OTHER_NUMBERS)
        near = np.empty(carriers.size + 1, carriers.dtype)
        yield near[: _choose(carriers, self.near, near)], today._replace(is_mixing=False)
        if today.is_mixing:
            bounds = np.zeros_like(today.bounds)
            bounds[:, today.community] = today.bounds[:, today.community]
            yield carriers, today._replace(bounds=bounds)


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
def _choose(carriers: np.ndarray, near: np.ndarray, chosen: np.ndarray) -> int:
    count = zero()
    for i in range(carriers.size):
        prefetch(near, carriers[min(i + 32, carriers.size - 1)].person)
        where = near[np.uint32(carriers[i].person)]
        if where:
            chosen[count] = carriers[i]
            c = chosen[count]
            c.housemates = c.housemates if where & AT_HOME else 0
            c.degree = c.degree if where & IN_GROUP else 0
            count += 1
    return count
