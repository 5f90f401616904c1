"""One round of a hub, from its folder to the file that it accepts."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from calibration.forecasting.hubs.config import Round, Target, Task
from calibration.forecasting.hubs.series import Projection, project
from calibration.forecasting.hubs.submission import Unanswered, rows_for, series_of
from calibration.forecasting.hubs.target_data import STALE_WEEKS, Observed, read_target_data
from calibration.forecasting.hubs.validation import faults
from calibration.forecasting.training import general
from respvirus.config.definitions import blaming, located, spelled
from respvirus.io import InputError
from respvirus.io.output import check_output, output_folder
from respvirus.io.provenance import write_run_json
from respvirus.io.reporters import Reported, reporter
from respvirus.io.tables import write_table

MODEL_ID = "respvirus-trees"


@dataclass(frozen=True, eq=False, repr=False)
class HubForecast(Reported):
    """A forecast for one round of a hub.

    Attributes:
        round: The hub's round, with its date and its tasks.
        model_id: The name under which it is submitted.
        table: The rows of the hub's file.
        projections: The forecast of each weekly target, by its `target_id`.
        warnings: Reasons to distrust it.
        notes: On what it lacks.
    """

    report_kind = "hub-forecast"

    round: Round
    model_id: str
    table: pd.DataFrame
    projections: Mapping[str, Projection]
    warnings: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<forecast for {self.round.hub}, {self.round.date}: {len(self.table):,} rows>"

    @property
    def file_name(self) -> str:
        """The name that the hub wants, DATE-TEAM-MODEL.csv. It goes in model-output/TEAM-MODEL."""
        return f"{self.round.date}-{self.model_id}.{self.round.file_format}"

    def hubverse(self) -> pd.DataFrame:
        """The rows of that file, in the hub's columns and units."""
        return self.table.copy()

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the hub's file, report.html and run.json in `folder`, over earlier results if `overwrite`."""
        with output_folder(folder, overwrite=overwrite) as staging:
            if self.round.file_format == "csv":
                values = self.table["value"].map(lambda value: np.format_float_positional(value, trim="-"))
                write_table(
                    self.table.assign(value=values).astype(object).fillna("NA"), staging / self.file_name
                )
            else:
                _typed(self.table).to_parquet(staging / self.file_name, index=False)
            reporter(self.report_kind).build_report(self).write(staging / "report.html")
            inputs = {"hub": self.round.folder, "reference_date": self.round.date, "model_id": self.model_id}
            inputs |= {"last_weeks": {name: own.last_week.date() for name, own in self.projections.items()}}
            write_run_json(staging, "forecast", inputs | {"warnings": self.warnings, "notes": self.notes})


def forecast_hub(
    hub: str | Path,
    reference_date: dt.date | str,
    *,
    target: str | Iterable[str] | None = None,
    model_id: str = MODEL_ID,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> HubForecast:
    """Forecast one round of a hubverse hub, from the target data that were known by then.

    Args:
        hub: the folder of the hub's clone, with hub-config and target-data.
        reference_date: the round's date, such as "2024-01-06".
        target: one or more of the hub's `target_id`. By default, all that can be forecast.
        model_id: TEAM-MODEL, for the file's name.
        out: a folder for the hub's file, report.html and run.json.
        overwrite: whether those replace earlier results in it.
    """
    if not re.fullmatch(r"\w+-\w+", model_id, re.ASCII):
        raise InputError(f"model_id: '{model_id}' is not TEAM-MODEL, in letters, digits and underscores.")
    if out is not None:
        check_output(out, overwrite=overwrite)
    elif overwrite:
        raise InputError("`overwrite` needs a folder. Give `out`.")
    with blaming("reference_date"):
        date = TypeAdapter(dt.date).validate_python(reference_date)
    round_ = Round.load(located(hub), date)
    with blaming("target"):
        names = [own.target_id for _, own in round_.targets]
        asked = {
            spelled(name, names, "target") for name in ([target] if isinstance(target, str) else target or ())
        }
    data, projections = read_target_data(round_), {}
    tables, warnings, notes = [], [], []
    for task, own in round_.targets:
        if asked and own.target_id not in asked:
            continue
        try:
            name = series_of(own, [each for _, each in round_.targets if each.is_weekly_series]).target_id
            if name not in projections:
                projections[name] = project(_recent(data.get(name)), general())
                warnings += _warnings(projections[name])
                notes += _notes(projections[name], task, own, round_)
            rows, more = rows_for(round_, task, own, projections[name])
        except Unanswered as reason:
            if asked:
                raise InputError(f"target: '{own.target_id}' cannot be forecast: {reason}.") from None
            rows, more = None, [f"'{own.target_id}' is left out: {reason}."]
        tables += [] if rows is None else [rows]
        notes += more
    if not tables:
        raise InputError(f"no target of {round_.hub} can be forecast. {' '.join(notes)}")
    table = pd.concat([rows.astype(object) for rows in tables], ignore_index=True).astype({"value": float})
    table = table.astype({"horizon": "Int64"}) if "horizon" in table else table
    if fault := next(faults(table, round_), None):
        raise InputError(f"{round_.hub} would refuse the forecast, as {fault}. {' '.join(notes)}".strip())
    result = HubForecast(
        round_, model_id, table, projections, *(list(dict.fromkeys(own)) for own in (warnings, notes))
    )
    if out is not None:
        result.write(out, overwrite=overwrite)
    return result


def _recent(observed: Observed | None) -> Observed:
    if observed is None:
        raise Unanswered("the hub has no target data for it")
    if observed.values[-STALE_WEEKS:].isna().all(axis=None):
        raise Unanswered(
            f"its data end on {observed.values.last_valid_index():%Y-%m-%d}, so update the hub's clone"
        )
    return observed


def _warnings(projection: Projection) -> list[str]:
    observed, found = projection.observed, []
    if (last := observed.values.last_valid_index()) < projection.last_week:
        found.append(
            f"The data of '{observed.target.target_id}' end on {last:%Y-%m-%d}, though the round may "
            f"use the week to {projection.last_week:%Y-%m-%d}. Update the hub's clone for a sharper forecast."
        )
    if observed.revised_since:
        found.append(
            "The target data go on past this round and have no `as_of`. Later weeks are not used, but the "
            "earlier ones may have been revised since, which would flatter a score."
        )
    return found


def _notes(projection: Projection, task: Task, target: Target, round_: Round) -> list[str]:
    observed, notes = projection.observed, list(projection.observed.notes)
    name, kept = observed.target.target_id, observed.values.columns[observed.reporting]
    for key in round_.series_columns(task, target):
        if lacking := [
            str(own) for own in task.task_ids[key].allowed if own not in kept.get_level_values(key)
        ]:
            notes.append(
                f"'{name}' has no value in the last {STALE_WEEKS} weeks, and no forecast, for the {key} "
                f"{', '.join(lacking)}."
            )
    if observed.versions is None:
        notes.append(
            "The target data have no `as_of`, so first reports are not corrected for revisions to come."
        )
    elif abs(projection.revision) >= 0.005:
        notes.append(f"The last week of '{name}' is expected to be revised by {projection.revision:+.0%}.")
    return notes


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """With the types that the hubverse's schema gives a Parquet file's columns."""
    dates = {name: pd.to_datetime(table[name]).dt.date for name in table if name.endswith("_date")}
    ids = table["output_type_id"].infer_objects()
    typed = table.assign(**dates, output_type_id=ids.astype("string") if ids.dtype == object else ids)
    return typed.astype({"horizon": "Int32"}) if "horizon" in table else typed
