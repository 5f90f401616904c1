"""Where people spend the day: kindergartens, schools, colleges, workplaces, or any other kind."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from respvirus.city.calendar import Days
from respvirus.city.tables import AgeLabel
from respvirus.config.ages import index_by_class, mean_by_year
from respvirus.config.definitions import Age, Chance, Count, Definition, Positive
from respvirus.config.distributions import AnyDistribution

LARGEST_GROUP = 10_000


def _for_both_sexes(value: Any) -> Any:
    return value if isinstance(value, dict | BySex) else {"men": value, "women": value}


class BySex(Definition):
    mergeable = False
    men: Chance
    women: Chance


class Teachers(Definition):
    """One for each group, taken from the people of another setting."""

    youngest: Age
    source: str = "work"


class Lectures(Definition):
    """Each full block of consecutive groups in a grade shares lectures."""

    groups: Annotated[Count, Field(ge=2, le=100)]
    chance: Chance
    hours: AnyDistribution


class Institutions(Definition):
    enrolment: Annotated[Positive, Field(ge=1)]
    first_grade_age: Age
    largest_groups: tuple[Annotated[Count, Field(le=500)], ...] = Field(min_length=1)  # by grade
    near_home: bool
    teachers: Teachers | None = None
    lectures: Lectures | None = None


class Setting(Definition):
    attendance: dict[AgeLabel, Annotated[BySex, BeforeValidator(_for_both_sexes)]]
    hours: AnyDistribution
    hours_at_home: AnyDistribution  # with a housemate, on a day on which either goes here
    links: Annotated[Count, Field(le=LARGEST_GROUP)]  # m of the Barabási-Albert graph
    group_size: AnyDistribution | None = None
    institutions: Institutions | None = None
    closed: Days = ()
    open: Days = ()  # exceptions to `closed`
    keeps_holidays: bool = True
    skipping: Chance = 0.0

    @field_validator("attendance")
    @classmethod
    def _each_age_once(cls, attendance: dict[str, BySex]) -> dict[str, BySex]:
        index_by_class(attendance, gaps=True)
        return attendance

    @model_validator(mode="after")
    def _one_way_to_form_groups(self) -> Self:
        if (self.group_size is None) == (self.institutions is None):
            raise ValueError("give either `group_size` or `institutions`.")
        if (size := self.group_size) and (size.low < 1 or size.high is None or size.high > LARGEST_GROUP):
            raise ValueError(f"group_size needs `low` and `high`, between 1 and {LARGEST_GROUP:,}.")
        return self

    @property
    def lectures(self) -> Lectures | None:
        return self.institutions.lectures if self.institutions else None

    @property
    def teachers(self) -> Teachers | None:
        return self.institutions.teachers if self.institutions else None

    def chances(self) -> np.ndarray:
        """Of attending, by sex (women first) and age."""
        rows = [(chance.women, chance.men) for chance in self.attendance.values()]
        return mean_by_year(np.array([*rows, (0.0, 0.0)])[index_by_class(self.attendance, gaps=True)].T)
