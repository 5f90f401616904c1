"""Vlad and Sannikova's comparison of searches, with our default method and CMA-ES beside their four.

python scenarios/calibration_methods.py [--budget RUNS] [--seeds N] [--agents N] [--out DIR]

Repeat the command with the same --out to go on after an interruption.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibration import Method, calibrate
from calibration.methods import choose_method
from calibration.search import Objective
from respvirus import cli
from respvirus.commands import options
from respvirus.compute.extras import require_extra
from respvirus.io import InputError, charts
from respvirus.io.charts import Chart
from respvirus.io.output import claim_for_command, output_folder
from respvirus.io.provenance import command_of, write_run_json
from respvirus.io.report import Report
from respvirus.io.tables import write_table


class CMAES(Method):
    """An outside yardstick, from the `cmaes` library; and all that a method of your own needs."""

    sigma: float = 0.2  # of each range

    def search(self, objective: Objective, rng: np.random.Generator) -> None:
        from cmaes import CMA

        low, high = objective.problem.low, objective.problem.high
        cube = np.tile([0.0, 1.0], (low.size, 1))
        strategy = CMA(cube.mean(axis=1), self.sigma, cube, seed=int(rng.integers(2**31)))
        while objective.remaining:
            units = np.array([strategy.ask() for _ in range(strategy.population_size)])
            strategy.tell(list(zip(units, objective(low + units * (high - low)), strict=True)))


def study(out: Path, seeds: int, **inputs: Any) -> pd.DataFrame:
    """Every run of every method. Each fit has its own folder in `out`."""
    require_extra("cma", "CMA-ES")
    methods = {name: choose_method(name) for name in ("blocks", "metropolis", "mcmc", "surrogate", "pso")}
    if not inputs.get("scenario"):
        inputs.setdefault("parameters", "abm-ari")  # the paper compares the methods on its own model
    tables = []
    for seed in range(seeds):
        for name, method in (methods | {"CMA-ES": CMAES()}).items():
            folder = out / f"{name}-{seed}"
            result = calibrate(method=method, seed=seed, replicates=1, out=folder, resume=True, **inputs)
            print(f"{name}, seed {seed}: nMAE {result.nmae:.3f}")
            tables.append(
                result.trials()[["trial", "stage", "nmae", "agents"]].assign(method=name, seed=seed)
            )
    return pd.concat(tables, ignore_index=True)


def progress(runs: pd.DataFrame) -> Chart:
    """Each method's lowest trial so far: the median over the seeds, and their range."""
    search = runs[runs["stage"] == "search"]
    lowest = search["nmae"].groupby([search["method"], search["seed"]]).cummin()
    table = lowest.groupby([search["method"], search["trial"]], sort=False).agg(["median", "min", "max"])
    table = table.reset_index().set_axis(["Method", "Model runs", "nMAE", "Low", "High"], axis=1)
    return charts.curves(
        table[table["Model runs"] % -(-search["trial"].max() // 200) == 0],  # at most 200 points a line
        "Model runs",
        "nMAE",
        title="Lowest trial so far",
        series="Method",
        bands=[("Low", "High")],
        log=charts.differ_widely(lowest),
    )


def main(arguments: Namespace) -> None:
    given = vars(arguments).copy()
    out, seeds, _ = map(given.pop, ("out", "seeds", "run"))
    if (maker := command_of(out)) not in (None, "calibration_methods"):
        raise InputError(f"The folder '{out}' holds the results of `{maker}`. Choose another --out.")
    claim_for_command(out, "calibration_methods").check(overwrite=True)
    runs = study(out, seeds, **given)
    final = runs[runs["stage"] == "final"].groupby("method")["nmae"]
    ranking = final.agg(["median", "min", "max"]).sort_values("median")
    report = Report("Calibration methods", f"{arguments.budget:,} model runs each · {seeds} seeds")
    best, error = ranking.index[0], ranking["median"].iloc[0]
    report.answer(
        f"“{best}” finds the best fits: their median nMAE is {error:.3f}, at full size on fresh seeds."
    )
    report.table(ranking.map("{:.3f}".format), "The winners' nMAE")
    caption = f"The median and range over the seeds. Searches ran up to {arguments.agents:,} agents."
    report.figure(progress(runs), caption)
    report.text("surrogate and pso spend half of their runs, at most 1,000, on a Latin hypercube.")
    with output_folder(out) as staging:  # beside the fits' own folders
        report.write(staging / "report.html")
        write_table(runs, staging / "runs.csv")
        write_run_json(staging, "calibration_methods", {"seeds": seeds, **given})
    print(f"{ranking.round(3)}\nReport: {out / 'report.html'}")


if __name__ == "__main__":
    count = options.whole_number(1)
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scenario", nargs="?", metavar="SCENARIO", help="default: the built-in Moscow")
    parser.add_argument("--observed", default="moscow", metavar="SOURCE", help="default: moscow")
    parser.add_argument("--budget", type=count, default=200, metavar="RUNS", help="default: 200")
    parser.add_argument("--seeds", type=count, default=3, metavar="N", help="default: 3")
    parser.add_argument("--agents", type=count, default=100_000, metavar="N", help="default: 100,000")
    parser.add_argument("--out", type=Path, default=Path("results-methods"), metavar="DIR")
    options.add_executor(parser)
    parser.set_defaults(run=main)
    sys.exit(cli.execute(parser.parse_args()))
