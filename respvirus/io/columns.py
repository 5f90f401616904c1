"""The kinds of column that a table may have, and how each reads its text."""

import datetime
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from dateutil import parser as dateparser

from respvirus.io.cells import PLAIN_SIGNS
from respvirus.io.errors import suggest

# How statistics packages and spreadsheets write a missing number or date.
_MISSING = frozenset(["", "-", "--", ".", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "none"])


class CellError(Exception):
    """A value that cannot be read; the table's reader adds the file, the row and the column."""

    def __init__(self, value: str, reason: str) -> None:
        self.value, self.reason = value, reason


@dataclass(frozen=True)
class Notation:
    """What the rest of a file tells about its numbers."""

    decimal_marks: Callable[[], set[str]]
    separator: str | None  # None for a workbook or Parquet


@dataclass(frozen=True)
class Column:
    """A kind of column. With `blank`, its cells may be missing."""

    blank: bool = field(default=False, kw_only=True)

    def is_missing(self, text: str) -> bool:
        return len(text) <= 4 and text.translate(PLAIN_SIGNS).lower() in _MISSING

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        """An array of the values of a column's distinct texts, counted in order of first appearance."""
        raise NotImplementedError


def label_key(text: str) -> str:
    return "".join(text.translate(PLAIN_SIGNS).split()).casefold()


@dataclass(frozen=True)
class Text(Column):
    """Any text. Spellings that differ only in case, spaces or dashes become the commonest, unless `exact`."""

    exact: bool = field(default=False, kw_only=True)
    totals: bool = field(default=False, kw_only=True)  # the caller tells a row of totals from its parts

    def is_missing(self, text: str) -> bool:
        return not text

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        keys = {
            text: text if self.exact else " ".join(text.translate(PLAIN_SIGNS).casefold().split())
            for text in texts
        }
        commonest = {keys[text]: text for text, _ in reversed(texts.most_common())}
        return pd.Index([commonest[key] for key in keys.values()], dtype=str).array


@dataclass(frozen=True)
class Choice(Column):
    """One of `names`, in any case, with any spaces and any kind of dash."""

    names: Collection[str]

    def is_missing(self, text: str) -> bool:
        return super().is_missing(text) and label_key(text) not in map(label_key, self.names)

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        return pd.Index([self._canonical(text) for text in texts], dtype=str).array

    def _canonical(self, text: str) -> str:
        if text in self.names:
            return text
        matches = [name for name in self.names if label_key(name) == label_key(text)]
        if len(matches) > 1:
            raise CellError(text, f"could be '{matches[0]}' or '{matches[1]}'. Write one of them exactly.")
        if not matches and re.fullmatch(r"\d+[-. ][^\W\d]{3}|[^\W\d]{3}-\d+|\d{4}-\d\d-\d\d", text):
            raise CellError(
                text,
                "looks like a label that a spreadsheet turned into a date. Format the column as text and "
                f"type it again as one of: {', '.join(self.names)}.",
            )
        if not matches:
            raise CellError(text, f"is not known. {suggest(text, self.names)}")
        return matches[0]


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}([{group}\s'’])\d{{3}}(?:\1\d{{3}})*"
    in_lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    whole = rf"\d+|{in_threes}|{in_lakhs}"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
# As programs write numbers, less those like 1.234, whose point may group thousands. These need no more care.
_PLAIN = re.compile(r"-?(?![1-9]\d?\d?\.\d{3}(?!\d))\d+(?:\.\d+)?(?:[eE][+-]?\d+)?", re.ASCII)


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number."""
    if text.isdecimal():
        return dict.fromkeys(_NUMBER, float(text))
    text = text.translate(PLAIN_SIGNS)
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some of `texts` cannot be read without."""
    marks = set()
    for text in texts:
        if not _PLAIN.fullmatch(text):
            marks |= set(found) if len(found := _readings(text)) == 1 else set()
        elif "." in text:
            marks.add(".")
    return marks


@dataclass(frozen=True)
class Number(Column):
    """A finite number from `low` to `high`, both included."""

    low: float | None = None
    high: float | None = None

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        marks = cache(lambda: self._marks(texts, notation))
        values = np.array(
            [float(text) if _PLAIN.fullmatch(text) else self._read(text, marks, notation) for text in texts]
        )
        for wrong, reason in self._faults(values):
            if wrong.any():
                raise CellError(list(texts)[wrong.argmax()], reason)
        return values

    def _marks(self, texts: Counter[str], notation: Notation) -> set[str]:
        return decimal_marks(texts) or notation.decimal_marks()

    def _read(self, text: str, found_marks: Callable[[], set[str]], notation: Notation) -> float:
        if not (readings := _readings(text)):
            raise CellError(text, "is not a number. Write digits only, like 1234.5, with no unit or note.")
        if len(values := set(readings.values())) == 1:
            return values.pop()
        marks = found_marks()
        if "." in text and notation.separator in (",", None):
            marks = marks | {"."}
        elif notation.separator is None:
            marks = marks - {"."}  # A workbook's true numbers say nothing of those typed as text.
        if len(marks) == 1:
            return readings[next(iter(marks))]
        small, large = sorted(values, key=abs)
        raise CellError(
            text,
            f"could be {large:.0f} or {small:g}, and nothing else in the file settles which. "
            f"Write {large:.0f} or {small:.4f}, and the other numbers likewise.",
        )

    def _faults(self, values: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
        if self.low is not None:
            yield values < self.low, f"is too small. Give {self.low:.15g} or more."
        if self.high is not None:
            yield values > self.high, f"is too large. Give {self.high:.15g} or less."
        yield np.isinf(values), "is too large to compute with. Correct it."


@dataclass(frozen=True)
class Integer(Number):
    """A whole number from `low` to `high`, both included."""

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        values = super().parse(texts, notation).astype(np.int64)
        return pd.array(values, dtype="Int64") if self.blank else values

    def _marks(self, texts: Counter[str], notation: Notation) -> set[str]:
        if marks := super()._marks(texts, notation):
            return marks
        # Whole numbers have no decimals but zeros, so 49,154 is grouped, unless others are left ungrouped.
        if any(re.search(r"\d{4}", text) for text in texts):
            return set()
        return {"." if "," in text else "," for text in texts if re.search(r"[.,](?!000)", text)}

    def _faults(self, values: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
        yield from super()._faults(values)
        yield values % 1 != 0, "is not a whole number. Round it, or remove any thousands separator."
        yield abs(values) >= 2**53, "is too large to hold exactly. Use at most 15 digits."


@dataclass(frozen=True)
class Percent(Number):
    """A number that may have a per cent sign after it: 4.5% gives 4.5."""

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        bare = {text: text.removesuffix("%").rstrip() for text in texts}
        distinct = Counter(bare.values())
        try:
            values = dict(zip(distinct, super().parse(distinct, notation), strict=True))
        except CellError as error:
            raise CellError(next(text for text in texts if bare[text] == error.value), error.reason) from None
        return np.array([values[number] for number in bare.values()])


_CLOCK = re.compile(
    r"(?:T|,?\s+)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AP]M)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$", re.I
)
_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d?)\.?|(\d{4})(\d\d)(\d\d)")
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_WRITE_ISO = "Write dates as year-month-day, like 2024-02-01."


def _day(year: str, month: str, day: str) -> datetime.date | None:
    if len(year) in (2, 4) and len(day) <= 2:
        with suppress(ValueError):
            century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # POSIX's rule
            return datetime.date(century + int(year), int(month), int(day))
    return None


def _date_readings(text: str) -> dict[str, datetime.date]:
    """The date under each order of day, month and year that makes one; under "any" if there is no doubt."""
    bare = text.translate(PLAIN_SIGNS)
    if clock := _CLOCK.search(bare):
        if clock[2] and clock[1].strip("0:.,"):
            raise CellError(text, f"has a time zone, so its day depends on the place. {_WRITE_ISO}")
        bare = bare[: clock.start()]
    found: dict[str, datetime.date | None] = {}
    if parts := _NUMERIC_DATE.fullmatch(bare):
        a, b, c = filter(None, parts.groups())
        found = {"any": _day(a, b, c)} if len(a) == 4 else {"dmy": _day(c, b, a), "mdy": _day(c, a, b)}
        if len(a) == len(c) == 2:
            found["ymd"] = _day(a, b, c)
    elif _MONTH.search(bare) and len(re.findall(r"\d+", bare)) == 2:
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            # dateutil fills in what is left out, which two different defaults expose.
            one, other = (
                dateparser.parse(bare, default=datetime.datetime(n, n, n), dayfirst=True) for n in (1, 3)
            )
            found = {"any": one.date()} if one == other else {}
    elif re.fullmatch(r"\d{5}([.,]0*)?", bare):
        raise CellError(
            text, f"looks like a spreadsheet's day number. Format the column as dates. {_WRITE_ISO}"
        )
    if readings := {order: day for order, day in found.items() if day}:
        return readings
    raise CellError(text, f"is not a date. {_WRITE_ISO}")


@dataclass(frozen=True)
class Date(Column):
    """A day, as datetime64. One order of day and month must suit the whole column."""

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        readings = {text: _date_readings(text) for text in texts}
        doubtful = {text: found for text, found in readings.items() if "any" not in found}
        order = self._order(doubtful) if doubtful else "any"
        days = [found.get("any") or found[order] for found in readings.values()]
        return np.array(days, dtype="datetime64[s]")

    def _order(self, readings: dict[str, dict[str, datetime.date]]) -> str:
        orders = ["dmy", "mdy", "ymd"]
        for text, found in readings.items():
            orders = [order for order in orders if order in found]
            if not orders:
                raise CellError(
                    text, f"has its day and month in another order than the rows above. {_WRITE_ISO}"
                )
        days = {order: [found[order] for found in readings.values()] for order in orders}
        spans = {order: max(dates) - min(dates) for order, dates in days.items()}
        # 22/08/01 with its year first is rare: it is a rival only if it packs the dates closer together.
        if len(orders) > 1 and "ymd" in orders and spans["ymd"] >= spans[orders[0]]:
            orders.remove("ymd")
        if orders == ["dmy", "mdy"] and all(re.match(r"\d+\.", text) for text in readings):
            return "dmy"  # No country writes the month first with dots.
        for text, found in readings.items():
            if len(rivals := sorted({found[order] for order in orders})) > 1:
                either = " or ".join(f"{day.day} {day:%B %Y}" for day in rivals)
                raise CellError(text, f"could be {either}, and no other row settles which. {_WRITE_ISO}")
        return orders[0]


def week_start(year: int, week: int, system: str | None) -> datetime.date:
    """The Monday of an ISO week, or the Sunday of an MMWR week."""
    from epiweeks import Week

    try:
        return Week(year, week, "cdc" if system == "mmwr" else "iso").startdate()
    except (ValueError, OverflowError):
        raise ValueError(
            f"{year} has no {str(system).upper()} week {week}. Check the week, and the system of weeks."
        ) from None


def year_and_week(text: str) -> tuple[int, int] | None:
    """The two numbers in a text such as 2024-W05 or 202405, or None if it is something else."""
    parts = re.fullmatch(r"(\d{4})(?:(?:[-/_.]?k?w|[-/_])(\d\d?)|(\d\d)(?:\.0)?)", label_key(text))
    return (int(parts[1]), int(parts[2] or parts[3])) if parts else None


@dataclass(frozen=True)
class YearWeek(Column):
    """A year and a week, such as 2024-W05, as the number 202405, in whichever system of weeks."""

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        numbers = []
        for text in texts:
            if not (parts := year_and_week(text)):
                raise CellError(text, "is not a week. Write it like 2024-W05.")
            numbers.append(100 * parts[0] + parts[1])
        return np.array(numbers, dtype=np.int64)


@dataclass(frozen=True)
class Week(YearWeek):
    """A year and a week, such as 2024-W05 or 202405, as the week's first day."""

    system: Literal["iso", "mmwr"] = "iso"

    def parse(self, texts: Counter[str], notation: Notation) -> Any:
        days = []
        for text, number in zip(texts, super().parse(texts, notation).tolist(), strict=True):
            try:
                days.append(week_start(number // 100, number % 100, self.system))
            except ValueError as error:
                raise CellError(text, f"is not a week: {error}") from None
        return np.array(days, dtype="datetime64[s]")
