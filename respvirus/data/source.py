"""One file, read through its format into a tidy table."""

import datetime as dt
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationInfo, field_validator

from respvirus.config.definitions import Definition, located
from respvirus.data import tidy
from respvirus.data.formats import SHIPPED, Format, Kind, Texts, WeekSystem
from respvirus.data.labels import ALL, UNKNOWN, age_label, without
from respvirus.data.rows import Rows
from respvirus.data.surveillance import read_surveillance, series_in
from respvirus.io import InputError
from respvirus.io.cells import Layout
from respvirus.io.errors import EncodingError
from respvirus.io.tables import Column, TextTable, read_table, refuse_repeats


class Source(Definition):
    """A file, its format, and which of its rows are wanted."""

    file: Path
    format: Format | None = None
    region: str | None = None
    where: dict[str, Texts] = {}
    as_of: dt.date | None = None  # revisions issued later are left out
    week_system: WeekSystem | None = None  # of a tidy file's weeks, if they are a calendar's
    sheet: str | None = None
    encoding: str | None = None

    @field_validator("file")
    @classmethod
    def _from_folder(cls, file: Path, info: ValidationInfo) -> Path:
        return located(file, Path(info.context or ""))

    @field_validator("format", mode="before")
    @classmethod
    def _by_name(cls, value: Any, info: ValidationInfo) -> Any:
        return Format.load(value, Path(info.context or "")) if isinstance(value, str | Path) else value

    def read(self, kind: Kind | None = None) -> pd.DataFrame:
        """Its index is the file's row, and `attrs["notes"]` explains each choice that the format made.

        Surveillance has `week_start` (or a tidy file's `week`), `age_group`, `virus`, `measure` and `value`.
        """
        notes: dict[str, str] = {}
        if (form := self.format) is None:
            table = tidy.read_tidy(self._open_tidy(), self.week_system, notes)
        else:
            if kind not in (None, form.kind):
                raise InputError(f"{self.file}: its format is for {form.kind}. Name one for {kind}.")
            table, notes = self._through(form)
        table.attrs["notes"] = {key: f"{self.file.name}: {note}" for key, note in notes.items()}
        return table

    def columns(self, columns: Mapping[str, Column], **options: Any) -> pd.DataFrame:
        """These columns of a file that has no format. The `options` are those of `read_table`."""
        if self.week_system:
            raise InputError(f"{self.file}: a system of weeks is only for observations. Leave it out.")
        return self._open(read_table, columns, **options)

    def _open[T](self, reader: Callable[..., T], columns: Mapping[str, Column], **options: Any) -> T:
        form = self.format or Format.model_construct(columns={})
        layout = Layout(self.sheet or form.sheet, form.header_rows, form.footer, form.missing)
        encoding = self.encoding or form.encoding
        if self.format is None and (self.region or self.where or self.as_of):
            raise InputError(
                f"{self.file}: `region`, `where` and `as_of` need a format. Name one, or leave them out."
            )
        if self.sheet and not self.file.suffix.lower().startswith(".xls"):
            raise InputError(f"{self.file} is not a workbook, so it has no `sheet`. Leave that out.")
        try:
            return reader(self.file, columns, others="ignore", encoding=encoding, layout=layout, **options)
        except EncodingError as error:
            raise InputError(
                f"{error} Or name its encoding, such as cp1252, with --encoding (`encoding` in TOML)."
            ) from None

    def _open_tidy(self) -> TextTable:
        columns = {name: kind for name, kind in tidy.COLUMNS.items() if name != "year" or self.week_system}
        try:
            return self._open(TextTable, columns, optional=set(columns) - set(tidy.NEEDED))
        except InputError as error:
            if "there is no column" not in str(error):
                raise
            raise InputError(
                f"{error} An agency's own file needs its format: {', '.join(SHIPPED)}, or one that you write."
            ) from None

    def _through(self, form: Format) -> tuple[pd.DataFrame, dict[str, str]]:
        if self.week_system not in (None, form.weeks):
            raise InputError(
                f"{self.file}: its format says what its weeks are. Leave the system of weeks out."
            )
        if self.as_of and "issued" not in form.columns:
            raise InputError(
                f"{self.file}: its format has no revisions, which `as_of` needs. Leave that out."
            )
        series = series_in(self.file, form)
        rows = Rows(partial(self._open, TextTable), form, series, self.region, self.where)
        if form.kind == "surveillance":
            table = read_surveillance(rows, series, self.as_of)
        else:
            table = _temperature(rows) if form.kind == "temperature" else _age_sex(rows)
        if table.empty:
            raise InputError(f"{self.file}: the chosen rows hold no value. Check the format and the region.")
        return table, rows.notes


def _temperature(rows: Rows) -> pd.DataFrame:
    table = pd.DataFrame({role: rows.role(role) for role in ("date", "temperature")})
    refuse_repeats(rows.path, table, ["date"])
    return table.dropna().sort_values("date")


def _age_sex(rows: Rows) -> pd.DataFrame:
    ages = rows.labels("age", age_label)
    ages = without(ages, ages == UNKNOWN, "an unknown age", rows.notes)
    rows = rows.only(rows.index.isin(ages.index))
    roles = [role for role in ("date", "age", "male", "female") if role in rows.form.columns]
    table = pd.DataFrame({role: rows.role(role) for role in roles}).assign(age=ages)
    refuse_repeats(rows.path, table, roles[:-2])
    return table[table["age"] != ALL]
