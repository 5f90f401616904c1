"""Recovery of the published benchmark networks."""

import runpy
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

from dbn_learning import DBNLearner
from dbn_learning.graphs.equivalence import structural_distance


@pytest.fixture(scope="module")
def learn(shared):
    sampler = runpy.run_path(str(shared / "dbn/sample.py"))
    load = cache(sampler["load"])

    def learn(network, sequences, **options):
        """The transition network's distance from the truth, and its true and false arcs."""
        with warnings.catch_warnings(action="ignore"):  # from pgmpy
            states, _, transition = dbn = load(network)
        rows = sampler["sample"](dbn, sequences).reshape(-1, len(states))
        owners, times = np.divmod(np.arange(len(rows)), 3)
        data = pd.DataFrame(rows, columns=list(states)).assign(sequence=owners, time=times)
        model = DBNLearner(**options).fit(data).model_
        names = [variable.name for variable in model.variables]
        truth = [{lag * len(names) + names.index(p) for p, lag in transition[v][0]} for v in names]
        found = [node.parents for node in model.networks[-1]]
        true = sum(len(parents.intersection(ours)) for parents, ours in zip(truth, found, strict=True))
        return structural_distance(found, truth), true, sum(map(len, found)) - true

    return learn


@pytest.mark.parametrize(
    ("network", "sequences", "method", "most"),
    [
        ("alarm", 10_000, "iterated", 4),
        ("alarm", 100_000, "iterated", 1),
        ("hepar2", 10_000, "iterated", 49),
        ("water", 10_000, "iterated", 7),
        ("alarm", 10_000, "paper", 6),
    ],
)
def test_tables_come_close_to_the_true_graph(learn, network, sequences, method, most):
    assert learn(network, sequences, method=method, nodes="table")[0] <= most


@pytest.mark.parametrize("sequences", [1000, 10_000, 100_000])
def test_logits_find_more_of_waters_arcs(learn, sequences):
    _, true, false = learn("water", sequences)
    assert true > learn("water", sequences, nodes="table")[1]
    assert false == 0
