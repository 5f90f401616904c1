"""A hub's target data as they stood when a round closed, and the weeks that its horizons stand for."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from calibration.forecasting.features import MOST_YEARS
from calibration.forecasting.hubs.config import END_DATES, HORIZON, Round, Target, Task, words
from respvirus.io import InputError
from respvirus.io.tables import Column, Date, Integer, Number, Text, label_key, read_table

DATES, VALUES = (*END_DATES, "date", "truth_date"), ("observation", "value")
SUFFIXES = (".csv", ".parquet")
MOST_SERIES = 1000
STALE_WEEKS = 4  # a series with no value in so many has stopped reporting
WEEK = pd.Timedelta(weeks=1)


@dataclass(frozen=True, eq=False)
class Observed:
    """One target's series."""

    target: Target
    values: pd.DataFrame  # a row for each week's last day, and a column for each series; NaN in a gap
    names: list[str]  # of each series, for readers
    reporting: np.ndarray  # whether each is to be forecast: it has a recent value, or the hub requires it
    versions: pd.DataFrame | None  # where the data have `as_of`: all rows known by then, oldest first
    notes: list[str]
    revised_since: bool  # whether values may have been changed after the round


def read_target_data(round_: Round) -> dict[str, Observed]:
    """By `target_id`, for each weekly target that has data."""
    weekly = {own.target_id: (task, own) for task, own in round_.targets if own.is_weekly_series}
    keys = {key for task, own in weekly.values() for key in round_.series_columns(task, own)}
    keys |= {key for _, own in weekly.values() for key in own.target_keys or ()}
    columns: dict[str, Column] = dict.fromkeys(
        [*keys, "location_name"], Text(totals=True, blank=True)
    ) | dict.fromkeys([*DATES, "as_of"], Date())
    columns |= dict.fromkeys(VALUES, Number(0, blank=True))
    found: dict[str, list[pd.DataFrame]] = {}
    for file in _files(round_.folder / "target-data"):
        table = read_table(file, columns, optional=columns, others="ignore").reset_index(names="row")
        for part in file.relative_to(
            round_.folder
        ).parent.parts:  # as in time-series/target=flu/part-0.parquet
            if "=" in part and (name := part.partition("=")[0]) in columns:
                text = unquote(part.partition("=")[2])
                table[name] = pd.Timestamp(text) if isinstance(columns[name], Date) else text
        date, value = (next((name for name in names if name in table), None) for names in (DATES, VALUES))
        if not (date and value):
            raise InputError(
                f"{file} needs a column of dates ({', '.join(DATES)}) "
                f"and one of values ({', '.join(VALUES)})."
            )
        table = table.assign(date=table[date], value=table[value], file=file.name)
        for name, rows in _by_target(table, file, [own for _, own in weekly.values()]):
            found.setdefault(name, []).append(rows)
    return {
        name: _observed(pd.concat(found[name]), round_, *weekly[name]) for name in weekly if name in found
    }


def end_dates(
    round_: Round, task: Task, last_week: pd.Timestamp
) -> tuple[dict[int, pd.Timestamp], list[str]]:
    """The last day of each horizon's week, and a note if the hub does not say.

    tasks.json lists horizons and dates, but does not pair them. The round may use data up to `last_week`.
    """
    horizons, origin = task.task_ids[HORIZON].allowed, pd.Timestamp(round_.date)
    if (origin - last_week).days % 7 == 0:
        return {horizon: origin + horizon * WEEK for horizon in horizons}, []
    columns = {round_.date_column or "": Date(), HORIZON: Integer(blank=True)}
    columns |= dict.fromkeys(END_DATES, Date(blank=True))
    files = [*round_.folder.glob("supporting-files/forecasting_weeks.csv")]
    submitted = (file for file in round_.folder.glob("model-output/*/*") if file.suffix in SUFFIXES)
    for file in [*files, *islice(submitted, 3)]:
        rows = read_table(file, columns, optional=columns, others="ignore").dropna()
        if len(rows) and rows.shape[1] == 3:
            date, horizon, end = rows.iloc[-1]
            return {own: origin + (end - date) + (own - horizon) * WEEK for own in horizons}, []
    note = (
        f"Horizon 0 is taken to be the week to {last_week:%Y-%m-%d}, the last before submissions open, as in "
        "RespiCast. The hub has no supporting-files/forecasting_weeks.csv or submission to confirm it."
    )
    return {horizon: last_week + horizon * WEEK for horizon in horizons}, [note]


def _files(folder: Path) -> list[Path]:
    """The hubverse's own time series, or else every table in the folder."""
    for pattern in "time-series.*", "time-series/**/*", "*":
        files = [own for own in sorted(folder.glob(pattern)) if own.suffix.lower() in SUFFIXES]
        if files := [own for own in files if own.stem != "oracle-output" and not own.name.startswith(".")]:
            return files
    raise InputError(f"{folder} has no CSV or Parquet file of target data.")


def _by_target(table: pd.DataFrame, file: Path, targets: list[Target]) -> Iterator[tuple[str, pd.DataFrame]]:
    """A file that does not name its target belongs to the only one, or to the one that its name suggests."""
    if named := [own for own in targets if own.target_keys and own.target_keys.keys() <= {*table}]:
        for target in named:
            keys = target.target_keys or {}
            chosen = np.all([_spelled(table[key], [value]).notna() for key, value in keys.items()], axis=0)
            if chosen.any():
                yield target.target_id, table[chosen]
        return
    stems = [{word[:4] for word in words(name)} for name in (file.stem, *(own.target_id for own in targets))]
    scores = [len(stems[0] & own) for own in stems[1:]]  # so that "hospital" finds "hosp"
    if scores.count(max(scores, default=0)) == 1:
        yield targets[scores.index(max(scores))].target_id, table
    elif targets:
        raise InputError(f"{file} does not say which of the hub's targets it holds. Add a column `target`.")


def _spelled(column: pd.Series, known: list[object]) -> pd.Series:
    """As the hub spells them, or else NaN. Spreadsheets drop the 0 of a code such as 06."""
    spellings = {label_key(str(name)).lstrip("0"): name for name in known}
    return column.map({text: spellings.get(label_key(text).lstrip("0")) for text in column.dropna().unique()})


def _observed(rows: pd.DataFrame, round_: Round, task: Task, target: Target) -> Observed:
    source, keys, notes = ", ".join(rows["file"].unique()), round_.series_columns(task, target), []
    # Later rows go first of all. A week that ends once submissions are open is published too late.
    later = rows["date"] >= pd.Timestamp(round_.opens)
    versioned = "as_of" in rows
    rows = rows[~later & (rows["as_of"] <= pd.Timestamp(round_.closes) if versioned else True)]
    rows = rows[rows["date"] > pd.Timestamp(round_.opens - dt.timedelta(366 * MOST_YEARS))]
    for key in keys:
        allowed = task.task_ids[key].allowed
        if key not in rows and len(allowed) > 1:
            raise InputError(f"{source} has no column '{key}', by which the hub wants '{target.target_id}'.")
        given = rows.get(key, pd.Series(str(allowed[0]), rows.index))
        known = _spelled(given, allowed)
        if unknown := sorted(given[known.isna()].fillna("(blank)").unique()):
            notes.append(f"{source} has a {key} that the hub does not ask for: {', '.join(unknown)}.")
        rows = rows.assign(**{key: known})[known.notna()]
    if not rows["value"].notna().any():
        raise InputError(f"{source} has no '{target.target_id}' from before the round of {round_.date}.")
    if len(weekdays := rows["date"].dt.day_name().unique()) > 1:
        raise InputError(
            f"{source} has weeks that end on a {weekdays[0]} and a {weekdays[1]}. Give weekly data."
        )
    if not keys:
        rows, keys = rows.assign(series=target.target_id), ["series"]
    cell = [*keys, "date", *(["as_of"] if versioned else [])]
    rows = rows.drop_duplicates([*cell, "value"])
    if len(twice := rows[rows.duplicated(cell)]):
        first = twice.iloc[0]
        raise InputError(
            f"{first['file']}, row {first['row']}: {', '.join(map(str, first[keys]))} has another value for "
            f"{first['date']:%Y-%m-%d} already. Remove one."
        )
    places = dict(rows[["location", "location_name"]].dropna().to_numpy()) if "location_name" in rows else {}
    rows = rows.sort_values(cell[-1], kind="stable")[[*cell, "value"]]
    latest = rows.drop_duplicates([*keys, "date"], keep="last").dropna()
    if (count := len(latest.drop_duplicates(keys))) > MOST_SERIES:
        raise InputError(f"{source} has {count:,} series of one target, and the limit is {MOST_SERIES:,}.")
    values = latest.pivot(index="date", columns=keys, values="value").sort_index(axis=1)
    values = values.reindex(pd.date_range(values.index.min(), round_.opens - dt.timedelta(1), freq="7D"))
    series, reporting = values.columns.to_frame(), values[-STALE_WEEKS:].notna().any()
    for key in set(keys) & set(task.task_ids):
        reporting |= series[key].isin(task.task_ids[key].required or ())
    names = [", ".join(str(places.get(part, part)) for part in own) for own in series.to_numpy()]
    versions, revised_since = (rows, False) if versioned else (None, later.any())
    return Observed(target, values, names, reporting.to_numpy(), versions, notes, revised_since)
