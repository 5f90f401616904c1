"""Ages and viruses as files name them."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from respvirus.config.ages import tidy_label
from respvirus.config.definitions import blaming
from respvirus.io.cells import PLAIN_SIGNS
from respvirus.io.columns import label_key

ALL = "all"
UNKNOWN = "unknown"
CELL = ["week_start", "age_group", "virus", "measure"]  # what tells one observation from another

_UNKNOWN_AGES = {UNKNOWN, "unk", "ageunknown", "unknownage", "notknown", "notstated", "missing", "unbekannt"}


def virus_label(label: str) -> str:
    """A virus's name, or `all` for a total."""
    return ALL if label_key(label) in (ALL, "total") else label.translate(PLAIN_SIGNS)


def age_label(label: str) -> str:
    """An age range such as 0-4, `all` for a total, or `unknown`."""
    if label_key(label) in _UNKNOWN_AGES:
        return UNKNOWN
    return ALL if virus_label(label) == ALL or tidy_label(label) == "0+" else tidy_label(label)


def converted(path: object, column: pd.Series, convert: Callable[[Any], str]) -> pd.Series:
    """Each label of a file's `column` through `convert`. A fault names its row."""
    labels = {}
    for row, value in column.drop_duplicates().items():
        with blaming(f"{path}, row {row}, column '{column.name}'"):
            if pd.isna(value):
                raise ValueError(f"the cell is blank. Fill it in, with '{ALL}' for a total.")
            labels[value] = convert(value)
    return column.map(labels)


def without(table: pd.DataFrame, left_out: pd.Series, what: str, notes: dict[str, str]) -> pd.DataFrame:
    """The table less the rows of `what`, for which `left_out` is true. A note counts them."""
    if left_out.any():
        notes[f"without {what}"] = f"rows of {what} are left out ({table.index[left_out].nunique():,})."
    return table[~left_out]
