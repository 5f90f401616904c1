from functools import partial

import numpy as np
import pandas as pd
import pytest

from dbn_learning import ConvergenceWarning, DBNLearner
from dbn_learning.categorical import likelihood
from dbn_learning.learning import parallel
from respvirus.io import InputError


def table_of(learner, name):
    names = [variable.name for variable in learner.model_.variables]
    return learner.model_.networks[-1][names.index(name)].table


@pytest.mark.parametrize("nodes", ["table", "logit", "auto"])
@pytest.mark.parametrize("method", ["iterated", "paper"])
def test_each_method_finds_the_true_arcs(data, true_arcs, arcs_of, method, nodes):
    learner = DBNLearner(method=method, nodes=nodes).fit(data)
    assert arcs_of(learner) == true_arcs
    assert {frozenset((a, b)) for a, _, b in arcs_of(learner, "initial")} == {frozenset(("flu", "visits"))}


def test_hill_climbing_stops_at_a_peak_that_the_iterated_search_leaves(data, true_arcs, arcs_of):
    climbed, iterated = DBNLearner(method="hill-climbing").fit(data), DBNLearner(nodes="table").fit(data)
    assert climbed.networks_["score"][1] < iterated.networks_["score"][1]
    assert (
        arcs_of(
            DBNLearner(method="hill-climbing", required=[("flu", 0, "visits")], drivers=["weather"]).fit(data)
        )
        == true_arcs
    )


@pytest.mark.parametrize("criterion", ["log-likelihood", "aic", "bic"])
def test_scores_are_the_likelihood_less_the_penalty(data, true_arcs, criterion):
    learner = DBNLearner(method="fixed", required=true_arcs, criterion=criterion, prior=0).fit(data)
    networks = learner.networks_
    assert networks["observations"].tolist() == [600, 2400]
    assert networks["parameters"].tolist() == [10, 19]
    each = {"log-likelihood": 0, "aic": 1, "bic": np.log(networks["observations"]) / 2}[criterion]
    assert (networks["score"] + each * networks["parameters"]).sum() == pytest.approx(learner.score(data))


def test_a_named_optimizer_scores_the_tables(data):
    closed = DBNLearner(nodes="table").fit(data)
    fitted = DBNLearner(nodes="table", optimizer="Gauss_Newton").fit(data)
    assert closed.effort_.fits == 0 < fitted.effort_.fits
    assert fitted.networks_["score"].tolist() == pytest.approx(closed.networks_["score"].tolist(), abs=1e-3)


def test_markov_blankets_hold_spouses(data):
    blankets = DBNLearner(method="paper").fit(data).blankets_.query("network == 'transition'")
    members = blankets.query("variable == 'weather'")
    assert set(zip(members["member"], members["lag"], strict=True)) == {("flu", 0), ("flu", 1), ("rsv", 1)}


def test_failure_to_converge_is_reported(data, monkeypatch):
    monkeypatch.setattr(likelihood, "minimize", partial(likelihood.minimize, max_iterations=2))
    with pytest.warns(ConvergenceWarning, match="bfgs did not converge.*limit of 2 iterations"):
        learner = DBNLearner(method="paper").fit(data)
    assert "did not converge" in learner.notes_[-1]


def test_directions_say_what_settles_them(data, learned):
    reasons = learned.arcs_.fillna({"settled_by": ""}).groupby(["network", "lag"])["settled_by"].agg(set)
    assert reasons.to_dict() == {
        ("initial", 0): {""},
        ("transition", 0): {"data"},
        ("transition", 1): {"time"},
    }
    assert learned.arcs_["settled"].tolist() == [False] + [True] * 6
    told = DBNLearner(forbidden=[("visits", 0, "flu")]).fit(data).arcs_.iloc[0]
    assert (told["parent"], told["settled"], told["settled_by"]) == ("flu", True, "constraints")


@pytest.mark.parametrize("method", ["iterated", "paper", "hill-climbing"])
def test_constraints_hold(data, arcs_of, method):
    learner = DBNLearner(
        method=method,
        required=[("noise", 1, "visits"), ("Noise", 0, "rsv")],
        forbidden=[("rsv", "*", "*")],
        drivers="flu",
        max_parents=2,
    ).fit(data)
    arcs = arcs_of(learner)
    assert {("noise", 1, "visits"), ("noise", 0, "rsv"), ("flu", 0, "visits")} <= arcs
    assert ("noise", 0, "rsv") in arcs_of(learner, "initial")
    assert "rsv" not in set(learner.arcs_["parent"])
    assert "flu" not in set(learner.arcs_["child"])
    assert learner.arcs_.groupby(["network", "child"]).size().max() == 2


def test_lags_beyond_one_and_sequences_of_unequal_length(simulate, true_arcs, arcs_of):
    data = simulate(500, 9)
    flipped = np.random.default_rng(1).random(len(data)) < 0.2
    data["echo"] = (data.groupby("sequence")["noise"].shift(2).fillna(0) == 1) ^ flipped
    data = data[data["time"] <= data["sequence"] % 9]
    learner = DBNLearner(lags=2).fit(data)
    assert arcs_of(learner) == true_arcs | {("noise", 2, "echo")}
    counts = [sum(data["time"] == 0), sum(data["time"] == 1), sum(data["time"] > 1)]
    assert learner.networks_["observations"].tolist() == counts


def test_one_sequence_gets_no_initial_arcs(simulate, true_arcs, arcs_of):
    learner = DBNLearner().fit(simulate(1, 2000).drop(columns="sequence"))
    assert arcs_of(learner) == true_arcs
    assert not arcs_of(learner, "initial")
    assert "takes 30 sequences" in learner.notes_[0]


def test_a_gap_is_not_a_transition(data):
    gapped = DBNLearner().fit(data[data["time"] != 2])
    halves = data[data["time"] != 2].assign(sequence=lambda d: 2 * d["sequence"] + (d["time"] > 2))
    apart = DBNLearner().fit(halves)
    assert gapped.networks_["observations"].tolist() == [600, 1200]
    assert gapped.networks_["score"][1] == pytest.approx(apart.networks_["score"][1])
    assert "600 of 3,000 slices have no values" in gapped.notes_[0]


def test_values_missing_at_random_do_not_bias_the_tables(simulate, true_arcs, arcs_of):
    data = simulate(1500, 5)
    # Flu is mostly not tested for when there are no visits, so the complete rows mislead.
    hidden = (data["visits"] == 0) & (np.random.default_rng(0).random(len(data)) < 0.7)
    holed = data.assign(flu=data["flu"].mask(hidden))
    assert (holed.query("flu == 'low'")["visits"] == 0).mean() < 0.5
    learner = DBNLearner(nodes="table").fit(holed)
    assert arcs_of(learner) == true_arcs
    expected = np.array([[0.04, 0.32, 0.64], [0.7225, 0.255, 0.0225]])
    assert table_of(learner, "visits") == pytest.approx(expected, abs=0.025)
    assert "most often in 'flu'" in learner.notes_[0]


def test_logits_find_parents_that_tables_cannot_afford(arcs_of):
    rng = np.random.default_rng(0)
    causes = rng.integers(3, size=(1500, 6))
    data = pd.DataFrame(causes, columns=list("abcdef")).assign(time=range(1500))
    data["y"] = rng.random(1500) < 1 / (1 + np.exp(4.2 - 0.7 * np.roll(causes.sum(1), 1)))
    auto = DBNLearner().fit(data)
    assert arcs_of(auto) == {(name, 1, "y") for name in "abcdef"}
    assert len(arcs_of(DBNLearner(nodes="table").fit(data))) < 4
    effects = np.array(auto.model_.networks[-1][-1].effects)
    assert np.diff(effects[..., 1] - effects[..., 0]).mean() == pytest.approx(0.7, abs=0.08)


@pytest.mark.parametrize(("shape", "unit"), [((150, 5), "whole sequences"), ((2, 301), "blocks of 17")])
def test_bootstrap_trusts_true_arcs_and_doubts_others(simulate, true_arcs, shape, unit):
    learner = DBNLearner(bootstrap=20, drivers=["weather"]).fit(simulate(*shape))
    assert unit in learner.notes_[-1]
    shares = learner.confidence_.query("network == 'transition' and child != 'weather'")
    shares = shares.set_index(["parent", "lag", "child"])
    assert shares.loc[list(true_arcs), "confidence"].min() > 0.8
    assert (shares.drop(list(true_arcs))["direction_confidence"] < 0.5).all()
    assert learner.arcs_["confidence"].between(0, 1).all()


def test_bootstrap_shows_doubt_in_a_borderline_arc(simulate):
    confidence = DBNLearner(bootstrap=30).fit(simulate(40, 3)).confidence_["confidence"]
    assert confidence.between(0.2, 0.8).any()


@pytest.mark.parametrize("options", [{"bootstrap": 4}, {"method": "paper"}])
def test_row_order_column_order_and_workers_change_nothing(simulate, options, monkeypatch):
    data = simulate(80, 4)
    data.loc[::17, "rsv"] = None
    data["twin"] = data["flu"]  # ties between equally good parents
    first = DBNLearner(threads=1, **options).fit(data)
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0)
    second = DBNLearner(threads=2, **options).fit(data.sample(frac=1, random_state=0).iloc[:, ::-1])
    pd.testing.assert_frame_equal(first.arcs_, second.arcs_)


def test_scikit_learn_can_cross_validate_it(data):
    from sklearn.model_selection import GridSearchCV, GroupKFold

    grid = GridSearchCV(DBNLearner(), {"max_parents": [0, 3]}, cv=GroupKFold(2), error_score="raise")
    assert grid.fit(data, groups=data["sequence"]).best_params_ == {"max_parents": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "papr"}, "Did you mean 'paper'"),
        ({"optimizer": "adam"}, "Unknown optimizer 'adam'"),
        ({"criterion": "log-likelihood"}, "needs `max_parents`"),
        ({"alpha": 0.01}, "'paper' alone"),
        ({"block": 5}, "applies to the bootstrap"),
        ({"block": 2000, "bootstrap": 2}, "Set `block` to 600 or less"),
        ({"lags": 0}, "`lags` must be a whole number"),
        ({"lags": 101}, "from 1 to 100"),
        ({"bootstrap": 100_001}, "from 0 to 100,000"),
        ({"lags": 5}, "runs of 6 consecutive slices"),
        ({"prior": float("nan")}, "`prior` must be a number"),
        ({"drivers": ["wether"]}, "Did you mean 'weather'"),
        ({"required": ("flu", 1, "rsv")}, "list of \\(parent, lag, child\\)"),
        ({"required": [("flu", 2, "rsv")]}, "raise `lags`"),
        ({"required": [("flu", 0, "rsv"), ("rsv", 0, "flu")]}, "cycle within one slice: flu → rsv → flu"),
        ({"required": [("flu", 1, "rsv")], "forbidden": [("*", 1, "rsv")]}, "both required and forbidden"),
        ({"required": [("flu", 1, "rsv")], "drivers": ["rsv"]}, "'rsv' is a driver"),
        ({"required": [("flu", 1, "rsv")], "max_parents": 0}, "1 required parents"),
        ({"bins": 5}, "no numeric column has more values"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        DBNLearner(**options).fit(data)


@pytest.mark.parametrize(
    ("rows", "columns", "states", "message"),
    [
        (3, 30, 1, "30 variables, and with lags=99 the limit is 20"),
        (40, 6, 20, "120 states, and with lags=99 the limit is 100"),
    ],
)
def test_too_much_data_is_refused(rows, columns, states, message):
    table = pd.DataFrame(np.indices((rows, columns))[0] % states).assign(time=range(rows))
    with pytest.raises(InputError, match=message):
        DBNLearner(lags=99).fit(table)


def test_too_many_values_are_refused():
    table = pd.DataFrame(np.zeros((3, 20))).assign(time=[0, 1, 599_999])
    with pytest.raises(InputError, match="12,000,000 values, and with lags=99 the limit is 10,000,000"):
        DBNLearner(lags=99).fit(table)


def test_the_default_tries_logits_of_variables_with_many_states(arcs_of):
    rng = np.random.default_rng(0)
    causes, effects = rng.integers(12, size=(2, 4000)), rng.normal(size=(2, 12, 12))
    y = (effects[0, causes[0]] + effects[1, causes[1]] + rng.gumbel(size=(4000, 12))).argmax(1)
    data = pd.DataFrame({"time": range(4000), "a": causes[0], "b": causes[1], "y": np.roll(y, 1)})
    assert arcs_of(DBNLearner().fit(data)) == {("a", 1, "y"), ("b", 1, "y")}


def test_logits_add_few_chance_arcs_among_many_variables(arcs_of):
    walks = (np.random.default_rng(0).random((1000, 60)) < 0.3).cumsum(0) % 2
    arcs = arcs_of(DBNLearner().fit(pd.DataFrame(walks).assign(time=range(1000))))
    # Of 5,310 possible, plain BIC would let in one in 120.
    assert sum(parent != child for parent, _, child in arcs) < 15


@pytest.mark.parametrize("seed", range(3))
def test_a_mostly_missing_variable_neither_loses_arcs_nor_gains_them(simulate, arcs_of, seed):
    data = simulate(1, 3000, seed)
    holed = data.assign(rsv=data["rsv"].mask(np.random.default_rng(seed).random(3000) < 0.7))
    assert arcs_of(DBNLearner().fit(holed)) == arcs_of(DBNLearner().fit(data))


def test_testing_only_in_mild_weeks_makes_no_arc_from_the_weather(simulate, true_arcs, arcs_of):
    data = simulate(1, 1000)
    assert (
        arcs_of(DBNLearner().fit(data.assign(rsv=data["rsv"].mask(data["weather"] == "cold")))) == true_arcs
    )


def test_blank_first_rows_leave_the_initial_network_to_the_prior(simulate, true_arcs, arcs_of):
    data = simulate(1, 1500).astype({"visits": float, "noise": float})
    data.loc[0, "weather":] = data.loc[::9, "flu"] = None
    learner = DBNLearner(bootstrap=1).fit(data)
    assert learner.networks_["observations"].tolist() == [0, 1498]
    assert arcs_of(learner) >= true_arcs
    assert learner.model_.networks[0][1].table == pytest.approx([1 / 3] * 3, abs=0.05)
