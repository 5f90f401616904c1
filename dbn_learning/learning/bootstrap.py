"""Confidence in arcs: how often they are learned again from resampled data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dbn_learning.categorical.likelihood import Effort
from dbn_learning.graphs.equivalence import reversible
from dbn_learning.graphs.search import Rules
from dbn_learning.learning.fitting import MIN_SEQUENCES, Fitting
from dbn_learning.learning.methods import Arc
from dbn_learning.learning.parallel import in_processes
from dbn_learning.learning.structural_em import learn_networks
from dbn_learning.model.nodes import Parents
from respvirus.io import InputError
from respvirus.io.progress import progress


@dataclass
class Tally:
    """For each arc, the replicates that join its ends, and those that also settle it this way."""

    replicates: int
    joined: Counter[Arc] = field(default_factory=Counter)
    directed: Counter[Arc] = field(default_factory=Counter)

    def shares(self, arc: Arc) -> tuple[float, float]:
        return self.joined[arc] / self.replicates, self.directed[arc] / self.replicates


def free_to_turn(graph: Sequence[Parents], rules: Rules) -> set[tuple[int, int]]:
    """The arcs whose direction neither the data nor the rules settle."""
    arcs = [
        (parent, child) for child, parents in enumerate(graph) for parent in parents if parent < len(graph)
    ]
    return reversible(graph, [(a, b) for a, b in arcs if a in rules.required[b] or not rules.allowed[a, b]])


def block_length(fitting: Fitting, block: int | None) -> int | None:
    """The transitions in a block of time, or None where there are sequences enough to resample."""
    lengths = np.bincount(fitting.data.owners[fitting.rows[-1]]).astype(float)
    typical = (lengths @ lengths) / lengths.sum()  # that of the sequence of a random transition
    if block is None:
        return None if lengths.sum() / typical >= MIN_SEQUENCES else round(typical**0.5)
    if block > lengths.sum() / 4:
        raise InputError(
            f"Blocks of {block} are too long to resample {lengths.sum():.0f} transitions. "
            f"Set `block` to {lengths.sum() // 4:.0f} or less."
        )
    return block


def resample(fitting: Fitting, block: int | None, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows for one replicate. Whole windows are drawn, so no transition is made up where blocks meet."""
    sequences, owners = len(fitting.data.labels), fitting.data.owners
    if block is None:
        copies = np.bincount(rng.integers(sequences, size=sequences), minlength=sequences)
        return [np.repeat(rows, copies[owners[rows]]) for rows in fitting.rows]
    *initial, later = fitting.rows
    starts = rng.integers(len(later), size=-(-len(later) // block))
    blocks = later.take((starts[:, None] + np.arange(block)).ravel()[: len(later)], mode="wrap")
    return [*(rng.choice(rows, len(rows)) for rows in initial), blocks]


def bootstrap(fitting: Fitting, replicates: int, block: int | None) -> Tally:
    tally = Tally(replicates)
    seeds = np.random.SeedSequence(fitting.settings.seed).spawn(replicates)
    results = in_processes(partial(_replicate, fitting, block), seeds, fitting.settings.threads)
    for _ in progress(seeds, "Bootstrap", "replicate"):
        graphs, effort = next(results)
        fitting.effort.add(effort)
        for index, (graph, rules) in enumerate(zip(graphs, fitting.rules, strict=True)):
            free = free_to_turn(graph, rules)
            for child, parents in enumerate(graph):
                for parent in parents:
                    tally.joined[index, parent, child] += 1
                    tally.directed[index, parent, child] += (parent, child) not in free
                    if parent < len(graph):
                        tally.joined[index, child, parent] += 1
    next(results, None)  # lets the pool finish
    return tally


def _replicate(
    fitting: Fitting, block: int | None, seed: np.random.SeedSequence
) -> tuple[list[list[Parents]], Effort]:
    rng = np.random.default_rng(seed)
    settings = replace(fitting.settings, threads=1, seed=int(rng.integers(2**62)))
    rows = resample(fitting, block, rng)
    again = Fitting(fitting.data, fitting.rules, settings, rows, fitting.calendar, fitting.basis)
    return [list(graph.parents) for graph in learn_networks(again)[0]], again.effort
