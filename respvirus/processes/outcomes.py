"""Admissions and deaths. They are drawn for each symptomatic infection, and change nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from respvirus.city.definition import AgeGroups
from respvirus.city.tables import AgeLabel
from respvirus.compute.jit import kernel
from respvirus.compute.keys import first_uniform, name_key, subkey
from respvirus.config.ages import (
    AGE_CLASSES,
    CLASSES,
    class_range,
    first_age,
    index_by_class,
    label_of,
)
from respvirus.config.definitions import Chance, Definition, blaming, by_age, read_definition, respelled
from respvirus.processes.base import Process
from respvirus.state.levers import SEVERITY
from respvirus.viruses import Virus

if TYPE_CHECKING:
    from respvirus.model import CityModel

SEVERE = {"admissions": "admission", "deaths": "death"}  # each measure, and the key of its risks

Risks = dict[str, Annotated[dict[AgeLabel, Chance], BeforeValidator(by_age)]]


class Outcomes(Definition):
    """Risks by virus and age. A virus that is left out has none."""

    per: Annotated[Literal["infection", "symptomatic"], BeforeValidator(lambda x: str(x).casefold())]
    admission: Risks = {}
    death: Risks = {}
    age_groups: AgeGroups | None = None  # of the counts; by default those of the risks

    @classmethod
    def load(cls, source: "Outcomes | str | Path | Mapping[str, Any]", *, folder: Path = Path()) -> Self:
        """From a TOML file, or from that file's keys."""
        return read_definition(cls, source, folder)[0]

    @model_validator(mode="before")
    @classmethod
    def _says_per_what(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and "per" not in map(str.casefold, values):
            raise ValueError(
                'say what the risks are of: per = "infection", or per = "symptomatic" for each illness with '
                "symptoms. For these viruses the two differ severalfold."
            )
        return values

    @model_validator(mode="after")
    def _covers_every_age(self) -> Self:
        if not (self.admission or self.death):
            raise ValueError("give risks of `admission`, of `death`, or both.")
        for key in SEVERE.values():
            for virus, risks in getattr(self, key).items():
                with blaming(f"{key}.{virus}"):
                    index_by_class(risks)
        return self

    @property
    def measures(self) -> list[str]:
        return [measure for measure, key in SEVERE.items() if getattr(self, key)]

    @property
    def bands(self) -> Sequence[str]:
        risks = [*self.admission.values(), *self.death.values()]
        starts = sorted({class_range(ages).start for table in risks for ages in table})
        return self.age_groups or [label_of(range(a, b)) for a, b in pairwise([*starts, CLASSES])]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of measures and of age bands."""
        return len(self.measures), len(self.bands)

    def given_symptoms(self, viruses: Iterable[Virus]) -> np.ndarray:
        """The risks of someone with symptoms, by measure, virus and age class."""
        by_name = {virus.name: virus for virus in viruses}
        table = np.zeros((len(self.measures), len(by_name), CLASSES))
        for rows, key in zip(table, map(SEVERE.__getitem__, self.measures), strict=True):
            with blaming(key):
                named = respelled(getattr(self, key), by_name, "virus")
            for name, given in named.items():
                risks = np.array(list(given.values()))[index_by_class(given)]
                if self.per == "infection":
                    ill = np.array([by_name[name].symptom_chance(age) for age in AGE_CLASSES], float)
                    for (age,) in np.argwhere(risks > ill)[:1]:
                        raise ValueError(
                            f"{key}.{name}: at age {first_age(risks > ill)} the risk is {risks[age]:g}, and "
                            f"only {ill[age]:g} of infections have symptoms. "
                            'Lower it, or use per = "symptomatic".'
                        )
                    risks = np.divide(risks, ill, out=np.zeros(CLASSES), where=ill > 0)
                rows[list(by_name).index(name)] = risks
        return table


class SevereOutcomes(Process):
    def __init__(self, outcomes: Outcomes, viruses: Iterable[Virus]) -> None:
        self._outcomes, self._band = outcomes, index_by_class(outcomes.bands)
        self._risks = outcomes.given_symptoms(viruses)

    def update_rules(self, model: "CityModel") -> None:
        self._risks = self._outcomes.given_symptoms(model.viruses.values())

    def after_day(self, model: "CityModel") -> None:
        keys = np.array([name_key(model.daily_seed, "severity", name, model.day) for name in model.viruses])
        counts = model.history.today("severe")
        for part in model.events:
            _tally(part.infections, keys, self._risks, model.levers.factors, self._band, counts)


@kernel
def _tally(
    infections: np.ndarray,
    keys: np.ndarray,
    risks: np.ndarray,
    factors: np.ndarray,
    band: np.ndarray,
    counts: np.ndarray,
) -> None:
    """One number decides both outcomes, so those who die are among the admitted wherever they can be."""
    for event in infections:
        if event.symptomatic:
            number = first_uniform(subkey(keys[event.virus], event.person))
            factor = factors[event.profile, event.virus, SEVERITY]
            for measure in range(risks.shape[0]):
                if number < risks[measure, event.virus, event.age_class] * factor:
                    counts[measure, event.virus, band[event.age_class]] += 1
