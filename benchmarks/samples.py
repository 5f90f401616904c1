"""How far a sample of agents moves a year's headline figures from the whole city's, in per cent.

python benchmarks/samples.py [AGENTS...]

Each figure is the mean of enough runs for about thirty million agents in all, or of eight at full size.
Beside it is its standard error.
"""

import sys

import numpy as np
import pandas as pd

import respvirus as rv

POOLED = 30_000_000
FEWEST_RUNS, MOST_RUNS = 8, 60


def headlines(agents: int | None) -> pd.DataFrame:
    """A row for each run."""
    runs = min(max(POOLED // agents, FEWEST_RUNS), MOST_RUNS) if agents else FEWEST_RUNS
    results = rv.run(agents=agents, replicates=runs)
    totals = results.totals().set_index("replicate")[["infections", "cases", "reported"]]
    totals["peak week's cases"] = results.weekly(by=()).groupby("replicate")["cases"].max()
    return totals.join(results.totals("virus").pivot(index="replicate", columns="virus", values="infections"))


def difference(sample: pd.DataFrame, whole: pd.DataFrame) -> pd.Series:
    change, error = sample.mean() - whole.mean(), np.hypot(sample.sem(), whole.sem())
    return (100 * change / whole.mean()).map("{:.1f} ± ".format) + (100 * error / whole.mean()).map(
        "{:.1f}".format
    )


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [20_000, 100_000, 400_000, 1_000_000]
    whole = headlines(None)
    print(pd.DataFrame({size: difference(headlines(size), whole) for size in sizes}).to_string())
