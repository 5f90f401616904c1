"""Seasons that differ as real ones do. Identical seasons would show nothing but the season."""

from dataclasses import replace
from functools import partial

import numpy as np

import respvirus as rv
from respvirus.config.definitions import blaming, spelled
from respvirus.executor import open_executor
from respvirus.io import InputError
from respvirus.io.progress import progress
from respvirus.recording.replicate import Replicate
from scenarios.interactions.reading import FEWEST_WEEKS
from scenarios.interactions.series import Series

PARAMETERS = "abm-ari"  # the model on which the method was chosen and measured
AGENTS, SEASONS = 100_000, 100
STRENGTH = 0.1  # standard deviation of a virus's log transmissibility, from season to season
TIMING = 0.1  # and from quarter to quarter within one
WEATHER = 3.0  # of a week's mean temperature, in °C
QUARTER = 13  # weeks


def usual_scenario() -> rv.Scenario:
    """The seasons of the study and of its benchmark, whatever the simulator's defaults."""
    return rv.Scenario(parameters=PARAMETERS, agents=AGENTS, replicates=SEASONS, days=365)


def plant(scenario: rv.Scenario, parent: str, child: str, protection: float) -> rv.Scenario:
    """The scenario in which recovery from `parent` lowers the chance of catching `child`."""
    viruses = {virus.name: virus for virus in scenario.viruses}
    with blaming("plant"):
        parent, child = (spelled(name, viruses, "virus") for name in (parent, child))
    return scenario.replace(
        virus={parent: {"protects_against": {**viruses[parent].protects_against, child: protection}}}
    )


def simulate(scenario: rv.Scenario, workers: int | None = None, scheduler: str | None = None) -> Series:
    """The scenario's replicates, each with its own weather and its own strength and timing of each virus."""
    if scenario.days < 7 * FEWEST_WEEKS:
        raise InputError(f"days: {scenario.days} is too few to learn from. Give {7 * FEWEST_WEEKS} or more.")
    replicates = range(1, scenario.replicates + 1)
    with open_executor(workers, scheduler) as executor:
        finished = executor.map(partial(_replicate, scenario), replicates)
        runs = dict(next(finished) for _ in progress(replicates, "Simulating", "run"))
    results, warmth = zip(*(runs[index] for index in sorted(runs)), strict=True)
    series = Series.of(rv.Results(scenario, results, {}))
    return replace(series, drivers={**series.drivers, "temperature": series.drivers["temperature"] + warmth})


def _replicate(scenario: rv.Scenario, replicate: int) -> tuple[Replicate, np.ndarray]:
    model = rv.CityModel(scenario, replicate=replicate, threads=1)
    rng = np.random.default_rng([scenario.seed, replicate])
    viruses, warmth = model.viruses.values(), rng.normal(0, WEATHER, scenario.days // 7)
    usual = np.array([virus.transmissibility for virus in viruses])
    for week, degrees in enumerate(warmth):
        if week % (4 * QUARTER) == 0:
            strengths = usual * rng.lognormal(0, STRENGTH, len(viruses))
        if week % QUARTER == 0:
            for virus, value in zip(viruses, strengths * rng.lognormal(0, TIMING, len(viruses)), strict=True):
                virus.transmissibility = float(value)
        for _ in range(7):
            model.today.degrees += degrees
            model.step()
    results = model.results()
    model.close()
    return results.replicates[0], warmth
