"""Learning from measurements and counts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from dbn_learning import DBNLearner
from dbn_learning.data.sequences import learnable, window_columns
from dbn_learning.graphs.search import toggled
from dbn_learning.optimizers import OPTIMIZERS
from dbn_learning.regression.design import Basis, Design
from dbn_learning.regression.gaussian import GaussianScores
from respvirus.io import InputError

TRUE = {
    ("cold", 1, "cold"),
    ("cold", 1, "flu"),
    ("flu", 1, "flu"),
    ("cold", 0, "visits"),
    ("warning", 0, "visits"),
    ("cold", 0, "warning"),
}
OFFSETS = {"flu": "tests"}


def frame(values):
    return pd.DataFrame(values).add_prefix("v").assign(time=range(len(values)))


def between(learner):
    return learner.arcs_.query("network == 'transition' and parent != child")


@pytest.mark.parametrize("method", ["iterated", "paper"])
def test_a_mixed_network_is_found(surveillance, arcs_of, method):
    learner = DBNLearner(method=method, offsets=OFFSETS).fit(surveillance(1500))
    assert arcs_of(learner) == TRUE and not learner.model_.calendar
    cold, flu, _, visits, warning = learner.model_.networks[-1]
    assert [node.kind for node in (cold, flu, warning)] == ["gaussian", "negative-binomial", "softmax"]
    assert [effect.coefficients.item() for effect in flu.effects] == pytest.approx([0.2, 0.5], abs=0.04)
    assert (flu.spread, visits.spread) == pytest.approx((0.1, 1), rel=0.12)
    assert warning.effects[0].coefficients[0, 1] == pytest.approx(1.5, abs=0.15)
    assert np.diff(visits.effects[0](np.array([-2, 0, 2])).T)[0] == pytest.approx([-4.94, 4.94], abs=0.4)


def test_the_score_is_the_likelihood_less_the_penalty(surveillance):
    data = surveillance(800)
    learner = DBNLearner(offsets=OFFSETS, types={"visits": "positive"}, trend="linear", prior=0).fit(data)
    transition = learner.networks_.iloc[-1]
    expected = transition["score"] + transition["parameters"] * np.log(799) / 2
    assert learner.score(data) - learner.score(data.head(1)) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_finds_the_counts_greatest_likelihood(surveillance, optimizer):
    data = surveillance(200)[["time", "cold", "flu", "tests"]]
    options = {"method": "fixed", "required": [("cold", 1, "flu")], "offsets": OFFSETS, "smooth": False}
    node = DBNLearner(optimizer=optimizer, **options).fit(data).model_.networks[-1][1]
    cold, flu, tests = data["cold"].to_numpy()[:-1], data["flu"].to_numpy()[1:], data["tests"].to_numpy()[1:]

    def loss(x):
        return -stats.nbinom.logpmf(flu, 1 / x[2], 1 / (1 + x[2] * tests * np.exp(x[0] + x[1] * cold))).sum()

    ours = [node.intercept.item(), node.effects[0].coefficients.item(), node.spread]
    assert ours == pytest.approx(optimize.minimize(loss, [-2.5, 0.2, 0.2], method="Nelder-Mead").x, abs=2e-3)


def test_estimated_moves_equal_fitted_ones_for_linear_gaussians(surveillance):
    data = learnable(surveillance(100))
    columns = window_columns(data.values, np.arange(1, 100), 1)
    scores = GaussianScores(Design(Basis.of(data, smooth=False), columns, np.empty((0, 99)), 1), 2.0, 1.0)
    for child, parents in (0, ()), (3, (0, 4, 8)), (4, (1, 9)):
        others = [column for column in range(10) if column != child]
        fitted = [scores.score(child, toggled(parents, column)) for column in others]
        assert scores.neighbours(child, parents, None)[1][others] == pytest.approx(fitted)


def test_shared_testing_links_counts_only_without_the_offset():
    rng = np.random.default_rng(0)
    tests = rng.negative_binomial(1, 1 / 200, 600)
    data = pd.DataFrame({"time": range(600), "a": rng.poisson(0.1 * tests), "b": rng.poisson(0.3 * tests)})
    assert len(between(DBNLearner().fit(data)))
    assert between(DBNLearner(offsets={"a": "n", "b": "n"}).fit(data.assign(n=tests))).empty


def test_a_parent_with_no_linear_effect_is_found(arcs_of):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    data = frame(np.column_stack([x, np.roll(x, 1) ** 2 + noise]))
    assert arcs_of(DBNLearner().fit(data)) == {("v0", 1, "v1")}
    assert not arcs_of(DBNLearner(smooth=False).fit(data))


@pytest.mark.parametrize("times", ["dates", "numbers", "replicates"])
@pytest.mark.parametrize("kind", ["measurements", "rates", "counts"])
def test_series_that_share_only_a_season_and_a_trend_are_not_linked(kind, times):
    rng, weeks = np.random.default_rng(0), np.arange(312)[:, None]
    signal = np.exp(np.cos(2 * np.pi * weeks / 52 + rng.normal(0, 0.2, 8))) + rng.normal(0, 0.3, (312, 8))
    signal += 0 if times == "replicates" else weeks / 200
    data = frame(
        {"measurements": signal, "rates": np.exp(signal), "counts": rng.poisson(np.exp(2 + signal))}[kind]
    )
    if times == "dates":
        data["time"] = pd.date_range("2010-01-04", periods=312, freq="7D")
    elif times == "replicates":
        data["sequence"], data["time"] = np.divmod(data["time"], 52)
    learner = DBNLearner().fit(data)
    assert len(between(learner)) <= 1 and "taken out of every series" in learner.notes_[-1]
    assert len(between(DBNLearner(season="none", trend="none").fit(data))) > 7


def test_a_season_can_be_taken_out_of_states():
    rng = np.random.default_rng(0)
    data = frame(rng.logistic(size=(600, 3)) < 3 * np.cos(2 * np.pi * np.arange(600) / 12)[:, None])
    assert len(between(DBNLearner().fit(data))) > 2
    learner = DBNLearner(season=12).fit(data)
    assert between(learner).empty
    ahead = learner.model_.forecast(data, 7).query("variable == 'v0' and state == 'True'")
    assert ahead["probability"].iloc[[0, 6]].tolist() == pytest.approx([0.95, 0.05], abs=0.04)


def test_missing_numbers_bias_neither_arcs_nor_effects(surveillance, arcs_of):
    data = surveillance(700)
    holes = np.random.default_rng(1).random((4, 700))
    data["cold"] = data["cold"].mask((holes[0] < 0.5) & (data["warning"] == "off"))
    for name, hole in zip(["flu", "tests", "warning"], holes[1:], strict=True):
        data[name] = data[name].mask(hole < 0.05)
    learner = DBNLearner(offsets=OFFSETS).fit(data)
    assert arcs_of(learner) >= TRUE and len(between(learner)) == 4
    cold = learner.model_.networks[-1][0]
    assert data["cold"].mean() > 0.2 and abs(cold.intercept.item()) < 0.08
    assert (cold.effects[0].coefficients.item(), cold.spread) == pytest.approx((0.6, 1), abs=0.07)


def test_the_stated_false_arcs_are_about_the_true_number():
    stated = false = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(150, 30))
        values[1:, 15:] += 0.3 * values[:-1, :15]
        learner = DBNLearner(criterion="aic", max_parents=1).fit(frame(values))
        arcs, truth = learner.arcs_, {(f"v{v}", 1, f"v{v + 15}") for v in range(15)}
        false += len(set(zip(arcs["parent"], arcs["lag"], arcs["child"], strict=True)) - truth)
        stated += learner.false_arcs_
    assert false > 50 and stated == pytest.approx(false, rel=0.25)


def test_of_two_copies_either_may_be_the_parent(surveillance):
    data = surveillance(300).assign(
        fahrenheit=lambda d: (1.8 * d["cold"] + 32).round(3), alert=lambda d: d["warning"] == "on"
    )
    learner = DBNLearner(offsets=OFFSETS).fit(data)
    copies = [note.partition(" are copies")[0] for note in learner.notes_ if "copies" in note]
    assert copies == ["'alert', 'warning'", "'cold', 'fahrenheit'"]
    assert between(learner).query("child == 'flu'")["false_probability"].item() == pytest.approx(0.5, abs=0.1)


def test_the_ranking_has_only_allowed_arcs_and_no_ancestor_by_proxy(surveillance, learned):
    x = np.random.default_rng(0).normal(size=(500, 3)).cumsum(1)
    chain = DBNLearner(required=[("v0", 0, "v1"), ("v1", 0, "v2")]).fit(frame(x)).ranking_
    assert chain.query("parent == 'v2' and lag == 0 and child == 'v0'")["score"].item() < 0
    ranking = DBNLearner(drivers=["cold"], forbidden=[("*", 0, "*")]).fit(surveillance(99)).ranking_
    assert len(ranking) == 20 and "cold" not in set(ranking["child"])
    assert (learned.ranking_["score"] > 0)[learned.ranking_["learned"]].all() and learned.false_arcs_ < 0.1


def test_order_units_and_threads_change_nothing(surveillance):
    data = surveillance(200)
    first = DBNLearner(threads=1, bootstrap=2).fit(data)
    other = data.assign(cold=data["cold"] * 1e6 - 1e9).sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(first.arcs_, DBNLearner(threads=2, bootstrap=2).fit(other).arcs_, atol=0.02)


@pytest.mark.parametrize(("rows", "sequences"), list(product([12, 120], [1, 40])))
def test_awkward_columns_give_a_finite_model(rows, sequences):
    rng, size = np.random.default_rng(0), rows * sequences // (1 if sequences == 1 else 4)
    columns = {
        "counter": np.arange(size),
        "constant": 3.5,
        "huge": rng.poisson(1e9, size),
        "once": np.arange(size) == 5,
        "zeros": rng.poisson(0.05, size) * rng.integers(1000, size=size),
        "wild": rng.standard_cauchy(size),
    }
    data = pd.DataFrame(columns).assign(
        sequence=np.arange(size) % sequences, time=np.arange(size) // sequences
    )
    learner = DBNLearner(types={"zeros": "count"}).fit(data)
    assert np.isfinite([learner.score(data), *learner.ranking_["score"]]).all()
    assert np.isfinite(learner.model_.sample(5, 20)["zeros"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"season": 365}, "span only 100"),
        ({"season": "winter"}, "Unknown season"),
        ({"season": 1}, "`season` must be a number from 2"),
        ({"trend": True}, "Unknown trend"),
        ({"offsets": "tests"}, "must be a dict"),
        ({"offsets": OFFSETS, "required": [("flu", 1, "tests")]}, "'tests' is an offset"),
        ({"nodes": "logit", "ignore": ["warning"]}, "all are numeric"),
        ({"smooth": False, "bins": 3}, "all are categorical"),
    ],
)
def test_bad_options_are_named(surveillance, options, message):
    with pytest.raises(InputError, match=message):
        DBNLearner(**options).fit(surveillance(100))
