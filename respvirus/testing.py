"""The contract that a virus must meet on both engines. Call `check_virus(MyVirus)` in a test of your own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from respvirus.city import City
from respvirus.city.immunoglobulin import LEVELS
from respvirus.config.ages import AGE_CLASSES, MONTHLY
from respvirus.config.bases import PAPER
from respvirus.config.distributions import Length
from respvirus.model import CityModel
from respvirus.scenario import Scenario
from respvirus.viruses.catalogue import VirusLike, gather
from respvirus.viruses.checks import CONSTANTS
from respvirus.viruses.seasonal import SeasonalVirus

__all__ = ["check_virus"]

SIGMAS = 4.5  # a sound virus fails a comparison less than once in 100,000
_SHARES = (np.arange(1000) + 0.5) / 1000


def check_virus(virus: VirusLike, *, engines: Sequence[str] = ("fast", "mesa"), seed: int = 0) -> None:
    """Raise InputError if a virus is ill defined, and AssertionError if an engine does not follow its rules.

    One person in each of 2,000 households of two is infected. Their periods, their symptoms, the infections
    of their housemates and their later immunity are compared with what the virus's own methods imply.
    """
    (alone,) = gather([virus])
    alone.protects_against, alone.reproduction_number = {}, None  # these need other viruses, and a city
    moscow = City.load()
    city = moscow.replace(
        size=4000,
        households={"size": [2, 2], "children": [0, 1], "households": [1, 1]},
        settings={name: {"attendance": {}} for name in moscow.settings},
        temperature={"monthly": [0.0] * 12},
        previous_season="none",
    )
    if isinstance(alone, SeasonalVirus):
        vars(alone).update({name: getattr(alone, name) for name in CONSTANTS})  # its own, under any base
    alone.dispersion, alone.drift = None, 0.0  # the expectations below leave these out
    closed = {"base": PAPER, "importation": dict.fromkeys(city.parameter_age_groups, 0)}
    for engine in engines:
        scenario = Scenario(city=city, viruses=[alone], engine=engine, seed=seed, parameters=closed)
        _Trial(scenario).check()


class _Trial:
    def __init__(self, scenario: Scenario) -> None:
        self.model = CityModel(scenario)
        (self.virus,) = self.model.viruses.values()
        self.age = [AGE_CLASSES[own] for own in self.model.state.records["age_class"]]
        self.durations = -np.expm1(-self.model.parameters.duration * scenario.city.hours_at_home.ppf(_SHARES))

    def check(self) -> None:
        model = self.model
        firsts = np.flatnonzero(model.population.links["position"] == 0)
        model.infect(firsts + np.arange(firsts.size) // 2 % 2, self.virus.name)
        started = self._step()
        courses = model.engine.courses()
        ages = started["age_class"].tolist()
        chances = (self.virus.symptom_chance(AGE_CLASSES[age]) for age in ages)
        self._expect_chances("symptoms", started["symptomatic"].sum(), chances)
        for name, rule in (
            ("incubation", self.virus.incubation_period),
            ("illness", self.virus.illness_period),
        ):
            lengths = {age: _days(rule(AGE_CLASSES[age]), rounded=True) for age in set(ages)}
            days = np.array([lengths[age] for age in ages])
            self._expect(
                f"days of {name}", courses[name].sum(), days.mean(axis=1).sum(), days.var(axis=1).sum()
            )

        infected: set[int] = set()
        while model.day <= (courses["incubation"] + courses["illness"]).max(initial=0):
            new = self._step()
            infected.update(new["person"][new["interval"] == model.day - 1].tolist())
        self._expect_chances("housemates infected", len(infected), map(self._household_chance, courses))
        self._check_immunity(courses[~np.isin(courses["person"] ^ 1, list(infected))])

    def _step(self) -> np.ndarray:
        self.model.step()
        return np.concatenate([part.infections for part in self.model.events])

    def _household_chance(self, course: Any) -> float:
        virus, model, source = self.virus, self.model, int(course["person"])
        target, incubation, illness = source ^ 1, int(course["incubation"]), int(course["illness"])
        factor = (
            virus.transmissibility
            * virus.infectivity
            * self._from_the_mother(target)
            * virus.lasting_factor(0)
            * virus.season_factor(0, 0)
            * virus.viral_load(self.age[source])
            * virus.susceptibility_factor(int(model.population.ig[target]) / (LEVELS - 1))
            * virus.age_factor(self.age[target])
            * virus.weather_factor(model.city.scaled_temperature(0))
        )
        days = range(1, incubation + illness + 1)
        shedding = np.array(
            [virus.shedding(d, incubation, illness, bool(course["symptomatic"])) for d in days]
        )
        return 1 - np.prod(1 - np.minimum(np.outer(factor * shedding, self.durations), 1).mean(axis=1))

    def _from_the_mother(self, person: int) -> float:
        months = self.age[person].months
        return self.virus.maternal_factor(months) if months < MONTHLY else 1.0

    def _check_immunity(self, courses: np.ndarray) -> None:
        """Expose everyone, part of the way through their immunity. `courses` infected no housemate."""
        model, virus = self.model, self.virus
        lengths = _days(virus.immunity_period(), rounded=False)
        model.run_for(int(min(np.median(lengths) / 3, 100)))
        courses = courses[model.is_free(courses["person"])]
        elapsed = (model.day - courses["incubation"] - courses["illness"] - 1).tolist()
        left = {
            days: np.mean([virus.immunity_factor(days / max(n - 1, 1)) if days < n else 1 for n in lengths])
            for days in set(elapsed)
        }
        model.today.arrivals[virus.name] = model.city.people
        again = np.isin(self._step()["person"], courses["person"]).sum()
        self._expect_chances(
            "people infected again",
            again,
            (
                left[days] * virus.lasting_factor(1) * self._from_the_mother(person)
                for days, person in zip(elapsed, courses["person"], strict=True)
            ),
        )

    def _expect_chances(self, what: str, observed: Any, chances: Any) -> None:
        chances = np.fromiter(chances, float)
        self._expect(what, observed, chances.sum(), (chances * (1 - chances)).sum())

    def _expect(self, what: str, observed: float, mean: float, variance: float) -> None:
        if abs(observed - mean) > SIGMAS * np.sqrt(variance) + 2:
            raise AssertionError(
                f"{self.virus.name} on the {self.model.setup.engine} engine: {observed:,.0f} {what}, where "
                f"its rules imply {mean:,.0f} ± {np.sqrt(variance):,.0f}. A rule may depend only on its "
                "arguments and on the virus's attributes."
            )


def _days(length: Length, *, rounded: bool) -> np.ndarray:
    """Equally likely lengths."""
    days = length.ppf(_SHARES) if hasattr(length, "ppf") else np.full(_SHARES.size, length)
    return np.floor(days + 0.5 * rounded)
