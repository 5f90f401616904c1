"""Sets of days as people write them: "Saturday", "7 Jan", "28 Dec - 9 Jan", "Jun - Aug", "2023-02-06"."""

import datetime as dt
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"

# Each way of naming a day has its own order, and a range runs from one name to another of its kind.
_ORDERS: dict[str, Callable[[dt.date], Any]] = {
    "weekday": dt.date.weekday,
    "yearly": lambda date: (date.month, date.day),
    "date": lambda date: date,
}


def _position(word: str, names: str) -> int | None:
    starts = (i for i, name in enumerate(names.split()) if len(word) >= 3 and name.startswith(word))
    return next(starts, None)


def _point(text: str) -> tuple[str, Any, Any]:
    """The kind of a name, and the first and last day that it covers."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        date = dt.date.fromisoformat(text)
        return "date", date, date
    if (weekday := _position(text.removesuffix("s"), WEEKDAYS)) is not None:
        return "weekday", weekday, weekday
    match = re.fullmatch(r"(?:(\d+)\.? *)?([a-z]+)\.?|([a-z]+)\.? *(\d+)", text)
    if not match or (month := _position(match[2] or match[3], MONTHS)) is None:
        raise ValueError
    if day := match[1] or match[4]:
        dt.date(2000, month + 1, int(day))  # refuses 30 February
        return "yearly", (month + 1, int(day)), (month + 1, int(day))
    return "yearly", (month + 1, 1), (month + 1, 31)


@cache
def _span(text: str) -> tuple[str, Any, Any]:
    tidy = re.sub(r"^(\d+) *[-–] *(\d+) ([a-z]+)$", r"\1 \3 - \2 \3", text.strip().casefold())
    try:
        ends = [_point(end) for end in re.split(r" +(?:-|to) +| *[–—] *|(?<=[a-z])-", tidy)]
        (kind, first, _), (other, _, last) = ends[0], ends[-1]
        if len(ends) > 2 or kind != other or (kind == "date" and first > last):
            raise ValueError
    except ValueError:
        raise ValueError(
            f"'{text}' names no days. Write Saturday, 7 Jan, 28 Dec - 9 Jan, Jun - Aug or 2023-02-06."
        ) from None
    return kind, first, last


def includes(days: Iterable[str], date: dt.date) -> bool:
    for kind, first, last in map(_span, days):
        day = _ORDERS[kind](date)
        if (first <= day <= last) if first <= last else (day >= first or day <= last):
            return True
    return False


def _checked(value: Any) -> str:
    _span(str(value))
    return str(value)


Days = tuple[Annotated[str, BeforeValidator(_checked)], ...]
