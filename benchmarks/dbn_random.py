"""The arcs learned from seeded random networks, at sizes far from those of the published ones.

    python benchmarks/dbn_random.py [NAME...]

`python benchmarks/everywhere networks` times the command on the same data.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from dbn_samples import show, transition_arcs

from dbn_learning import DBNLearner, DynamicNetwork
from dbn_learning.data.timeline import Step
from dbn_learning.data.variables import Variable
from dbn_learning.model.nodes import LogitNode, TableNode


class Case(NamedTuple):
    """Each variable has its own past and `others` more parents, of any lag."""

    variables: int
    sequences: int
    slices: int
    states: int = 3
    lags: int = 1
    others: int = 2
    logits: bool = False
    missing: float = 0.0
    seed: int = 0

    def network(self):
        rng, width, states = np.random.default_rng(2027 + self.seed), self.variables, self.states
        order, nodes = rng.permutation(width), []
        for child in range(width):
            earlier = np.flatnonzero(order < order[child])
            lagged = np.setdiff1d(np.arange(width, (self.lags + 1) * width), width + child)
            chosen = rng.choice([*earlier, *lagged], self.others, replace=False)
            parents = tuple(sorted([width + child, *chosen.tolist()]))
            if self.logits:
                effects = tuple(rng.normal(0, 0.7, (len(parents), states, states)))
                nodes.append(LogitNode(parents, np.zeros(states), effects))
            else:
                nodes.append(TableNode(parents, rng.dirichlet(np.ones(states), [states] * len(parents))))
        roots = [TableNode((), np.full(states, 1 / states))] * width
        labels = tuple(f"s{state:02}" for state in range(states))
        variables = tuple(Variable(f"v{v:04}", labels) for v in range(width))
        return DynamicNetwork(variables, (*[roots] * self.lags, nodes), Step(1.0, "number"))

    def truth(self):
        return {
            (f"v{column % self.variables:04}", column // self.variables, f"v{child:04}")
            for child, node in enumerate(self.network().networks[-1])
            for column in node.parents
        }

    def data(self):
        table, rng = self.network().sample(self.sequences, self.slices), np.random.default_rng(0)
        if not self.missing:
            return table
        values = table.iloc[:, 2:]
        return pd.concat([table.iloc[:, :2], values.mask(rng.random(values.shape) < self.missing)], axis=1)


CASES = {
    "small": Case(6, 20, 50, others=1),
    "20-variables": Case(20, 1000, 11),
    "200-variables": Case(200, 1000, 11),
    "100000-steps": Case(10, 1, 100_000),
    "1000000-steps": Case(10, 1, 1_000_000),
    "30-states": Case(10, 1000, 501, states=30, others=1),
    "10-state-logits": Case(20, 1000, 11, states=10, logits=True),
    "missing": Case(20, 1000, 11, missing=0.1),
    "logits": Case(20, 1000, 11, others=5, logits=True),
    "8-lags": Case(20, 200, 58, lags=8),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", choices=CASES)
    rows = []
    for name in parser.parse_args().names or CASES:
        case = CASES[name]
        arcs, truth = transition_arcs(DBNLearner(lags=case.lags).fit(case.data())), case.truth()
        rows.append(
            {"data": name, "true": len(truth), "found": len(arcs & truth), "false": len(arcs - truth)}
        )
    show(rows)
