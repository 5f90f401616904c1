"""The parameters that calibration fits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr

from respvirus.city import City
from respvirus.city.tables import AgeLabel
from respvirus.config.ages import regrouped
from respvirus.config.definitions import (
    Chance,
    Definition,
    Number,
    Positive,
    blaming,
    located,
    read_definition,
    respelled,
)
from respvirus.viruses import BUILT_IN, Virus
from respvirus.viruses.seasonal import DEFAULTS, OF_VIRUSES


def is_table(file: str | Path) -> bool:
    """Such a file holds draws."""
    return Path(file).suffix.lower() in (".csv", ".tsv", ".xlsx", ".xlsm")


class Parameters(Definition):
    """What is left out keeps its default: a virus's own constant, or our fit to Moscow.

    That fit's reporting factors belong to Moscow and to that set. They are 1 for another city, for a
    parameter file, and where all the other defaults are replaced.
    """

    duration: Annotated[Number, Field(ge=0, le=100)] = DEFAULTS["duration"]
    susceptibility: dict[str, Annotated[Number, Field(ge=0, le=500)]] = {}
    temperature: dict[str, Annotated[Number, Field(ge=-10, le=10)]] = {}
    immunity_days: dict[str, Annotated[float, Field(strict=True, ge=0)]] = {}
    importation: dict[AgeLabel, Chance] = {}
    reporting: dict[AgeLabel, Positive] = {}

    _file: Path | None = PrivateAttr(None)
    _from_file: bool = PrivateAttr(False)  # this outlasts `replace`

    @classmethod
    def load(cls, source: str | Path | Mapping[str, Any], *, folder: Path = Path()) -> "Parameters":
        """From a TOML file, or from that file's keys."""
        if isinstance(source, str | Path) and is_table(source):
            with blaming(located(source, folder)):
                raise ValueError("this takes one set of parameters, not draws. Give a TOML file.")
        parameters, path = read_definition(cls, source, folder)
        return parameters.as_from(path) if path else parameters

    def as_from(self, file: Path | None) -> Self:
        """Mark a new set as a parameter file's, or as a row of a table."""
        self._file, self._from_file = file, True
        return self

    @property
    def file(self) -> Path | None:
        return self._file

    def _replaces_all(self) -> bool:
        return "duration" in self.model_fields_set and all(
            {*map(str.casefold, getattr(self, name))} >= {*map(str.casefold, DEFAULTS[name])}
            for name in (*OF_VIRUSES, "importation")
        )

    def replace(self, **changes: Any) -> Self:
        """A copy with some values changed; a table need name only the viruses or ages that change."""
        with blaming():
            given = self.model_validate(changes)
        values = {}
        for name in given.model_fields_set:
            new = getattr(given, name)
            if isinstance(new, dict):
                changed = {key.casefold() for key in new}
                new = {
                    key: value for key, value in getattr(self, name).items() if key.casefold() not in changed
                } | new
            values[name] = new
        changed_copy = self.model_copy(update=values)
        changed_copy._file = None
        return changed_copy

    def apply_to(self, viruses: Sequence[Virus]) -> None:
        by_name = {virus.name: virus for virus in viruses}
        for name in OF_VIRUSES:
            with blaming(name):
                # A file for all seven built-in viruses serves a run of only some of them.
                values = respelled(getattr(self, name), [*by_name, *BUILT_IN], "virus")
            # A variant follows its parent, wherever it has no value of its own.
            parents = {virus.name: virus.inherits(name) for virus in viruses}
            values = {virus: values[p] for virus, p in parents.items() if p in values} | values
            for virus, value in values.items():
                if virus in by_name and getattr(by_name[virus], name, None) != value:
                    setattr(by_name[virus], name, value)
                    if name == "immunity_days":
                        with blaming(f"{name}.{virus}"):
                            by_name[virus].immunity_period()  # only the virus knows its range

    def resolved(self, viruses: Sequence[Virus], city: City) -> "Parameters":
        """With a value for every virus and age group. Those of viruses are read from the viruses."""
        values: dict[str, Any] = {
            name: {virus.name: getattr(virus, name) for virus in viruses if hasattr(virus, name)}
            for name in OF_VIRUSES
        }
        age_groups = city.parameter_age_groups
        fitted = not (self._from_file or self._replaces_all()) and city.has_moscows_surveillance
        reporting = DEFAULTS["reporting"] if fitted else dict.fromkeys(age_groups, 1.0)
        for name, defaults in (
            ("importation", regrouped(DEFAULTS["importation"], age_groups)),
            ("reporting", reporting),
        ):
            with blaming(name):
                given = defaults | respelled(getattr(self, name), age_groups, "age group")
                values[name] = {group: given[group] for group in age_groups}
        return Parameters(duration=self.duration, **values)
