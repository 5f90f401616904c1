"""Finds the transmissibility that gives a virus the basic reproduction number asked for.

Households and classes run out of people to infect, so no formula gives it; short pilot runs do.
"""

import copy
import datetime as dt
import math

import numpy as np

from respvirus.config.definitions import blaming
from respvirus.io.progress import progress
from respvirus.model import CityModel
from respvirus.population import Population, populate
from respvirus.recording.history import EARLY_SHARE
from respvirus.scenario import MOST_DAYS, Scenario
from respvirus.viruses import Virus

PILOT_SIZE = 1_000_000
PILOT_RUNS = (1, 1, 1, 1, 2, 3, 6)  # at each step, as the search closes in
HIGHEST = 1e4  # by which every contact transmits


def solve(scenario: Scenario, virus: Virus) -> float:
    """For the virus alone and without interventions, in the calendar and weather of its first four weeks."""
    # The page keeps the answer by what is read here: see Plan._transmissibility.
    target = virus.reproduction_number or 0.0
    if not target:
        return 0.0
    unused = {"monthly": [scenario.city.temperature_scale.zero] * 12}
    city = scenario.city.replace(size=PILOT_SIZE, previous_season="none", temperature=unused)
    population = populate(city)
    pilot = Scenario(
        city=city,
        parameters={
            "duration": scenario.parameters.duration,
            "importation": dict.fromkeys(city.parameter_age_groups, 0),
        },
        viruses=["RV"],
    )
    arrivals = [
        entry.date for entry in scenario.introductions if entry.virus.casefold() == virus.name.casefold()
    ]
    arrival = min(arrivals, default=city.start)

    def realised(transmissibility: float, seeds: range) -> float:
        trial = copy.deepcopy(virus)
        trial.reproduction_number, trial.protects_against, trial.transmissibility = None, {}, transmissibility
        trials = pilot.replace(viruses=[trial])
        counts = [_early_counts(trials, scenario, population, arrival, target, seed) for seed in seeds]
        secondary, infections = np.sum(counts, axis=0)
        return max(secondary, 1) / max(infections, 1) if infections else 1e-3

    # Newton's method on the logarithms. R0 grows at most in proportion, and ever more slowly.
    x, slope, previous, seed = 0.0, 0.8, None, 0
    with blaming(scenario.file, virus.name, "reproduction_number"):
        for runs in progress(PILOT_RUNS, f"Finding {virus.name}'s transmissibility", "step"):
            for _ in range(12):
                error = math.log(realised(math.exp(x), range(seed, seed := seed + runs)) / target)
                if previous and abs(x - previous[0]) > 0.2:
                    slope = min(max((error - previous[1]) / (x - previous[0]), 0.1), 1.0)
                if error < 0 and x >= math.log(HIGHEST):
                    raise ValueError(
                        f"{target:g} is out of reach: if every contact transmitted, it would be about "
                        f"{target * math.exp(error):.1f}. Lower it, or give the city's settings more `links`."
                    )
                previous, x = (x, error), min(x - min(max(error / slope, -2.5), 2.5), math.log(HIGHEST))
                if abs(error) < 0.1:
                    break
    return math.exp(x)


def _early_counts(
    pilot: Scenario, real: Scenario, population: Population, arrival: dt.date, target: float, seed: int
) -> tuple[int, int]:
    model = CityModel(pilot, replicate=seed + 1, population=population)
    # So many that the early phase lasts about four generations.
    first = max(round(EARLY_SHARE * len(population) / sum(target**g for g in range(5))), 5)
    model.infect(model.rng.choice(len(population), first, replace=False), pilot.viruses[0].name)
    while model.day < MOST_DAYS:
        for _ in range(7):
            date = arrival + dt.timedelta(model.day % 28)
            model.today.degrees = real.city.temperature.on(min(date, real.date(real.days - 1)))
            model.today.open.update({name: real.city.is_open(name, date) for name in real.city.settings})
            model.step()
        if counts := model.history.finish(1, model.engine.carriers()).early_counts(0):
            return counts
    return 0, 0
