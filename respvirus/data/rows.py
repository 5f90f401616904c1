"""The rows of a file that a format and a user choose. Only those need to be readable."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Self

import pandas as pd

from respvirus.data.formats import Format, Series
from respvirus.data.labels import UNKNOWN, converted
from respvirus.data.values import COUNT, PERCENT
from respvirus.io import InputError, suggest
from respvirus.io.cells import header_key
from respvirus.io.columns import YearWeek, label_key
from respvirus.io.tables import CellError, Column, Date, Integer, Number, Text, TextTable

type Where = Mapping[str, Sequence[str]]

_LABEL = Text(blank=True, totals=True)
_KINDS: dict[str, Column] = {
    **dict.fromkeys(["week_start", "week_end", "date", "issued"], Date()),
    **dict.fromkeys(["male", "female"], Number(0)),
    "year": Integer(1900, 2200),
    "temperature": Number(-90, 60, blank=True),
    "panel": COUNT,
}


class Rows:
    """The rows of one `region` that meet `where`, with the columns of a format and of its `series`.

    `open_table` takes the arguments of `TextTable` that follow the path. `notes` explain what was chosen.
    """

    def __init__(
        self,
        open_table: Callable[..., TextTable],
        form: Format,
        series: Sequence[Series],
        region: str | None,
        where: Where,
    ) -> None:
        self.form, self.notes = form, dict[str, str]()
        roles = {header_key(role): names[0] for role, names in form.columns.items()}
        where = {roles.get(header_key(name), name): values for name, values in where.items()}
        kinds, needed = _columns(form, series, where)
        self._spelling = {header_key(name): name for name in kinds}  # a user's may differ from the format's
        self._kinds = {name: kinds[name] for name in self._spelling.values()}
        self.file = open_table(
            self._kinds,
            optional=set(self._kinds) - set(map(self.name, needed)),
            choosing=bool(region or where or form.where),
        )
        self.path, self.index = self.file.path, self.file.rows
        self._choose(region, where)
        self.file.refuse_second_header(self.index)

    def name(self, column: str) -> str:
        """A column's name in `file`."""
        return self._spelling[header_key(column)]

    def has(self, *columns: str) -> bool:
        """Whether the file has all these columns."""
        return all(self.name(column) in self.file.names for column in columns)

    def has_role(self, role: str) -> bool:
        """Whether the format names columns for a role, and the file has them."""
        return role in self.form.columns and self.has(*self.form.columns[role])

    def role(self, role: str) -> pd.Series:
        """The values for a role: in each row, from the first of its columns that has one."""
        first, *others = map(self._read, self.form.columns[role])
        for other in others:
            first = first.fillna(other)
        return first

    def labels(self, role: str, check: Callable[[str], str]) -> pd.Series:
        """Ages or viruses under our names, through `check`. A mark of a missing value gives `unknown`."""
        labels = self.role(role)
        marked = labels.isna() & (self.file.written(labels.name).loc[self.index] != "")
        return converted(
            self.path, labels.mask(marked, UNKNOWN), lambda text: check(self.form.relabelled(text))
        )

    def meeting(self, where: Where) -> Self:
        """Those of the rows in which each of these columns has one of its values."""
        rows = self
        for column, values in where.items():
            rows = rows.only(rows._matches(column, values))
        return rows

    def only(self, wanted: pd.Series) -> Self:
        """Those of the rows for which `wanted` is true."""
        rows = copy(self)
        rows.index = self.index[wanted]
        return rows

    def is_region(self, region: str) -> bool:
        """Whether some of the rows are of this region."""
        return self.has_role("region") and _among(self.role("region"), [region]).any()

    def _read(self, column: str) -> pd.Series:
        return self.file.read(name := self.name(column), self._kinds[name], self.index)

    def _texts(self, column: str) -> pd.Series:
        """A column's values where they can be read, and otherwise its cells as they are written."""
        try:
            return self._read(column)
        except InputError:
            written = self.file.written(name := self.name(column)).loc[self.index].astype(str)
        texts = {}
        for text in written.unique():
            texts[text] = text
            with suppress(CellError):
                texts[text] = pd.Series(self._kinds[name].parse(Counter([text]), self.file.notation)).astype(
                    str
                )[0]
        return written.map(texts)

    def _matches(self, column: str, values: Sequence[str]) -> pd.Series:
        written = self.file.written(self.name(column)).loc[self.index]
        return _among(written, values) | _among(self._texts(column), values)

    def _choose(self, region: str | None, where: Where) -> None:
        own = set(map(self.name, where))  # a user's choice replaces the format's
        for column, values in self.form.where.items():
            if self.has(column) and self.name(column) not in own:
                if not (matches := self._matches(column, values)).any():
                    present, wanted = _listed(self._texts(column)), " or ".join(values)
                    raise InputError(
                        f"{self.path} is another kind of file: its {column} is {present}, "
                        f"and the format reads {wanted}. Use another file, or another format."
                    )
                self.index = self.index[matches]
        if region:
            if "region" not in self.form.columns:
                raise InputError(f"{self.path}: its format has no regions. Leave the region out.")
            if not self.is_region(region):
                raise self._absent("region", region, self.role("region"))
            self.index = self.index[_among(self.role("region"), [region])]
        for column, chosen in where.items():
            for value in chosen:
                if not self._matches(column, [value]).any():
                    raise self._absent(column, value, self._texts(column))
            self.index = self.index[self._matches(column, chosen)]
        if not region and self.has_role("region") and (regions := self.role("region")).nunique() > 1:
            raise InputError(
                f"{self.path} has several regions. Name one with --region or `region`. "
                + suggest("", sorted(regions.dropna().unique()))
            )
        for column, values in self.form.prefer.items():
            found = [value for value in values if self._matches(column, [value]).any()]
            if found and self.name(column) not in own:
                self.index = self.index[~self._matches(column, found[1:])]
                others = "".join(f" For {other}, set where {column}={other}." for other in found[1:])
                self.notes[found[0]] = f"{column} is {found[0]}.{others}"

    def _absent(self, what: str, value: str, present: pd.Series) -> InputError:
        return InputError(f"{self.path}: no row has the {what} '{value}'. Choose from: {_listed(present)}.")


def _columns(form: Format, series: Sequence[Series], where: Where) -> tuple[dict[str, Column], set[str]]:
    """The kind of each column that may be read, and those that the file must have."""
    of_role = _KINDS | {"week": Integer(1, 53) if "year" in form.columns else YearWeek()}
    kinds = {name: of_role.get(role, _LABEL) for role, names in form.columns.items() for name in names}
    kinds = dict.fromkeys([*form.where, *form.prefer, *where], _LABEL) | kinds
    needed = set(kinds) - set(form.optional)
    if all(each.virus or each.optional for each in series):
        needed -= set(form.columns.get("virus", ()))
    for each in series:
        numbers = dict.fromkeys(each.column, PERCENT if each.measure == "positivity" else COUNT)
        kinds = dict.fromkeys(each.where, _LABEL) | kinds | numbers
        if not each.optional:
            needed |= {*each.column, *each.where}
        needed |= {name for name in each.column if all(name in other.column for other in series)}
    return kinds, needed | set(where)


def _among(column: pd.Series, values: Iterable[str]) -> pd.Series:
    keys, distinct = {label_key(value).rstrip(".") for value in values}, column.dropna().drop_duplicates()
    return column.isin(distinct[[label_key(text).rstrip(".") in keys for text in distinct.astype(str)]])


def _listed(column: pd.Series) -> str:
    return ", ".join(sorted(column.dropna().astype(str).unique())[:60]) or "blank"
