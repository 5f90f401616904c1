"""The Mesa model: its parts, the order of their day, and what users may read and change between two days."""

import copy
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from types import MappingProxyType
from typing import Any

import mesa
import networkx as nx
import numpy as np

from respvirus.compute.jit import Threads
from respvirus.compute.keys import name_key
from respvirus.compute.records import from_columns, to_columns
from respvirus.config.ages import class_range, years_touched
from respvirus.config.definitions import blaming, checked, spelled
from respvirus.engines.agents.engine import MesaEngine
from respvirus.engines.fast.engine import FastEngine
from respvirus.engines.protocol import Engine
from respvirus.initial.start import start
from respvirus.initial.transmissibility import solve_all
from respvirus.interventions import Intervention, catalogue
from respvirus.interventions.schedule import Schedule
from respvirus.io import InputError
from respvirus.io.progress import announce_compilation
from respvirus.io.provenance import Stopwatch
from respvirus.parameters import Parameters
from respvirus.parameters.values import BY_PATH
from respvirus.population import Population
from respvirus.population.birthdays import entering_classes
from respvirus.population.births import with_unborn
from respvirus.population.mixing import Mixing
from respvirus.processes.base import Process
from respvirus.processes.demography import Demography
from respvirus.processes.hospital import Hospital
from respvirus.processes.immunity import ImmunityChanges
from respvirus.processes.introductions import Introductions
from respvirus.processes.risk_groups import RiskGroups
from respvirus.processes.seasons import Seasons
from respvirus.recording.history import History
from respvirus.recording.line_list.tables import LineList, Recorder
from respvirus.recording.recent import count_recent
from respvirus.recording.replicate import CASES, INFECTIONS
from respvirus.resources import check_memory, choose_threads, population_for
from respvirus.results import TAKEN_NAMES, Results
from respvirus.scenario import MOST_DAYS, Scenario
from respvirus.state.checkpoint import check_saving, write_checkpoint
from respvirus.state.conditions import Conditions, Day
from respvirus.state.events import RECORD_TYPES, Events
from respvirus.state.levers import Levers, numbers
from respvirus.state.moves import Moves
from respvirus.state.people import COURSE, PeopleState
from respvirus.state.view import People
from respvirus.viruses import Virus
from respvirus.viruses.catalogue import describe
from respvirus.viruses.checks import check_viruses

type Seed = int | np.integer | np.random.Generator | np.random.BitGenerator | np.random.SeedSequence

_FOR_A_WHOLE_RUN = (
    "base",
    "ageing",
    "warm_up_years",
    "has_community",
    "reporting",
    "reporting_odds",
    "reporting_delay",
    "holiday_reporting",
    "laboratory_weight",
    *BY_PATH,
)


class _Default(Enum):
    SEED = "the scenario's seed"


class CityModel(mesa.Model):
    """One replicate of a scenario, on either engine. Its step is one day.

    Between two steps you may change `parameters`, a virus's constants, `interventions`, `today` and `levers`.

    Args:
        scenario: A scenario, its TOML file, or None for the built-in Moscow.
        rng: Takes the place of the scenario's seed. As in Mesa, it may be a number, a numpy Generator from
            which a seed is drawn, or None for a new seed each time. `model.setup.seed` tells which was used.
        replicate: Its number, from 1. Each has its own random numbers, and its own draw of the parameters.
        threads: For the fast engine; by default as many as help.
        line_list: Whether to keep each infection in memory, for `line_list` and `transmission_tree`.
            By default the Mesa engine does, and the fast one does not.
        population: One that is already built for this city and number of agents.
        saved: What `export_state` returned, to go on from. `respvirus.resume` is the usual way.
        **changes: Values for any of the scenario's keys.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path | None = None,
        *,
        rng: Seed | _Default | None = _Default.SEED,
        replicate: int = 1,
        threads: int | None = None,
        line_list: bool | None = None,
        population: Population | None = None,
        saved: Mapping[str, Any] | None = None,
        **changes: Any,
    ) -> None:
        if saved and line_list:
            raise InputError("line_list: a saved run does not hold its earlier infections. Start a new run.")
        # Mesa keeps the name `scenario` for a class of its own.
        self.setup = setup = Scenario.of(scenario, **_seeded(changes, rng)).of_replicate(replicate)
        self.city, self.replicate = setup.city, replicate
        # A branch of a saved run keeps `seed` for what is already settled, and has its own `daily_seed`.
        seeds: list[int] = saved["seeds"] if saved else [int(name_key(setup.seed, replicate))] * 2
        self.seed, self.daily_seed = seeds
        super().__init__(rng=self.seed)
        self._viruses = setup.new_viruses()
        self.threads = Threads(choose_threads(setup, threads))
        if population is None:
            check_memory(setup)
        self.solved_transmissibility = solved_transmissibility(setup)
        for name, value in self.solved_transmissibility.items():
            self.viruses[name].reproduction_number, self.viruses[name].transmissibility = None, value
        self._parameters = setup.parameters.resolved(self._viruses, self.city)
        self._revisions = [virus.revision for virus in self._viruses]
        self.interventions: list[Intervention] = list(setup.interventions)
        self.schedule = Schedule()
        self.day = 0  # days simulated so far
        self._today: Conditions | None = None
        self._skipping = False
        self._introduced = np.zeros((0, 2), np.int64)
        self.stopwatch = Stopwatch()
        self.datacollector = mesa.DataCollector(_REPORTERS)

        with self.stopwatch.phase("population"):
            self.population = population or population_for(setup, threads)
            if self._parameters.value("ageing") and not self.population.unborn.size:
                self.population = with_unborn(self.population, self.city)
        self.people_per_agent = setup.people_per_agent(self.population.living)
        with self.stopwatch.phase("simulate"), announce_compilation("the fast engine"):
            memory = any(virus.has_memory for virus in self._viruses)
            self.state = PeopleState.of(self.population, len(self._viruses), self.threads, memory=memory)
            self.mixing = Mixing.of(self.city, self.population) if self._parameters.has_community else None
            self.levers = Levers(self.state, self.population.groups.size, list(self.viruses))
            self.history = History(setup, self.population, self.state, self.threads.count)
            self.birthdays = np.zeros(0, np.int32), np.zeros(0, np.uint8)  # who entered which age class today
            self.processes: dict[str, Process] = {}
            if self._parameters.value("ageing"):
                self.processes["demography"] = Demography(self)
            self.processes["seasons"] = Seasons(self)  # before the drift that it sets
            self.processes |= {"immunity": ImmunityChanges(self._viruses), "introductions": Introductions()}
            self.processes["risk_groups"] = self.risk_groups = RiskGroups(self, place=not saved)
            if setup.outcomes:
                self.processes["hospital"] = Hospital(setup.outcomes, self._viruses)
            self.engine: Engine = MesaEngine(self) if setup.engine == "mesa" else FastEngine(self)
            if saved:
                self._restore_state(saved)
            else:
                self.events: list[Events] = start(self, CityModel)  # of the last day simulated
                absences = self.history.absences
                absences.keep([absences.enter(part.absences, -1) for part in self.events])
            records = setup.engine == "mesa" if line_list is None else line_list
            self._recorder, self._writes_line_list = Recorder(self) if records else None, bool(line_list)

    def step(self) -> None:
        """Simulate one day."""
        if self._skipping:
            return
        self._refuse_the_impossible()
        with self.stopwatch.phase("simulate"):
            yesterday = self.events  # under the numbers of that day
            for process in self.processes.values():
                process.before_day(self)
            self.schedule.act(self)
            self._follow_changes()
            day = self._describe_today()
            with self.history.counting(yesterday, self.today, self.levers) as count:
                self.events = self.engine.step(day, count)
            for process in self.processes.values():
                process.after_day(self)
            self.day = self.levers.day = self.day + 1
            self._today, self._introduced = None, self._introduced[:0]
            self.running = self.day < self.setup.days
            if self._recorder:
                self._recorder.add_day(self)
        self.datacollector.collect(self)

    def follow(self, moves: Moves) -> None:
        """Tell every part that people have new numbers, as `moves` gives them."""
        self.levers.follow(moves)
        self.events = [Events(*map(moves.follow_rows, part)) for part in self.events]
        self.birthdays = entering_classes(self.population, 0)
        self.history.absences.free_from = moves.carry(self.history.absences.free_from)
        if self._introduced.size:
            virus = np.full(len(self.population), -1)
            virus[self._introduced[:, 0]] = self._introduced[:, 1]
            people = np.flatnonzero((virus := moves.carry(virus, -1)) >= 0)
            self._introduced = np.column_stack([people, virus[people]])
        for process in self.processes.values():
            process.follow(self, moves)
        self.schedule.follow(self, moves)

    def results(self) -> Results:
        """The results of the days so far."""
        replicate = self.history.finish(self.replicate, self.engine.courses())
        seconds, solved = dict(self.stopwatch.seconds), [self.solved_transmissibility]
        line_list = self.line_list if self._writes_line_list else None
        return Results(self.setup, [replicate], seconds, solved, _line_list=line_list)

    def close(self) -> None:
        """Free the engine's memory now. Mesa's models hold cycles, which Python collects only later."""
        del self.engine, self.state, self.levers, self.schedule, self.history, self.datacollector
        del self._recorder, self.processes, self.risk_groups

    @property
    def today(self) -> Conditions:
        """The day that the next step simulates."""
        if self._today is None:
            self._today = self._usual_conditions()
        return self._today

    @property
    def people(self) -> People:
        """Each person's state on the next morning, as arrays. It is a snapshot, so ask again after a step."""
        self.engine.write_people()
        return People(self.state, self.engine.courses(), self.viruses, self.seed, self.day)

    @property
    def viruses(self) -> Mapping[str, Virus]:
        """This model's own copies, by name."""
        return MappingProxyType({virus.name: virus for virus in self._viruses})

    @property
    def parameters(self) -> Parameters:
        """Every parameter's present value. Assign `model.parameters.replace(...)` to change some."""
        return self._parameters.resolved(self._viruses, self.city)

    @parameters.setter
    def parameters(self, parameters: Parameters) -> None:
        new = self.parameters.replace(**parameters.model_dump(exclude_unset=True))
        with blaming("parameters"):
            new.apply_to(copy.deepcopy(self._viruses))  # a fault must leave the run as it was
            resolved, old = new.resolved([], self.city), self.parameters
            for name in _FOR_A_WHOLE_RUN:
                if getattr(new, name) != getattr(old, name):
                    raise ValueError(f"{name} holds for a whole run. Set it in the scenario.")
        new.apply_to(self._viruses)
        self._parameters = resolved

    def aged(self, ages: str) -> np.ndarray:
        """The numbers of the living agents who are of these `ages` today, written like "65+" or "0-5m"."""
        years, classes = years_touched(ages), class_range(ages)
        cohorts = np.append(0, self.population.age_starts)
        people = self.population.by_age[cohorts[years.start] : cohorts[years.stop + 1]]
        return people[self.state.are_living_at(classes, people, self.threads)]

    def carrying(self) -> dict[str, float]:
        """How many of the city's people are infected with each virus."""
        counts = self.engine.count_infected() * self.people_per_agent
        return dict(zip(self.viruses, counts.tolist(), strict=True))

    def recent(
        self,
        measure: str = "cases",
        days: int = 1,
        *,
        virus: str | None = None,
        age_group: str | None = None,
        delay: int = 0,
    ) -> float:
        """A count of the city's people over the last days.

        Args:
            measure: infections, cases, reported, admissions, icu_admissions, deaths, tests or positive_tests;
                or beds or icu_beds, whose mean is taken.
            days: How many days to sum, up to the last one simulated.
            virus: Count only this one.
            age_group: Count only this one of the results' age groups.
            delay: Leave out so many of the latest days, as if their reports had not come yet.
        """
        with blaming("recent"):
            return count_recent(self, measure, days, virus, age_group, delay)

    def isolated(self) -> np.ndarray:
        """For each group, how many of its pupils or workers were at home ill on the last day."""
        return self.history.absences.isolated()

    def spend(self, item: str, amount: float) -> None:
        """Add to the next day's costs.

        Args:
            item: The column of the costs, such as doses or tests.
            amount: For the agents. Results scale it to the city.
        """
        with blaming("spend", item):
            if not (isinstance(item, str) and item.isidentifier()) or item in TAKEN_NAMES:
                raise ValueError("this cannot name a column of the costs. Give one word, such as tests.")
            self.history.spend(item, checked(amount))

    def note_vaccinated(self, people: np.ndarray) -> None:
        """Called with the agents, `people`, who are given a dose. A subclass may keep them."""

    def is_free(self, people: Any) -> np.ndarray:
        """Whether each agent in `people` could be infected on the next day.

        That is, whether they are neither infected nor resistant, nor about to be.
        """
        people = numbers(people, len(self.population), "people")
        return self.engine.is_free(people, self.day) & ~np.isin(people, self._introduced[:, 0])

    def infect(self, people: Any, virus: str) -> None:
        """Infect agents on the next day, as importations, whatever their immunity.

        Args:
            people: Their numbers. All must be free: see `is_free`.
            virus: Its name.
        """
        people = np.unique(numbers(people, len(self.population), "people"))
        with blaming("infect"):
            index = list(self.viruses).index(spelled(virus, self.viruses, "virus"))
            if not (free := self.is_free(people)).all():
                raise ValueError(
                    f"person {people[~free][0]} is infected or resistant. Choose with `is_free`."
                )
        rows = np.column_stack([people, np.full(people.size, index)])
        self._introduced = np.concatenate([self._introduced, rows])

    @property
    def line_list(self) -> LineList:
        """The infections, illnesses and cases of the days so far, a row for each, and the people."""
        if self._recorder is None:
            raise InputError("this model keeps no line list. Make it with CityModel(..., line_list=True).")
        return self._recorder.line_list()

    def transmission_tree(self) -> nx.DiGraph:
        """Who has infected whom so far. A node is one infection, `(person, day)`: see `LineList`."""
        return self.line_list.transmission_tree()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the whole state to a file, from which `respvirus.resume` goes on.

        The file holds the scenario and the population too, so it needs no other file and no cache.

        Args:
            path: The file, by custom with the suffix .npz.
            overwrite: Replace it if it exists.
        """
        check_saving(self.setup.engine, Path(path), overwrite=overwrite)
        as_it_stands = {
            "days": max(self.setup.days, self.day),
            "replicates": 1,
            "parameters": self.parameters.replace(seasons=self.setup.parameters.seasons).model_dump(),
            "virus": {name: describe(virus) for name, virus in self.viruses.items()},
            "interventions": [catalogue.describe(catalogue.parse(entry)) for entry in self.interventions],
        }
        folder = (self.setup.file or Path("scenario")).parent.resolve()  # of users' own modules
        about = {"day": self.day, "scenario": self.setup.describe() | as_it_stands, "folder": folder}
        write_checkpoint(Path(path), about, self.export_state())

    def export_state(self) -> dict[str, Any]:
        """Every part's state, as plain containers of numbers, text and arrays. The arrays are not copies."""
        self.engine.write_people()
        return {
            "day": self.day,
            "replicate": self.replicate,
            "seeds": [self.seed, self.daily_seed],
            "rng": self.rng.bit_generator.state,
            "random": self.random.getstate(),
            "today": self._today.changes_from(self._usual_conditions()) if self._today else {},
            "introduced": self._introduced,
            "infected": self.datacollector.model_vars.get("carriers", []),
            "events": list(map(to_columns, Events.joined(self.events))),
            "courses": to_columns(self.engine.courses()),
            "population": self.population.export_state(),
            "people": self.state.export_state(),
            "levers": self.levers.export_state(),
            "history": self.history.export_state(),
            "schedule": self.schedule.export_state(),
            "processes": {name: process.export_state() for name, process in self.processes.items()},
        }

    def _restore_state(self, state: Mapping[str, Any]) -> None:
        self._skipping = True  # Mesa's clock moves only by stepping
        self.run_for(day := state["day"])
        self._skipping, self.day, self.running = False, day, day < self.setup.days
        self.rng.bit_generator.state = state["rng"]
        self.random.setstate(state["random"])
        self.today.update(state["today"])
        self._introduced = state["introduced"]
        self.events = [Events(*map(from_columns, state["events"], RECORD_TYPES))]
        self.state.restore_state(state["people"])
        self.engine.read_people(from_columns(state["courses"], COURSE), day)
        self.levers.restore_state(state["levers"], day)
        self.history.restore_state(state["history"])
        self.schedule.restore_state(state["schedule"], self.interventions, state.get("folder", Path()))
        for name, own in state["processes"].items():
            self.processes[name].restore_state(own)
        with blaming("virus"):
            self.processes["immunity"].update_rules(self)  # a branch may have other `immunity_days`
        self.datacollector.model_vars.update(
            date=list(map(self.setup.date, range(day))),
            infections=(self.history.count("infections", ["day"]) * self.people_per_agent).tolist(),
            cases=(self.history.count("cases", ["day"]) * self.people_per_agent).tolist(),
            carriers=list(state["infected"]),
        )

    def _usual_conditions(self) -> Conditions:
        return Conditions.usual(
            self.city, self.setup.date(self.day), self.viruses, community=self.mixing is not None
        )

    def _describe_today(self) -> Day:
        return self.today.for_engine(self.day, self.city, self._viruses, self._parameters, self._introduced)

    def _refuse_the_impossible(self) -> None:
        if self.day >= MOST_DAYS:
            raise InputError(f"a run lasts at most {MOST_DAYS:,} days.")
        collector = self.datacollector
        if self.setup.engine == "fast" and (collector.agent_reporters or collector.agenttype_reporters):
            raise InputError(
                'the fast engine has no agents to report on. Use engine="mesa", or model reporters.'
            )

    def _follow_changes(self) -> None:
        self.levers.refresh()
        if (revisions := [virus.revision for virus in self._viruses]) != self._revisions:
            with blaming("virus"):
                if any(virus.reproduction_number is not None for virus in self._viruses):
                    raise ValueError(
                        "reproduction_number is met before a run. Change `transmissibility` instead."
                    )
                check_viruses(self._viruses)
                for process in self.processes.values():
                    process.update_rules(self)
                self.engine.update_rules()
            self._revisions = revisions


def solved_transmissibility(scenario: Scenario) -> dict[str, float]:
    """Of each virus that asks for a reproduction number. Finding one takes a few seconds, once."""
    return solve_all(scenario, CityModel)


def _seeded(changes: dict[str, Any], rng: Seed | _Default | None) -> dict[str, Any]:
    if isinstance(rng, _Default) or (rng is None and "seed" in changes):
        return changes
    if "seed" in changes:
        raise InputError("`rng` takes the place of `seed`. Give only one of them.")
    if not isinstance(rng, int | np.integer | float | str):  # the scenario judges those
        rng = np.random.default_rng(rng).integers(2**53)
    return changes | {"seed": rng}


# Functions with names, since a lambda would keep the model from being pickled.
def _date(model: CityModel) -> Any:
    return model.setup.date(model.day - 1)


def _infections(model: CityModel) -> float:
    return model.history.today("counts")[INFECTIONS].sum() * model.people_per_agent


def _cases(model: CityModel) -> float:
    return model.history.today("counts")[CASES].sum() * model.people_per_agent


def _infected(model: CityModel) -> float:
    return sum(model.carrying().values())


_REPORTERS = {"date": _date, "infections": _infections, "cases": _cases, "carriers": _infected}
