"""The `time` column: numbers, dates, months or weeks, turned into whole steps."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dbn_learning.data.columns import parse_texts
from respvirus.io import InputError
from respvirus.io.tables import CellError, Column, Date, Notation, Number, Week

_WEEK = re.compile(r"\d{4}[- ]?W\d\d?", re.IGNORECASE)
_MONTH = re.compile(r"(\d{4})-(0[1-9]|1[0-2])")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_CLOCKED_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3])(:[0-5]\d){1,2})?")
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64(0, "s")


@dataclass(frozen=True)
class Time(Column):
    """Numbers if the first value is one, and otherwise dates."""

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        first = next(iter(texts))
        if _WEEK.fullmatch(first):
            return _weeks(texts, notation)
        if all(map(_MONTH.fullmatch, texts)):
            return np.array(list(texts), "datetime64[M]").astype("datetime64[s]")
        if re.fullmatch(r"[+-]?[\d\s,]*\.?\d*", first) and not all(map(_PACKED_DATE.fullmatch, texts)):
            return Number().parse(texts, notation)
        days = Date().parse(texts, notation)
        if len(np.unique(days)) < len(days) and all(map(_CLOCKED_DATE.fullmatch, texts)):
            return np.array(list(texts), "datetime64[s]")
        return days


def _weeks(texts: Counter[str], notation: Notation) -> np.ndarray:
    """ISO weeks, or the MMWR weeks of the United States if only those have the week 53 that the data name."""
    try:
        return Week("iso").parse(texts, notation)
    except CellError:
        with suppress(CellError):
            return Week("mmwr").parse(texts, notation)
        raise


def parse_times(column: pd.Series, notation: Notation) -> np.ndarray:
    """A table's `time` column as floats or as datetime64."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).to_numpy("datetime64[s]")
    if column.dtype.kind == "m":
        return (column / _DAY).to_numpy()
    codes, distinct = pd.factorize(column)
    if column.dtype.kind in "iuf" and not 19000000 < distinct.min() < 21000000:
        times = column.to_numpy(float)
        if not np.isfinite(times).all():
            raise InputError("The column 'time' holds an infinite value. Correct it.")
        return times
    texts = [str(time).strip().removesuffix(".0") for time in distinct]
    try:
        return parse_texts(Time(), texts, notation)[codes]
    except CellError as error:
        raise InputError(f"Column 'time': '{error.value}' {error.reason}") from None


@dataclass(frozen=True)
class Step:
    """The time from one slice to the next."""

    size: float
    unit: Literal["number", "day", "month"]

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:g}"
        return f"1 {self.unit}" if self.size == 1 else f"{self.size:g} {self.unit}s"


def measure(times: np.ndarray, unit: str) -> np.ndarray:
    """Times as numbers: dates become the days or months since 1970."""
    if unit == "month":
        return times.astype("datetime64[M]").astype(float)
    return (times - _EPOCH) / _DAY if unit == "day" else times


def show(time: Any) -> str:
    return f"{time:.15g}" if isinstance(time, float) else str(time).removesuffix("T00:00:00")


def find_step(times: np.ndarray, follows: np.ndarray, size: float | None) -> Step:
    """The step of sorted `times`, where follows[i] says that row i + 1 continues the sequence of row i."""
    unit: Literal["number", "day", "month"] = "number"
    if times.dtype.kind == "M":
        dates = pd.DatetimeIndex(np.unique(times))
        monthly = dates.is_normalized and (dates.day.nunique() == 1 or dates.is_month_end.all())
        unit = "month" if monthly and size is None else "day"
    if size is not None:
        return Step(float(size), unit)
    intervals = np.diff(measure(times, unit))[follows]
    if not len(intervals):
        raise InputError("No sequence has more than one row. The rows of one series must share a `sequence`.")
    if unit == "number" and _year_and_week(times):
        raise InputError(
            f"A time such as {show(times[0])} looks like a year and a week or month, which do not count "
            "evenly past New Year. Write weeks like 2024-W05 and months like 2024-05, or set `step`."
        )
    step = Step(float(f"{intervals.min():.9g}"), unit)
    if np.isclose(intervals, step.size).mean() < 0.1:
        row = np.flatnonzero(follows)[intervals.argmin()]
        raise InputError(
            f"The times {show(times[row])} and {show(times[row + 1])} are {step} apart, but most rows are "
            "further apart. Correct them, or set `step` to the time between slices."
        )
    return step


def _year_and_week(times: np.ndarray) -> bool:
    if not 190000 < times[0] < 210000:
        return False
    years, parts = np.divmod(times, 100)
    return bool(parts.min() >= 1 and parts.max() <= 53 and years.min() < years.max())


def count_steps(times: np.ndarray, follows: np.ndarray, step: Step) -> np.ndarray:
    """The steps from each row to the next; 1 where a new sequence starts."""
    steps = np.where(follows, np.diff(measure(times, step.unit)) / step.size, 1)
    whole = np.round(steps)
    if (uneven := (np.abs(steps - whole) > 1e-3) | (whole < 1)).any():
        row = uneven.argmax()
        raise InputError(
            f"The time {show(times[row + 1])} follows {show(times[row])}, which is no whole number of steps "
            f"of {step}. Put the rows on an even grid of times; gaps are allowed."
        )
    return whole


def advance(times: np.ndarray, slices: np.ndarray, step: Step) -> np.ndarray:
    """Each of `times`, so many `slices` later."""
    distance = slices * step.size
    if step.unit == "number":
        later = np.round(times + distance, 9)
        return later if (later % 1).any() else later.astype(np.int64)
    if step.unit == "day":
        return times + np.round(distance * 86400).astype("timedelta64[s]")
    month = times.astype("datetime64[M]")
    target = month + distance.astype("timedelta64[M]")
    last = (target + np.timedelta64(1, "M")).astype(times.dtype) - _DAY
    at_end = (times + _DAY).astype("datetime64[M]") > month
    return np.where(at_end, last, np.minimum(target + (times - month), last))
