"""The checks that a hub makes of a submission, by its tasks.json."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from calibration.forecasting.hubs.config import END_DATES, OutputType, Round, Task


def faults(table: pd.DataFrame, round_: Round) -> Iterator[str]:
    """Each way in which the hub would refuse this table. A cell that does not apply is None."""
    if sorted(table) != sorted(round_.columns):
        yield f"the columns are not {', '.join(round_.columns)}"
        return
    if table.duplicated(round_.columns[:-1]).any():
        yield "a row is repeated"
    ids, placed = round_.columns[:-3], np.zeros(len(table), bool)
    for task in round_.tasks:
        own = table["output_type"].isin(task.output_type)
        for name in ids:
            allowed = task.task_ids[name].allowed if name in task.task_ids else []
            own &= table[name].isin(allowed) if allowed else table[name].isna()
        placed |= own.to_numpy()
        yield from _of_task(table[own], task, ids, round_.date_column)
    if not placed.all():
        yield f"no task has the row {', '.join(map(str, table[~placed].iloc[0]))}"


def _of_task(rows: pd.DataFrame, task: Task, ids: list[str], date_column: str | None) -> Iterator[str]:
    name = task.target_metadata[0].target_id
    free = {
        key: own for key, own in task.task_ids.items() if own.allowed and key not in (date_column, *END_DATES)
    }
    if rows.empty:
        if all(own.required for own in free.values()) and any(
            own.required for own in task.output_type.values()
        ):
            yield f"'{name}' is required"
        return
    for key, values in free.items():
        others = [*(other for other in free if other != key), "output_type"]
        for held in rows.groupby(others)[key].unique() if values.required else ():
            if lacking := [value for value in values.required or () if value not in held]:
                yield f"'{name}' needs the {key} {lacking[0]}"
                break
    cells = len(rows[ids].drop_duplicates())
    for kind, output in task.output_type.items():
        own = rows[rows["output_type"] == kind]
        if output.required and len(own[ids].drop_duplicates()) < cells:
            yield f"'{name}' needs the output type {kind}"
        if len(own):
            yield from (f"the {kind} of '{name}' {fault}" for fault in _of_output(own, kind, output, ids))


def _of_output(rows: pd.DataFrame, kind: str, output: OutputType, ids: list[str]) -> Iterator[str]:
    values, bounds, wanted = rows["value"], output.value, output.output_type_id
    if not values.between(bounds.minimum, bounds.maximum).all():
        yield f"is not from {bounds.minimum:g} to {bounds.maximum:g}"
    if bounds.type == "integer" and (values % 1).any():
        yield "is not whole"
    if kind in ("quantile", "cdf"):
        rows = rows.sort_values("output_type_id")
    cells = rows.assign(needed=rows["output_type_id"].isin(wanted.required or ())).groupby(ids, dropna=False)
    if kind in ("quantile", "cdf", "pmf"):
        if not rows["output_type_id"].isin(wanted.allowed).all():
            yield "has an output_type_id that the hub does not know"
        if (cells["needed"].sum() < len(wanted.required or ())).any():
            yield "lacks a required output_type_id"
    if kind in ("quantile", "cdf") and (cells["value"].diff() < 0).any():
        yield "falls"
    if kind == "pmf" and not np.allclose(cells["value"].sum(), 1, rtol=0, atol=1e-8):
        yield "does not add up to 1"
    if kind == "sample":
        fewest, most = (output.output_type_id_params.get(f"{end}_samples_per_task") for end in ("min", "max"))
        if not cells.size().between(fewest or 1, most or np.inf).all():
            yield f"does not have {fewest} to {most} rows for each task"
