"""The steps that learn all the networks of one model from one choice of windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from dbn_learning.categorical.likelihood import Effort
from dbn_learning.categorical.scores import MAX_LOGIT
from dbn_learning.data.sequences import Sequences, window_columns
from dbn_learning.data.variables import is_missing
from dbn_learning.graphs.search import Family, Rules
from dbn_learning.learning.estimation import Windows
from dbn_learning.learning.methods import Graph, Settings, learn_graph
from dbn_learning.learning.parallel import in_threads
from dbn_learning.model.calendar import Calendar
from dbn_learning.model.nodes import MAX_TABLE, Network, Parents
from dbn_learning.regression.design import Basis
from respvirus.io import InputError
from respvirus.io.provenance import Stopwatch

MIN_SEQUENCES = 30
"""With fewer, chance alone would give an initial network arcs, so it gets only the required ones."""


@dataclass
class Fitting:
    """Learns from the windows that end at rows[k] for the network of slice k; the last is the transition."""

    data: Sequences
    rules: Sequence[Rules]
    settings: Settings
    rows: Sequence[np.ndarray]
    calendar: Calendar
    basis: Basis | None
    """None if no variable is numeric and the calendar is empty."""
    effort: Effort = field(default_factory=Effort)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @cached_property
    def incomplete(self) -> bool:
        """Whether any window has a missing value."""
        partly = is_missing(self.data.values).any(1)
        return any(partly[rows - lag].any() for k, rows in enumerate(self.rows) for lag in range(k + 1))

    @cached_property
    def frequencies(self) -> list[np.ndarray]:
        """Those of each variable's states over all the data, with one more observation of each."""
        counts = [
            np.zeros(0)
            if v.numeric
            else np.bincount(x[~is_missing(x)].astype(int), minlength=len(v.states)) + 1.0
            for v, x in zip(self.data.variables, self.data.values.T, strict=True)
        ]
        return [count / count.sum() for count in counts]

    @cached_property
    def calendar_terms(self) -> np.ndarray:
        """[term, row]"""
        if not self.calendar:
            return np.empty((0, len(self.data.values)))
        return self.calendar.terms(self.data.clock(self.calendar.origin))

    def windows(self, values: np.ndarray) -> list[Windows]:
        """Each network's windows in `values`, which holds one or more completions of the data."""
        starts, windows = np.arange(0, len(values), len(self.data.values))[:, None], []
        with self.stopwatch.phase("windows"):
            for k, rows in enumerate(self.rows):
                if self.basis and self._too_few(k):
                    rows = self.rows[-1]  # a few first values say nothing of a spread, so later ones stand in
                terms = self.calendar_terms[:, rows]
                if len(terms) and k < len(self.rows) - 1 and len(np.unique(terms[-1])) <= 2 * len(terms):
                    terms = terms[:0]  # the sequences start at too few different times to show a season
                columns = window_columns(values, (starts + rows).ravel(), k)
                windows.append(
                    Windows(
                        columns, 1 / len(starts), self.frequencies, self.basis, np.tile(terms, len(starts))
                    )
                )
        return windows

    def search(
        self,
        windows: Sequence[Windows],
        discount: float,
        done: Mapping[int, Graph],
        starts: Sequence[Graph] | None = None,
    ) -> list[Graph]:
        """A graph for each network, from `starts` if given. Those in `done` are not searched for again."""
        fitters = [self.settings.fitter() for _ in windows]

        def search(index: int) -> Graph:
            if index in done:
                return done[index]
            rules = self.rules[index]
            with self.stopwatch.phase("transition" if index == len(self.rows) - 1 else "initial"):
                if self._too_few(index):
                    kinds = map(self._plain_kind, range(len(rules.required)), rules.required)
                    return Graph(rules.required, [Family(kind, np.nan) for kind in kinds])
                start = starts[index].parents if starts else None
                return learn_graph(windows[index], rules, self.settings, fitters[index], discount, start)

        # The paper's method shares out its own blocks.
        threads = 1 if self.settings.method == "paper" else self.settings.threads
        graphs = in_threads(search, range(len(windows)), threads)
        for fitter in fitters:
            self.effort.add(fitter.effort)
            fitter.effort = self.effort  # the graphs' scores may fit more later
        return graphs

    def estimate(self, windows: Sequence[Windows], graphs: Sequence[Graph], prior: float) -> list[Network]:
        """The parameters of each network. Each row of a table gets `prior` observations more."""
        fitter = replace(self.settings.fitter(), effort=self.effort)
        with self.stopwatch.phase("parameters"):
            return [
                [
                    data.node(child, parents, family, prior, fitter)
                    for child, (parents, family) in enumerate(zip(graph.parents, graph.families, strict=True))
                ]
                for data, graph in zip(windows, graphs, strict=True)
            ]

    def check_required(self) -> None:
        """Refuse required parents that no kind of node could hold."""
        variables, nodes = self.data.variables, self.settings.nodes
        for child, (variable, parents) in enumerate(zip(variables, self.rules[-1].required, strict=True)):
            *sizes, states = (len(variables[c % len(variables)].states) or 2 for c in (*parents, child))
            terms = 1 + len(self.calendar) + sum(sizes) - len(sizes)
            regression = self._plain_kind(child, parents) == "regression"
            if regression and terms + 1 >= len(self.rows[-1]):
                raise InputError(
                    f"'{variable.name}' would have {terms:,} coefficients with its required parents, but "
                    f"the data have only {len(self.rows[-1]):,} transitions. Require fewer."
                )
            table = not regression and states * prod(sizes) <= MAX_TABLE
            logit = (regression or nodes != "table") and (states - 1) * terms <= MAX_LOGIT
            if not (table or logit):
                raise InputError(
                    f"The {len(parents)} required parents of '{variable.name}' are too many with "
                    f"nodes='{nodes}'. A table may have {MAX_TABLE:,} cells, "
                    f"and a logit {MAX_LOGIT:,} parameters."
                )

    def _too_few(self, index: int) -> bool:
        return index < len(self.rows) - 1 and len(self.rows[index]) < MIN_SEQUENCES

    def _plain_kind(self, child: int, parents: Parents) -> str:
        variables = self.data.variables
        return (
            "regression" if any(variables[c % len(variables)].numeric for c in (*parents, child)) else "table"
        )
