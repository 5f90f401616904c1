"""Reads a contact matrix as surveys publish it: square, or with a row for each pair of ages."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from respvirus.config.ages import AGES
from respvirus.config.definitions import blaming
from respvirus.data import Source
from respvirus.io.cells import PLAIN_SIGNS, Cells, Layout, header_key, read_cells
from respvirus.io.errors import suggest
from respvirus.io.tables import Column, Number, Text, TextTable, label_key

# The columns of a long table, under the names that socialmixr, contactdata and others give them.
_NAMES = {
    "age": ("age", "age_group", "age.group", "participant_age", "part_age", "age_contactor", "age_from"),
    "contact_age": ("contact_age", "contact.age.group", "cnt_age", "age_contactee", "age_cotactee", "age_to"),
    "per_day": ("per_day", "mean_number_of_contacts", "mean_contacts", "mean", "contacts"),
    "participants": ("participants",),
}
_BAND = re.compile(
    r"(?:age[sd]?)?(?:(?:<|under)(?P<under>\d+)"
    r"|(?:\[|>=|≥)?(?P<low>\d+)(?:[.,]0+)?(?:(?:-|to|,|_)(?:(?P<high>\d+)|inf)[\])]?|\+\)?|andover)?)(?:y|years)?"
)


class SurveyFile(Source):
    """A file of mean contacts a day. `where` chooses among a long table's countries and settings."""

    def matrix(self) -> dict[str, Any]:
        """The keys of a `ContactMatrix`. The oldest range stands for everyone older too."""
        if self.format or self.region or self.as_of or self.week_system:
            raise ValueError("a contact matrix takes only `file`, `where`, `sheet` and `encoding`.")
        plain = self.model_copy(update={"where": {}})
        cells = plain._open(_cells, {name: Text() for names in _NAMES.values() for name in names})
        titles = {header_key(title): title for title in cells.header}
        found = {
            role: own[0]
            for role, names in _NAMES.items()
            if (own := [titles[key] for key in map(header_key, names) if key in titles])
        }
        if "contact_age" in found and "age" in found:
            pairs = self._long(plain, cells, found)
        elif self.where:
            raise ValueError(f"{self.file} is a square matrix, so `where` has no rows to choose. Remove it.")
        else:
            pairs = _square(plain)
        with blaming(self.file):
            return _matrix(pairs)

    def _long(self, plain: Source, cells: Cells, found: Mapping[str, str]) -> pd.DataFrame:
        if "per_day" not in found:
            raise ValueError(f"{self.file}: no column holds the mean contacts a day. Name it per_day.")
        kinds: dict[str, Column] = dict.fromkeys([*found.values(), *self.where], Text())
        file = plain._open(TextTable, kinds)
        rows = file.rows
        for column, wanted in self.where.items():
            texts = file.written(column).astype(str)
            keys = texts.map(label_key)
            for value in wanted:
                if not (keys[rows] == label_key(value)).any():
                    hint = suggest(value, sorted(set(texts[rows])))
                    raise ValueError(f"{self.file}: no row has the {column} '{value}'. {hint}")
            rows = rows[keys[rows].isin(list(map(label_key, wanted)))]
        pairs = pd.DataFrame({role: file.read(found[role], Text(), rows) for role in ("age", "contact_age")})
        if pairs.duplicated().any():
            _refuse_several(self.file, cells, pairs, found.values())
        pairs["per_day"] = file.read(found["per_day"], Number(0), rows)
        if header_key(found["per_day"]) == "contacts" and "participants" in found:  # then they are totals
            pairs["per_day"] /= file.read(found["participants"], Number(1), rows)
        return pairs


def _cells(path: Path, names: Mapping[str, Column], *, encoding: str, layout: Layout, **_: Any) -> Cells:
    return read_cells(path, names, encoding, layout)


def _refuse_several(path: Path, cells: Cells, pairs: pd.DataFrame, used: Iterable[str]) -> None:
    twin = pairs[pairs.duplicated()].iloc[0]
    rows = pairs.index[(pairs == twin).all(axis=1)]
    choices = [
        f'{title} = "{own.iloc[0]}"'
        for place, title in enumerate(cells.header)
        if title and title not in {*used} and (own := cells.body[place][rows]).nunique() > 1
        if not re.fullmatch(r"[\d.,eE+-]+", own.iloc[0])
    ]
    cure = f"Choose one matrix, like where = {{ {', '.join(choices)} }}." if choices else "Remove one."
    raise ValueError(
        f"{path}, rows {rows[0]} and {rows[1]}: both are of the ages {' and '.join(twin)}. {cure}"
    )


def _square(source: Source) -> pd.DataFrame:
    # The corner or the youngest range finds the separator, and then the rows' own labels find the header.
    youngest = [form.format(age) for form in ("0-{}", "[0,{})", "<{}") for age in range(25)]
    cells = source._open(_cells, dict.fromkeys(["", *_NAMES["age"], *youngest], Text()))
    if len(cells.body) != len(cells.header):
        cells = source._open(_cells, dict.fromkeys(["", cells.header[0], *cells.body[0]], Text()))
    has_labels = len(cells.body) != len(cells.header)
    ages = cells.header[has_labels:]
    if len(cells.body) != len(ages):
        raise ValueError(
            f"{source.file}: there are {len(cells.body)} rows under {len(ages)} ages. Give a square matrix "
            "under a header of ages, or the columns age, contact_age and per_day."
        )
    with blaming(source.file, f"row {cells.header_row}"):
        _ranges(ages)
    corner = dict.fromkeys(cells.header[:has_labels], Text())
    file = source._open(TextTable, corner | dict.fromkeys(ages, Number(0)), optional=corner)
    table = pd.DataFrame({age: file.read(age, Number(0)) for age in ages})
    table.index = pd.Index(list(cells.body[0]) if has_labels else ages, name="age")
    return table.melt(var_name="contact_age", value_name="per_day", ignore_index=False).reset_index()


def _matrix(pairs: pd.DataFrame) -> dict[str, Any]:
    sides = [_ranges(pairs[side].unique()) for side in ("age", "contact_age")]
    ages, others = (list(dict.fromkeys(side.values())) for side in sides)
    if ages != others:
        raise ValueError(
            f"participants are aged {', '.join(ages)}, but contacts {', '.join(others)}. Give both the same."
        )
    means = pairs.set_index([pairs["age"].map(sides[0]), pairs["contact_age"].map(sides[1])])["per_day"]
    for pair in means.index[means.index.duplicated()][:1]:
        raise ValueError(f"the ages {' and '.join(pair)} are given twice. Remove one.")
    table = means.unstack().loc[ages, ages]
    for pair in table.isna().stack().loc[lambda absent: absent].index[:1]:
        raise ValueError(f"the ages {' and '.join(pair)} have no row. Add one, with 0 if they never meet.")
    return {"ages": ages, "contacts": table.to_numpy().tolist()}


def _ranges(labels: Iterable[str]) -> dict[str, str]:
    """Our label for each of a survey's, such as 0-4, [0,5) or just 0, youngest first."""
    ends: dict[str, tuple[int, int | None]] = {}
    for label in labels:
        match = _BAND.fullmatch("".join(label.translate(PLAIN_SIGNS).casefold().split()))
        if not match or int(match["low"] or 0) >= AGES:
            raise ValueError(
                f"'{label}' is not a range of whole years of age. Label the rows and columns like 0-4, "
                "[0,5) or 70+, or with each range's lowest age."
            )
        high = match["high"] or match["under"]
        ends[label] = int(match["low"] or 0), int(high) if high else None
    lows = sorted({low for low, _ in ends.values()})
    if lows[0]:
        raise ValueError(f"the youngest range starts at {lows[0]}. Give each range's lowest age, from 0.")
    following = dict(pairwise(lows))
    for label, (low, last) in ends.items():
        if last is not None and low in following and following[low] - last not in (0, 1):
            raise ValueError(f"after '{label}' comes age {following[low]}. Give each age in one range.")
    ours = {low: f"{low}-{following[low] - 1}" if low in following else f"{low}+" for low in lows}
    return {label: ours[ends[label][0]] for label in sorted(ends, key=lambda label: ends[label][0])}
