"""Sets of days as people write them: "Saturday", "28 Dec - 9 Jan", "Jun - Aug", "2023-02-06", "DE-BE"."""

import datetime as dt
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator

from respvirus.config.definitions import spelled

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"

# Each way of naming a day has its own order, and a range runs from one name to another of its kind.
_ORDERS: dict[str, Callable[[dt.date], Any]] = {
    "weekday": dt.date.weekday,
    "yearly": lambda date: (date.month, date.day),
    "date": lambda date: date,
}

_PLACE = re.compile(r"([a-z]{2})(?:-(\w+))?(?: +(\w+))?", re.IGNORECASE)  # a country, its part, and a kind


@cache
def _holidays(text: str, year: int | None) -> frozenset[dt.date]:
    import holidays

    country, part, kind = _PLACE.findall(text.strip())[0]
    try:
        parts = holidays.country_holidays(country.upper()).subdivisions
        part = part and spelled(part, parts, f"part of {country.upper()}")
        days = holidays.country_holidays(country.upper(), part or None, year, categories=kind.lower() or None)
    except NotImplementedError:
        raise ValueError(
            f"'{text}' names no days and no country. Write an ISO code, like DE or AU-NSW."
        ) from None
    except ValueError as error:
        raise ValueError(
            f"'{text}' names no holidays: {str(error).rstrip('.')}. Or else list the dates."
        ) from None
    return frozenset(days)


def _is_holiday(text: str, date: dt.date) -> bool:
    if not (days := _holidays(text, date.year)):
        raise ValueError(f"the holidays of '{text}' are not known for {date.year}. List the dates instead.")
    # School holidays follow no rule. They are listed by school year, so a list may end within a year.
    if text.casefold().split()[-1] == "school":
        if date > max(days) and not _holidays(text, date.year + 1):
            raise ValueError(
                f"the holidays of '{text}' are not known after {max(days)}. List the dates instead."
            )
        if date < min(days) and not _holidays(text, date.year - 1):
            raise ValueError(
                f"the holidays of '{text}' are not known before {min(days)}. List the dates instead."
            )
    return date in days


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


@lru_cache(maxsize=2**16)  # each day of each run asks the same
def includes(days: tuple[str, ...], date: dt.date) -> bool:
    for text in days:
        if _PLACE.fullmatch(text.strip()):
            if _is_holiday(text, date):
                return True
            continue
        kind, first, last = _span(text)
        day = _ORDERS[kind](date)
        if (first <= day <= last) if first <= last else (day >= first or day <= last):
            return True
    return False


def _checked(value: Any) -> str:
    if _PLACE.fullmatch(str(value).strip()):
        _holidays(str(value), None)
    else:
        _span(str(value))
    return str(value)


def half_a_year_on(text: str) -> str:
    names = [name[:3].title() for name in MONTHS.split()]
    moved = re.sub("|".join(names), lambda month: names[(names.index(month[0]) + 6) % 12], text)
    return re.sub("31 (?=Apr|Jun|Sep|Nov)", "30 ", moved)


Days = tuple[Annotated[str, BeforeValidator(_checked)], ...]
