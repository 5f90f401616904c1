"""Moscow's posterior, and whether its intervals cover parameters that are known.

    python benchmarks/posterior.py [coverage] [known] [--out DIR] [--workers W]

`coverage` reuses Moscow's emulator on 20 full-size years, each simulated from a draw of its posterior.
`known` makes a whole new posterior, in 1,000 runs, from a year of the authors' set a.
Finished runs stay in DIR, and are not made again.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from reference import SHARED, place_moscows_tables
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

import respvirus as rv
from calibration import calibrate
from calibration.posterior.density import Density
from calibration.posterior.sampling import Chains
from calibration.search import Objective
from respvirus.commands import options
from respvirus.executor import open_executor
from respvirus.parameters.draws import flat

DATA_SETS = 20


def fit(arguments, name, **inputs):
    began, where = time.perf_counter(), {"workers": arguments.workers, "scheduler": arguments.scheduler}
    result = calibrate(
        parameters="abm-ari", posterior=True, out=arguments.out / name, resume=True, **where, **inputs
    )
    print(f"{name}: {time.perf_counter() - began:.0f} s, best nMAE {result.nmae:.3f}")
    print(result.posterior.checks().drop(columns="cure").round(3).to_string(index=False))
    return result


def coverage(arguments, moscow):
    density, rng = moscow.posterior.density, np.random.default_rng(1)
    epidemic, problem = density.epidemic, density.surrogate.problem
    truths = ndtr(moscow.posterior.scores[:DATA_SETS])
    if not (stored := arguments.out / "years.npy").exists():
        with open_executor(arguments.workers, arguments.scheduler) as executor:
            years = Objective(problem, 0, 999, executor=executor).perform(problem.points(truths), final=True)
        np.save(stored, [year.outcome.outputs for year in years])
    exact = epidemic.simulated(problem.points(truths), np.load(stored))
    wrong = density.series.counts(density.series.scaled(exact) + density.noise.draw(DATA_SETS, rng))
    kinds = np.array([name.kind for name in epidemic.free.names])
    for title, data in ("As simulated", exact), ("With an error like Moscow's added", wrong):
        ends, r_hats = [], []
        for counts in data:
            observations = replace(
                epidemic.observations, table=epidemic.observations.table.assign(cases=counts)
            )
            with threadpool_limits(1):
                other = Density(replace(epidemic, observations=observations), density.surrogate)
                chains = Chains(other, rng).converge()
            ends.append(np.quantile(ndtr(chains.draws(2000)), [0.05, 0.95], axis=0))
            r_hats.append(chains.r_hat().max())
        low, high = np.swapaxes(ends, 0, 1)
        table = pd.DataFrame(
            {"covered": ((low <= truths) & (truths <= high)).ravel(), "width": (high - low).ravel() / 0.9},
            np.tile(kinds, DATA_SETS),
        )
        print(f"{title}: {table['covered'].mean():.1%} covered; largest R-hat {max(r_hats):.3f}")
        print(table.groupby(level=0).agg({"covered": "mean", "width": ["mean", "max"]}).round(3))


def known(arguments):
    truth = rv.Parameters.load(SHARED / "reference" / "parameters_a.toml")
    observed = rv.run(parameters=truth, seed=999).weekly()
    intervals = fit(arguments, "known", observed=observed, budget=1000).posterior.intervals()
    intervals["true"] = intervals["parameter"].map(flat(truth.model_dump()))
    print(intervals.to_string(index=False, float_format="{:.4g}".format))
    print(
        f"{intervals['true'].between(intervals['low'], intervals['high']).sum()} of {len(intervals)} covered"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=["coverage", "known"])
    parser.add_argument("--out", type=Path, default=Path("results-posterior"), metavar="DIR")
    options.add_executor(parser)
    arguments = parser.parse_args()
    place_moscows_tables()
    if "coverage" in (parts := arguments.parts or ["coverage", "known"]):
        coverage(arguments, fit(arguments, "moscow", observed="moscow", reporting=True))
    if "known" in parts:
        known(arguments)
