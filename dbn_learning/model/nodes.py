"""A node's distribution given its parents, and the two nodes for wholly categorical families."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from math import prod
from typing import Any, ClassVar

import numpy as np

Parents = tuple[int, ...]
"""Sorted columns. Column `lag * variables + v` is variable `v`, `lag` slices back."""

MAX_TABLE = 1 << 20
"""The most cells in one node's table."""


@dataclass(frozen=True)
class Node(ABC):
    """The distribution of one variable in one slice.

    Its methods take the `values` of its `inputs`, which are broadcast together, and the terms of the
    model's `calendar` at that time, on a first axis.
    """

    kind: ClassVar[str]
    parents: Parents

    @property
    def inputs(self) -> tuple[int, ...]:
        """The columns that the node reads: its parents, and then any offsets."""
        return self.parents

    @property
    @abstractmethod
    def free_parameters(self) -> int: ...

    @abstractmethod
    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        """That of the last of `values`, which is the node's own, given the others."""

    def probabilities(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        """Those of each state of a categorical node, on a last axis."""
        raise TypeError(f"A {self.kind} node has no states.")

    def draw(self, values: Sequence[Any], calendar: Any, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` random values, given as many values of each input or just one."""
        return draw(self.probabilities(values, calendar), count, rng)


@dataclass(frozen=True)
class TableNode(Node):
    """A row of probabilities for each combination of the parents' states."""

    kind: ClassVar[str] = "table"
    table: np.ndarray
    """[a state of each parent..., own state]"""

    def probabilities(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        return self.table.reshape(-1, self.table.shape[-1]).take(self._cell(values), axis=0)

    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        return self._logs.take(self._cell(values))

    def _cell(self, states: Sequence[Any]) -> Any:
        cell = np.int64(0)
        for size, state in zip(self.table.shape, states, strict=False):
            cell = cell * size + state
        return np.asarray(cell, np.intp)

    @cached_property
    def _logs(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.table)

    @property
    def free_parameters(self) -> int:
        return self.table.size - self.table[..., 0].size


@dataclass(frozen=True)
class LogitNode(Node):
    """Each parent's state adds its own term to the logarithm of the odds."""

    kind: ClassVar[str] = "logit"
    intercept: np.ndarray
    effects: tuple[np.ndarray, ...]
    """For each parent, [its state, own state]."""

    def probabilities(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        return np.moveaxis(np.exp(self._logs(values)), 0, -1)

    def log_probability(self, values: Sequence[Any], calendar: Any = None) -> np.ndarray:
        if self._small_table:
            return self._small_table.log_probability(values)
        *parents, own = values
        return sum((logs * (own == state) for state, logs in enumerate(self._logs(parents))), np.zeros(()))

    @cached_property
    def _small_table(self) -> TableNode | None:
        """The same node as a table, which is far quicker to look up, if that is small."""
        sizes = list(map(len, self.effects))
        if prod(sizes) > 1000:
            return None
        return TableNode(self.parents, self.probabilities(np.ix_(*map(range, sizes))))

    def _logs(self, states: Sequence[Any]) -> np.ndarray:
        """With the own state on the first axis, since numpy is slow along a short last one."""
        states = [np.asarray(state, np.intp) for state in states]
        logits = np.zeros((len(self.intercept), *np.broadcast_shapes(*map(np.shape, states))))
        for own, intercept in enumerate(self.intercept):
            terms = (effect[:, own].take(state) for effect, state in zip(self.effects, states, strict=True))
            logits[own] = sum(terms, intercept)
        logits -= logits.max(0)
        return logits - np.log(np.exp(logits).sum(0))

    @property
    def free_parameters(self) -> int:
        return (len(self.intercept) - 1) * (1 + sum(len(effect) - 1 for effect in self.effects))


type Network = Sequence[Node]
"""A node for each variable."""


def parents_first(network: Network) -> list[int]:
    """The variables, each after its parents in the same slice."""
    graph = {v: [parent for parent in node.inputs if parent < len(network)] for v, node in enumerate(network)}
    return list(TopologicalSorter(graph).static_order())


def values_at(values: np.ndarray, rows: np.ndarray, columns: Sequence[int]) -> list[np.ndarray]:
    """The value in each of `columns` for the windows that end at `rows` of values[row, variable]."""
    return [values[:, v][rows - lag] for lag, v in (divmod(column, values.shape[1]) for column in columns)]


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` states, each in proportion to its row of `weights`, or to the only row."""
    columns = weights.T
    rest, states = rng.random(count) * sum(columns), np.zeros(count, np.int8)
    for column in columns[:-1]:
        rest -= column
        states += rest >= 0
    return states
