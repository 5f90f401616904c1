"""All the networks of one model, learned from one choice of windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod

import numpy as np

from dbn_learning.counting import MAX_TABLE, Counts
from dbn_learning.equivalence import structural_distance
from dbn_learning.imputation import Completions
from dbn_learning.likelihood import Effort
from dbn_learning.nodes import Network, Windows
from dbn_learning.parallel import in_threads
from dbn_learning.scores import MAX_LOGIT
from dbn_learning.search import Rules
from dbn_learning.sequences import Sequences, window_columns
from dbn_learning.structure import Graph, Settings, learn_graph
from dbn_learning.variables import MISSING
from respvirus.io import InputError
from respvirus.io.progress import progress
from respvirus.io.provenance import Stopwatch

MIN_SEQUENCES = 30
"""With fewer, chance alone would give an initial network arcs, so it gets only the required ones."""

MAX_SEARCHES, SWEEPS, STABLE = 15, 4, 3
"""Structural EM alternates a search with SWEEPS of the parameters, until STABLE searches in a row agree."""


@dataclass
class Fitting:
    """Learns from the windows that end at rows[k] for the network of slice k; the last is the transition."""

    data: Sequences
    rules: Sequence[Rules]
    settings: Settings
    rows: Sequence[np.ndarray]
    effort: Effort = field(default_factory=Effort)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    stable: bool = True
    """False if structural EM ran out of searches while the graph still changed."""

    @cached_property
    def incomplete(self) -> bool:
        """Whether any window has a missing value."""
        partly = (self.data.codes == MISSING).any(1)
        return any(partly[rows - lag].any() for k, rows in enumerate(self.rows) for lag in range(k + 1))

    def run(self) -> tuple[list[Graph], list[Network]]:
        self._check_required()
        if not self.incomplete:
            windows = self._windows(self.data.codes, self.rows, 1.0)
            graphs = self._search(windows)
            return graphs, self._estimate(windows, graphs, self.settings.prior)
        # Structural EM, with the expectation taken over a few completions.
        rng = np.random.default_rng(self.settings.seed)
        filled = Completions(self.data, self._frequencies, len(self.rows) - 1, rng)
        current = partial(self._windows, filled.codes, list(map(filled.rows, self.rows)), 1 / filled.copies)

        def settle(graphs: Sequence[Graph], sweeps: int) -> None:
            for _ in range(sweeps):
                # A prior keeps every state within the sampler's reach.
                networks = self._estimate(current(), graphs, self.settings.prior or 0.01)
                with self.stopwatch.phase("imputation"):
                    filled.sweep(networks)

        graphs, agreeing = self._search(current()), 1
        for _ in progress(range(MAX_SEARCHES), "Filling in missing values", "round"):
            settle(graphs, SWEEPS)
            previous, graphs = graphs, self._search(current())
            same = not any(
                structural_distance(a.parents, b.parents) for a, b in zip(previous, graphs, strict=True)
            )
            agreeing = agreeing + 1 if same else 1
            if agreeing == STABLE:
                break
        self.stable = agreeing == STABLE
        settle(graphs, 2 * SWEEPS)
        return graphs, self._estimate(current(), graphs, self.settings.prior)

    @cached_property
    def _frequencies(self) -> list[np.ndarray]:
        counts = [
            np.bincount(codes + 1, minlength=len(variable.states) + 1)[1:] + 1.0
            for variable, codes in zip(self.data.variables, self.data.codes.T, strict=True)
        ]
        return [count / count.sum() for count in counts]

    def _phase(self, index: int) -> str:
        return "transition" if index == len(self.rows) - 1 else "initial"

    def _windows(self, codes: np.ndarray, rows: Sequence[np.ndarray], weight: float) -> list[Windows]:
        with self.stopwatch.phase("windows"):
            return [
                Windows(window_columns(codes, r, k), weight, self._frequencies) for k, r in enumerate(rows)
            ]

    def _search(self, windows: Sequence[Windows]) -> list[Graph]:
        fitters = [self.settings.fitter() for _ in windows]

        def search(index: int) -> Graph:
            rules, phase = self.rules[index], self._phase(index)
            with self.stopwatch.phase(phase):
                if phase == "initial" and len(self.rows[index]) < MIN_SEQUENCES:
                    unknown = [[np.nan] * len(parents) for parents in rules.required]
                    return Graph(rules.required, ["table"] * len(unknown), unknown)
                counts = Counts(windows[index].columns, windows[index].weight)
                return learn_graph(counts, rules, self.settings, fitters[index])

        # The paper's method shares out its own blocks.
        threads = 1 if self.settings.method == "paper" else self.settings.threads
        graphs = in_threads(search, range(len(windows)), threads)
        for fitter in fitters:
            self.effort.add(fitter.effort)
        return graphs

    def _estimate(self, windows: Sequence[Windows], graphs: Sequence[Graph], prior: float) -> list[Network]:
        fitter = self.settings.fitter()
        with self.stopwatch.phase("parameters"):
            networks: list[Network] = [
                [
                    data.logit(child, parents, fitter)
                    if kind == "logit" or prod(data.sizes((*parents, child))) > MAX_TABLE
                    else data.table(child, parents, prior)
                    for child, (parents, kind) in enumerate(zip(graph.parents, graph.kinds, strict=True))
                ]
                for data, graph in zip(windows, graphs, strict=True)
            ]
        self.effort.add(fitter.effort)
        return networks

    def _check_required(self) -> None:
        variables, nodes = self.data.variables, self.settings.nodes
        for variable, parents in zip(variables, self.rules[-1].required, strict=True):
            states, sizes = len(variable.states), [len(variables[p % len(variables)].states) for p in parents]
            table = (nodes != "logit" or len(parents) < 2) and states * prod(sizes) <= MAX_TABLE
            logit = nodes != "table" and (states - 1) * (1 + sum(sizes) - len(sizes)) <= MAX_LOGIT
            if not (table or logit):
                raise InputError(
                    f"The {len(parents)} required parents of '{variable.name}' are too many with "
                    f"nodes='{nodes}'. A table may have {MAX_TABLE:,} cells, "
                    f"and a logit {MAX_LOGIT:,} parameters."
                )
