"""`calibrate`, `sensitivity` and `forecast` in a small town, so that the engine hides little."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

TOWN = 'city = { size = 5000, start = 2005-08-01, previous_season = "none" }\n'
PARENTS = ["FluA", "FluB", "RV", "RSV", "AdV", "PIV", "CoV"]
VARIANTS = {f"{parent}_{i}": parent for i, parent in enumerate([*PARENTS, "FluA", "RV"])}
AGES = ["0-4", "5-14", "15-64", "65+"]


def observations(name, years, viruses, since="2005-08-01"):
    weeks = pd.date_range(since, periods=52 * years, freq="7D")
    table = pd.MultiIndex.from_product([weeks, AGES, viruses], names=["week_start", "age_group", "virus"])
    table = table.to_frame(index=False)
    winter = np.exp(np.cos(2 * np.pi * (table["week_start"].dt.dayofyear - 30) / 365))
    cases = np.random.default_rng(0).poisson(20 * winter / len(viruses))
    table.assign(cases=cases).to_csv(f"{name}.csv", index=False)


def cases():
    os.environ["RESPVIRUS_CACHE"] = str(Path("cache").absolute())  # so that an ensemble starts cold
    variants = "".join(f'virus.{name} = {{ base = "{base}" }}\n' for name, base in VARIANTS.items())
    for name, years, more in ("1", 1, ""), ("2", 2, ""), ("20", 20, ""), ("sixteen", 1, variants):
        Path(f"{name}.toml").write_text(f"days = {364 * years}\n{TOWN}{more}")
        observations(name, years, [*PARENTS, *VARIANTS] if more else PARENTS)
    observations("history", 21, ["all"], since="1985-08-26")
    Path("free.toml").write_text("susceptibility = [1, 7]\ntemperature = [-1, 0]\nimmunity_days = [30, 365]")
    Path("few.toml").write_text("duration = [0.1, 1]\nsusceptibility = { RV = [2, 6], FluA = [1, 4] }")

    def fit(name, budget, *more):
        return ["calibrate", f"{name}.toml", "--observed", f"{name}.csv", "--budget", budget, *more]

    yield "_kernels", fit(1, 2)
    for method in "blocks", "mcmc", "surrogate", "pso":
        yield f"calibrate, 5,000 people, 60 runs of {method}", fit(1, 60, "--method", method, "--out", method)
    yield "calibrate, the same of blocks, resumed when finished", fit(1, 60, "--out", "blocks", "--resume")
    python = "import calibration; calibration."
    yield "calibrate(), the same, no files", python + "calibrate('1.toml', observed='1.csv', budget=60).fit()"
    yield "calibrate, 16 runs, 2 years of observations", fit(2, 16)
    yield "calibrate, 16 runs, 20 years of observations", fit(20, 16)
    yield "calibrate, 60 runs, 16 viruses, 48 parameters", fit("sixteen", 60, "--free", "free.toml")

    yield "calibrate, a posterior of 3 parameters, 100 runs", fit(1, 100, "--free", "few.toml", "--posterior")
    yield "calibrate, the same, 400 runs", fit(1, 400, "--free", "few.toml", "--posterior")
    yield (
        "calibrate(), the same, 100 runs, no files",
        python + "calibrate('1.toml', observed='1.csv', free='few.toml', posterior=True, budget=100)",
    )
    yield "calibrate, 16 runs, each of 2 seasons", fit(2, 16, "--each-season", "--free", "few.toml")
    for agents in 20_000, 200_000:
        yield f"validate, {agents:,} agents", ["validate", "--agents", agents]
        yield f"validate(), {agents:,} agents, no files", python + f"validate(agents={agents})"

    few = ["sensitivity", "1.toml", "--free", "few.toml", "--samples", 16]
    yield "sensitivity, 5,000 people, Morris, 112 runs", [*few, "--observed", "1.csv"]
    yield "sensitivity, Sobol, 96 runs", [*few, "--method", "sobol"]
    yield (
        "sensitivity(), Morris, 112 runs, no files",
        python + "sensitivity('1.toml', free='few.toml', samples=16).indices()",
    )

    week = ["--runs", 16, "--until", 20]
    history = ["forecast", "1.toml", "--observed", "history.csv", *week]
    yield "forecast, 5,000 people, 16 runs, cold", history
    yield "forecast, warm", history
    yield "forecast, warm, 2 past seasons", [*history, "--past", "2003-2004"]
    yield "forecast, warm, 20 past seasons", [*history, "--past", "1985-2004"]
    yield (
        "forecast(), warm, 2 past seasons, no files",
        python + "forecast('1.toml', observed='history.csv', runs=16, until=20, past='2003-2004').hubverse()",
    )
    yield (
        "forecast, cold, 16 viruses, 64 series",
        ["forecast", "sixteen.toml", "--observed", "sixteen.csv", *week],
    )
