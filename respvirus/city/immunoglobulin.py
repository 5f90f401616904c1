"""Each person's fixed level of immunoglobulin, `ig`."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from respvirus.city.tables import AgeLabel
from respvirus.config.ages import AGES, age_range
from respvirus.config.definitions import Definition, Number, Positive
from respvirus.config.distributions import Normal

LEVELS = 256  # ig is stored as a whole number of 255ths


def _normal(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 4:
        return dict(zip(("mean", "sd", "low", "high"), value, strict=True))
    return value


Concentration = Annotated[Normal, BeforeValidator(_normal)]


class Row(Definition):
    ages: AgeLabel
    months: AgeLabel = "1-12"
    sex: Literal["women", "men", "both"] = "both"
    IgG: Concentration
    IgA: Concentration
    IgM: Concentration

    @property
    def classes(self) -> tuple[Normal, Normal, Normal]:
        return self.IgG, self.IgA, self.IgM


class Immunoglobulin(Definition):
    """ig = (IgG + IgA + IgM − offset) / scale."""

    offset: Number
    scale: Positive
    rows: tuple[Row, ...] = Field(max_length=100)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._row_of()
        for row in self.rows:
            low, high = (sum(float(c.ppf(q)) for c in row.classes) - self.offset for q in (0.0, 1.0))
            if low / self.scale < -1e-3 or high / self.scale > 1 + 1e-3:
                raise ValueError(f"ig at ages {row.ages} can leave [0, 1]. Change `offset` or `scale`.")
        return self

    def _row_of(self) -> np.ndarray:
        """By sex (women first), age and month of age."""
        index, covered = np.zeros((2, 2, AGES, 12), np.int8)
        for position, row in enumerate(self.rows):
            sexes = [sex for sex, name in enumerate(("women", "men")) if row.sex in (name, "both")]
            months = [month for month in range(12) if month + 1 in age_range(row.months)]
            cells = np.ix_(sexes, age_range(row.ages), months)
            index[cells] = position
            covered[cells] += 1
        for _, age, _ in np.argwhere(covered != 1)[:1]:
            raise ValueError(f"age {age} needs exactly one row for each sex and month.")
        return index

    def draw(self, male: np.ndarray, age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = self._row_of()[male.view(np.uint8), age, rng.integers(12, size=age.size, dtype=np.uint8)]
        level = np.empty(age.size, np.uint8)
        for position, row in enumerate(self.rows):
            people = np.flatnonzero(rows == position)
            total = sum(c.ppf(rng.random(people.size)) for c in row.classes)
            level[people] = np.rint((total - self.offset) / self.scale * (LEVELS - 1))
        return level
