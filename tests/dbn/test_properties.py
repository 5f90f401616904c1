"""What holds for any model and any table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbn_learning import DynamicNetwork
from dbn_learning.data.sequences import learnable
from dbn_learning.data.timeline import Step
from dbn_learning.data.variables import Variable
from dbn_learning.model.nodes import LogitNode, TableNode

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=20)


@st.composite
def models(draw):
    sizes, lags = draw(st.lists(st.integers(1, 4), min_size=1, max_size=4)), draw(st.integers(1, 3))
    rng, width = np.random.default_rng(draw(st.integers(0, 1000))), len(sizes)

    def node(child, reach):
        columns = [*range(child), *range(width, (reach + 1) * width)]
        parents = tuple(sorted(rng.permutation(columns)[: rng.integers(4)].tolist()))
        shape, states = [sizes[column % width] for column in parents], sizes[child]
        if rng.random() < 0.5:
            return TableNode(parents, rng.dirichlet(np.ones(states), shape))
        return LogitNode(parents, rng.normal(size=states), tuple(rng.normal(size=(n, states)) for n in shape))

    variables = tuple(Variable(f"v{v}", tuple("abcd"[:size])) for v, size in enumerate(sizes))
    networks = tuple([node(child, reach) for child in range(width)] for reach in range(lags + 1))
    return DynamicNetwork(variables, networks, Step(1.0, "number"))


@seeded
@given(models(), st.integers(0, 4), st.integers(0, 1000))
def test_a_missing_value_is_summed_out(model, time, seed):
    data, last = model.sample(1, 5, seed=seed), model.variables[-1]
    data.loc[np.random.default_rng(seed).random(5) < 0.3, "v0"] = None
    scores = []
    for state in (None, *last.states):
        data.loc[time, last.name] = state
        scores.append(model.score(data))
    assert scores[0] == pytest.approx(np.logaddexp.reduce(scores[1:]), abs=1e-9)


@seeded
@given(models())
def test_a_saved_model_forecasts_the_same_distributions(tmp_path_factory, model):
    model.save(file := tmp_path_factory.mktemp("model") / "model.json")
    data = model.sample(2, 2)
    forecast = DynamicNetwork.load(file).forecast(data, 2)
    pd.testing.assert_frame_equal(forecast, model.forecast(data, 2))
    assert np.allclose(forecast.groupby(["sequence", "time", "variable"])["probability"].sum(), 1)


@seeded
@given(
    st.dictionaries(st.tuples(st.sampled_from("pq"), st.integers(0, 9)), st.sampled_from("xyz"), min_size=1)
)
def test_each_value_lands_at_its_own_time(cells):
    rows = [(sequence, 7 * time, value) for (sequence, time), value in cells.items()]
    data = learnable(pd.DataFrame(rows, columns=["sequence", "time", "a"]), step=7)
    found = zip(
        data.labels[data.owners], data.times(data.owners, data.slices), data.values[:, 0], strict=True
    )
    assert {(s, time, data.variables[0].states[code]) for s, time, code in found if code >= 0} == set(rows)
