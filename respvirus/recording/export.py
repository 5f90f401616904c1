"""The CSV files that have rows for every run."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from respvirus.io.tables import write_table
from respvirus.processes.outcomes import SEVERE
from respvirus.recording.replicate import MEASURES

_COUNTS = re.compile(
    "|".join([*MEASURES, *SEVERE, "reported", "days", "beds", "icu_beds", r"\w+_days_lost", "doses"])
)


def write_in_parts(parts: Iterable[Mapping[str, pd.DataFrame]], folder: Path) -> None:
    """Each part holds more rows for the same tables, by the name of the file."""
    for number, tables in enumerate(parts):
        for name, table in tables.items():
            counts = table[list(filter(_COUNTS.fullmatch, table.columns))].select_dtypes("float").round(4)
            repeating = {**counts, **table.select_dtypes("datetime")}
            texts = {title: _as_text(column) for title, column in repeating.items()}
            write_table(pd.DataFrame({**table, **texts}), folder / f"{name}.csv", append=number > 0)


def _as_text(column: pd.Series) -> pd.Categorical:
    """Formatting each distinct value once saves over a third of the writing."""
    codes, distinct = pd.factorize(column)
    return pd.Categorical.from_codes(codes, distinct.astype(str))
