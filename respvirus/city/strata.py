"""The age bands in which a run counts: the coarsest that every age group in use is made of."""

from typing import NamedTuple

import numpy as np

from respvirus.city.definition import City
from respvirus.config.ages import index_by_class


class Strata(NamedTuple):
    of_age: np.ndarray  # the stratum of each age
    result_group: np.ndarray  # each stratum's position in the city's `age_groups`
    parameter_group: np.ndarray  # and in its `parameter_age_groups`


def strata(city: City) -> Strata:
    groups = np.stack([index_by_class(city.age_groups), index_by_class(city.parameter_age_groups)])
    distinct, of_age = np.unique(np.vstack([groups, *city.further_bands]), axis=1, return_inverse=True)
    return Strata(of_age.ravel(), distinct[0], distinct[1])
