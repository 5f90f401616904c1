"""Searches over one network's graphs: hill climbing, and iterated local search built on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Protocol

import numpy as np

from dbn_learning.graphs.kernels import TOLERANCE, best_move, descends
from dbn_learning.model.nodes import Parents

# A smaller gain may be an optimiser's last digits, and does not prolong the search.
IMPROVEMENT = 1e-2


@dataclass(frozen=True)
class Rules:
    """What one network's graph may hold."""

    allowed: np.ndarray
    """Whether [child, column] may be an arc."""
    required: Sequence[Parents]
    max_parents: int


@dataclass(frozen=True)
class Family:
    """A child and its parents, as a search has judged them."""

    kind: str
    """table, logit or regression."""
    score: float
    """The log-likelihood less the penalty for its parameters, and none of the search's own charges."""
    smooth: Parents = ()
    """The parents whose effects are smooth."""


class Scores(Protocol):
    """What a search asks about a child's possible families."""

    estimates: bool
    """Whether `neighbours` may overrate a family, so that a move must be checked with `score`."""

    def score(self, child: int, parents: Parents) -> float: ...

    def neighbours(self, child: int, parents: Parents, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        """The family's score, and its score with each wanted column added or removed."""

    def family(self, child: int, parents: Parents) -> Family: ...

    def evidence(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the log-likelihood that it adds to the other parents, and its parameters."""


def toggled(parents: Parents, column: int) -> Parents:
    """`parents` with `column` added, or removed if it is there."""
    return tuple(sorted({*parents} ^ {column}))


class Search:
    """A graph, with the gain from every move cached by family."""

    def __init__(self, scores: Scores, rules: Rules, start: Sequence[Parents]) -> None:
        self.scores, self.rules = scores, rules
        self.parents = list(start)
        self.moves = 0
        nodes, columns = rules.allowed.shape
        self._values = [0.0] * nodes
        self._gains = np.zeros((nodes, columns + 1))
        self._links = np.full((nodes, nodes), -1)
        self._cache: list[dict[Parents, tuple[float, np.ndarray, np.ndarray]]] = [{} for _ in start]
        for child, parents in enumerate(start):
            self._set(child, parents)

    @property
    def score(self) -> float:
        return sum(self._values)

    def climb(self) -> None:
        """Add, remove or reverse the best arc until none pays."""
        while True:
            child, column, reverse = best_move(self._gains, self._links)
            if child < 0:
                return
            changes = ((child, column), (column, child))[: 1 + reverse]
            if self.scores.estimates and sum(self._true_gain(*change) for change in changes) <= TOLERANCE:
                continue
            for child, column in changes:
                self._set(child, toggled(self.parents[child], column))
            self.moves += 1

    def iterate(
        self,
        rng: np.random.Generator,
        nodes: Sequence[int],
        rounds: int,
        tired: Callable[[], bool] = lambda: False,
    ) -> None:
        """Disturb the graph round one of `nodes`, climb again, and keep the result unless it is worse.

        Stops when the graph has stood one exchange of a parent and `rounds` random choices of directions
        at each node, or sooner if `tired`.
        """
        self.climb()
        best, best_parents = self.score, list(self.parents)
        kicks = [(node, turn) for turn in range(rounds + 1) for node in rng.permutation(nodes).tolist()]
        idle = 0
        for node, turn in cycle(kicks):
            if turn:
                self._redirect(node, rng)
            else:
                self._exchange(node)
            self.climb()
            idle = 0 if self.score > best + IMPROVEMENT else idle + 1
            if self.score > best - TOLERANCE:
                best, best_parents = max(best, self.score), list(self.parents)
            else:
                for child, parents in enumerate(best_parents):
                    if self.parents[child] != parents:
                        self._set(child, parents)
            if idle == len(kicks) or tired():
                return

    def _redirect(self, node: int, rng: np.random.Generator) -> None:
        """Cut the arcs into a node and its neighbours, and put those among them back in random directions."""
        nodes = len(self.parents)
        children = [child for child, parents in enumerate(self.parents) if node in parents]
        around = [node, *(parent for parent in self.parents[node] if parent < nodes), *children]
        if len(around) == 1:
            return
        arcs = [(parent, child) for child in around for parent in self.parents[child] if parent in around]
        for child in around:
            kept = (nodes + child, *self.rules.required[child])  # its own past is rarely in doubt
            self._set(child, tuple(parent for parent in self.parents[child] if parent in kept))
        for arc, flip in zip(arcs, rng.random(len(arcs)) < 0.5, strict=True):
            parent, child = arc[::-1] if flip else arc
            if self._may_add(child, parent):
                self._set(child, toggled(self.parents[child], parent))

    def _may_add(self, child: int, parent: int) -> bool:
        return (
            parent not in self.parents[child]
            and child not in self.parents[parent]
            and self._gains[child, parent] > -np.inf
            and not descends(self._links, parent, child)
        )

    def _exchange(self, node: int) -> None:
        """Drop the weakest parent, and climb with its return barred until the node's family changes."""
        gains = self._gains[node]
        if optional := [parent for parent in self.parents[node] if gains[parent] > -np.inf]:
            weakest = max(optional, key=gains.__getitem__)
            self._set(node, toggled(self.parents[node], weakest))
            gains[weakest] = -np.inf
            self.climb()
            self._set(node, self.parents[node])

    def _set(self, child: int, parents: Parents) -> None:
        entry = self._cache[child].get(parents)
        if entry is None:
            entry = self._cache[child][parents] = self._evaluate(child, parents)
        self.parents[child] = parents
        self._values[child], self._gains[child], self._links[child, : len(entry[2])] = entry

    def _evaluate(self, child: int, parents: Parents) -> tuple[float, np.ndarray, np.ndarray]:
        wanted = self.rules.allowed[child] & (len(parents) < self.rules.max_parents)
        for parent in parents:
            wanted[parent] = parent not in self.rules.required[child]
        value, neighbours = self.scores.neighbours(child, parents, wanted)
        gains = np.full(len(wanted) + 1, -np.inf)
        np.subtract(neighbours, value, out=gains[:-1], where=wanted)
        gains[-1] = gains[gains.argmax()]
        return value, gains, np.array([parent for parent in parents if parent < len(self.parents)] + [-1])

    def _true_gain(self, child: int, column: int) -> float:
        """Fit a move whose gain was estimated, and correct the estimate."""
        parents = self.parents[child]
        value, gains, _ = self._cache[child][parents]
        gain = self.scores.score(child, toggled(parents, column)) - value
        gains[column] = gain
        gains[-1] = gains[:-1].max()
        self._gains[child, [column, -1]] = gain, gains[-1]
        return gain
