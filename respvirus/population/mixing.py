"""Who meets whom in the community of one population. Both engines draw from these tables."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from respvirus.city import City
from respvirus.city.immunoglobulin import LEVELS
from respvirus.compute.keys import name_key
from respvirus.config.ages import AGES
from respvirus.config.distributions import gamma_levels
from respvirus.population.arrays import Population

SOCIABILITY_LEVELS = 16


class Mixing(NamedTuple):
    """People are drawn by cohort: first the unborn, and then each year of the census's ages.

    A draw that falls on someone unborn or dead comes to nothing, so the rates among the living hold.
    """

    draws: np.ndarray  # a day, by the whole years of the one who goes out, and the cohort met
    starts: np.ndarray  # in `by_age`, by cohort and district; the last column ends the cohort
    lowest_ig: np.ndarray  # by cohort, to bound its susceptibility
    in_district: float
    sociability: np.ndarray  # equally likely factors on both sides of a meeting, with mean 1
    key: np.uint64  # gives each person's

    @classmethod
    def of(cls, city: City, population: Population) -> "Mixing":
        community, edges = city.community, np.append(0, population.age_starts)
        rates = community.matrix.pair_rates(np.diff(population.age_starts))
        districts = population.district_starts.astype(np.int32)
        starts = [
            first + np.searchsorted(population.by_age[first:last], districts)
            for first, last in pairwise(edges)
        ]
        lowest_ig = np.full(AGES, LEVELS - 1, np.uint8)
        np.minimum.at(lowest_ig, population.age, population.ig)
        shape = community.variation**-2 if community.variation else None
        return cls(
            np.column_stack([rates[:, 0], rates]) * np.diff(edges),
            np.array(starts),
            np.append(lowest_ig[0], lowest_ig),  # the unborn have age 0
            community.in_district if districts.size > 2 else 0.0,
            gamma_levels(shape, SOCIABILITY_LEVELS),
            name_key(city.population_seed, "sociability"),
        )
