"""Missing values, drawn from a model by Gibbs sampling given everything observed, before and after."""

from collections.abc import Sequence

import numpy as np

from dbn_learning.nodes import Network, draw, states_at
from dbn_learning.sequences import Sequences
from dbn_learning.variables import MISSING


class Completions:
    """Several copies of the data, one after another, each with its own draws of what is missing."""

    def __init__(
        self, data: Sequences, frequencies: Sequence[np.ndarray], lags: int, rng: np.random.Generator
    ) -> None:
        # Small data get more copies, as the noise of the draws matters more there and they cost less.
        copies = int(np.clip(20_000 // len(data.codes), 3, 20))
        self.codes = np.tile(data.codes, (copies, 1))
        self._rng = rng
        slices = np.tile(data.slices, copies)
        # Cells more than `lags` slices apart share no family, and so can be drawn at once. So that they
        # also share their networks, they are grouped by their distance from each end of the sequence.
        left = np.tile(np.diff(data.bounds)[data.owners] - 1 - data.slices, copies)
        kinds = np.ravel_multi_index(
            (slices % (lags + 1), slices.clip(0, lags), left.clip(0, lags)), [lags + 1] * 3
        )
        self._groups: list[tuple[int, int, list[int | None], np.ndarray]] = []
        for variable, usual in enumerate(frequencies):
            rows = np.flatnonzero(self.codes[:, variable] == MISSING)
            self.codes[rows, variable] = draw(usual, len(rows), rng)
            for group in (rows[kinds[rows] == kind] for kind in np.unique(kinds[rows])):
                first = group[0]
                ahead = [
                    min(slices[first] + lag, lags) if lag <= left[first] else None for lag in range(lags + 1)
                ]
                self._groups.append((variable, len(usual), ahead, group))

    def sweep(self, networks: Sequence[Network]) -> None:
        """Draw each missing value again."""
        width = self.codes.shape[1]
        uses: list[list[tuple[int, int, int]]] = [[] for _ in range(width)]
        for index, network in enumerate(networks):
            for child, node in enumerate(network):
                for column in (*node.parents, child):
                    uses[column % width].append((index, child, column))
        for variable, size, networks_ahead, rows in self._groups:
            logs = np.zeros((size, len(rows)))
            for index, child, column in uses[variable]:
                if networks_ahead[column // width] == index:
                    node = networks[index][child]
                    family = (*node.parents, child)
                    states = states_at(self.codes, rows + column // width, family)
                    states[family.index(column)] = np.arange(size)[:, None]
                    logs += node.log_probability(states)
            self.codes[rows, variable] = draw(np.exp(logs - logs.max(0)).T, len(rows), self._rng)
