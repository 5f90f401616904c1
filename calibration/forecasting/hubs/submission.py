"""The rows of the file that a hub asks for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from calibration.forecasting.features import WINDOW
from calibration.forecasting.hubs.config import END_DATES, HORIZON, OutputType, Round, Target, Task, words
from calibration.forecasting.hubs.series import Projection
from calibration.forecasting.hubs.target_data import WEEK, end_dates


class Unanswered(Exception):
    """Why a target is left out."""


def series_of(target: Target, weekly: list[Target]) -> Target:
    """The weekly target from whose paths `target` is answered: itself, or the one whose peak it is."""
    if target.is_weekly_series:
        return target
    if not target.is_peak:
        raise Unanswered("only weekly values and their peaks are forecast")
    shared = [len(words(target.target_id) & words(own.target_id)) for own in weekly]
    if shared.count(max(shared, default=0)) != 1:
        raise Unanswered("its name does not say which weekly target it is the peak of")
    return weekly[shared.index(max(shared))]


def rows_for(
    round_: Round, task: Task, target: Target, projection: Projection
) -> tuple[pd.DataFrame, list[str]]:
    """All the rows of one target, and notes on them."""
    chosen = projection.observed.reporting
    series = projection.observed.values.columns[chosen].to_frame(index=False)
    paths = pd.Series(list(np.moveaxis(projection.paths[:, chosen], 2, 0)), projection.weeks)
    notes: list[str] = []
    if target.is_peak:
        parts = [_peak(task, target, projection, paths)]
    else:
        parts, notes = _weeks(round_, task, target, projection, paths)
    table = pd.concat(parts).join(series, on="number")
    # A task id with no other part to play holds the round's date.
    dates = {name: str(round_.date) for name, own in task.task_ids.items() if str(round_.date) in own.allowed}
    fixed = {name: date for name, date in dates.items() if name not in table} | (target.target_keys or {})
    return table.assign(**fixed).sort_values("number", kind="stable").reindex(columns=round_.columns), notes


def _weeks(
    round_: Round, task: Task, target: Target, projection: Projection, paths: pd.Series
) -> tuple[list[pd.DataFrame], list[str]]:
    if HORIZON not in task.task_ids:
        raise Unanswered("it has no horizon")
    dates, notes = end_dates(round_, task, projection.last_week)
    columns, parts = [name for name in END_DATES if name in task.task_ids], []
    for horizon, end in dates.items():
        if end <= projection.last_week and horizon not in (task.task_ids[HORIZON].required or ()):
            continue
        text = f"{end:%Y-%m-%d}"
        if end not in paths or any(text not in task.task_ids[name].allowed for name in columns):
            why = (
                "the hub does not list that date"
                if end in paths
                else f"it is not among the next {WINDOW} weeks"
            )
            notes.append(
                f"Horizon {horizon} of '{target.target_id}', the week to {text}, is left out: {why}."
            )
            continue
        parts.append(
            _outputs(task, target, paths[end]).assign(horizon=horizon, **dict.fromkeys(columns, text))
        )
    if not parts:
        raise Unanswered("none of its horizons lies ahead")
    return parts, notes


def _peak(task: Task, target: Target, projection: Projection, paths: pd.Series) -> pd.DataFrame:
    season = paths[projection.season : projection.season + WINDOW * WEEK]
    if target.target_type != "date":
        return _outputs(task, target, np.max(list(season), axis=0))
    if "pmf" not in task.output_type:
        raise Unanswered("a peak's week is forecast only as a pmf")
    ids = task.output_type["pmf"].output_type_id.allowed
    ends = pd.to_datetime(ids, format="%Y-%m-%d", errors="coerce")
    if not ends.isin(season.index).all():
        raise Unanswered(f"the hub lists the weeks {ids[0]} to {ids[-1]}, which are not this season's")
    values = np.array(list(season[ends]))
    highest = values == values.max(axis=0)
    chances = (highest / highest.sum(axis=0)).mean(axis=1)
    # A log score cannot forgive a zero, so no week to come, or lately past, is ruled out.
    chances += (ends > projection.last_week - 2 * WEEK)[:, None] / values.shape[1] / 2
    return _table("pmf", dict(zip(ids, chances / chances.sum(axis=0), strict=True)))


def _outputs(task: Task, target: Target, samples: np.ndarray) -> pd.DataFrame:
    """Each output type that can be told from `samples`, which are by sample and series."""
    parts = []
    for kind, output in task.output_type.items():
        if kind == "sample" and not output.required and len(task.output_type) > 1:
            continue
        if found := _summaries(kind, output, samples):
            table, bounds = _table(kind, found), output.value
            whole = bounds.type == "integer" or (target.is_count and kind not in ("cdf", "mean"))
            values = table["value"].round() if whole else table["value"].map("{:.6g}".format).astype(float)
            parts.append(table.assign(value=values.clip(bounds.minimum, bounds.maximum)))
    if not parts:
        raise Unanswered(
            f"its output type is {' or '.join(task.output_type)}, with no rule for the categories"
        )
    return pd.concat(parts)


def _summaries(kind: str, output: OutputType, samples: np.ndarray) -> dict[Any, Any]:
    """The value for each series, by `output_type_id`."""
    ids = output.output_type_id.allowed
    match kind:
        case "quantile":
            return dict(zip(sorted(ids), np.quantile(samples, sorted(ids), axis=0), strict=True))
        case "median":
            return {None: np.median(samples, axis=0)}
        case "mean":
            return {None: samples.mean(axis=0)}
        case "cdf" if not any(isinstance(own, str) for own in ids):
            return {own: (samples <= own).mean(axis=0) for own in sorted(ids)}
        case "sample":
            count = output.output_type_id_params.get("min_samples_per_task", 100)
            return dict(enumerate(samples[np.linspace(0, len(samples) - 1, count).astype(int)], 1))
    return {}


def _table(kind: str, values: Mapping[Any, Any]) -> pd.DataFrame:
    """`number` is that of the series."""
    columns = np.array(list(values.values()))
    return pd.DataFrame(
        {
            "number": np.tile(np.arange(columns.shape[1]), len(values)),
            "output_type": kind,
            "output_type_id": pd.Series(list(values), dtype=object).repeat(columns.shape[1]).to_numpy(),
            "value": columns.ravel(),
        }
    )
