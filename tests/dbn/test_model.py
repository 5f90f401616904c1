import json
import re
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dbn_learning import DBNLearner, DynamicNetwork
from dbn_learning.data.sequences import conforming
from dbn_learning.learning.imputation import Completions
from respvirus.io import InputError

with warnings.catch_warnings(action="ignore"):  # pgmpy warns of its own deprecated modules
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

SAMPLE = Path(__file__).with_name("model_v1.json")
WEEKS = pd.date_range("2024-01-01", periods=8, freq="7D")
# Week 3 is a gap.
HISTORY = pd.DataFrame(
    {
        "time": WEEKS[[0, 1, 2, 4]],
        "flu": [None, "very high", None, None],
        "temperature": [3.5, None, 9.0, None],
        "visits": [None, 2, 0, 2],
    }
)
EVIDENCE = {
    "temperature_0": "up to 5",
    "flu_1": "very high",
    "visits_1": 2,
    "temperature_2": "over 5",
    "visits_2": 0,
    "visits_4": 2,
}
both_filters = pytest.mark.parametrize("options", [{}, {"exact_limit": 0}], ids=["exact", "particles"])


@pytest.fixture(scope="module")
def model():
    return DynamicNetwork.load(SAMPLE)


def assert_agrees_with_elimination(model, table, evidence, exact):
    elimination = VariableElimination(model.unroll(8))
    assert (table["exact"] == exact).all()
    for (time, name), rows in table.groupby(["time", "variable"]):
        t = WEEKS.get_loc(time)
        node, so_far = f"{name}_{t}", {key: state for key, state in evidence.items() if int(key[-1]) <= t}
        if node in so_far:
            expected = (rows["state"] == so_far[node]).to_numpy(float)
        else:
            expected = elimination.query([node], so_far, show_progress=False).values
        assert (abs(rows["probability"] - expected) <= 4 * rows["standard_error"] + 1e-12).all()
    assert table["standard_error"].max() <= (0 if exact else 0.01)


def test_a_version_1_file_means_what_it_did(model):
    data = pd.DataFrame(
        {
            "time": WEEKS[:3],
            "flu": ["low", "very high", "very high"],
            "temperature": [5, 5.1, 20],
            "visits": [1, 2, 0],
        }
    )
    flu = 1 / (1 + np.exp(-(-1 - 1.5 + 3 - 0.5)))
    assert model.score(data) == pytest.approx(np.log(0.8 * 0.4 * 0.3 * 0.1 * 0.6 * 0.6 * flu * 0.6 * 0.05))
    assert (model.lags, str(model.step), model.variables[1].driver) == (2, "7 days", True)


def test_saving_loses_nothing(model, learned, data, tmp_path):
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(SAMPLE.read_text())
    learned.model_.save(tmp_path / "learned.json")
    assert DynamicNetwork.load(tmp_path / "learned.json").score(data) == learned.score(data)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 3', "version 3.*Upgrade"),
        ("{", "", "not JSON"),
        ("respvirus-dbn", "other", "not a saved network"),
        ("7.0", "Infinity", "step is not valid"),
        ("[0.8, 0.2]", "[0.8, 0.3]", "'flu' does not sum to 1"),
        ("[0.8, 0.2]", "[1.0]", "numbers of 'flu' do not fit"),
        ('"lag": 2', '"lag": 3', "parents of 'flu'"),
        ('"visits", "lag": 2', '"visits", "lag": 0', "cycle"),
        ('"visits", "lag": 2', '"calls", "lag": 2', "'calls' is missing or unknown"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "model.json").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        DynamicNetwork.load(tmp_path / "model.json")


@both_filters
def test_filtering_agrees_with_elimination_on_the_unrolled_network(model, options):
    table = model.filter(HISTORY, **options)
    assert table["time"].unique().tolist() == WEEKS[:5].tolist()
    assert_agrees_with_elimination(model, table, EVIDENCE, exact=not options)


@both_filters
def test_forecasts_agree_with_elimination_on_the_unrolled_network(model, options):
    table = model.forecast(HISTORY, 3, drivers={"temperature": [-2, None, 11]}, **options)
    assert dict(zip(table["horizon"], table["time"], strict=True)) == dict(enumerate(WEEKS[5:], 1))
    evidence = EVIDENCE | {"temperature_5": "up to 5", "temperature_7": "over 5"}
    assert_agrees_with_elimination(model, table, evidence, exact=not options)


@both_filters
def test_the_score_sums_out_what_is_missing(model, options):
    joint = VariableElimination(model.unroll(5)).query(list(EVIDENCE), show_progress=False)
    result = model.score_sequences(HISTORY, **options).iloc[0]
    error = result["log_likelihood"] - np.log(joint.get_value(**EVIDENCE))
    assert abs(error) <= 4 * result["standard_error"] + 1e-12 < 0.1


def test_the_reported_error_is_the_true_error(model):
    exact = model.filter(HISTORY)["probability"]
    runs = [model.filter(HISTORY, exact_limit=0, particles=2000, seed=seed) for seed in range(20)]
    z = np.concatenate([((run["probability"] - exact) / run["standard_error"]).dropna() for run in runs])
    assert 0.8 < z.std() < 1.3


def test_a_long_forecast_settles_where_samples_do(model):
    far = model.forecast(HISTORY, 500).query("horizon == 500 and variable == 'visits'")
    sample = model.sample(20_000, 30).query("time == 29")["visits"].value_counts(normalize=True, sort=False)
    assert far["probability"].tolist() == pytest.approx(sample.tolist(), abs=0.012)


def test_one_long_sample_agrees_with_many_short_ones(model):
    long, short = model.sample(1, 100_000), model.sample(20_000, 30).query("time == 29")
    shares = (sample[["flu", "visits"]].value_counts(normalize=True) for sample in (long, short))
    assert abs(next(shares) - next(shares)).max() < 0.015


def test_each_sequence_is_forecast_from_its_own_end(learned, data):
    history = data.query("sequence == 0 or (sequence == 1 and time < 2)")
    both = learned.model_.forecast(history, 2)
    assert set(both[["sequence", "time", "horizon"]].itertuples(index=False)) == {
        (0, 5, 1), (0, 6, 2), (1, 2, 1), (1, 3, 2)
    }  # fmt: skip
    alone = learned.model_.forecast(history.query("sequence == 1"), 2)
    assert both.query("sequence == 1")["probability"].tolist() == pytest.approx(alone["probability"].tolist())


def test_samples_give_back_the_model(model, arcs_of):
    learner = DBNLearner(lags=2, drivers=["temperature"]).fit(model.sample(3000, 8))
    assert arcs_of(learner) == {
        ("temperature", 0, "flu"),
        ("flu", 1, "flu"),
        ("visits", 2, "flu"),
        ("flu", 0, "visits"),
        ("visits", 1, "visits"),
    }
    held_out = model.sample(1000, 8, seed=1)
    assert learner.score(held_out) == pytest.approx(model.score(held_out), rel=2e-3)


def test_pgmpy_networks_keep_state_names(model):
    network = model.transition_network()
    assert network.check_model()
    assert network.get_cpds("visits_2").get_value(visits_2=2, flu_2="very high", visits_1=0) == 0.4


def test_bif_reads_back(model, tmp_path):
    model.write_bif(tmp_path / "model.bif", 3)
    again = BIFReader(str(tmp_path / "model.bif")).get_model()
    assert len(again) == 9
    value = again.get_cpds("flu_2").get_value(
        flu_2="very_high", temperature_2="up_to_5", flu_1="low", visits_0="2"
    )
    assert value == pytest.approx(1 / (1 + np.exp(2)))


def test_bif_has_only_words_that_strict_readers_take(tmp_path):
    states = {
        "0-4 years": ["0-4", "5-14"],
        "доза": [0.5, -1],
        "é": ["table", "да"],
        "n": [1, 2],
        "t": [-3.0, 1],
    }
    data = pd.DataFrame({name: values * 10 for name, values in states.items()}).assign(
        time=range(20), one="a"
    )
    DBNLearner(bins={"t": [-2.5]}, required=[("one", 0, "n")]).fit(data).model_.write_bif(
        tmp_path / "model.bif", 2
    )
    found = BIFReader(str(tmp_path / "model.bif")).get_model().states
    assert all(re.fullmatch(r"[A-Za-z][\w.]*|\d+", word, re.ASCII) for word in chain(found, *found.values()))
    assert found["one_0"] == ["a", "not_a"]
    assert found["x0_4_years_0"] == ["x0_4", "x5_14"] and found["t_1"][0] == "up_to_minus_2.5"


def test_too_many_cells_in_all_are_refused_and_nothing_is_written(tmp_path):
    data = pd.DataFrame(np.indices((40, 3))[0] % 20, columns=list("abc")).assign(time=range(40))
    model = DBNLearner(method="fixed", required=[(name, 1, "a") for name in "abc"]).fit(data).model_
    with pytest.raises(InputError, match="The tables of 200 slices would have 31,848,020 cells"):
        model.write_bif(tmp_path / "model.bif", 200)
    assert not list(tmp_path.iterdir())


def test_a_large_logit_is_refused_by_name_but_still_forecasts():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(4, size=(300, 12)), columns=list("abcdefghijkl")).assign(time=range(300))
    required = [(name, 1, "l") for name in "abcdefghijk"]
    with pytest.raises(InputError, match="11 required parents of 'l' are too many"):
        DBNLearner(required=required, nodes="table").fit(data)
    model = DBNLearner(required=required).fit(data).model_
    with pytest.raises(InputError, match="logit node 'l' would need a table of 16,777,216 cells"):
        model.unroll(2)
    # The last value, scored directly and through the filter.
    without = data.assign(l=data["l"].mask(data.index == 299))
    last = model.filter(without).query("time == 299 and variable == 'l'")["probability"].iloc[data["l"][299]]
    assert model.score(data) - model.score(without) == pytest.approx(np.log(last))
    forecast = model.forecast(data, 2, particles=1000)
    assert not forecast["exact"].any()
    assert forecast.groupby(["horizon", "variable"])["probability"].sum().tolist() == pytest.approx([1] * 24)


def test_a_blank_in_a_constant_parent_changes_no_score(data):
    constant = data.head(100).assign(region="north")
    model = DBNLearner(method="fixed", required=[("region", 0, "flu")]).fit(constant).model_
    assert model.score(constant.assign(region=None)) == pytest.approx(model.score(constant))


def test_impossible_evidence_is_named(data):
    model = (
        DBNLearner(prior=0, required=[("flu", 0, "twin"), ("flu", 0, "triplet")])
        .fit(data.assign(twin=data["flu"], triplet=data["flu"]))
        .model_
    )
    contrary = data.head(2).assign(flu=None, twin="high", triplet="low")
    assert model.score(contrary) == -np.inf
    with pytest.raises(InputError, match="sequence '0' no chance"):
        model.filter(contrary)
    with pytest.raises(InputError, match="particles cannot explain"):
        model.score(contrary, exact_limit=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.score(HISTORY.assign(flu="lo")), "no state 'lo'. Did you mean 'low'"),
        (lambda m: m.score(HISTORY.drop(columns="flu")), "no column 'flu'"),
        (lambda m: m.score(HISTORY.assign(time=pd.date_range("2024-01-01", periods=4))), "steps of 7 days"),
        (lambda m: m.forecast(HISTORY, 2, drivers={"flu": ["low"] * 2}), "not learned as a driver"),
        (lambda m: m.forecast(HISTORY, 2, drivers={"temperature": [1]}), "needs 2 values"),
        (lambda m: m.forecast(HISTORY, 0), "`horizon` must be"),
        (lambda m: m.forecast(m.sample(100, 3), 100_000), "70,000,000 rows"),
        (lambda m: m.sample(10**5, 10**4), "A sample may have 50,000,000 rows"),
        (lambda m: m.sample(1, 5, seed=-1), "`seed` must be"),
        (lambda m: m.unroll(40_000), "120,000 nodes.*33,333 slices or fewer"),
    ],
)
def test_bad_questions_are_named(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_gibbs_sampling_agrees_with_elimination_given_the_future_too(model):
    copies = pd.concat([HISTORY.assign(sequence=n) for n in range(300)])
    uniform = [np.full(len(v.states), 1 / len(v.states)) for v in model.variables]
    data = conforming(copies, model.variables, model.step)
    filled = Completions(data, uniform, np.empty((0, len(data.values))), 2, np.random.default_rng(0))
    for _ in range(40):
        filled.sweep(model.networks)
    draws, elimination = filled.values.reshape(-1, 5, 3), VariableElimination(model.unroll(5))
    for t, v in np.ndindex(5, 3):
        if (node := f"{model.variables[v].name}_{t}") not in EVIDENCE:
            expected = elimination.query([node], EVIDENCE, show_progress=False).values
            assert np.bincount(draws[:, t, v]) / len(draws) == pytest.approx(expected, abs=0.025)
