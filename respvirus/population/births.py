"""Spare places, beside their mothers, for the babies who will be born during a year."""

from dataclasses import replace

import numpy as np

from respvirus.city import City
from respvirus.population.arrays import LINKS, Population

AT_ONCE = 1 << 22  # contacts that are renumbered together, to spare memory


def with_unborn(p: Population, city: City) -> Population:
    """The same people, and as many unborn as there are under one year old. They come first in `by_age`."""
    rng = np.random.default_rng([city.population_seed, 1])
    mothers = _choose_mothers(p, city, rng)
    ends = mothers + p.links["housemates"][mothers] + 1  # each baby comes last in its household
    babies = (ends + np.arange(ends.size)).astype(np.int32)
    renumbered = np.delete(np.arange(len(p) + ends.size, dtype=np.int32), babies)
    male = rng.random(ends.size) < 0.5
    ig = city.immunoglobulin.draw(male, np.zeros(ends.size, np.uint8), rng)

    own = np.zeros(ends.size, LINKS)
    own["position"] = own["housemates"] = ends - mothers
    own["lowest_ig_at_home"] = np.minimum(p.links["lowest_ig_at_home"][mothers], p.ig[mothers])
    own["youngest_at_home"] = np.minimum(p.links["youngest_at_home"][mothers], p.age[mothers])
    links, family = np.insert(p.links, ends, own), renumbered[p.household_of(mothers)]
    links["housemates"][family] += 1
    links["youngest_at_home"][family] = 0
    lowest = links["lowest_ig_at_home"]
    lowest[family] = np.minimum(lowest[family], np.repeat(ig, ends - mothers))

    contacts = np.empty_like(p.contacts)
    for first in range(0, contacts.size, AT_ONCE):
        contacts[first : first + AT_ONCE] = renumbered[p.contacts[first : first + AT_ONCE]]
    values = {"age": 0, "male": male, "ig": ig, "setting": len(city.settings), "teacher": 0, "group": -1}
    return replace(
        p,
        **{name: np.insert(getattr(p, name), ends, value) for name, value in values.items()},
        links=links,
        contacts=contacts,
        members=renumbered[p.members],
        by_age=np.concatenate([babies, renumbered[p.by_age]]),
        age_starts=p.age_starts + ends.size,
        district_starts=p.district_starts + np.searchsorted(ends, p.district_starts, side="right"),
    )


def _choose_mothers(p: Population, city: City, rng: np.random.Generator) -> np.ndarray:
    """Households' first adults, in order: women near the usual age, and others only if those run out."""
    heads = np.flatnonzero(p.links["position"] == 0)
    families = city.families
    fertility = np.exp(-(((p.age[heads] - families.mother_older_by) / families.mother_sd) ** 2) / 2)
    waits = rng.exponential(size=heads.size) / (fertility * ~p.male[heads] + 1e-12)
    return np.sort(heads[np.argsort(waits)[: p.aged(range(1)).size]])
