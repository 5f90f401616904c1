"""The variables of a network, and how their values are held.

A table of values is int8 if every variable is categorical, with each state's number or MISSING. Otherwise
it is float, with NaN where a value is missing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

type State = str | int | float

MISSING = -1
MAX_STATES = 100


@dataclass(frozen=True)
class Variable:
    """One column of the data."""

    name: str
    states: tuple[State, ...]
    """Empty for a numeric variable."""
    edges: tuple[float, ...] | None = None
    """For a binned variable, the upper end of each state but the last. A state includes its upper end."""
    driver: bool = False
    type: str = "categorical"
    """categorical, continuous, positive (continuous on a log scale) or count."""
    offset: int | None = None
    """For a count, the number of the variable that it is proportional to, such as tests."""
    shift: float = 0.0
    """What keeps a logarithm finite: it is added to a positive variable, or to a count's offset."""

    @property
    def numeric(self) -> bool:
        return self.type != "categorical"

    @property
    def gaussian(self) -> bool:
        """Whether its node is Gaussian, and so has a closed form."""
        return self.type in ("continuous", "positive")

    def transform(self, values: Any, offsets: Any = None) -> Any:
        """Values on the scale where effects add up. A count with `offsets` becomes the log of a rate."""
        if self.type == "positive":
            return np.log(values + self.shift)
        if self.type == "count":
            return np.log1p(values) if self.offset is None else np.log((values + 1) / (offsets + self.shift))
        return values


def is_missing(values: np.ndarray) -> np.ndarray:
    """Whether each of `values` is missing."""
    return np.isnan(values) if values.dtype.kind == "f" else values == MISSING


def blank(shape: tuple[int, int], numeric: bool) -> np.ndarray:
    """A table of missing values, by row and variable. Each variable's values lie together in memory."""
    return np.full(shape, np.nan, order="F") if numeric else np.full(shape, MISSING, np.int8, order="F")
