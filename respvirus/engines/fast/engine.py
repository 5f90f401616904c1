"""Runs the kernels, day by day, on several threads."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from respvirus.city import City
from respvirus.compute.jit import Threads
from respvirus.compute.keys import name_key
from respvirus.config.ages import age_range, index_by_age
from respvirus.engines.fast import courses, start, transmission
from respvirus.engines.fast.state import CARRIER, EXPOSURE, allocate_people
from respvirus.engines.fast.tables import WANTED, tabulate, tabulate_hours, tabulate_wanted_curves
from respvirus.engines.fast.transmission import Today
from respvirus.population import Population
from respvirus.state.events import ABSENCE, INFECTION, Day, Events
from respvirus.state.levers import INFECTIOUSNESS, SUSCEPTIBILITY, Levers
from respvirus.viruses import Virus


class Exposures:
    """A buffer that grows. Keyed random numbers make it safe to search again after an overflow."""

    def __init__(self) -> None:
        self._buffer = np.empty(1024, EXPOSURE)

    def fill(self, search: Callable[[np.ndarray], int]) -> np.ndarray:
        while (found := search(self._buffer)) >= self._buffer.size:
            self._buffer = np.empty(4 * found, EXPOSURE)
        return self._buffer[:found]


class Block:
    """One thread's share: a range of whole households, and their carriers."""

    def __init__(self, first: int, last: int, viruses: int) -> None:
        self.first, self.last = first, last
        # Room for everyone; pages that are never written take no memory.
        self.room = np.empty(last - first + 1, CARRIER)
        self.due = np.empty(last - first + 1, np.int32)
        self.count = self.dues = 0
        self.carrying = np.zeros(viruses + 16, np.int64)[8:-8]  # in a cache line of its own
        self.scratch = transmission.new_scratch()
        self.exposures = Exposures()

    @property
    def carriers(self) -> np.ndarray:
        return self.room[: self.count]


class FastEngine:
    def __init__(
        self, city: City, population: Population, viruses: Sequence[Virus], seed: int, threads: int
    ) -> None:
        self.city, self.population, self.viruses, self.seed = city, population, viruses, seed
        self.threads = Threads(threads)
        self.people = allocate_people(len(population), len(viruses))
        self.levers = Levers(
            self.people.records["profile"], population.groups.size, [v.name for v in viruses]
        )
        starts = [population.household_of(len(population) * i // threads).start for i in range(threads)]
        self.blocks = [Block(*ends, len(viruses)) for ends in pairwise([*starts, len(population)])]
        self._imported = Exposures()
        self.reseed(seed)
        ages = map(age_range, city.parameter_age_groups)
        self._group_ages = population.age_starts[[[years.start, years.stop] for years in ages]]
        self._skipping = np.array([*(setting.skipping for setting in city.settings.values()), 0.0])
        self._duration: float | None = None
        self.retabulate()

    def reseed(self, seed: int) -> None:
        """For the days to come. The lengths of immunities, which are recomputed, still follow `self.seed`."""
        self._daily_seed = seed
        self._import_keys = np.array([name_key(seed, "importation", virus.name) for virus in self.viruses])

    def start(self, infected: np.ndarray) -> list[Events]:
        """Begin from last season's chances of infection, by virus, age group and week."""
        names, p = [virus.name for virus in self.viruses], self.population
        recoveries = start.tabulate_recoveries(
            infected, index_by_age(self.city.parameter_age_groups), names, self.seed
        )

        def settle(block: Block) -> None:
            traits, scratch = (
                (p.age, p.ig, p.setting, p.teacher, p.group),
                (np.empty(512), np.empty(513, np.uint32)),
            )
            start.settle(block.first, block.last, *traits, recoveries, self.people, *scratch)

        self.threads.map(settle, self.blocks)
        nothing = np.zeros((len(names), self._skipping.size))
        eve = Day(
            -1, nothing[0] > 0, nothing, infected[:, :, 50:].sum(axis=2), 0.0, np.zeros((0, 2), np.int64)
        )
        return self.step(eve)

    def restore(self, records: np.ndarray, immune_from: np.ndarray, carriers: np.ndarray) -> None:
        """Begin instead from another engine's `people` and `carriers()`, whatever its number of threads."""
        self.people.records[:], self.people.immune_from[:] = records, immune_from
        for block in self.blocks:
            own = carriers[(block.first <= carriers["person"]) & (carriers["person"] < block.last)]
            block.room[: own.size], block.count = own, own.size
            block.carrying[:] = np.bincount(own["virus"], minlength=len(self.viruses))
        self.retabulate()

    def retabulate(self) -> None:
        """Follow a change in a virus."""
        self.rules = tabulate(self.viruses, self.city, self.seed, self.carriers())
        for block in self.blocks:
            c = block.carriers
            course = c["virus"], c["symptomatic"], c["incubation"], c["illness"]
            c["curve"] = self.rules.courses["curve"][course] - c["infected_on"]
            self.rules.courses["status"][course] = WANTED
        tabulate_wanted_curves(self.viruses, self.rules)

    def step(self, day: Day) -> list[Events]:
        today = self._today(day)
        people, rules, population = self.people, self.rules, self.population

        def find(block: Block) -> list[np.ndarray]:
            def search(buffer: np.ndarray) -> int:
                found, block.dues = transmission.find_exposures(
                    block.carriers,
                    people,
                    population.contacts,
                    rules,
                    self._hours,
                    today,
                    block.scratch,
                    block.due,
                    buffer,
                )
                return found

            found = [block.exposures.fill(search)]
            if block is self.blocks[0]:  # its thread is the first to start
                arguments = (
                    day.importation,
                    self._import_keys,
                    population.by_age,
                    self._group_ages,
                    people,
                    rules,
                    today,
                )
                found.append(
                    self._imported.fill(lambda buffer: transmission.find_imported(*arguments, buffer))
                )
            return found

        exposures = [part for parts in self.threads.map(find, self.blocks) for part in parts]
        if day.introduced.size:
            exposures.append(self._introductions(day.introduced))
        joined = np.concatenate([part.view(np.uint8) for part in exposures]).view(
            EXPOSURE
        )  # bytes copy faster
        outcomes = self.threads.map(lambda block: self._advance(block, joined, today), self.blocks)
        if any(wanted for _, wanted in outcomes):
            tabulate_wanted_curves(self.viruses, rules)
        return [events for events, _ in outcomes]

    def _today(self, day: Day) -> Today:
        if day.duration != self._duration:
            self._duration, self._hours = day.duration, tabulate_hours(self.city, day.duration)
        home, mean, factors = len(self.city.settings), self._hours.mean, self.levers.factors
        duration = np.append(
            mean[home + 1 :].reshape(2, home).max(axis=0) * day.open[:-1], mean[: home + 1].max()
        )
        modifiers = factors[:, :, SUSCEPTIBILITY].max(axis=0) * factors[:, :, INFECTIOUSNESS].max(axis=0)
        most, closed_until = np.outer(modifiers, duration), self.levers.closed_until
        keys = (name_key(self._daily_seed, use, day.number) for use in ("contact", "attendance", "course"))
        return Today(
            day.number,
            day.open,
            self._skipping,
            day.force,
            most,
            (day.force * most)[:, :, None] * self.rules.ceiling[:, None],
            closed_until if closed_until.max() >= max(day.number, 0) else closed_until[:0],
            factors,
            *keys,
        )

    def _introductions(self, introduced: np.ndarray) -> np.ndarray:
        exposures = np.zeros(len(introduced), EXPOSURE)
        exposures["person"], exposures["virus"] = introduced.T
        exposures["rank"], exposures["source"], exposures["place"] = 2**64 - 1, -1, self._skipping.size
        return exposures

    def _advance(self, block: Block, exposures: np.ndarray, today: Today) -> tuple[Events, bool]:
        """One call of a kernel, since threads queue for the GIL after each."""
        most = exposures.size
        infections, absences = np.empty(most, INFECTION), np.empty(2 * (most + block.dues), ABSENCE)
        block.count, infected, absent, wanted = courses.advance(
            block.room,
            block.count,
            block.due[: block.dues],
            exposures,
            (block.first, block.last),
            (np.empty(4 * most + 2, np.int32), np.empty(most + 1, EXPOSURE)),
            self.people,
            self.population.links,
            self.rules,
            today,
            block.carrying,
            infections,
            absences,
        )
        return Events(infections[:infected], absences[:absent]), wanted

    def carriers(self) -> np.ndarray:
        """Those who carry a virus on the next day, in no particular order."""
        return np.concatenate([block.carriers for block in self.blocks])

    def carrying(self) -> np.ndarray:
        """Their number, by virus."""
        return sum((block.carrying for block in self.blocks), np.zeros(len(self.viruses), np.int64))

    def is_free(self, people: np.ndarray, day: int) -> np.ndarray:
        return self.people.records["free_on"][people] <= day

    def immunity_quantiles(self) -> np.ndarray:
        quantiles = np.empty(self.people.immune_from.shape)
        start.immunity_quantiles(self.people, self.rules, quantiles)
        return quantiles
