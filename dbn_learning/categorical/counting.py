"""Counts over the windows that one network is learned from."""

from math import prod

import numpy as np

from dbn_learning.categorical.kernels import count, extend, locate, pack, shrink
from dbn_learning.model.nodes import Parents


def number_rows(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each window's combination of states, and the distinct combinations in that order."""
    numbers, size = np.zeros(columns.shape[1], np.int64), 1
    for position, states in enumerate(columns, 1):
        width = int(states.max(initial=0)) + 1
        numbers, size = numbers * width + states, size * width
        if size > len(numbers) or position == len(columns):
            ranks = np.cumsum(np.bincount(numbers) > 0) - 1
            numbers, size = ranks[numbers], int(ranks.max(initial=0)) + 1
    examples = np.zeros(size, np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, columns[:, examples].T


def cross_tabulate(numbers: np.ndarray, child: np.ndarray, states: int) -> np.ndarray:
    """Counts with a row for each number and a column for each of the child's states."""
    size = (int(numbers.max()) + 1) * states
    return np.bincount(numbers * states + child, minlength=size).reshape(-1, states)


class Counts:
    """Counts families in `columns`, an array of states with one row for each column of the windows.

    Only the states seen in a column count toward its size. Each window weighs `weight`, which is below 1
    when several completions of the same data are stacked.
    """

    def __init__(self, columns: np.ndarray, weight: float = 1.0) -> None:
        self.columns = np.array(columns, np.uint8, order="C")
        self.weight = weight
        windows = self.columns.shape[1]
        self.observations = windows * weight
        self.sizes = np.zeros(len(columns), np.int64)
        for column, states in enumerate(self.columns):
            seen = np.bincount(states) > 0
            self.sizes[column] = seen.sum()
            if not seen.all():
                states[:] = (np.cumsum(seen) - 1).astype(np.uint8).take(states)
        self.offsets = np.concatenate([[0], np.cumsum(self.sizes - 1)])
        self._sizes: list[int] = self.sizes.tolist()
        self._bits = np.zeros((windows, max(1, -(-self.offsets[-1] // 64))), np.uint64)
        self._totals = np.zeros(self._bits.shape[1] * 64, np.uint32)
        pack(self.columns, self.offsets, self._bits, self._totals)
        n = np.arange(windows + 1.0)
        self._n_log_n = weight * n * np.log(np.maximum(n, 1))

    def table_rows(self, parents: Parents) -> int:
        return prod([self._sizes[parent] for parent in parents])

    def neighbours(self, child: int, parents: Parents) -> tuple[float, np.ndarray, np.ndarray]:
        """The table's log-likelihood; that with each column added or removed; each addition's freedom."""
        family, states = np.array((*parents, child)), self._sizes[child]
        cells = locate(self.columns, self.sizes, family)
        table, sums = count(cells, self.table_rows(parents) * states, self._bits, self._totals)
        result = extend(table, sums, states, self.offsets, self._n_log_n)
        return shrink(table, self.sizes, family, self._n_log_n, result[0]), result[0], result[1]

    def log_likelihood(self, child: int, parents: Parents) -> float:
        family = np.array((*parents, child))
        cells = locate(self.columns, self.sizes, family)
        table = np.bincount(cells, minlength=self.table_rows((*parents, child))).astype(np.uint32)
        return shrink(table, self.sizes, family, self._n_log_n, np.empty(len(self.sizes)))

    def by_number(self, numbers: np.ndarray) -> np.ndarray:
        """For each number from 0 up, the counts of every column's states but its first (see `offsets`)."""
        _, sums = count(numbers.astype(np.uint32), int(numbers.max()) + 1, self._bits, self._totals)
        return sums[:, : self.offsets[-1]] * self.weight

    def family(self, child: int, parents: Parents) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each window's combination of parent states, the combinations, and the child's counts in them."""
        numbers, combinations = number_rows(self.columns[list(parents)])
        counts = cross_tabulate(numbers, self.columns[child], self._sizes[child]) * self.weight
        return numbers, combinations, counts
