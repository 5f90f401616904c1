"""Tests of those with symptoms and of anyone at all, and the isolation of those who test positive."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from respvirus.compute.jit import helper, kernel, zero
from respvirus.compute.keys import Key, first_uniform, name_key, second_uniform, subkey, uniforms
from respvirus.compute.records import from_columns, to_columns
from respvirus.config.definitions import Chance, Converted, NonNegative, blaming, spelled
from respvirus.interventions.everyday import setting_number
from respvirus.interventions.participants import AtHome, Days, Targeted, by_chance, keep_home, random_share
from respvirus.state import agenda
from respvirus.state.people import COURSE, LAST_DAY

if TYPE_CHECKING:
    from respvirus.model import CityModel
    from respvirus.scenario import Scenario
    from respvirus.state.moves import Moves

# The columns of a planned test. `END` is the last day of the course.
PERSON, ONSET, END, IS_POSITIVE, IS_SCREENING, DAY = range(6)
SPAN = 64  # days on either side of onset for which sensitivity is tabulated; beyond, the last value holds
_SENSITIVITY: Any = {-4: 0.0, -1: 0.7, 1: 0.85, 5: 0.8, 14: 0.3}  # round figures, by day from onset
_ALL: Any = None


def _by_day(given: Any) -> Any:
    return given if isinstance(given, Mapping) else {0: given}


Curve = Annotated[
    dict[Annotated[int, Field(ge=-SPAN, le=SPAN)], Chance], BeforeValidator(_by_day), Field(min_length=1)
]


class Testing(Targeted):
    """People are tested, and those who test positive isolate.

    An illness is tested at most once. Where tests are short, those with symptoms come first, and whoever
    gets none does not ask again.
    """

    symptomatic: Chance = Field(
        default=0.0, description="The daily chance that someone with symptoms is tested"
    )
    screening: Chance = Field(default=0.0, description="The daily chance that anyone is tested")
    setting: str | None = Field(default=None, description="Screen only the people of this setting")
    viruses: Converted[tuple[str, ...] | None, list[str]] = Field(
        default=_ALL, min_length=1, description="Those that the test finds; by default all"
    )
    sensitivity: Converted[Curve, float] = Field(
        default=_SENSITIVITY,
        description="One chance, or several by day from the onset of symptoms",
    )
    specificity: Chance = Field(default=1.0, description="The chance that any other test is negative")
    delay: Days = Field(default=1, description="Days from a test to its result")
    capacity: NonNegative | None = Field(default=None, description="Tests a day in the whole city")
    isolation_days: Days = Field(default=7, description="Days at home from a positive result")
    adherence: Chance = Field(default=1.0, description="The share of those who do stay at home")
    at_home: AtHome = 0.0

    @model_validator(mode="after")
    def _tests_someone(self) -> Self:
        if not {"symptomatic", "screening"} & self.model_fields_set:
            raise ValueError("give the daily chance of a test: `symptomatic`, `screening` or both.")
        if self.setting and not self.screening:
            raise ValueError("setting: it says whom to screen. Give `screening` too.")
        return self

    def check(self, scenario: "Scenario") -> None:
        super().check(scenario)
        if self.setting:
            setting_number(self.setting, scenario)
        with blaming("viruses"):
            self._finds([virus.name for virus in scenario.viruses])

    def begin(self, model: "CityModel") -> None:
        days = sorted(self.sensitivity)
        curve = np.interp(np.arange(-SPAN, SPAN + 1), days, [self.sensitivity[day] for day in days])
        chances = np.where(self._finds(list(model.viruses))[:, None], curve, np.nan)
        self.memory.update(tests={}, results={}, chances=chances, first_day=model.day)
        if self.screening:  # nobody is screened before their day in `known_until`
            self.memory.update(
                known_until=np.zeros(len(model.population), np.int16), screened=self._screened(model)
            )
        self._plan(model, model.engine.courses())

    def act(self, model: "CityModel") -> None:
        if model.day > self.memory["first_day"]:
            for part in model.events:
                courses = from_columns(to_columns(part.infections), COURSE)
                courses["infected_on"] = model.day - 1
                self._plan(model, courses)
        agenda.plan(self.memory["results"], model.day + self.delay, self._test(model))
        positives = agenda.take(self.memory["results"], model.day, 2)
        model.schedule.positives.append(positives)
        model.spend("positive_tests", len(positives))
        isolating = by_chance(model, positives, self.adherence, "isolation")[:, PERSON]
        keep_home(model, isolating, self.isolation_days, "isolation", self.at_home)

    def follow(self, model: "CityModel", moves: "Moves") -> None:
        agenda.renumber(self.memory["tests"], moves)
        agenda.renumber(self.memory["results"], moves)
        if self.screening:
            self.memory.update(
                known_until=moves.carry(self.memory["known_until"]), screened=self._screened(model)
            )

    def _finds(self, names: list[str]) -> np.ndarray:
        return np.isin(names, [spelled(name, names, "virus") for name in self.viruses or names])

    def _screened(self, model: "CityModel") -> np.ndarray:
        people = self.reached(model, model.aged(self.ages))
        return people[self._attends(model, people)]

    def _attends(self, model: "CityModel", people: np.ndarray) -> np.ndarray:
        if not self.setting:
            return np.ones(people.size, bool)
        return model.population.setting[people] == setting_number(self.setting, model.setup)

    def _plan(self, model: "CityModel", courses: np.ndarray) -> None:
        """Draw every test of these infections at once, which spares a daily search among the infected."""
        days = int(courses["incubation"].sum() + courses["illness"].sum()) if self.screening else 0
        rows = np.empty((courses.size + days, DAY + 1), np.int32)
        chances = self.symptomatic, self.screening, 1 - self.specificity
        key = name_key(model.daily_seed, "testing", self.ages, self.group, self.setting, self.viruses)
        rows = rows[: _plan_tests(courses, model.day, chances, self.memory["chances"], key, rows)]
        agenda.plan(self.memory["tests"], rows[:, DAY], rows)

    def _test(self, model: "CityModel") -> np.ndarray:
        """Make the day's tests. Returns a row of person and day of onset for each positive."""
        rows = self.reached(model, agenda.take(self.memory["tests"], model.day, DAY + 1))
        key = name_key(model.daily_seed, "capacity", model.day)
        capacity = np.inf if self.capacity is None else self.capacity / model.people_per_agent
        if self.screening:
            rows = rows[self.memory["known_until"][rows[:, PERSON]] <= model.day]
            rows, found = rows[rows[:, IS_SCREENING] == 0], rows[rows[:, IS_SCREENING] == 1]
        if len(rows) > capacity:
            served = random_share(rows[:, PERSON].copy(), capacity / len(rows), key)
            rows = rows[np.isin(rows[:, PERSON], served)]
        model.spend("tests", len(rows))
        left, rows = max(capacity - len(rows), 0), rows.compress(rows[:, IS_POSITIVE], axis=0)
        if self.screening:
            rows = np.concatenate([rows, self._screen(model, found, left, key)])
            rows = rows[np.unique(rows[:, PERSON], return_index=True)[1]]
            free_on = np.maximum(rows[:, END] + 1, model.day + self.delay + self.isolation_days)
            self.memory["known_until"][rows[:, PERSON]] = np.minimum(free_on, LAST_DAY)
        return rows[:, : ONSET + 1]

    def _screen(self, model: "CityModel", found: np.ndarray, capacity: float, key: Key) -> np.ndarray:
        """The positives, given those infections that screening would find if tests were never short."""
        everyone = self.memory["screened"]
        if not (tests := min(self.screening * everyone.size, capacity)):
            return found[:0]
        model.spend("tests", tests)
        people = found[:, PERSON].copy()
        is_tested = uniforms(people, ~key) < tests / (self.screening * everyone.size)
        rng = np.random.default_rng(key)
        wrong = rng.choice(everyone, rng.poisson(tests * (1 - self.specificity)))
        wrong = wrong[model.is_free(wrong) & (self.memory["known_until"][wrong] <= model.day)]
        false = np.full((wrong.size, DAY + 1), model.day, np.int32)
        false[:, PERSON] = wrong
        return np.concatenate([found[is_tested & self._attends(model, people)], false])


@kernel
def _plan_tests(
    courses: np.ndarray,
    today: int,
    chances: tuple[float, float, float],
    sensitivity: np.ndarray,
    key: Key,
    rows: np.ndarray,
) -> int:
    """Every test for symptoms, and the screening that is positive. Sensitivity is NaN for other viruses."""
    symptomatic, screening, false_positive = chances
    count, per_day = zero(), -1 / np.log1p(-symptomatic)
    for c in courses:
        own = subkey(key, c.person + (np.int64(c.infected_on) << 32))
        onset, end = c.infected_on + c.incubation + 1, c.infected_on + c.incubation + c.illness
        curve = sensitivity[c.virus]
        is_found = not np.isnan(curve[0])
        if c.symptomatic and symptomatic:
            day = max(onset, today) + int(min(-np.log(first_uniform(own)) * per_day, LAST_DAY))
            if day <= end:
                chance = curve[min(day - onset, SPAN) + SPAN] if is_found else false_positive
                count = _add(rows, count, c.person, onset, end, second_uniform(own) < chance, False, day)
        for day in range(max(c.infected_on + 1, today), end + 1 if screening and is_found else 0):
            if first_uniform(subkey(own, day)) < screening * curve[min(max(day - onset, -SPAN), SPAN) + SPAN]:
                count = _add(rows, count, c.person, onset, end, True, True, day)
    return count


@helper
def _add(
    rows: np.ndarray,
    at: int,
    person: int,
    onset: int,
    end: int,
    is_positive: bool,
    is_screening: bool,
    day: int,
) -> int:
    row = rows[np.uint64(at)]
    row[PERSON], row[ONSET], row[END] = person, onset, end
    row[IS_POSITIVE], row[IS_SCREENING], row[DAY] = is_positive, is_screening, day
    return at + 1
