"""The synthetic population that both engines share."""

import hashlib
import logging

import numpy as np

from respvirus.city import City
from respvirus.compute import cache
from respvirus.compute.fingerprint import code_digest
from respvirus.compute.jit import Threads
from respvirus.compute.machine import cores
from respvirus.config.definitions import blaming
from respvirus.population.arrays import Population
from respvirus.population.births import with_unborn
from respvirus.population.builder import build

__all__ = ["Population", "populate"]

CACHED_FROM = 200_000  # agents; fewer are built in a moment

_OF_GROUPS = {"attendance", "links", "group_size", "institutions"}
_SHAPING = {
    **dict.fromkeys(["population_seed", "households", "age_sex", "families", "immunoglobulin"], True),
    "settings": {"__all__": _OF_GROUPS},
}


def population_key(city: City, agents: int, *, births: bool = False) -> str:
    """A digest of all that shapes a population, the builder's own code included."""
    code = code_digest(__name__)
    shape = city.model_dump_json(include=_SHAPING)  # type: ignore[arg-type]
    return hashlib.sha256(f"{code} {np.__version__} {agents} {births} {shape}".encode()).hexdigest()[:20]


def populate(
    city: City, agents: int | None = None, *, births: bool = False, threads: int | None = None
) -> Population:
    """Build a city's people. Large populations come from the cache.

    Args:
        city: Its definition.
        agents: The size of a sample; by default everyone.
        births: Whether to add places for a year's babies, as a run with `ageing` needs.
        threads: By default, one for each core.
    """
    agents = agents or city.people
    key = population_key(city, agents, births=births)
    if agents >= CACHED_FROM and (arrays := cache.load(key)):
        return Population(**arrays)
    with blaming(city.file):
        population = build(city, agents, Threads(threads or cores()))
    if births:
        population = with_unborn(population, city)
    if agents >= CACHED_FROM:
        try:
            cache.store(key, population.arrays(), {"city": city.name, "agents": population.living})
        except OSError as error:
            logging.getLogger(__name__).warning(
                "The population is not cached, as %s cannot be written: %s", cache.folder(), error
            )
            return population
        if arrays := cache.load(key):
            return Population(**arrays)
    return population
