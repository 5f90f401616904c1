"""Each thread's share of the city, and its working arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from respvirus.engines.fast.candidates import Scratch
from respvirus.engines.fast.records import CARRIER, EXPOSURE


class Exposures:
    """A buffer that grows. Keyed random numbers make it safe to search again after an overflow."""

    def __init__(self) -> None:
        self._buffer = np.empty(1024, EXPOSURE)

    def fill(self, search: Callable[[np.ndarray], int]) -> np.ndarray:
        """The exposures that `search` writes into the buffer. It must return how many it found."""
        while (found := search(self._buffer)) >= self._buffer.size:
            self._buffer = np.empty(4 * found, EXPOSURE)
        return self._buffer[:found]


class Block:
    """One thread's share: a range of whole households, and their carriers."""

    def __init__(self, first: int, last: int, viruses: int, imports: np.ndarray) -> None:
        self.first, self.last = first, last
        self.imports = imports  # the viruses whose importations it finds, for the whole city
        # Room for everyone; pages that are never written take no memory.
        self.room = np.empty(last - first + 1, CARRIER)
        self.due = np.empty(last - first + 1, np.uint32)
        self.count = self.dues = 0
        self.carrying = np.zeros(viruses + 16, np.int64)[8:-8]  # in a cache line of its own
        self.scratch = Scratch.new()
        self.exposures, self.imported = Exposures(), Exposures()
        self._choosing = np.empty(0, np.uint32), np.empty(0, EXPOSURE)

    def room_to_choose(self, exposures: int) -> tuple[np.ndarray, np.ndarray]:
        """A hash table and records, for the winners among so many. Fresh memory each day would be slow."""
        if exposures >= self._choosing[1].size:
            size = 2 * exposures + 64
            self._choosing = np.empty(8 * size, np.uint32), np.empty(size, EXPOSURE)
        return self._choosing

    @property
    def carriers(self) -> np.ndarray:
        """A `CARRIER` record for each of its people who is infected."""
        return self.room[: self.count]

    def load(self, carriers: np.ndarray) -> None:
        """Take its own from among these."""
        own = carriers[(self.first <= carriers["person"]) & (carriers["person"] < self.last)]
        self.room[: own.size], self.count = own, own.size
        self.carrying[:] = np.bincount(own["virus"], minlength=self.carrying.size)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies leave out the unused room."""
        return Block, (self.first, self.last, self.carrying.size, self.imports), self.carriers

    __setstate__ = load
