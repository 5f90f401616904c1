"""From a city's definition to its population."""

import numpy as np

from respvirus.city import City
from respvirus.compute.jit import Threads, kernel
from respvirus.config.ages import AGES
from respvirus.io.progress import announce_compilation, progress
from respvirus.population import households
from respvirus.population.arrays import LINKS, Population
from respvirus.population.graphs import link_groups
from respvirus.population.groups import form_groups

HOUSEHOLDS_AT_ONCE = 100_000  # small enough to stay in the processor's cache


def build(city: City, agents: int, threads: Threads) -> Population:
    """The same for a city and a number of agents, on any number of threads."""
    rng = np.random.default_rng(city.population_seed)
    size, children, by_district = households.lay_out(city.households, agents, rng)
    people = int(by_district.sum())
    if not people:
        raise ValueError(f"no household is small enough for {agents} people. Make the city larger.")
    male, links = np.empty(people, bool), np.zeros(people, LINKS)
    age, ig, setting = (np.empty(people, np.uint8) for _ in range(3))

    parts = np.array_split(np.arange(size.size, dtype=np.int32), -(-size.size // HOUSEHOLDS_AT_ONCE))
    starts = np.cumsum([0, *(int(size[part].sum()) for part in parts)])
    streams = rng.spawn(len(parts))

    def settle(index: int) -> np.ndarray:
        part, own, span = parts[index], streams[index], slice(*starts[index : index + 2])
        male[span], age[span] = households.fill(city, size[part], children[part], own)
        ig[span] = city.immunoglobulin.draw(male[span], age[span], own)
        setting[span] = _choose_settings(city, male[span], age[span], own)
        families = city.families
        _link_households(
            size[part], age[span], ig[span], setting[span], links[span], len(city.settings),
            families.adult_age, families.carer_stays_home_under, families.carer_takes_leave_under,
        )  # fmt: skip
        return np.bincount(age[span], minlength=AGES)

    with announce_compilation("the population builder"):
        counts, at_once = np.zeros(AGES, np.int64), 4 * threads.count
        for first in progress(range(0, len(parts), at_once), "Building the city", "step"):
            counts += np.sum(threads.map(settle, range(len(parts))[first : first + at_once]), axis=0)
        district_starts = np.cumsum([0, *by_district])
        groups, members, teacher = form_groups(city, age, links["position"], setting, district_starts, rng)
        contacts = link_groups(city, groups, members, ig, links, threads)
        age_starts, by_age = np.cumsum(np.append(0, counts)), np.empty(people, np.int32)
        _sort_by_age(age, age_starts.copy(), by_age)
    group = np.full(people, -1, np.int32)
    group[members] = np.repeat(np.arange(groups.size, dtype=np.int32), groups["size"] + groups["teachers"])
    return Population(
        age,
        male,
        ig,
        setting,
        teacher,
        group,
        links,
        contacts,
        groups,
        members,
        by_age,
        age_starts,
        district_starts,
    )


def _choose_settings(city: City, male: np.ndarray, age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cell, draw = male * np.int16(AGES) + age, rng.random(age.size)
    choice, passed = np.zeros(age.size, np.uint8), np.zeros(2 * AGES)
    for setting in city.settings.values():
        passed += setting.chances().ravel()
        choice += draw >= passed[cell]
    return choice


@kernel
def _link_households(
    sizes: np.ndarray,
    age: np.ndarray,
    ig: np.ndarray,
    setting: np.ndarray,
    links: np.ndarray,
    nowhere: int,
    adult_age: int,
    stays_home_under: int,
    takes_leave_under: int,
) -> None:
    """Fill in the household's part of `links`, and keep at home the carers who must stay there."""
    carer = 0
    for size in sizes:
        adult_at_home = False
        for person in range(carer, carer + size):
            if setting[person] == nowhere and age[person] < min(stays_home_under, adult_age):
                setting[carer] = nowhere
                adult_at_home = True
            adult_at_home |= setting[person] == nowhere and age[person] >= adult_age
        for person in range(carer, carer + size):
            own = links[person]
            own.position, own.housemates = person - carer, size - 1
            own.needs_carer = age[person] < min(takes_leave_under, adult_age) and not adult_at_home
            own.lowest_ig_at_home, own.youngest_at_home = 255, AGES - 1
            for other in range(carer, carer + size):
                if other != person:
                    own.lowest_ig_at_home = min(own.lowest_ig_at_home, ig[other])
                    own.youngest_at_home = min(own.youngest_at_home, age[other])
        carer += size


@kernel
def _sort_by_age(age: np.ndarray, cursor: np.ndarray, by_age: np.ndarray) -> None:
    for person in range(age.size):
        by_age[cursor[age[person]]] = person
        cursor[age[person]] += 1
