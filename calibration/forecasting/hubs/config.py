"""What a hub asks for in one round, as its hub-config folder has it."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from respvirus.config.definitions import blaming
from respvirus.io import InputError

HORIZON = "horizon"
END_DATES = ("target_end_date", "target_date")


class Values(BaseModel):
    """Those that a column must hold, and those that it may."""

    required: list[Any] | None = None
    optional: list[Any] | None = None

    @property
    def allowed(self) -> list[Any]:
        return [*(self.required or ()), *(self.optional or ())]


class Bounds(BaseModel):
    type: str = "double"
    minimum: float = float("-inf")
    maximum: float = float("inf")


class OutputType(BaseModel):
    output_type_id: Values = Values()
    output_type_id_params: dict[str, Any] = {}  # of samples
    is_required: bool | None = None
    value: Bounds = Bounds()

    @property
    def required(self) -> bool:
        """Before version 4, the schema had no `is_required` here."""
        if self.is_required is not None:
            return self.is_required
        return bool(self.output_type_id.required or self.output_type_id_params.get("is_required"))


class Target(BaseModel):
    target_id: str
    target_name: str
    target_units: str
    target_keys: dict[str, str] | None = None
    target_type: str
    is_step_ahead: bool
    time_unit: str | None = None

    @property
    def is_weekly_series(self) -> bool:
        return (
            self.is_step_ahead and self.time_unit == "week" and self.target_type in ("continuous", "discrete")
        )

    @property
    def is_peak(self) -> bool:
        return not self.is_step_ahead and "peak" in words(self.target_id)

    @property
    def is_count(self) -> bool:
        return self.target_units.casefold() in ("count", "counts")


class Task(BaseModel):
    """One of a round's `model_tasks`."""

    task_ids: dict[str, Values]
    output_type: dict[str, OutputType]
    target_metadata: list[Target] = Field(min_length=1)


class _Window(BaseModel):
    start: int | dt.date
    end: int | dt.date


class _Round(BaseModel):
    round_id_from_variable: bool
    round_id: str
    model_tasks: list[Task]
    submissions_due: _Window

    def dates(self, task: Task) -> list[str]:
        if not self.round_id_from_variable:
            return [self.round_id]
        return list(map(str, task.task_ids.get(self.round_id, Values()).allowed))


class _Tasks(BaseModel):
    rounds: list[_Round] = Field(min_length=1)


class _Admin(BaseModel):
    name: str
    file_format: list[str] = Field(min_length=1)


@dataclass(frozen=True, eq=False)
class Round:
    """One round of a hub."""

    folder: Path
    hub: str  # its name
    date: dt.date
    date_column: str | None  # the task id that holds that date
    tasks: list[Task]
    opens: dt.date  # for submissions
    closes: dt.date
    file_format: str

    @classmethod
    def load(cls, folder: Path, date: dt.date) -> "Round":
        file = folder / "hub-config" / "tasks.json"
        rounds, admin = _read(file, _Tasks).rounds, _read(file.with_name("admin.json"), _Admin)
        formats = [name for name in ("csv", "parquet") if name in admin.file_format]
        if not formats:
            raise InputError(f"{folder} takes only {', '.join(admin.file_format)} files, not CSV or Parquet.")
        for own in rounds:
            if tasks := [task for task in own.model_tasks if str(date) in own.dates(task)]:
                window = (own.submissions_due.start, own.submissions_due.end)
                opens, closes = (date + dt.timedelta(day) if isinstance(day, int) else day for day in window)
                column = own.round_id if own.round_id_from_variable else None
                return cls(folder, admin.name, date, column, tasks, opens, closes, formats[0])
        dates = sorted({day for own in rounds for task in own.model_tasks for day in own.dates(task)})
        beside = [day for day in dates if day < str(date)][-1:] + [day for day in dates if day > str(date)][
            :1
        ]
        raise InputError(
            f"{file} has no round on {date}. Give a date that it has, such as {' or '.join(beside)}."
        )

    @cached_property
    def columns(self) -> list[str]:
        """Of the file to submit."""
        ids = dict.fromkeys(name for task in self.tasks for name in task.task_ids)
        return [*ids, "output_type", "output_type_id", "value"]

    @cached_property
    def targets(self) -> list[tuple[Task, Target]]:
        return [(task, target) for task in self.tasks for target in task.target_metadata]

    def series_columns(self, task: Task, target: Target) -> list[str]:
        """The task ids that tell a target's series apart, such as `location` and `age_group`."""
        others = {self.date_column, HORIZON, *END_DATES, *(target.target_keys or ())}
        return [
            name
            for name, values in task.task_ids.items()
            if name not in others and values.allowed and str(self.date) not in values.allowed
        ]


def words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", name.casefold()))


def _read[T: BaseModel](file: Path, kind: type[T]) -> T:
    if not file.is_file():
        raise InputError(f"there is no {file}. Give the folder of a hub's clone, which holds hub-config.")
    with blaming(file):
        return kind.model_validate_json(file.read_text(encoding="utf-8-sig"))
