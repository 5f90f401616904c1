"""From last season's reported cases to each person's chance of having been infected."""

from collections.abc import Mapping, Sequence

import numpy as np

from respvirus.city import City
from respvirus.city.tables import WEEKS
from respvirus.config.ages import age_range, at_age
from respvirus.config.definitions import spelled
from respvirus.viruses import BUILT_IN, Virus


def infection_chances(city: City, viruses: Sequence[Virus], reporting: Mapping[str, float]) -> np.ndarray:
    """By virus, parameter age group and week. A virus that last season does not name had none."""
    groups = city.parameter_age_groups
    chances = np.zeros((len(viruses), len(groups), WEEKS))
    if (season := city.last_season()) is None:
        return chances
    for name in set(season.virus):
        spelled(name, [*(virus.name for virus in viruses), *BUILT_IN], "virus")
    cases = season.by_virus(groups)
    people = city.people_by_age().sum(axis=0) * (season.people or city.people) / city.people
    for g, group in enumerate(groups):
        ages = age_range(group)
        middle = (ages.start + ages.stop) // 2  # stands for the group where a rule's bands differ from it
        isolating = 1 - np.prod(1 - np.array(at_age(city.isolation, middle)))
        for v, virus in enumerate(viruses):
            if (reported := cases.get(virus.name.casefold())) is None or not people[ages].any():
                continue
            most = reporting[group] * people[ages].sum() * virus.symptom_chance(middle) * isolating
            for (week,) in np.argwhere(reported[:, g] > most)[:1]:
                raise ValueError(
                    f"week {week + 1}, age {group}, {virus.name}: {reported[week, g]:,.0f} cases would take "
                    f"more infections than there are people (at most {most:,.0f} cases). "
                    "Check the cases, the city's size and `reporting`."
                )
            chances[v, g] = reported[:, g] / (most or 1)
    return chances
