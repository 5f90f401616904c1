"""One file, read through its format into a tidy table."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationInfo, field_validator

from respvirus.config.ages import tidy_label
from respvirus.config.definitions import Definition, blaming, located
from respvirus.data.formats import MEASURES, RATE_PER, SHIPPED, WEEK_ROLES, Format, Kind, Series, Texts
from respvirus.io import InputError, suggest
from respvirus.io.cells import PLAIN_SIGNS, Layout, header_key
from respvirus.io.columns import label_key, week_start
from respvirus.io.tables import Choice, Column, Date, Integer, Number, Text, Week, read_table, refuse_repeats

ALL = "all"
CELL = ["week_start", "age_group", "virus", "measure"]

_COUNT, _LABEL = Number(0, 1e12, blank=True), Text(blank=True, totals=True)
_KINDS: dict[str, Column] = {
    **dict.fromkeys(["week_start", "week_end", "date"], Date()),
    **dict.fromkeys(["male", "female"], Number(0)),
    "year": Integer(1900, 2200),
    "temperature": Number(-90, 60, blank=True),
    "panel": _COUNT,
}


class Source(Definition):
    """A file, its format, and which of its rows are wanted."""

    file: Path
    format: Format | None = None
    region: str | None = None
    where: dict[str, Texts] = {}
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
        if self.format is None:
            table = self._tidy()
            table.attrs["notes"] = {}
            return table
        if kind not in (None, self.format.kind):
            raise InputError(f"{self.file}: its format is for {self.format.kind}. Name one for {kind}.")
        return _Reading(self, self.format).table()

    def columns(self, columns: Mapping[str, Column], **options: Any) -> pd.DataFrame:
        form = self.format or Format.model_construct(columns={})
        layout = Layout(self.sheet or form.sheet, form.header_rows, form.footer, form.missing)
        encoding = self.encoding or form.encoding
        if self.format is None and (self.region or self.where):
            raise InputError(f"{self.file}: `region` and `where` need a format. Name one, or leave them out.")
        if self.sheet and not self.file.suffix.lower().startswith(".xls"):
            raise InputError(f"{self.file} is not a workbook, so it has no `sheet`. Leave that out.")
        return read_table(self.file, columns, others="ignore", encoding=encoding, layout=layout, **options)

    def _tidy(self) -> pd.DataFrame:
        path, times = self.file, {"week": Integer(1, 10_000), "week_start": Date()}
        numbers = dict.fromkeys(["cases", "reported", "value"], _COUNT) | {"measure": Choice(MEASURES)}
        columns = times | {"age_group": _LABEL, "virus": _LABEL} | numbers
        try:
            table = self.columns(columns, optional=[*times, *numbers])
        except InputError as error:
            hint = f" An agency's own file needs its format: {', '.join(SHIPPED)}, or one that you write."
            raise InputError(str(error) + hint * ("there is no column" in str(error))) from None
        if not set(times) & set(table):
            raise InputError(f"{path} has no column 'week' or 'week_start'. Add one of them.")
        if not {"measure", "value"} <= set(table):
            if "cases" not in table or "measure" in table:
                raise InputError(f"{path} has no column 'cases', nor 'measure' with 'value'. Add them.")
            # In a run's weekly.csv, `cases` are not what surveillance sees.
            table = table.assign(measure="cases", value=table.get("reported", table["cases"]))
        table["age_group"] = _each(path, table["age_group"], _age)
        table["virus"] = _each(path, table["virus"], _virus)
        keys = [name for name in ["week", *CELL] if name in table]
        refuse_repeats(path, table, keys)
        return table[[*keys, "value"]].dropna(subset="value")


class _Reading:
    def __init__(self, source: Source, form: Format) -> None:
        self.source, self.form, self.path, self.notes = source, form, source.file, dict[str, str]()
        self.series = [s for s in form.series if not s.file or s.file.search(self.path.name.lower())]
        if form.series and not self.series:
            names = ", ".join(s.file.pattern for s in form.series if s.file)
            raise InputError(
                f"{self.path}: only its name can tell what it holds, and that matches none of {names}. "
                "Give it back the name that it was published under."
            )
        roles = {header_key(role): names[0] for role, names in form.columns.items()}
        self.where = {roles.get(header_key(name), name): values for name, values in source.where.items()}
        kinds = _KINDS | {"week": Integer(1, 53) if "year" in form.columns else Week(form.weeks or "iso")}
        columns = {name: kinds.get(role, _LABEL) for role, names in form.columns.items() for name in names}
        columns = dict.fromkeys([*form.where, *form.prefer, *self.where], _LABEL) | columns
        needed = {*columns, *(name for s in self.series if not s.optional for name in (*s.column, *s.where))}
        if all(series.virus or series.optional for series in self.series):
            needed -= set(form.columns.get("virus", ()))
        for series in self.series:
            columns = dict.fromkeys(series.where, _LABEL) | columns | dict.fromkeys(series.column, _COUNT)
        self.spelling = {header_key(name): name for name in columns}  # a user's may differ from the format's
        columns = {name: columns[name] for name in self.spelling.values()}
        self.rows = source.columns(columns, optional=set(columns) - {*map(self._name, needed)})

    def _name(self, name: str) -> str:
        return self.spelling[header_key(name)]

    def table(self) -> pd.DataFrame:
        self._choose_rows()
        table = getattr(self, f"_{self.form.kind}")()
        if table.empty:
            raise InputError(f"{self.path}: the chosen rows hold no value. Check the format and the region.")
        table.attrs["notes"] = self.notes
        return table

    def _role(self, role: str) -> pd.Series:
        first, *others = (self.rows[self._name(name)] for name in self.form.columns[role])
        for other in others:
            first = first.fillna(other)
        return first

    def _has(self, column: pd.Series, values: Iterable[str]) -> pd.Series:
        keys, distinct = {label_key(value).rstrip(".") for value in values}, column.dropna().drop_duplicates()
        return column.isin(distinct[[label_key(text).rstrip(".") in keys for text in distinct.astype(str)]])

    def _keep(self, column: pd.Series, values: Iterable[str], what: str) -> None:
        for value in values:
            if not self._has(column, [value]).any():
                choices = ", ".join(sorted(column.dropna().astype(str).unique())[:60])
                raise InputError(f"{self.path}: no row has the {what} '{value}'. Choose from: {choices}.")
        self.rows = self.rows[self._has(column, values)]

    def _choose_rows(self) -> None:
        region, own = self.source.region, set(map(self._name, self.where))
        if "region" in self.form.columns:
            regions = self._role("region")
            if region:
                self._keep(regions, [region], "region")
            elif regions.nunique() > 1:
                raise InputError(
                    f"{self.path} has several regions. Name one with --region or `region`. "
                    + suggest("", sorted(regions.dropna().unique()))
                )
        elif region:
            raise InputError(f"{self.path}: its format has no regions. Leave the region out.")
        for name, values in self.where.items():
            self._keep(self.rows[self._name(name)], values, name)
        for name, values in self.form.where.items():
            if self._name(name) not in own:
                self.rows = self.rows[self._has(self.rows[self._name(name)], values)]
        for name, values in self.form.prefer.items():
            column = self.rows[self._name(name)]
            if self._name(name) not in own and (found := [v for v in values if self._has(column, [v]).any()]):
                self.rows = self.rows[~self._has(column, found[1:])]
                others = "".join(f" For {other}, set where {name}={other}." for other in found[1:])
                self.notes[found[0]] = f"{self.path.name}: {name} is {found[0]}.{others}"

    def _labels(self, role: str, check: Callable[[str], str]) -> pd.Series:
        return _each(self.path, self._role(role), lambda text: check(self.form.relabelled(text)))

    def _temperature(self) -> pd.DataFrame:
        table = pd.DataFrame({role: self._role(role) for role in ("date", "temperature")})
        refuse_repeats(self.path, table, ["date"])
        return table.dropna().sort_values("date")

    def _age_sex(self) -> pd.DataFrame:
        roles = [role for role in ("date", "age", "male", "female") if role in self.form.columns]
        table = pd.DataFrame({role: self._role(role) for role in roles}).assign(age=self._labels("age", _age))
        refuse_repeats(self.path, table, roles[:-2])
        return table[table["age"] != ALL]

    def _surveillance(self) -> pd.DataFrame:
        rows, parts = self.rows, []
        for series in self.series:
            labels = () if series.virus else self.form.columns.get("virus", ())
            if all(self._name(name) in rows for name in (*series.column, *series.where, *labels)):
                self.rows = rows
                for name, values in series.where.items():
                    self.rows = self.rows[self._has(self.rows[self._name(name)], values)]
                if len(self.rows):
                    parts.append(self._series(series))
        if not parts:
            return pd.DataFrame()
        table = pd.concat(parts)
        refuse_repeats(self.path, table.dropna(subset="value"), CELL)
        if self.form.omits_zeros:
            table = pd.concat([table, self._omitted_zeros(table)])
        return table.dropna(subset="value").sort_values("week_start", kind="stable")

    def _omitted_zeros(self, table: pd.DataFrame) -> pd.DataFrame:
        """A virus that has no positives in any week may not be reported at all, and gets none."""
        cells, found = pd.MultiIndex.from_frame(table[CELL[:-1]]), table["measure"] == "positives"
        kinds = cells.droplevel("week_start")
        tested = (table["measure"] == "tests") & (table["value"] > 0)
        zeros = table[tested & ~cells.isin(cells[found]) & kinds.isin(kinds[found])]
        if len(zeros):
            self.notes["omitted positives are 0"] = (
                f"{self.path.name}: where there are tests but no row of positives, those are 0 "
                f"({len(zeros):,} added)."
            )
        return zeros.assign(measure="positives", value=0.0)

    def _series(self, series: Series) -> pd.DataFrame:
        for region, meaning in series.not_for.items():
            if "region" in self.form.columns and self._has(self._role("region"), [region]).any():
                raise InputError(
                    f"{self.path}: the values for {region} are {meaning}, not a {series.measure} among its "
                    "people, so the model has nothing to compare them with. Use another source."
                )
        value = self.rows[list(map(self._name, series.column))].sum(axis=1, skipna=False)
        table = pd.DataFrame({"week_start": self._weeks()})
        for role, check in ("age_group", _age), ("virus", _virus):
            if (fixed := getattr(series, role)) or role not in self.form.columns:
                with blaming(self.path, "its format", role):
                    table[role] = check(fixed or ALL)
            else:
                table[role] = self._labels(role, check)
        table = table.assign(measure=series.measure, value=value * (RATE_PER / (series.per or RATE_PER)))
        return table.assign(panel=self._role("panel")) if "panel" in self.form.columns else table

    def _weeks(self) -> pd.Series:
        (role,) = set(WEEK_ROLES) & set(self.form.columns)
        weeks = self._role(role)
        if "year" in self.form.columns:
            numbered = (100 * self._role("year") + weeks).rename(weeks.name)
            days = _each(self.path, numbered, lambda n: week_start(*divmod(int(n), 100), self.form.weeks))
            return days.astype("datetime64[s]")
        return weeks - pd.Timedelta(days=6 * (role == "week_end"))


def _each(path: Path, column: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    converted = {}
    for row, value in column.drop_duplicates().items():
        with blaming(f"{path}, row {row}, column '{column.name}'"):
            if pd.isna(value):
                raise ValueError(f"the cell is blank. Fill it in, with '{ALL}' for a total.")
            converted[value] = convert(value)
    return column.map(converted)


def _virus(label: str) -> str:
    return ALL if label_key(label) in (ALL, "total") else label.translate(PLAIN_SIGNS)


def _age(label: str) -> str:
    return ALL if _virus(label) == ALL or tidy_label(label) == "0+" else tidy_label(label)
