"""How often scenarios.interactions finds a planted cross-protection, and how many false arcs it reports.

python benchmarks/interactions.py [--seed S] [--keep DIR] [--workers W]

The method was fixed on seed 100, with the pairs RV → FluA and PIV → RSV. Trials of one size share no season.
"""

from argparse import ArgumentParser
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory

import respvirus as rv
from scenarios.interactions import Series, learn, plant, simulate
from scenarios.interactions.simulation import usual_scenario

PROTECTION = 0.8
SEASONS = {("RV", "FluA"): 140, ("AdV", "PIV"): 140}


def seasons(seed, pair=None, replicates=100, varied=True, days=365, workers=None):
    scenario = usual_scenario().replace(seed=seed, replicates=replicates, days=days)
    scenario = plant(scenario, *pair, PROTECTION) if pair else scenario
    return simulate(scenario, workers) if varied else Series.of(rv.run(scenario, workers=workers))


def swabbed(series, seed):
    """About 500 tests a week, which follow the illness and an effort that drifts. Half have another cause."""
    rng, ill = np.random.default_rng(seed), series.values.sum(2, keepdims=True)
    ill += ill.mean()
    effort = rng.normal(0, 0.3, (len(ill), 1, 1)) + rng.normal(0, 0.05, ill.shape).cumsum(1)
    tests = 1 + rng.poisson(500 * ill / ill.mean() * np.exp(effort))
    positives = rng.binomial(tests, series.values / ill).astype(float)
    return replace(series, values=positives, tests=tests.repeat(len(series.viruses), 2))


def arcs(series):
    return learn(series, bootstrap=0, workers=1).between_viruses.set_index(["parent", "child"])


def groups(run, size):
    """Sets of seasons that share none."""
    return [run.take(range(k * size, (k + 1) * size)) for k in range(len(run.sequences) // size)]


def power(label, pair, sets):
    tables = [arcs(series) for series in sets]
    found = [table.loc[pair, "reported"] and table.loc[pair, "sign"] == "negative" for table in tables]
    others = pd.concat([table.drop([pair, pair[::-1]]).query("reported") for table in tables])
    both, wrong = (sum(table.loc[pair[::-1], key] for table in tables) for key in ("both_ways", "reported"))
    first = sum(table.index[0] == pair and table["p_value"].iloc[0] < 1 for table in tables)
    print(
        f"{' → '.join(pair)}, {label}: found in {sum(found)} of {len(tables)}, ranked first in {first}, "
        f"both ways in {both}, the wrong way in {wrong}; "
        f"{len(others) / len(tables):.1f} other arcs, {(others['sign'] == 'negative').sum()} of "
        f"{len(others)} negative",
        flush=True,
    )


def null(label, sets):
    tables = [arcs(series) for series in sets]
    counts = np.array([(table["reported"] | table["both_ways"]).sum() for table in tables])
    print(
        f"mismatched, {label}: {len(counts)} shuffles, mean {counts.mean() / len(tables[0]):.2%}, "
        f"worst {counts.max()} of {len(tables[0])}; "
        f"the network alone {np.mean([table['learned'].mean() for table in tables]):.0%}",
        flush=True,
    )


def main(run):
    """`run(pair, replicates)` gives simulated seasons."""
    planted = {pair: run(pair, count) for pair, count in SEASONS.items()}
    for pair, series in planted.items():
        for size in 7, 10, 20, 70:
            power(f"{size} seasons", pair, groups(series, size))
        power("70 seasons, as swabs", pair, groups(swabbed(series, 0), 70))
    for size, shuffles in (7, 2), (20, 1), (70, 3):
        mixed = (series.mismatched(size + k) for series in planted.values() for k in range(shuffles))
        null(f"{size} seasons", (trial for series in mixed for trial in groups(series, size)))
    null("20 seasons, as swabs", groups(swabbed(planted["AdV", "PIV"].mismatched(0), 0), 20))
    long = run(None, 7, varied=False, days=2557)
    null("one plain run of 7 years", (long.mismatched(k).take([0]) for k in range(20)))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, metavar="S")
    parser.add_argument("--keep", metavar="DIR", help="keep the simulated seasons there, and reuse them")
    parser.add_argument("--workers", type=int, metavar="W")
    arguments = parser.parse_args()
    kept = Memory(arguments.keep, verbose=0).cache(seasons, ignore=["workers"])
    main(partial(kept, arguments.seed, workers=arguments.workers))
