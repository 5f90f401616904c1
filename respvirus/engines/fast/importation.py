"""Finds a day's exposures to infection from outside the city."""

import numpy as np

from respvirus.compute.jit import kernel, prefetch
from respvirus.compute.keys import first_uniform, second_uniform, subkey
from respvirus.engines.fast.tables import Rules
from respvirus.engines.fast.today import Today
from respvirus.engines.fast.transmission import vulnerability
from respvirus.state.levers import SUSCEPTIBILITY
from respvirus.state.people import PeopleState


@kernel
def find_imported(
    viruses: np.ndarray,
    chances: np.ndarray,
    keys: np.ndarray,
    by_age: np.ndarray,
    group_ages: np.ndarray,
    group_of_class: np.ndarray,
    people: PeopleState,
    rules: Rules,
    today: Today,
    exposures: np.ndarray,
) -> int:
    """Exposures to these `viruses`, with `chances` by virus and age group; counted as by `find_exposures`.

    Before the first day they are last season's carriers, to whom immunity does not apply.
    """
    found = 0
    for virus in viruses:
        most = 1.0
        for profile in range(today.factors.shape[0]):
            most = max(most, today.factors[profile, virus, SUSCEPTIBILITY])
        for group in range(chances.shape[1]):
            chance = chances[virus, group]
            bound = min(chance * most, 1.0)
            stream = subkey(subkey(keys[virus], today.day), group)
            first, index = found, group_ages[group, 0] - 1.0
            while bound > 0:
                key = subkey(stream, index + 1)
                index += 1 + np.floor(np.log1p(-first_uniform(key)) / np.log1p(-bound))
                if index >= group_ages[group, 1]:
                    break
                exposure = exposures[min(found, exposures.size - 1)]
                exposure.rank, exposure.person = key, index
                prefetch(by_age, int(index))
                found += 1
            if found >= exposures.size:
                return found + 1
            last, found = found, first
            for i in range(first, last):
                exposures[i].person = by_age[exposures[i].person]
                prefetch(people.records, exposures[i].person)
            for i in range(first, last):
                key, person = exposures[i].rank, exposures[i].person
                record = people.records[person]
                if record.free_on <= today.day and group_of_class[record.age_class] == group:
                    factor = vulnerability(people, person, virus, rules, today) if today.day >= 0 else 1.0
                    exposure = exposures[found]
                    exposure.rank, exposure.person, exposure.source = subkey(key, 1), person, -1
                    exposure.interval, exposure.virus, exposure.setting = 0, virus, today.importation
                    found += second_uniform(key) * bound < chance * factor
    return found
