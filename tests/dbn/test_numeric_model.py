"""Models with numeric nodes: scoring, sampling, filtering, export and saving."""

import json
import warnings
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from dbn_learning import DBNLearner, DynamicNetwork
from respvirus.io import InputError

SAMPLE = Path(__file__).with_name("model_v2.json")
HISTORY = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-25", periods=3, freq="7D"),  # from slice 12 of the calendar
        "cold": [0.5, 1.2, 0.8],
        "flu": [30, 21, 25],
        "tests": [190, 150, 160],
        "warning": ["off", "on", "off"],
    }
)


@pytest.fixture(scope="module")
def model():
    return DynamicNetwork.load(SAMPLE)


def test_a_version_2_file_means_what_it_did(model, tmp_path):
    def counts(cases, mean, dispersion):
        return stats.nbinom.logpmf(cases, 1 / dispersion, 1 / (1 + dispersion * mean))

    smooth = 0.3 * 0.5 - 0.2 * (1.5**3 - 2 * 0.5**3) / 4
    expected = [
        stats.norm.logpdf([0.5, 1.2], [0, 0.1 + 0.5 * 0.13 + 0.3 + 0.6 * 0.5], [1, 0.5]).sum(),
        stats.lognorm.logpdf([190.5, 150.5], 0.2, scale=np.exp(5)).sum(),
        np.log(0.7 * special.expit(-1 + 1.5 * 1.2)),
        counts(30, 190 * np.exp(-2), 0.25),
        counts(21, 150 * np.exp(-1 - 0.4 + smooth + 0.5 * np.log(31 / 200)), 0.1),
    ]
    assert model.score(HISTORY.head(2)) == pytest.approx(sum(expected))
    assert model.score(HISTORY.head(2).assign(time=[12, 13])) == pytest.approx(sum(expected))
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(SAMPLE.read_text())


@pytest.mark.parametrize(
    ("name", "values", "width"),
    [
        ("cold", np.linspace(-2, 4, 61), 0.1),
        ("flu", range(150), 1),
        ("tests", range(50, 400, 5), 5),
        ("warning", ["off", "on"], 1),
    ],
)
def test_a_missing_value_is_summed_out(model, name, values, width):
    copies = pd.concat([HISTORY] * len(values), keys=range(len(values)), names=["sequence", "row"])
    copies.loc[(slice(None), 1), name] = list(values)
    expected = special.logsumexp(model.score_sequences(copies)["log_likelihood"], b=width)
    result = model.score_sequences(HISTORY.assign(**{name: HISTORY[name].mask(HISTORY.index == 1)})).iloc[0]
    assert result["exact"] == (name == "warning")
    assert abs(result["log_likelihood"] - expected) <= 4 * result["standard_error"] + 1e-9 < 0.05


def test_filtering_weighs_a_missing_number_by_its_children(model):
    table = model.filter(HISTORY.assign(cold=[0.5, None, 0.8])).query("variable == 'cold'")
    grid = np.linspace(-3, 5, 801)
    density = stats.norm.pdf(grid, 0.765, 0.5) * special.expit(-1 + 1.5 * grid)
    density /= density.sum()
    quantiles = grid[np.searchsorted(density.cumsum(), [0.025, 0.5, 0.975])]
    expected = [mean := grid @ density, np.sqrt((grid - mean) ** 2 @ density), *quantiles]
    summary = table[["mean", "sd", "lower", "median", "upper"]].to_numpy()
    assert summary[1] == pytest.approx(expected, abs=0.03) and summary[0].tolist() == [0.5, 0, 0.5, 0.5, 0.5]


def test_forecasts_agree_with_samples(model):
    ahead = model.forecast(HISTORY, 16).query("horizon == 16").set_index("variable")
    sample = model.sample(20_000, 31).query("time == 30")
    for name in "cold", "flu", "tests":
        assert ahead.loc[name, "mean"] == pytest.approx(sample[name].mean(), abs=0.04 * sample[name].std())
        assert ahead.loc[name, "sd"] == pytest.approx(sample[name].std(), rel=0.05)
    assert ahead.loc["warning", "probability"].iloc[1] == pytest.approx(
        (sample["warning"] == "on").mean(), abs=0.015
    )


def test_a_forecast_follows_the_tests_that_are_planned(model):
    few, many = (
        model.forecast(HISTORY, 1, drivers={"tests": [n]}).set_index("variable") for n in (100, 1000)
    )
    assert many.loc["flu", "mean"] / few.loc["flu", "mean"] == pytest.approx(10, rel=0.03)


def test_samples_give_back_the_model(model, arcs_of):
    learner = DBNLearner(offsets={"flu": "tests"}).fit(model.sample(40, 100))
    assert len(arcs_of(learner)) == 5 and learner.model_.calendar.seasons == ((52, 1),)
    held_out = model.sample(20, 100, seed=1)
    assert learner.score(held_out) == pytest.approx(model.score(held_out), rel=2e-3)


def test_pgmpy_holds_a_linear_gaussian_model_and_others_are_refused(model, tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 1], [0, 1]] + np.arange(300)[:, None] / 50
    linear = DBNLearner(required=[("a", 1, "b")]).fit(
        pd.DataFrame(x, columns=["a", "b"]).assign(time=range(300))
    )
    with warnings.catch_warnings(action="ignore"):  # pgmpy warns of its own deprecated modules
        network = linear.model_.unroll(3)
        assert network.check_model() and len(linear.model_.transition_network()) == 4
    data = pd.DataFrame(x[:3], columns=["a", "b"]).assign(time=range(3))
    point = [data[name[0]][int(name[-1])] for name in nx.topological_sort(network)]
    assert stats.multivariate_normal(*network.to_joint_gaussian()).logpdf(point) == pytest.approx(
        linear.score(data)
    )
    with pytest.raises(InputError, match="the type of 'flu' is count"):
        model.unroll(2)
    with pytest.raises(InputError, match="BIF holds only categorical"):
        model.write_bif(tmp_path / "model.bif", 2)


@pytest.mark.parametrize("text", ["", " \n", "\0" * 99, "{}", "[]", "null", "[" * 100_000])
def test_a_file_with_no_model_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=r"model\.json is not a saved network"):
        DynamicNetwork.load(tmp_path / "model.json")


def entries(record, path=()):
    if isinstance(record, dict | list):
        for key in record if isinstance(record, dict) else range(len(record))[:4]:
            yield (*path, key)
            yield from entries(record[key], (*path, key))


@pytest.mark.parametrize("version", [1, 2])
def test_any_damaged_entry_is_refused_or_harmless(tmp_path, version):
    record, refused = json.loads(SAMPLE.with_name(f"model_v{version}.json").read_text()), 0
    for *path, key in entries(record):
        for junk in None, [], {}, "x", -1, [[1]], float("nan"), ...:
            holder = reduce(getitem, path, damaged := deepcopy(record))
            holder[key] = junk
            if junk is ...:
                del holder[key]
            (tmp_path / "model.json").write_text(json.dumps(damaged))
            refused += 1
            with suppress(InputError):
                loaded = DynamicNetwork.load(tmp_path / "model.json")
                refused -= 1
                assert len(loaded.sample(2, 4)) == 8
    assert refused > 1000
