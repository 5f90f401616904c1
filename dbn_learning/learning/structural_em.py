"""Learning with missing values: structural EM, its expectation taken over a few completions of the data.

Filled-in values agree with the current graph. If a share f of the information about an arc is missing, and
the observed data gain G from it, then the completed data gain (1 − f) G while the graph lacks the arc, and
G / (1 − f) once it has it. So true arcs struggle to get in, and false ones stay. Each round therefore lets
arcs in at a lower penalty, and then holds each doubtful one to the geometric mean of its two gains.
"""

from collections.abc import Container, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.scores import FittedScores, penalty_for
from dbn_learning.data.sequences import window_columns
from dbn_learning.data.variables import is_missing
from dbn_learning.graphs.equivalence import structural_distance
from dbn_learning.graphs.search import toggled
from dbn_learning.learning.estimation import Windows
from dbn_learning.learning.fitting import Fitting
from dbn_learning.learning.imputation import Completions
from dbn_learning.learning.methods import Arc, Graph, parent_charge
from dbn_learning.model.nodes import Network
from dbn_learning.regression.design import Design
from dbn_learning.regression.likelihoods import likelihood_gain

ROUNDS = 3
SWEEPS = 4
"""Steps of EM for the parameters, between two searches."""

SETTLED = 0.02
"""A network is done once a round changes no more arcs than this for each variable."""


def learn_networks(fitting: Fitting) -> tuple[list[Graph], list[Network]]:
    """The graphs and their parameters, by structural EM if any window lacks a value."""
    if fitting.incomplete:
        graphs, values = _StructuralEM(fitting).run()
        windows = fitting.windows(values)
    else:
        windows = fitting.windows(fitting.data.values)
        graphs = fitting.search(windows, discount=1, done={})
    return graphs, fitting.estimate(windows, graphs, fitting.settings.prior)


def _without(graphs: Sequence[Graph], arcs: Sequence[Arc]) -> list[Graph]:
    return [
        replace(g, parents=[tuple(p for p in ps if (k, p, c) not in arcs) for c, ps in enumerate(g.parents)])
        for k, g in enumerate(graphs)
    ]


class _StructuralEM:
    def __init__(self, fitting: Fitting) -> None:
        self.fitting, self.settings = fitting, fitting.settings
        rng = np.random.default_rng(self.settings.seed)
        self.filled = Completions(
            fitting.data, fitting.frequencies, fitting.calendar_terms, len(fitting.rows) - 1, rng
        )
        seen = ~is_missing(fitting.data.values)
        self.seen = [window_columns(seen, rows, k) for k, rows in enumerate(fitting.rows)]
        self.done: dict[int, Graph] = {}  # the graphs that a whole round has left as they were

    def run(self) -> tuple[list[Graph], np.ndarray]:
        shares = self.seen[-1].mean(1)
        # Roughly 1 − f for a typical family of four, or for the scarcest variable and its own past.
        discount = min(shares.mean() ** 4, shares.min() ** 2)
        discount = 1 if discount > 0.95 else discount
        graphs = self._search(None, discount)
        for _ in range(ROUNDS):
            before = graphs
            if discount < 1:
                graphs = self._search(self._search(self._search(graphs, discount), discount), afresh=True)
            graphs = self._search(self._prune(graphs), afresh=discount == 1)
            for k, graph in enumerate(graphs):
                if structural_distance(before[k].parents, graph.parents) <= SETTLED * len(graph.parents):
                    self.done[k] = graph
            if len(self.done) == len(graphs):
                break
        self._settle(self.filled, graphs, 2 * SWEEPS, range(len(graphs)))
        return graphs, self.filled.values

    def _search(
        self, graphs: Sequence[Graph] | None, discount: float = 1.0, afresh: bool = False
    ) -> list[Graph]:
        """Draw the missing values under `graphs`, and climb from those graphs or search `afresh`."""
        if graphs:
            self._settle(self.filled, graphs, SWEEPS, set(range(len(graphs))) - self.done.keys())
        values, rows = self.filled.values, len(self.fitting.data.values)
        if (afresh or not graphs) and discount < 1:
            # A search afresh is the costly step, and climbs on all the copies follow it.
            values = np.asfortranarray(values[: len(values) // rows // 3 * rows])
        windows = self.fitting.windows(values)
        return self.fitting.search(windows, discount, self.done, None if afresh else graphs)

    def _settle(
        self, filled: Completions, graphs: Sequence[Graph], sweeps: int, at_stake: Container[int]
    ) -> None:
        """Steps of EM. Later slices are left alone unless the transition network is `at_stake`."""
        for _ in range(sweeps):
            # A prior keeps every state within the sampler's reach.
            networks = self.fitting.estimate(
                self.fitting.windows(filled.values), graphs, self.settings.prior or 0.01
            )
            with self.fitting.stopwatch.phase("imputation"):
                filled.sweep(networks, initial_only=len(networks) - 1 not in at_stake)

    def _prune(self, graphs: list[Graph]) -> list[Graph]:
        """Try each node without its weakest doubtful arc, until none is left untried."""
        untried = {
            (k, parent, child)
            for k, (graph, rules) in enumerate(zip(graphs, self.fitting.rules, strict=True))
            for child, parents in enumerate(graph.parents)
            for parent in parents
            if parent not in rules.required[child] and k not in self.done
        }
        while True:
            self._settle(self.filled, graphs, SWEEPS, {k for k, *_ in untried})
            windows = self.fitting.windows(self.filled.values)
            gains = {arc: self._gain(windows, graphs, arc) for arc in sorted(untried)}
            weakest: dict[tuple[int, int], Arc] = {}
            for arc in sorted(gains, key=gains.__getitem__):
                k, parent, child = arc
                # 1 − f is at least the share of windows that show the whole family, in any parent state.
                shown = self.seen[k][[child, *graphs[k].parents[child]]].all(0)
                states = windows[k].columns[parent, : len(shown)]
                if not windows[k].sizes([parent])[0]:
                    states = np.searchsorted(np.quantile(states, [1 / 3, 2 / 3]), states)
                totals = np.bincount(states := states.astype(int))
                if gains[arc] * (np.bincount(states, shown)[totals > 0] / totals[totals > 0]).min() < 1:
                    weakest.setdefault((k, child), arc)
                else:
                    untried.remove(arc)
            if not (trial := list(weakest.values())):
                return graphs
            apart = deepcopy(self.filled)
            self._settle(apart, _without(graphs, trial), SWEEPS, {k for k, *_ in trial})
            without = self.fitting.windows(apart.values)
            failed = [
                arc
                for arc in trial
                if self._gain(without, graphs, arc) * gains[arc] < 1
                # If the child is only ever seen in one state of the parent, the arc rests on the draws alone.
                or self._gain(windows, graphs, arc, where_seen=True) < 1
            ]
            graphs, untried = _without(graphs, failed), untried - set(trial)

    def _gain(
        self, windows: Sequence[Windows], graphs: Sequence[Graph], arc: Arc, where_seen: bool = False
    ) -> float:
        """What the arc adds to the completed data's log-likelihood, over what it adds to the penalty.

        With `where_seen`, the windows that show the child stand for all.
        """
        k, parent, child = arc
        data, family, seen = windows[k], graphs[k].families[child], self.seen[k][child]
        others, width = toggled(graphs[k].parents[child], parent), len(self.fitting.data.variables)
        if where_seen and not seen.any():
            return 0
        shown = np.resize(seen, data.columns.shape[1]) if where_seen else slice(None)
        weight = data.weight / (seen.mean() if where_seen else 1)
        fitter = replace(self.settings.fitter(), effort=self.fitting.effort)
        if family.kind == "regression":
            design = data.design
            if where_seen:
                design = Design(design.basis, data.columns[:, shown], data.calendar[:, shown], weight)
            gain, parameters = likelihood_gain(design, child, others, parent, family.smooth, fitter)
        else:
            counts = Counts(data.columns[[child, parent, *others]][:, shown], weight)
            fits = FittedScores(counts, 0, family.kind, fitter, fit_tables=False)
            size = fits.logit_parameters if family.kind == "logit" else fits.tables.parameters
            larger, smaller = tuple(range(1, len(others) + 2)), tuple(range(2, len(others) + 2))
            gain, parameters = (
                fits.score(0, larger) - fits.score(0, smaller),
                size(0, larger) - size(0, smaller),
            )
        price = penalty_for(self.settings.criterion, len(seen)) * max(parameters, 1)
        if data.basis and parent % width != child:
            price += parent_charge(self.fitting.rules[k], self.settings)
        return gain / price if price else np.inf
