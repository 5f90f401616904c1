"""Observed cases, and the model's counts for just the cells that were observed."""

import datetime as dt
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from calibration.moscow import moscow_season, parse_seasons
from respvirus.city import City
from respvirus.history import strata
from respvirus.io import InputError
from respvirus.io.tables import Choice, Date, Integer, Number, read_table
from respvirus.scenario import Scenario
from respvirus.viruses import BUILT_IN

CELL = ["week", "age_group", "virus"]

type Source = str | Path | pd.DataFrame
type Seasons = str | int | Iterable[int] | None


@dataclass(frozen=True, eq=False)
class Observations:
    """A cell with no row was not observed, and is not compared."""

    table: pd.DataFrame  # week, age_group, virus and cases; the names are the scenario's, as categoricals
    membership: np.ndarray  # of each of the model's strata in each age group
    description: str

    @classmethod
    def load(cls, source: Source, scenario: Scenario, seasons: Seasons = None) -> "Observations":
        """From "moscow", a tidy file, or a table with that file's columns."""
        if isinstance(source, str) and source.casefold() == "moscow":
            name, (table, description) = "moscow", _moscow(scenario, seasons)
        elif seasons is not None:
            raise InputError("seasons: only the source moscow has seasons to choose from. Leave them out.")
        elif isinstance(source, pd.DataFrame):
            name = description = "the observed table"
            table = _read_frame(source, scenario, name)
        else:
            path = Path(source).expanduser()
            name, description, table = str(path), path.name, _read(path, scenario)

        viruses, groups = [virus.name for virus in scenario.viruses], scenario.city.age_groups
        if absent := sorted(set(table["virus"]) - set(viruses)):
            description += f", without {', '.join(absent)}, which the scenario lacks"
        table = table[table["virus"].isin(viruses)].dropna(subset="cases")
        if not table["cases"].any():
            raise InputError(f"{name} has no cases of {', '.join(viruses)}, so there is nothing to fit.")
        if 7 * (last := table["week"].max()) > scenario.days:
            raise InputError(
                f"{name} goes on to week {last}, past the scenario's {scenario.days} days. "
                f"Set `days` to {7 * last} or more, or remove the later rows."
            )
        if gaps := table[CELL].nunique().prod() - len(table):
            description += f"; {gaps:,} cells have no value, and are not taken for zeros"
        kinds = {"age_group": pd.CategoricalDtype(groups), "virus": pd.CategoricalDtype(viruses)}
        table = table[[*CELL, "cases"]].astype(kinds).sort_values(CELL, ignore_index=True)
        return cls(table, np.eye(len(groups))[strata(scenario.city)[1]], description)

    @cached_property
    def values(self) -> np.ndarray:
        return self.table["cases"].to_numpy(float)

    @cached_property
    def weeks(self) -> int:
        """That a run must last."""
        return int(self.table["week"].max())

    @cached_property
    def _cells(self) -> np.ndarray:
        virus, group = (self.table[name].cat.codes.to_numpy(int) for name in ("virus", "age_group"))
        return (virus * self.weeks + self.table["week"].to_numpy() - 1) * self.membership.shape[1] + group

    def counterparts(self, reported: np.ndarray) -> np.ndarray:
        """Of `values`, for several runs' reported cases by virus, week and stratum."""
        by_group = reported.reshape(-1, len(self.membership)) @ self.membership
        return by_group.reshape(len(reported), -1)[:, self._cells]


def _read(path: Path, scenario: Scenario) -> pd.DataFrame:
    names = {name.casefold(): name for name in [*BUILT_IN, *(virus.name for virus in scenario.viruses)]}
    columns = {
        "week": Integer(1, 10_000),
        "week_start": Date(),
        "age_group": Choice(scenario.city.age_groups),
        "virus": Choice(list(names.values())),
        "cases": Number(0, 1e12, blank=True),
    }
    columns["reported"], optional = columns["cases"], ["week", "week_start", "reported"]
    if not {"week", "week_start"} & set(read_table(path, columns, optional=optional, others="ignore")):
        raise InputError(f"{path} has no column 'week' or 'week_start'. Add one of them.")
    table = read_table(path, columns, optional=optional, others="ignore", unique=["week_start", *CELL])
    if "reported" in table:  # a run's weekly.csv, whose `cases` are not what surveillance sees
        table["cases"] = table["reported"]
    if "week_start" in table:
        start = scenario.city.start
        days = (table["week_start"] - pd.Timestamp(start)).dt.days
        for row in table.index[(days < 0) | (days % 7 != 0)][:1]:
            raise InputError(
                f"{path}, row {row}: no week of the run starts on {table.at[row, 'week_start']:%Y-%m-%d}; "
                f"its first starts on {start:%A} {start}. Correct the date, or the city's `start`."
            )
        weeks = days // 7 + 1
        for row in table.index[table.get("week", weeks) != weeks][:1]:
            raise InputError(
                f"{path}, row {row}: week_start is in week {weeks[row]} of the run, "
                f"not {table.at[row, 'week']}. Keep only one of the two columns."
            )
        return table.assign(week=weeks)
    return table


def _read_frame(frame: pd.DataFrame, scenario: Scenario, name: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "observed.csv"), index=False)  # so that the same checks apply
        try:
            return _read(path, scenario)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def _moscow(scenario: Scenario, seasons: Seasons) -> tuple[pd.DataFrame, str]:
    city, moscow, years = scenario.city, City.load(), parse_seasons(seasons)
    if city.age_groups != moscow.age_groups or abs((city.start - dt.date(city.start.year, 8, 1)).days) > 6:
        raise InputError(
            f"Moscow's seasons begin on 1 August, with the ages {', '.join(moscow.age_groups)}. "
            "Give the city that `start` and those `age_groups`, or fit it to a file of your own."
        )
    table = moscow_season(years)
    table["cases"] *= city.people / moscow.people
    span = f"{years[0]}-{years[-1]}" if len(years) == years[-1] - years[0] + 1 > 1 else str(years)[1:-1]
    scaled = "" if city.people == moscow.people else f", scaled to {city.people:,} people"
    return table, f"Moscow's {'mean ' * (len(years) > 1)}season of {span}{scaled}"
