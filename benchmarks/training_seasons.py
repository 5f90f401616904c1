"""What the agent model's seasons add to the compartmental model's, as the forecaster's training data.

python benchmarks/training_seasons.py [--cities N] [--agents N] [--seeds N]

Each source trains a small forecaster, which is scored on data that the design may see: FluSight's 2023/24,
and the back-tests' earlier seasons, each with no past. Scores are ratios to the flat baseline's WIS. The
agent model runs with its defaults, whatever they are.
"""

import datetime as dt
import time
from argparse import ArgumentParser
from functools import partial

import flusight
import numpy as np
import pandas as pd
from reference import SHARED, place_moscows_tables

import respvirus as rv
from calibration.forecasting.compartments import YEARS, compartmental
from calibration.forecasting.features import Panel
from calibration.forecasting.scores import HORIZON, LEVELS, flat_baseline, weighted_interval_score
from calibration.forecasting.surveillance import Systems
from calibration.forecasting.training import Effort, train
from scenarios import back_test

AGES = ["0-4", "5-9", "10-14", "15-24", "25-39", "40-54", "55-64", "65+"]
EFFORT = Effort(systems=2400, rounds=150)


def city_years(number: int, agents: int) -> pd.DataFrame:
    """Weekly cases, with a column for each virus and age, in a city with its own climate and viruses."""
    rng, usual = np.random.default_rng(number), rv.Scenario()
    months = np.cos(2 * np.pi * (np.arange(12) - rng.normal(6.1, 0.3)) / 12)
    climate = {"monthly": (rng.uniform(4, 11) + rng.uniform(9, 14) * months).tolist()}
    city = {"size": agents, "age_groups": AGES, "temperature": climate, "population_seed": number}
    model = rv.CityModel(usual.replace(city=city, days=364 * YEARS, seed=number), threads=1)
    given = {name: virus.transmissibility * rng.lognormal(0.05, 0.1) for name, virus in model.viruses.items()}
    for _ in range(YEARS):
        for name, virus in model.viruses.items():
            virus.transmissibility = given[name] * rng.lognormal(0, 0.15 if name.startswith("Flu") else 0.04)
        model.run_for(364)
    weekly = model.results().weekly()
    model.close()
    return weekly.pivot(index="week", columns=["virus", "age_group"], values="cases").sort_index(axis=1)


def agent_model(runs: list[pd.DataFrame], count: int, rng: np.random.Generator) -> Systems:
    """Each system counts influenza, or all causes. It takes each virus from another run."""
    viruses = runs[0].columns.unique("virus")
    cases = np.array([[run[virus].to_numpy("f4").T for virus in viruses] for run in runs])
    syndrome, incidence = rng.random(count) < 0.5, np.full((count, *cases.shape[2:]), 0.5)
    for v, virus in enumerate(viruses):
        weights = rng.lognormal(0, 0.5, count) * (syndrome | virus.startswith("Flu"))
        incidence += weights[:, None, None] * cases[rng.integers(len(runs), size=count), v]
    days = rng.uniform(6, 13, (count, 1)) + 7 * np.arange(incidence.shape[2])  # with a delay in reporting
    return Systems(incidence, days, syndrome, np.zeros(count, bool))


def both(runs: list[pd.DataFrame], count: int, rng: np.random.Generator) -> Systems:
    """A third from the agent model."""
    parts = compartmental(count - count // 3, rng), agent_model(runs, count // 3, rng)
    return Systems(*map(np.concatenate, zip(*parts, strict=True)))


def quantiles(forecaster, seen: np.ndarray, first: dt.date, syndrome: float) -> np.ndarray:
    """By level, horizon and series, from counts by week and series."""
    counts = np.pad(seen.T.astype(float), [(0, 0), (0, HORIZON)], constant_values=np.nan)
    paths = forecaster.paths(Panel.of(counts, first, syndrome=syndrome), HORIZON)
    return np.quantile(paths, LEVELS, axis=0).swapaxes(1, 2)


def on_flusight(forecaster, vintages: pd.DataFrame, baseline: pd.DataFrame) -> float:
    tables = []
    for date, rows in vintages.groupby("reference_date"):
        seen = rows.pivot(index="date", columns="location", values="value")
        found = quantiles(forecaster, seen.to_numpy(), dt.date.fromisoformat(seen.index[0]), np.nan)
        tasks = pd.MultiIndex.from_product([[date], seen.columns, range(HORIZON)])
        tables.append(pd.DataFrame(found.T.reshape(len(tasks), -1), tasks))
    return flusight.scored(pd.concat(tables), baseline)["wis"].sum() / baseline["wis"].sum()


def on_seasons(forecaster, seasons: list[np.ndarray]) -> float:
    scores = np.zeros(2)
    for number, season in enumerate(seasons):
        others = np.delete(seasons, number, axis=0)
        for week in range(9 + number % 3, 49, 3):
            found = (
                quantiles(forecaster, season[:week], dt.date(2021, 8, 9), 1),
                flat_baseline(season[:week], others),
            )
            scores += [weighted_interval_score(own, season[week : week + HORIZON]).sum() for own in found]
    return scores[0] / scores[1]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    for option, default in {"--cities": 24, "--agents": 60_000, "--seeds": 1}.items():
        parser.add_argument(option, type=int, default=default, metavar="N")
    arguments = parser.parse_args()
    place_moscows_tables()
    baseline = flusight.entrants("2023/24").query("model == @flusight.BASELINE")
    vintages = flusight.vintages().query("reference_date < '2024-08-01'")
    abroad = {
        "Germany": (back_test.german_cases(SHARED / "surveillance/germany")[1], back_test.GERMAN_PAST),
        "United States": (
            back_test.american_cases(SHARED / "surveillance/usa/ILINet.csv"),
            back_test.AMERICAN_PAST,
        ),
    }
    places = {"Moscow": [back_test.all_causes(year).to_numpy() for year in back_test.MOSCOW_PAST]}
    for place, (cases, years) in abroad.items():
        places[place] = [back_test.from_august(cases, year).to_numpy() for year in years]

    start = time.process_time()
    runs = [city_years(number, arguments.agents) for number in range(arguments.cities)]
    print(
        f"{YEARS * len(runs)} seasons of the agent model took {time.process_time() - start:.0f} core-seconds."
    )
    sources = {
        "compartmental": compartmental,
        "agents": partial(agent_model, runs),
        "both": partial(both, runs),
    }
    rows = {}
    for name, source in sources.items():
        for seed in range(arguments.seeds):
            forecaster = train(source, EFFORT, seed)
            rows[name, seed] = {"FluSight": on_flusight(forecaster, vintages, baseline)}
            rows[name, seed] |= {place: on_seasons(forecaster, seasons) for place, seasons in places.items()}
    print(pd.DataFrame(rows).T.rename_axis(["source", "seed"]).round(3).to_string())
