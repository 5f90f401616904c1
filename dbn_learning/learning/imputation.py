"""Missing values, drawn from a model by Gibbs sampling given everything observed, before and after."""

from collections.abc import Sequence

import numpy as np

from dbn_learning.data.sequences import Sequences
from dbn_learning.data.variables import is_missing
from dbn_learning.model.nodes import Network, draw, values_at

PROPOSALS = 5
"""A missing number is chosen among its present value and this many draws from its own node."""


class Completions:
    """Several copies of the data, one after another, each with its own draws of what is missing."""

    def __init__(
        self,
        data: Sequences,
        frequencies: Sequence[np.ndarray],
        calendar: np.ndarray,
        lags: int,
        rng: np.random.Generator,
    ) -> None:
        """`frequencies` are those of each variable's states, and `calendar` is [term, row]."""
        # Small data get more copies, as the noise of the draws matters more there and they cost less.
        copies = int(np.clip((6_000 if data.numeric else 20_000) // len(data.values), 3, 20))
        self.values = np.asfortranarray(np.tile(data.values.T, copies).T)
        self._calendar, self._rng = np.tile(calendar, copies), rng
        slices = np.tile(data.slices, copies)
        # Cells more than `lags` slices apart share no family, and so can be drawn at once. So that they
        # also share their networks, they are grouped by their distance from each end of the sequence.
        left = np.tile(np.diff(data.bounds)[data.owners] - 1 - data.slices, copies)
        kinds = np.ravel_multi_index(
            (slices % (lags + 1), slices.clip(0, lags), left.clip(0, lags)), [lags + 1] * 3
        )
        self._groups: list[tuple[int, int, list[int | None], np.ndarray]] = []
        # Counts with offsets come last, since their first guesses need the offsets'.
        for v in sorted(range(len(frequencies)), key=lambda v: data.variables[v].offset is not None):
            rows = np.flatnonzero(is_missing(self.values[:, v]))
            if data.variables[v].numeric:
                self.values[rows, v] = self._guess(data, v, rows)
            else:
                self.values[rows, v] = draw(frequencies[v], len(rows), rng)
            for group in (rows[kinds[rows] == kind] for kind in np.unique(kinds[rows])):
                first = group[0]
                ahead = [
                    min(slices[first] + lag, lags) if lag <= left[first] else None for lag in range(lags + 1)
                ]
                self._groups.append((v, len(frequencies[v]), ahead, group))

    def _guess(self, data: Sequences, v: int, rows: np.ndarray) -> np.ndarray:
        """First values for a number: the next one seen, as often as the series persists, or else any."""
        series, offset = data.values[:, v], data.variables[v].offset
        if offset is not None:
            series = series / np.where(data.values[:, offset] > 0, data.values[:, offset], np.nan)
        if any(variable.offset == v for variable in data.variables):
            series = np.where(series > 0, series, np.nan)  # an offset of zero would rule out any case
        seen = np.flatnonzero(~np.isnan(series))
        centred = series[seen] - series[seen].mean()
        persistence = centred[1:] @ centred[:-1] / (centred @ centred + 1e-300)
        following = np.searchsorted(seen, rows % len(series)).clip(max=len(seen) - 1)
        anywhere = self._rng.integers(len(seen), size=len(rows))
        guesses = series[seen[np.where(self._rng.random(len(rows)) < persistence, following, anywhere)]]
        return guesses if offset is None else np.round(guesses * self.values[rows, offset])

    def sweep(self, networks: Sequence[Network], initial_only: bool = False) -> None:
        """Draw each missing value again, or only those in the initial slices."""
        values, width = self.values, self.values.shape[1]
        uses: list[list[tuple[int, int, int]]] = [[] for _ in range(width)]
        for index, network in enumerate(networks):
            for child, node in enumerate(network):
                for column in (*node.inputs, child):
                    uses[column % width].append((index, child, column))
        for v, states, networks_ahead, rows in self._groups:
            if initial_only and networks_ahead[0] == len(networks) - 1:
                continue
            options = (
                np.arange(states)[:, None] if states else self._propose(networks, networks_ahead[0], v, rows)
            )
            logs = np.zeros((len(options), len(rows)))
            for index, child, column in uses[v]:
                # Proposals come from the node's own distribution, so only its children weigh them.
                if networks_ahead[column // width] == index and (states or column != child):
                    node, ends = networks[index][child], rows + column // width
                    family = (*node.inputs, child)
                    given = values_at(values, ends, family)
                    given[family.index(column)] = options
                    logs += node.log_probability(given, self._calendar[:, ends])
            chosen = draw(np.exp(logs - logs.max(0)).T, len(rows), self._rng)
            values[rows, v] = chosen if states else options[chosen, np.arange(len(rows))]

    def _propose(
        self, networks: Sequence[Network], index: int | None, v: int, rows: np.ndarray
    ) -> np.ndarray:
        """[option, row]: the present values, and then fresh draws."""
        assert index is not None
        node, repeated = networks[index][v], np.tile(rows, PROPOSALS)
        given = values_at(self.values, repeated, node.inputs)
        drawn = node.draw(given, self._calendar[:, repeated], len(repeated), self._rng)
        return np.vstack([self.values[rows, v], drawn.reshape(PROPOSALS, -1)])
