"""The contacts that a synthetic population makes, counted as a survey would count them."""

import datetime as dt
from collections.abc import Sequence

import numpy as np

from respvirus.city import City
from respvirus.config.ages import AGES, FIRST_CLASS, index_by_class
from respvirus.population.arrays import Population


def contact_matrices(city: City, people: Population, ages: Sequence[str], days: int) -> dict[str, np.ndarray]:
    """Mean contacts a day while nobody is ill, by the age range of a person and of their contact.

    The keys are a survey's: home, school (every setting with institutions), work (every other setting) and
    other (the community). The mean is over the first `days` days, whether settings are open or not.
    """
    band_of_age = index_by_class(ages)[FIRST_CLASS[:-1]]
    band, size, household = band_of_age[people.age], len(ages), people.household
    members = np.bincount(household * size + band, minlength=(household[-1] + 1) * size).reshape(-1, size)
    counts = members.sum(axis=0)
    pairs = {"home": members.T.astype(float) @ members - np.diag(counts)}
    pairs |= {name: np.zeros((size, size)) for name in ("school", "work")}

    dates = [city.start + dt.timedelta(day) for day in range(days)]
    for code, (name, setting) in enumerate(city.settings.items()):
        own = np.flatnonzero(people.setting == code)
        one, other = np.repeat(own, people.links["degree"][own]), people.contacts_of(own)
        chances = np.prod(
            [np.where(people.teacher[side], 1, 1 - setting.skipping) for side in (one, other)], 0
        )
        if setting.lectures:
            chances[people.group[one] != people.group[other]] *= setting.lectures.chance
        met = np.bincount(band[one] * size + band[other], chances, size**2).reshape(size, size)
        is_open = np.mean([city.is_open(name, date) for date in dates])
        pairs["school" if setting.institutions else "work"] += met * is_open

    by_year = np.bincount(people.age, minlength=AGES)
    in_band = np.eye(size)[band_of_age] * by_year[:, None]
    pairs["other"] = in_band.T @ city.community.matrix.pair_rates(by_year) @ in_band
    return {name: met / np.maximum(counts, 1)[:, None] for name, met in pairs.items()}
