import numpy as np
import pandas as pd
import pytest

from dbn_learning import DBNLearner


def _simulate(sequences, slices, seed=0):
    """Weather drives flu; flu and rsv act on each other across time; visits follow flu at once."""
    rng = np.random.default_rng(seed)
    shape = (slices, sequences)
    cold, noise = rng.random(shape) < 0.5, rng.integers(3, size=shape)
    flu, rsv = rng.random((2, *shape)) < 0.5
    for t in range(1, slices):
        flu[t] = rng.random(sequences) < 0.3 + 0.35 * flu[t - 1] + 0.3 * cold[t] - 0.25 * rsv[t - 1]
        rsv[t] = rng.random(sequences) < 0.35 + 0.5 * rsv[t - 1] - 0.3 * flu[t - 1]
    visits = rng.binomial(2, 0.15 + 0.65 * flu)
    columns = {
        "weather": np.array(["mild", "cold"])[cold * 1],
        "flu": np.array(["low", "high"])[flu * 1],
        "rsv": np.array(["low", "high"])[rsv * 1],
        "visits": visits,
        "noise": noise,
    }
    owners, times = np.divmod(np.arange(sequences * slices), slices)
    return pd.DataFrame({"sequence": owners, "time": times} | {k: v.T.ravel() for k, v in columns.items()})


def _surveillance(weeks, seed=0):
    """Cold raises flu's share of the tests, visits are least in mild weather, and cold brings warnings."""
    rng = np.random.default_rng(seed)
    cold, flu, tests = np.zeros(weeks), np.full(weeks, 20), 1 + rng.negative_binomial(5, 5 / 305, weeks)
    for t in range(1, weeks):
        cold[t] = 0.6 * cold[t - 1] + rng.normal()
        rate = np.exp(-1.3 + 0.5 * np.log((flu[t - 1] + 1) / (tests[t - 1] + 12)) + 0.2 * cold[t - 1])
        flu[t] = rng.poisson(tests[t] * rate * rng.gamma(10, 0.1))
    warning = np.where(rng.logistic(size=weeks) < 1.5 * cold - 1, "on", "off")
    visits = 50 + 4 * np.hypot(cold, 1) + 2 * (warning == "on") + rng.normal(size=weeks)
    columns = {"cold": cold, "flu": flu, "tests": tests, "visits": visits, "warning": warning}
    return pd.DataFrame({"time": pd.date_range("2001-01-01", periods=weeks, freq="7D")} | columns)


@pytest.fixture(scope="session")
def surveillance():
    return _surveillance


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def true_arcs():
    return {
        ("weather", 0, "flu"),
        ("flu", 1, "flu"),
        ("rsv", 1, "flu"),
        ("flu", 1, "rsv"),
        ("rsv", 1, "rsv"),
        ("flu", 0, "visits"),
    }


@pytest.fixture(scope="session")
def arcs_of():
    def arcs(learner, network="transition"):
        table = learner.arcs_[learner.arcs_["network"] == network]
        return set(zip(table["parent"], table["lag"], table["child"], strict=True))

    return arcs


@pytest.fixture(scope="session")
def data():
    return _simulate(600, 5)


@pytest.fixture(scope="session")
def learned(data):
    return DBNLearner().fit(data)
