"""The CSV files that have rows for every run, and whether the disk can hold them."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from respvirus.io import InputError
from respvirus.io.tables import write_table
from respvirus.processes.outcomes import SEVERE
from respvirus.recording.history import MEASURES
from respvirus.scenario import Scenario

_COUNTS = re.compile("|".join([*MEASURES, *SEVERE, "reported", "days", r"\w+_days_lost", "doses"]))
_ROW_BYTES = 55  # without names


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


def check_room(folder: Path, scenarios: Sequence[Scenario]) -> None:
    """Refuse, before any long work, a study whose files would fill the disk."""
    needed = sum(_bytes(scenario, alone=len(scenarios) == 1) for scenario in scenarios)
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise InputError(
            f"the results would take about {needed / 1e9:,.1f} GB in '{folder}', and {free / 1e9:,.1f} GB is "
            "free. Run fewer replicates, days or districts, or choose another --out."
        )


def _bytes(scenario: Scenario, *, alone: bool) -> float:
    """A comparison has weekly tables only. A scenario alone also has them by day, and by any districts."""
    city, days, viruses = scenario.city, scenario.days, len(scenario.viruses)
    districts, cells = city.households.districts, len(city.age_groups) * viruses
    row = _ROW_BYTES + len(scenario.name.encode())
    size = days / 7 * cells * row
    if alone:
        size += days * (cells + viruses) * row
    if alone and len(districts) > 1:
        size += days / 7 * cells * sum(row + len(name.encode()) for name in districts)
    return scenario.replicates * size
