"""A whole run of a scenario, with its replicates."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from respvirus.city.definition import Date
from respvirus.config.definitions import blaming
from respvirus.io import InputError
from respvirus.model import CityModel
from respvirus.results import Results
from respvirus.scenario import Scenario
from respvirus.state.checkpoint import check_saving
from respvirus.studies.batch import Batch


def run(
    scenario: Scenario | str | Path | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    save: str | Path | None = None,
    save_on: dt.date | str | None = None,
    from_saved: str | Path | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Results:
    """Simulate a scenario, or the built-in Moscow. `changes` replace the scenario's keys.

    With `out`, the results are written there, and so is each replicate as it finishes. `save` names a file
    for the run's state on the morning of `save_on`, or at its end; `from_saved` goes on from such a file.
    """
    batch = Batch(
        out=out,
        overwrite=overwrite and not (save and out is None),
        resume=resume,
        from_saved=from_saved,
        threads=threads,
        workers=workers,
        scheduler=scheduler,
    )
    scenario = batch.scenario(scenario, **changes)
    saver = None
    if save is not None:
        if scenario.replicates > 1 or scheduler or resume:
            raise InputError("save: this saves one run, here. Leave out replicates, scheduler and resume.")
        saver = _saver(scenario, Path(save), save_on, batch.saved.day if batch.saved else 0, overwrite)
        batch.replaces |= out is not None and Path(out).resolve() in Path(save).resolve().parents
    elif save_on is not None:
        raise InputError("save_on: name the file too, with `save` or --save.")
    (results,) = batch.run([scenario], saver)
    batch.publish(results.write)
    return results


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
