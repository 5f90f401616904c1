"""Samples from the benchmark networks, and measures of a learned transition network. Not a script."""

import runpy
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
from reference import SHARED

from dbn_learning import DBNLearner
from dbn_learning.graphs.equivalence import structural_distance

type Arcs = set[tuple[str, int, str]]


@cache
def sampler() -> dict:
    if not (path := SHARED / "dbn/sample.py").exists():
        print(f"Skipped: {path} is absent. Set RESPVIRUS_SHARED.")
        sys.exit()
    return runpy.run_path(str(path))


class Sample:
    """Made from a name such as "alarm:10000", the network and the number of sequences."""

    def __init__(self, name: str, *, seed: int = 0, cross: int = 0, slices: int = 3) -> None:
        network, sequences = name.split(":")
        with warnings.catch_warnings(action="ignore"):  # from importing pgmpy
            states, _, transition = dbn = sampler()["load"](network, cross=cross)
        self.codes = sampler()["sample"](dbn, int(sequences), slices, seed)
        self.names = list(states)
        self.truth: Arcs = {(p, lag, v) for v in states for p, lag in transition[v][0]}
        rows = self.codes.reshape(-1, len(states))
        owners, times = np.divmod(np.arange(len(rows)), slices)
        values = {v: pd.Categorical.from_codes(rows[:, i], states[v]) for i, v in enumerate(states)}
        self.data = pd.DataFrame({"sequence": owners, "time": times, **values})
        self.pairs = np.concatenate([self.codes[:, 1:], self.codes[:, :-1]], axis=2).reshape(
            -1, 2 * len(states)
        )
        """A row for each transition: the variables at lag 0, then at lag 1."""

    def graph(self, arcs: Arcs) -> list[tuple[int, ...]]:
        columns = {(v, lag): lag * len(self.names) + i for i, v in enumerate(self.names) for lag in (0, 1)}
        return [tuple(sorted(columns[p, lag] for p, lag, c in arcs if c == v)) for v in self.names]

    def shd(self, arcs: Arcs) -> int:
        return structural_distance(self.graph(arcs), self.graph(self.truth))

    def bic(self, arcs: Arcs) -> float:
        """That of tables, less the true graph's. It shares no code with any learner."""
        return self._bic(arcs) - self._bic(self.truth)

    def _bic(self, arcs: Arcs) -> float:
        frame, total = pd.DataFrame(self.pairs).assign(all=0), 0.0
        for child, parents in enumerate(self.graph(arcs)):
            joint, margin = (frame.groupby([*parents, last]).size() for last in (child, "all"))
            parameters = (frame[child].nunique() - 1) * frame[list(parents)].nunique().prod()
            total += joint @ np.log(joint) - margin @ np.log(margin) - parameters * np.log(len(frame)) / 2
        return total


def transition_arcs(learner: DBNLearner) -> Arcs:
    arcs = learner.arcs_.query("network == 'transition'")
    return set(zip(arcs["parent"], arcs["lag"], arcs["child"], strict=True))


def transition_seconds(learner: DBNLearner) -> float:
    """From the states in memory to the graph: laying out the windows, packing, counting and searching."""
    return learner.seconds_["windows"] + learner.seconds_["transition"]


def show(rows: list[dict[str, object]]) -> None:
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format, na_rep=""), flush=True)
