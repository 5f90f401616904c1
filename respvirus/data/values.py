"""Numbered weeks and percentages, as both tidy files and formats have them."""

from contextlib import suppress

import pandas as pd

from respvirus.io import InputError
from respvirus.io.columns import Number, Percent, week_start
from respvirus.io.tables import TextTable

COUNT = Number(0, 1e12, blank=True)
PERCENT = Percent(0, blank=True)


def first_days(
    file: TextTable, name: str, numbers: pd.Series, system: str, *, skip_53: bool = False
) -> pd.Series:
    """The first day of weeks numbered like 202405, which the column `name` holds.

    With `skip_53`, a week 53 that the `system` ("iso" or "mmwr") lacks has no day, and is not refused.
    """
    days = {}
    for row, number in numbers.drop_duplicates().items():
        year, week = divmod(int(number), 100)
        try:
            days[number] = week_start(year, week, system)
        except ValueError as error:
            if week != 53:
                raise file.fault(name, row, f"is not a week: {error}") from None
            if not skip_53:
                raise file.fault(name, row, _no_week_53(year, system)) from None
    return pd.to_datetime(numbers.map(days)).astype("datetime64[s]")


def _no_week_53(year: int, system: str) -> str:
    other = "mmwr" if system == "iso" else "iso"
    cure = f"Nor has {other.upper()}, so check how the agency numbers its weeks."
    with suppress(ValueError):
        week_start(year, 53, other)
        cure = f'{other.upper()} has one: if those are the file\'s weeks, name "{other}" as their system.'
    return (
        f"is not a week: {year} has no {system.upper()} week 53. {cure} "
        "To leave such weeks out, set skip_week_53 = true in a format."
    )


def percentages(file: TextTable, name: str, rows: pd.Index, per: float | None) -> pd.Series:
    """Positives per 100 tests, from a column of positives `per` so many, or with a per cent sign."""
    values, signed = file.read(name, PERCENT, rows), file.written(name).loc[rows].str.endswith("%")
    # A spreadsheet keeps 4.5% as 0.045.
    if per is None and 0 < values[~signed].max() <= 1:
        raise InputError(
            f"{file.path}: no value of '{name}' is over 1, so they could be percentages or fractions. "
            "Give the series per = 100 or per = 1."
        )
    values = values.where(signed, values * (100 / (per or 100)))
    for row in values.index[values > 100]:
        raise file.fault(name, row, "is over 100% positive. Correct it, or the measure.")
    return values
