"""Whole years on both engines, for one town: means over replicates, and their difference in standard errors.

uv run python benchmarks/engines.py [SIZE [REPLICATES]]
"""

import sys

import pandas as pd

import respvirus as rv


def summary(results: rv.Results) -> pd.DataFrame:
    """A row for each replicate."""
    parts = [
        results.totals([]).set_index("replicate")[["infections", "cases"]],
        results.totals("age_group")
        .pivot(index="replicate", columns="age_group", values="cases")
        .add_prefix("cases, "),
        results.totals("virus")
        .pivot(index="replicate", columns="virus", values="cases")
        .add_prefix("cases, "),
        results.by_setting()
        .pivot_table("infections", "replicate", "setting", "sum")
        .add_prefix("infections, "),
    ]
    return pd.concat(parts, axis=1)


def main(size: int = 5000, replicates: int = 30) -> None:
    # The fast engine is cheap, so it is given enough replicates to add almost no noise.
    fast = summary(rv.run(city={"size": size}, replicates=10 * replicates, seed=1))
    mesa = summary(rv.run(city={"size": size}, replicates=replicates, seed=2, engine="mesa"))
    error = (fast.sem() ** 2 + mesa.sem() ** 2) ** 0.5
    table = pd.DataFrame({"fast": fast.mean(), "mesa": mesa.mean()})
    table["ratio"], table["± 1 s.e."] = table["mesa"] / table["fast"], error / table["fast"]
    table["z"] = (table["mesa"] - table["fast"]) / error
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
