"""Missing values, drawn from a model by Gibbs sampling given everything observed, before and after."""

from collections.abc import Sequence

import numpy as np

from dbn_learning.nodes import Network, chosen, draw, states_at
from dbn_learning.sequences import Sequences
from dbn_learning.variables import MISSING


class Completions:
    """Several copies of the data, one after another, each with its own draws of what is missing."""

    def __init__(
        self, data: Sequences, frequencies: Sequence[np.ndarray], lags: int, rng: np.random.Generator
    ) -> None:
        # Small data get more copies, as the noise of the draws matters more there and they cost less.
        self.copies = int(np.clip(50_000 // len(data.codes), 3, 20))
        self.codes = np.tile(data.codes, (self.copies, 1))
        # Padded, so that looking past the last row finds the start of a sequence.
        self._slices = np.append(np.tile(data.slices, self.copies), np.zeros(lags, int))
        self._lags, self._rng, self._length = lags, rng, len(data.codes)
        self._groups: list[tuple[int, int, np.ndarray]] = []
        for variable, usual in enumerate(frequencies):
            rows = np.flatnonzero(self.codes[:, variable] == MISSING)
            self.codes[rows, variable] = draw(usual, len(rows), rng)
            # Cells more than `lags` slices apart share no family, and so can be drawn at once.
            phases = (rows[rows % (lags + 1) == phase] for phase in range(lags + 1))
            self._groups += [(variable, len(usual), group) for group in phases if len(group)]

    def rows(self, original: np.ndarray) -> np.ndarray:
        """The same rows in every copy."""
        return (self._length * np.arange(self.copies)[:, None] + original).ravel()

    def sweep(self, networks: Sequence[Network]) -> None:
        """Draw each missing value again."""
        width = self.codes.shape[1]
        uses: list[list[tuple[int, int, int]]] = [[] for _ in range(width)]
        for index, network in enumerate(networks):
            for child, node in enumerate(network):
                for column in (*node.parents, child):
                    uses[column % width].append((index, child, column))
        for variable, size, rows in self._groups:
            logs = np.zeros((len(rows), size))
            for index, child, column in uses[variable]:
                node, ends = networks[index][child], rows + column // width
                within = np.flatnonzero(np.minimum(self._slices[ends], self._lags) == index)
                family = (*node.parents, child)
                states = [known[:, None] for known in states_at(self.codes, ends[within], family)]
                states[family.index(column)] = np.arange(size)[None]
                logs[within] += np.log(chosen(node.probabilities(states[:-1]), states[-1]))
            weights = np.exp(logs - logs.max(1, keepdims=True))
            self.codes[rows, variable] = draw(weights, len(rows), self._rng)
