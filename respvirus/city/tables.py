"""The city's data tables, each given as a file or written out in the city's definition."""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from respvirus.config.ages import (
    AGES,
    SHARE_OF_YEAR,
    YEARS_OF_CLASS,
    class_range,
    first_age,
    index_by_class,
    tidy_label,
    years_touched,
)
from respvirus.config.definitions import Count, Definition, NonNegative, Number, Positive, Whole, blaming
from respvirus.data import Source
from respvirus.data.formats import Kind
from respvirus.io import tables

LARGEST_HOUSEHOLD = 100
MOST_DISTRICTS = 10_000
WEEKS = 52

AgeLabel = Annotated[str, AfterValidator(tidy_label)]
Degrees = Annotated[Number, Field(ge=-90, le=60)]


class Table(Definition):
    """Columns of equal length."""

    mergeable = False
    columns: ClassVar[Mapping[str, tables.Column]]
    keys: ClassVar[tuple[str, ...]]
    optional: ClassVar[tuple[str, ...]] = ()
    kind: ClassVar[Kind | None] = None  # of the formats that can give it

    @model_validator(mode="before")
    @classmethod
    def _read(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | Path):
            value = {"file": value}
        if isinstance(value, Mapping) and "file" in map(str.casefold, value):
            with blaming():
                source = Source.model_validate(value, context=info.context)
            if source.format is None:
                value = source.columns(cls.columns, optional=cls.optional, unique=cls.keys)
            elif cls.kind is None:
                raise ValueError(
                    f"no format is for this table. Give it the columns {', '.join(cls.columns)}."
                )
            else:
                value = source.read(cls.kind)
                if "date" not in cls.columns and "date" in value and value["date"].nunique() > 1:
                    raise ValueError(
                        f"{source.file} has several dates. Choose one, like "
                        f"where = {{ date = {value['date'].max():%Y-%m-%d} }}."
                    )
                value = value[list(cls.columns)]
            with blaming(source.file):
                cls.model_validate(value)  # here, where a fault can still name its file
        if isinstance(value, pd.DataFrame):
            return {name: column.tolist() for name, column in value.items()}
        return value

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        given = (name for name in self.columns if name not in self.optional or getattr(self, name))
        if len({len(getattr(self, name)) for name in given}) > 1:
            raise ValueError(f"the columns {', '.join(self.columns)} must be equally long.")
        return self


class Households(Table):
    columns = {
        "district": tables.Text(),
        "size": tables.Integer(1, LARGEST_HOUSEHOLD),
        "children": tables.Integer(0, LARGEST_HOUSEHOLD),
        "households": tables.Number(0),
    }
    keys = ("district", "size", "children")
    optional = ("district",)

    district: tuple[str, ...] = ()
    size: tuple[Annotated[Count, Field(le=LARGEST_HOUSEHOLD)], ...]
    children: tuple[Whole, ...]
    households: tuple[NonNegative, ...]

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        for size, children, households in zip(self.size, self.children, self.households, strict=True):
            if children >= size and households:
                raise ValueError(f"a household of {size} with {children} children has no adult. Remove it.")
        if not self.people:
            raise ValueError("there are no households. Give some a count above 0.")
        if len(self.districts) > MOST_DISTRICTS:
            raise ValueError(f"there are more than {MOST_DISTRICTS:,} districts. Merge some.")
        return self

    @cached_property
    def people(self) -> float:
        return float(np.dot(self.size, self.households))

    @property
    def child_share(self) -> float:
        return float(np.dot(self.children, self.households)) / self.people

    def with_child_share(self, share: float) -> "Households":
        """As many people, with each child making a household likelier, or less so, by one factor."""
        from scipy.optimize import brentq

        size, children = np.array(self.size), np.array(self.children)

        def tilted(slope: float) -> np.ndarray:
            counts = np.exp(slope * (children - children.max() * (slope > 0))) * self.households
            return counts * self.people / (counts @ size)

        def excess(slope: float) -> float:
            return tilted(slope) @ children / self.people - share

        if not excess(-20) < 0 < excess(20):
            raise ValueError(
                f"age_sex: no mix of the base's households has {share:.0%} children. Give `households`."
            )
        counts = tuple(tilted(brentq(excess, -20, 20)).tolist())
        return Households(district=self.district, size=self.size, children=self.children, households=counts)

    @cached_property
    def district_of_row(self) -> tuple[int, ...]:
        position: dict[str, int] = {}
        names = self.district or ("",) * len(self.size)
        return tuple(position.setdefault(name.casefold(), len(position)) for name in names)

    @cached_property
    def districts(self) -> tuple[str, ...]:
        """Their names, in the table's order; one district, "all", where the table has none."""
        first_rows = np.unique(self.district_of_row, return_index=True)[1]
        return tuple(self.district[row] for row in first_rows) if self.district else ("all",)


class Pyramid(Table):
    """People by age and sex, in single years or bands. Only the proportions matter."""

    columns = {"age": tables.Text(), "male": tables.Number(0), "female": tables.Number(0)}
    keys = ("age",)
    kind = "age_sex"

    age: tuple[Annotated[AgeLabel, Field(coerce_numbers_to_str=True)], ...] = Field(min_length=1)
    male: tuple[NonNegative, ...]
    female: tuple[NonNegative, ...]

    @model_validator(mode="after")
    def _without_holes(self) -> Self:
        index = index_by_class(self.age, gaps=True)
        if (holes := (index < 0) & (np.arange(index.size) < np.flatnonzero(index >= 0)[-1])).any():
            raise ValueError(f"age {first_age(holes)} has no row. Add one, with zeros if nobody is that old.")
        return self

    def counts(self) -> np.ndarray:
        """By sex (women first) and year of age. An open band thins out until 90, or fills five years."""
        return _by_year_of_age(self.age, self.male, self.female).copy()

    def child_share(self, adult_age: int) -> float:
        return float(self.counts()[:, :adult_age].sum() / self.counts().sum())


@lru_cache(16)
def _by_year_of_age(labels: tuple[str, ...], men: tuple[float, ...], women: tuple[float, ...]) -> np.ndarray:
    counts = np.zeros((2, AGES))
    for label, male, female in zip(labels, men, women, strict=True):
        ages, classes = years_touched(label), class_range(label)
        weights: np.ndarray = np.bincount(YEARS_OF_CLASS[classes], SHARE_OF_YEAR[classes])[
            ages.start :
        ].round(9)
        if label.endswith("+"):
            ages = ages[: max(90 - ages[0], 5)]
            weights = np.arange(len(ages), 0, -1) if len(ages) > 5 else weights[:5]
        counts[:, ages] += np.array([[female], [male]]) * weights / weights.sum()
    return counts


class DailyTemperature(Table):
    columns = {"date": tables.Date(), "temperature": tables.Number(-90, 60)}
    keys = ("date",)
    kind = "temperature"

    date: tuple[dt.date, ...] = Field(min_length=1)
    temperature: tuple[Degrees, ...]

    @cached_property
    def by_date(self) -> dict[dt.date, float]:
        return dict(sorted(zip(self.date, self.temperature, strict=True)))

    @model_validator(mode="after")
    def _each_day_once(self) -> Self:
        if len(set(self.date)) < len(self.date):
            raise ValueError(f"{Counter(self.date).most_common(1)[0][0]} is given twice. Keep one.")
        return self

    @cached_property
    def monthly(self) -> tuple[float, ...]:
        """Means, January first; NaN for a month with no day."""
        means = pd.Series(self.temperature).groupby([date.month for date in self.date]).mean()
        return tuple(means.reindex(range(1, 13)))

    def on(self, date: dt.date) -> float:
        """Past the table's end, its last year repeats."""
        last = next(reversed(self.by_date))
        same_day = date
        while same_day > last:
            day = 28 if (date.month, date.day) == (2, 29) else date.day
            same_day = dt.date(same_day.year - 1, date.month, day)
        if same_day not in self.by_date:
            raise ValueError(
                f"there is no temperature for {date}; the table runs from {min(self.date)} to {last}. "
                "Add that day, or change `start` or `days`."
            )
        return self.by_date[same_day]


class Season(Table):
    """Reported cases in the 52 weeks before the start."""

    columns = {
        "week": tables.Integer(1, WEEKS),
        "age_group": tables.Text(),
        "virus": tables.Text(),
        "cases": tables.Number(0),
    }
    keys = ("week", "age_group", "virus")

    week: tuple[Annotated[Count, Field(le=WEEKS)], ...] = Field(min_length=1)
    age_group: tuple[AgeLabel, ...]
    virus: tuple[str, ...]
    cases: tuple[NonNegative, ...]
    people: Positive | None = None  # whom the cases arose among; the city's size unless given

    def by_virus(self, age_groups: tuple[str, ...]) -> dict[str, np.ndarray]:
        """Cases by week and age group, under each virus's name in lower case."""
        return {name: cases.copy() for name, cases in _by_virus(self, age_groups).items()}


@lru_cache(16)
def _by_virus(season: Season, age_groups: tuple[str, ...]) -> dict[str, np.ndarray]:
    if unknown := set(season.age_group) - set(age_groups):
        raise ValueError(f"unknown age group '{min(unknown)}'. Use {', '.join(age_groups)}.")
    names = [virus.casefold() for virus in season.virus]
    cases = {name: np.full((WEEKS, len(age_groups)), np.nan) for name in dict.fromkeys(names)}
    for week, group, name, count in zip(season.week, season.age_group, names, season.cases, strict=True):
        cell = week - 1, age_groups.index(group)
        if not np.isnan(cases[name][cell]):
            raise ValueError(f"week {week}, age {group}, {name} is given twice. Keep one row.")
        cases[name][cell] = count
    for name, table in cases.items():
        for week, group in np.argwhere(np.isnan(table))[:1]:
            virus = season.virus[names.index(name)]
            raise ValueError(
                f"week {week + 1}, age {age_groups[group]}, {virus} has no row. "
                "Add it, with 0 if there were no cases."
            )
    return cases
