"""Runs the kernels, day by day, on several threads."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from respvirus.city.settings import Setting
from respvirus.compute.jit import kernel
from respvirus.compute.keys import name_key
from respvirus.compute.records import from_columns, to_columns
from respvirus.config.ages import YEARS_OF_CLASS, index_by_class, years_touched
from respvirus.engines.fast.blocks import Block
from respvirus.engines.fast.community import Community, tabulate_community
from respvirus.engines.fast.courses import advance
from respvirus.engines.fast.importation import find_imported
from respvirus.engines.fast.records import CARRIER, EXPOSURE
from respvirus.engines.fast.susceptible import OTHER_NUMBERS, Few
from respvirus.engines.fast.tables import NO_CURVE, tabulate, tabulate_hours, with_curves
from respvirus.engines.fast.today import Today
from respvirus.engines.fast.transmission import find_exposures
from respvirus.engines.protocol import Counter
from respvirus.state.conditions import Day
from respvirus.state.events import RECORD_TYPES, Events
from respvirus.state.levers import INFECTIOUSNESS, ISOLATION, SUSCEPTIBILITY
from respvirus.state.people import COURSE

if TYPE_CHECKING:
    from respvirus.model import CityModel


class FastEngine:
    """An `Engine` that changes the model's arrays directly. That protocol documents its methods."""

    def __init__(self, model: "CityModel") -> None:
        threads = model.threads
        self.city, self.population, self.threads = model.city, model.population, threads
        self.viruses, self.people, self.levers = list(model.viruses.values()), model.state, model.levers
        self.seed, self.daily_seed = model.seed, model.daily_seed
        self._codes, size = self.city.setting_codes, len(self.population)
        starts = [self.population.household_of(size * i // threads.count).start for i in range(threads.count)]
        viruses = len(self.viruses)
        self.blocks = [
            Block(*ends, viruses, np.arange(number, viruses, threads.count))
            for number, ends in enumerate(pairwise([*starts, size]))
        ]
        self._import_keys = np.array([name_key(self.daily_seed, "importation", v.name) for v in self.viruses])
        self._group_of_class = index_by_class(self.city.parameter_age_groups)
        # Where people age, an age group also draws on the cohort that grows into it.
        cohorts, earlier = np.append(0, self.population.age_starts), bool(self.population.unborn.size)
        ages = map(years_touched, self.city.parameter_age_groups)
        self.group_ages = cohorts[[[years.start + 1 - earlier, years.stop + 1] for years in ages]]
        self.mixing = model.mixing
        self._classes_present = list(map(_classes_in, self.city.settings.values()))
        self._skipping = np.array([*(setting.skipping for setting in self.city.settings.values()), 0.0])
        self._duration: float | None = None
        self._risk_groups = model.risk_groups
        self.update_rules()

    def start(self, prevalence: np.ndarray) -> list[Events]:
        closed, nothing = (
            np.zeros(self._skipping.size, bool),
            np.zeros((len(self.viruses), len(self._codes.names))),
        )
        return self.step(Day(-1, closed, nothing, prevalence, 0.0, np.zeros((0, 2), np.int64)))

    def set_people(self, field: str, people: np.ndarray, values: Any) -> None:
        column = self.people.records[field]
        _scatter(column, people.astype(np.uint32), np.full(people.shape, values, column.dtype))

    def write_people(self) -> None:
        pass

    def read_people(self, courses: np.ndarray | None, day: int) -> None:
        if courses is None:
            return
        person = courses["person"]
        known = to_columns(self.population.links[person]) | to_columns(self.people.records[person])
        carriers = from_columns(known | to_columns(courses), CARRIER)
        carriers["degree"][courses["isolated"] > 0] = 0
        carriers["next_event"] = self._next_events(courses, day)
        for block in self.blocks:
            block.load(carriers)
        if (courses["incubation"] <= self.rules.longest[0, courses["virus"]]).all() and (
            courses["illness"] <= self.rules.longest[1, courses["virus"]]
        ).all():
            self._find_curves()
        else:  # they were drawn under other rules
            self.update_rules()

    def _next_events(self, courses: np.ndarray, day: int) -> np.ndarray:
        """The next day on which each course needs a decision or ends, as the kernel would have left it."""
        eve_of_illness = courses["infected_on"] + courses["incubation"]
        last_day, days_ill = eve_of_illness + courses["illness"], day - eve_of_illness
        undecided = (courses["isolated"] == 0) & (days_ill < self.rules.isolation.shape[1])
        undecided |= (days_ill <= 0) | ((courses["needs_carer"] > 0) & (days_ill == 1))
        return np.where(undecided & (courses["symptomatic"] > 0), np.maximum(eve_of_illness, day), last_day)

    def update_rules(self) -> None:
        self.rules = tabulate(self.viruses, self.city, self.seed, self.courses())
        self._community = tabulate_community(self.mixing, self.population, self.rules)
        self._few: Few | None = None
        self._few_as_of = -1  # the revision of the risk groups
        # Nobody at work is a baby, so a setting's bound need allow only for the ages that it has.
        self._age_share = np.ones((len(self.viruses), len(self._codes.names)))
        for code, present in enumerate(self._classes_present):
            self._age_share[:, code] = self.rules.age_shares.max(axis=1, where=present, initial=0)
        self._find_curves()

    def _find_curves(self) -> None:
        for block in self.blocks:
            self._give_curves(block.carriers, slice(None))

    def _give_curves(self, carriers: np.ndarray, chosen: np.ndarray | slice) -> None:
        courses = tuple(carriers[name][chosen] for name in ("virus", "symptomatic", "incubation", "illness"))
        self.rules = with_curves(self.viruses, self.rules, courses)
        carriers["curve"][chosen] = self.rules.courses[courses] - carriers["infected_on"][chosen]

    def step(self, day: Day, count: Counter | None = None) -> list[Events]:
        if day.number >= 0 and self._few_as_of != self._risk_groups.revision:
            self._few, self._few_as_of = Few.of(self, self._risk_groups), self._risk_groups.revision
        few = self._few
        factors = few.factors(self.levers, self._risk_groups) if few else [self.levers.factors]
        today, *of_few = (self._today(day, own) for own in factors)

        def find(block: Block) -> list[np.ndarray]:
            found = []
            if few:
                search = few.search(block.carriers, self.rules, of_few[0])
                found.append(self._find(block, *search, few.community).copy())
                found.append(self._import(block, day, of_few[0], few).copy())
            found.append(self._find(block, block.carriers, today, self._community))  # last, for its `due`
            return [*found, self._import(block, day, today)]

        exposures = [part for parts in self.threads.map(find, self.blocks) for part in parts]
        if day.introduced.size:
            exposures.append(self._introductions(day.introduced))
        # Bytes are copied faster than records.
        joined = np.concatenate([part.view(np.uint8) for part in exposures]).view(EXPOSURE)

        def finish(number: int) -> tuple[Events, bool]:
            events, wanted = self._advance(self.blocks[number], joined, today)
            if count:
                count(number, events)
            return events, wanted

        outcomes = self.threads.map(finish, range(len(self.blocks)))
        for block, (events, wanted) in zip(self.blocks, outcomes, strict=True):
            if wanted:
                new = block.carriers[-events.infections.size :]  # the kernel puts them last
                self._give_curves(new, np.flatnonzero(new["curve"] + new["infected_on"] == NO_CURVE))
        return [events for events, _ in outcomes]

    def _find(self, block: Block, carriers: np.ndarray, today: Today, community: Community) -> np.ndarray:
        def search(buffer: np.ndarray) -> int:
            tables = self.people, self.population.contacts, community, self.rules, self._hours, today
            found, block.dues = find_exposures(carriers, *tables, block.scratch, block.due, buffer)
            return found

        return block.exposures.fill(search)

    def _import(self, block: Block, day: Day, today: Today, few: Few | None = None) -> np.ndarray:
        keys = self._import_keys ^ OTHER_NUMBERS if few else self._import_keys
        ages = (few.by_age, few.group_ages) if few else (self.population.by_age, self.group_ages)
        chances = block.imports, day.importation, keys
        tables = *ages, self._group_of_class, self.people, self.rules, today
        return block.imported.fill(lambda buffer: find_imported(*chances, *tables, buffer))

    def _today(self, day: Day, factors: np.ndarray) -> Today:
        home = self._codes.home
        if day.duration != self._duration:
            self._duration, self._hours = day.duration, tabulate_hours(self.city, day.duration)
            mean = self._hours.mean
            in_groups = mean[home + 1 : -1].reshape(2, home).max(axis=0)
            self._longest = np.append(in_groups, [mean[: home + 1].max(), 0, mean[-1]])  # by settings' codes
        duration, highest = self._longest.copy(), factors.max(axis=0)
        duration[:home] *= day.open[:-1]
        headroom = (highest[:, SUSCEPTIBILITY] * highest[:, INFECTIOUSNESS])[:, None] * duration
        closed_until = self.levers.closed_until
        most = day.force * headroom
        keys = (name_key(self.daily_seed, use, day.number) for use in ("contact", "attendance", "course"))
        return Today(
            day.number,
            home,
            self._codes.importation,
            self._codes.community,
            bool(day.force[:, self._codes.community].any()),
            day.open,
            self._skipping,
            headroom,
            most,
            (most * self._age_share)[:, :, None] * self.rules.ceiling[:, None],
            closed_until if closed_until.max() >= max(day.number, 0) else closed_until[:0],
            self.levers.confinement.ends,
            self.levers.changes(ISOLATION),
            factors,
            *keys,
        )

    def _introductions(self, introduced: np.ndarray) -> np.ndarray:
        exposures = np.zeros(len(introduced), EXPOSURE)
        exposures["person"], exposures["virus"] = introduced.T
        exposures["rank"], exposures["source"], exposures["setting"] = 2**64 - 1, -1, self._codes.importation
        return exposures

    def _advance(self, block: Block, exposures: np.ndarray, today: Today) -> tuple[Events, bool]:
        """One call of a kernel, since threads queue for the GIL after each."""
        most = exposures.size
        changing = most + block.dues + 1
        room = Events(*map(np.empty, (most, changing, changing, 2 * changing), RECORD_TYPES))
        block.count, sizes, wanted = advance(
            block.room,
            block.count,
            block.due,
            block.dues,
            exposures,
            (block.first, block.last),
            block.room_to_choose(most),
            self.people,
            self.population.links,
            self.rules,
            today,
            block.carrying,
            room,
        )
        return Events(*(records[:size] for records, size in zip(room, sizes, strict=True))), wanted

    def courses(self) -> np.ndarray:
        return np.concatenate([from_columns(to_columns(block.carriers), COURSE) for block in self.blocks])

    def count_infected(self) -> np.ndarray:
        return sum((block.carrying for block in self.blocks), np.zeros(len(self.viruses), np.int64))

    def is_free(self, people: np.ndarray, day: int) -> np.ndarray:
        return self.people.records["free_on"][people] <= day


@kernel
def _scatter(column: np.ndarray, people: np.ndarray, values: np.ndarray) -> None:
    """numpy's indexing is slow on one field of scattered records."""
    for i in range(people.size):
        column[people[i]] = values[i]


def _classes_in(setting: Setting) -> np.ndarray:
    """Whether anyone of each age class can be there, before their birthday or after it."""
    ages = setting.chances().any(axis=0)
    if setting.teachers:
        ages[setting.teachers.youngest :] = True
    return (ages | np.roll(ages, 1))[YEARS_OF_CLASS]
