"""The combinations of modifiers that people have."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from respvirus.compute.jit import kernel


class Growing:
    """An array to which rows are added in constant time, on average."""

    def __init__(self, rows: np.ndarray) -> None:
        self._room, self._count = np.array(rows), len(rows)

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> np.ndarray:
        return self._room[: self._count]

    def extend(self, rows: Any) -> None:
        first, self._count = self._count, self._count + len(rows)
        if self._count > len(self._room):
            self._room = np.resize(self._room, (2 * self._count, *self._room.shape[1:]))
        self._room[first : self._count] = rows


class Profiles:
    """Each is a sorted tuple of modifiers' handles, and has a number. Number 0 has no modifier."""

    def __init__(self, profiles: Iterable[tuple[int, ...]] = ((),)) -> None:
        self.handles: list[tuple[int, ...]] = []
        self._numbers: dict[tuple[int, ...], int] = {}
        self._joined, self._starts = Growing(np.zeros(0, np.int32)), Growing(np.zeros(1, np.int64))
        for handles in profiles:
            self.number(handles)

    def __len__(self) -> int:
        return len(self.handles)

    def number(self, handles: tuple[int, ...]) -> int:
        """Of the profile with these handles, which is added if it is new."""
        if (number := self._numbers.setdefault(handles, len(self))) == len(self):
            self.handles.append(handles)
            self._joined.extend(handles)
            self._starts.extend([len(self._joined)])
        return number

    def changed(self, number: int, handle: int, series: Sequence[str]) -> int:
        """The profile with a handle added, or for a negative one removed. `series` is by handle."""
        handles = self.handles[number]
        if handle < 0 or series[handle]:
            ended = series[handle] if handle > 0 else None
            handles = tuple(own for own in handles if own != abs(handle) and series[own] != ended)
        if handle > 0 and handle not in handles:
            handles = tuple(sorted((*handles, handle)))
        return self.number(handles)

    def products(self, values: np.ndarray) -> np.ndarray:
        """From rows by handle, the product of each profile's rows."""
        products = np.ones((len(self), values.shape[1]))
        _multiply(self._joined.rows, self._starts.rows, np.ascontiguousarray(values, float), products)
        return products

    def padded(self) -> np.ndarray:
        """A row of handles for each, filled up with zeros."""
        lengths = np.diff(self._starts.rows)
        rows = np.zeros((len(self), lengths.max()), np.int64)
        rows[np.arange(rows.shape[1]) < lengths[:, None]] = self._joined.rows
        return rows


@kernel
def _multiply(handles: np.ndarray, starts: np.ndarray, values: np.ndarray, products: np.ndarray) -> None:
    for profile in range(len(products)):
        for handle in handles[starts[profile] : starts[profile + 1]]:
            for column in range(np.uint64(values.shape[1])):
                products[profile, column] *= values[np.uint32(handle), column]
