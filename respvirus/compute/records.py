"""Arrays of records as plain columns and back, so that a file does not depend on their layout in memory."""

from collections.abc import Mapping

import numpy as np


def to_columns(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def from_columns(columns: Mapping[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Fields with no column are zero, and columns with no field are left out."""
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name in columns.keys() & set(dtype.names or ()):
        records[name] = columns[name]
    return records
