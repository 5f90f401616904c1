"""A whole run of a scenario, with its replicates."""

import datetime as dt
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from respvirus.city.definition import Date
from respvirus.config.definitions import blaming
from respvirus.io import InputError
from respvirus.io.inputs import was_read
from respvirus.io.provenance import result_files
from respvirus.model import CityModel
from respvirus.recording.line_list.files import file_name, join_replicates
from respvirus.recording.line_list.tables import LineList
from respvirus.resources import check_room
from respvirus.results import Results
from respvirus.scenario import Scenario
from respvirus.state.checkpoint import check_saving
from respvirus.studies.batch import Batch
from respvirus.studies.run_files import RunStore


def run(
    scenario: Scenario | str | Path | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    xlsx: bool = False,
    line_list: bool = False,
    save: str | Path | None = None,
    save_on: dt.date | str | None = None,
    from_saved: str | Path | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Results:
    """Simulate a scenario, or the built-in Moscow. `changes` replace the scenario's keys.

    Args:
        scenario: A scenario or its file.
        out: A folder for the results, where each replicate is also kept as it finishes.
        overwrite: Replace the results in `out`, and the file `save`.
        resume: Make only the replicates that `out` lacks.
        xlsx: Also write the tables to results.xlsx in `out`, for a spreadsheet.
        line_list: Also record each infection, for `results.line_list`. It is streamed to Parquet files in
            `out`, or else to temporary ones that last as long as the results.
        save: A file for the run's state.
        save_on: The date on whose morning it is saved; by default, the run's end.
        from_saved: Such a file, to go on from.
        threads: For each run; by default, as many cores as help.
        workers: Runs at a time; by default, one for each core.
        scheduler: The address of a Dask cluster to run on.
    """
    if line_list:
        _check_line_list(resume=resume, from_saved=from_saved, scheduler=scheduler)
    elif resume and not overwrite and out is not None and file_name("infections") in result_files(Path(out)):
        raise InputError(
            f"The folder '{out}' holds a line list, which --resume cannot extend. Add --overwrite to go on "
            "without it, or run again with --line-list --overwrite."
        )
    with RunStore.open(
        out, "run", resume=resume, overwrite=overwrite and not (save and out is None)
    ) as store:
        batch = Batch(
            store, from_saved=from_saved, threads=threads, workers=workers, scheduler=scheduler, xlsx=xlsx
        )
        scenario = batch.scenario(scenario, **changes)
        saver = None
        if save is not None:
            if scenario.replicates > 1 or scheduler or resume:
                raise InputError(
                    "save: this saves one run, here. Leave out replicates, scheduler and resume."
                )
            if overwrite and was_read(Path(save)):
                raise InputError(f"save: {save} is an input, and would be replaced. Choose another name.")
            saver = _saver(scenario, Path(save), save_on, batch.saved.day if batch.saved else 0, overwrite)
        elif save_on is not None:
            raise InputError("save_on: name the file too, with `save` or --save.")
        if line_list:
            results = _with_line_list(batch, scenario, saver)
        else:
            (results,) = batch.run([scenario], saver)
        batch.publish(results.write)
    return results


def _check_line_list(*, resume: bool, from_saved: str | Path | None, scheduler: str | None) -> None:
    if resume:
        raise InputError(
            "--line-list cannot be resumed, since finished runs keep only their counts. "
            "Give --overwrite in place of --resume."
        )
    if from_saved is not None:
        raise InputError(
            "--line-list cannot go on --from a saved run, which does not hold its earlier infections. "
            "Run the scenario from its first day."
        )
    if scheduler is not None:
        raise InputError("--line-list is written on this machine. Give --workers in place of --scheduler.")


def _with_line_list(
    batch: Batch, scenario: Scenario, each_day: Callable[[CityModel], None] | None
) -> Results:
    with nullcontext(batch.output.staging) if batch.output else TemporaryDirectory() as name:
        folder = Path(name)
        check_room(batch.output.path if batch.output else folder, [scenario], line_list=True)
        (results,) = batch.run([scenario], each_day, line_list=folder)
        join_replicates(folder, scenario.replicates)
        return replace(results, _line_list=LineList.open(folder, scenario.city.start, scenario.replicates))


def _saver(
    scenario: Scenario, path: Path, date: dt.date | str | None, first: int, overwrite: bool
) -> Callable[[CityModel], None]:
    check_saving(scenario.engine, path, overwrite=overwrite)
    with blaming("save_on"):
        day = (TypeAdapter(Date).validate_python(date) - scenario.city.start).days if date else scenario.days
        if not first <= day <= scenario.days:
            raise ValueError(
                f"{date} is outside the run. Choose from {scenario.date(first)} "
                f"to {scenario.date(scenario.days)}."
            )
    return lambda model: model.save(path, overwrite=overwrite) if model.day == day else None
