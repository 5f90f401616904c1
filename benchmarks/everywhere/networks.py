"""`respvirus dbn learn`, the learned model, and the study of interactions."""

from pathlib import Path

FOLDER = str(Path(__file__).resolve().parents[1])
NUMERIC = """
import sys; sys.path.append({folder!r}); from dbn_numeric_samples import NumericCase
NumericCase({kind!r}, {variables}).data().to_csv("{name}.csv", index=False)
"""
SEASONS = """
import numpy as np, pandas as pd
names = ["replicate", "week", "virus"]
cells = pd.MultiIndex.from_product([range({}), range(1, 53), list("ABCDEFG")], names=names)
winter = 5 - 2 * np.cos(cells.get_level_values("week") / 8.3)
pd.Series(np.random.default_rng(0).lognormal(winter, 0.3).round(), cells, name="cases").to_csv("weekly.csv")
"""
STUDY = (
    "import runpy, sys; sys.argv[1:] = {}; runpy.run_module('scenarios.interactions', run_name='__main__')"
)


def write(name):
    """In a process of its own, whose memory the cases do not inherit."""
    return f"_{name}", (
        f"import sys; sys.path.append({FOLDER!r}); from dbn_random import CASES; case = CASES['{name}'];"
        f"case.data().to_csv('{name}.csv', index=False); case.network().save('{name}.json')"
    )


def learn(name, *options):
    command = ["dbn", "learn", f"{name}.csv", "--out", "out", "--overwrite", *options]
    return " ".join(["dbn learn", name, *options]), command


def fit(name):
    return f"DBNLearner().fit, {name}", f"import dbn_learning as d; d.DBNLearner().fit('{name}.csv')"


def ask(name, call):
    load = f"import dbn_learning as d; model = d.DynamicNetwork.load('{name}.json'); data = '{name}.csv'"
    return f"{name}: {call}", f"{load}; model.{call}"


def cases():
    yield write("small")
    yield "_kernels", learn("small")[1]
    yield from (learn("small"), fit("small"))
    for name in "20-variables", "200-variables", "100000-steps", "1000000-steps":
        yield from (write(name), learn(name), fit(name))
    for name, *options in (
        ["30-states"],
        ["missing"],
        ["logits"],
        ["10-state-logits"],
        ["8-lags", "--lags", "8"],
    ):
        yield from (write(name), learn(name, *options))
    yield "_numbers", NUMERIC.format(folder=FOLDER, kind="mixed", variables=6, name="numbers")
    yield "_kernels of numbers", learn("numbers")[1]
    for kind in "gaussian", "count", "mixed":
        for name, variables in (f"20-{kind}", 20), (f"200-{kind}", 200):
            yield f"_{name}", NUMERIC.format(folder=FOLDER, kind=kind, variables=variables, name=name)
            yield from (learn(name), fit(name))
    yield learn("20-variables", "--bootstrap", "100")
    for method in "paper", "hill-climbing":
        yield learn("200-variables", "--method", method)
    yield ask("100000-steps", "sample(1, 1_000_000)")
    yield ask("1000000-steps", "score(data)")
    yield ask("100000-steps", "filter(data)")
    yield ask("missing", "score(data)")
    yield ask("small", "forecast(data, 52)")
    yield ask("200-variables", "forecast(model.sample(1, 10), 12)")
    yield ask("200-variables", "write_bif('model.bif', 10)")
    for seasons in 20, 200:
        yield "_seasons", SEASONS.format(seasons)
        yield f"scenarios.interactions, {seasons} seasons", STUDY.format(["weekly.csv"])
