"""The community: whomever people meet outside home and their collective, such as in shops or transport."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from respvirus.city.surveys import SurveyFile
from respvirus.city.tables import AgeLabel
from respvirus.config.ages import FIRST_CLASS, age_range, index_by_class
from respvirus.config.definitions import Chance, Definition, NonNegative, blaming
from respvirus.config.distributions import AnyDistribution, Gamma

MOST_CONTACTS = 100  # a day, at any age


class ContactMatrix(Definition):
    """Mean contacts a day. A row is a participant's age range, and a column that of their contacts."""

    mergeable = False
    ages: tuple[AgeLabel, ...]
    contacts: tuple[tuple[NonNegative, ...], ...]

    @model_validator(mode="before")
    @classmethod
    def _read(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | Path):
            value = {"file": value}
        if isinstance(value, Mapping) and "file" in map(str.casefold, value):
            with blaming():
                source = SurveyFile.model_validate(value, context=info.context)
            value = source.matrix()
            with blaming(source.file):
                cls.model_validate(value)  # here, where a fault can still name its file
        return value

    @model_validator(mode="after")
    def _square_and_whole(self) -> Self:
        index_by_class(self.ages)
        for label in self.ages:
            age_range(label)
        if {len(self.contacts), *map(len, self.contacts)} != {len(self.ages)}:
            raise ValueError(f"there are {len(self.ages)} age ranges. Give a row and a column for each.")
        for ages, row in zip(self.ages, self.contacts, strict=True):
            if sum(row) > MOST_CONTACTS:
                raise ValueError(
                    f"those aged {ages} would meet {sum(row):,.0f} people a day, and the limit is "
                    f"{MOST_CONTACTS}. Give means for one person, not totals."
                )
        return self

    def pair_rates(self, people: np.ndarray) -> np.ndarray:
        """How often a day two given people meet, by the age of each. `people` counts each year of age.

        A meeting has two sides, so the two ages' reports of it are averaged for this population.
        """
        band = index_by_class(self.ages)[FIRST_CLASS[:-1]]
        sizes = np.bincount(band, people, len(self.ages))
        rates = np.divide(self.contacts, sizes, out=np.zeros((sizes.size, sizes.size)), where=sizes > 0)
        return ((rates + rates.T) / 2 * np.outer(sizes > 0, sizes > 0))[np.ix_(band, band)]


@cache
def polymod(setting: str = "other") -> ContactMatrix:
    """The POLYMOD survey's contacts at home, school or work, or in other places, over its eight countries."""
    pooled = tomllib.loads((resources.files(__package__) / "polymod.toml").read_text("utf-8"))
    return ContactMatrix(ages=pooled["ages"], contacts=pooled[setting])


class Community(Definition):
    """Each day, whoever is not isolated meets people drawn afresh from the city."""

    matrix: ContactMatrix = Field(default_factory=polymod)
    hours: AnyDistribution = Gamma(shape=1.8, scale=1.7)
    in_district: Chance = 0.5  # the share of contacts that stay in one's own district, if there are districts
    variation: Annotated[NonNegative, Field(le=1.5)] = 0.0  # between people's contacts: its sd over its mean
