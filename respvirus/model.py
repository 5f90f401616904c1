"""The Mesa model. Its step is one day, on either engine."""

import copy
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import mesa
import networkx as nx
import numpy as np

from respvirus.city import HOME
from respvirus.compute.keys import name_key
from respvirus.config.definitions import blaming, spelled
from respvirus.engines.agents.engine import MesaEngine
from respvirus.engines.fast.engine import FastEngine
from respvirus.interventions import Intervention
from respvirus.interventions.schedule import Schedule
from respvirus.io import InputError
from respvirus.io.progress import announce_compilation
from respvirus.io.provenance import Stopwatch
from respvirus.parameters import Parameters
from respvirus.population import Population
from respvirus.recording.history import CASES, INFECTIONS, MEASURES, History, strata
from respvirus.resources import check_memory, choose_threads, population_for
from respvirus.results import TAKEN_NAMES, Results
from respvirus.scenario import MOST_DAYS, Scenario
from respvirus.state.events import Day, Events
from respvirus.state.levers import Conditions, Named, numbers
from respvirus.viruses import Virus
from respvirus.viruses.checks import check_viruses, checked


class CityModel(mesa.Model):
    """One replicate of a scenario.

    `changes` replace the scenario's keys, and `rng` is Mesa's name for its seed. Between two steps you may
    change `parameters`, a virus's constants, `interventions`, `today` and `levers`.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path | None = None,
        *,
        rng: int | None = None,
        replicate: int = 1,
        threads: int | None = None,
        population: Population | None = None,
        **changes: Any,
    ) -> None:
        # Mesa keeps the name `scenario` for a class of its own.
        setup = Scenario.of(scenario, **changes, **({} if rng is None else {"seed": rng}))
        self.setup = setup = setup.of_replicate(replicate)
        self.replicate = replicate
        self.seed = int(name_key(setup.seed, replicate))
        super().__init__(rng=self.seed)
        self.city = setup.city
        self._viruses = setup.new_viruses()
        workers = choose_threads(setup, threads)
        if population is None:
            check_memory(setup)
        for name, value in setup.solved_transmissibility.items():
            self.viruses[name].reproduction_number, self.viruses[name].transmissibility = None, value
        self._parameters = setup.parameters.resolved(self._viruses, self.city)
        self._revisions = [virus.revision for virus in self._viruses]
        self.interventions: list[Intervention] = list(setup.interventions)
        self.schedule = Schedule()
        self.day = 0  # days simulated so far
        self.events: list[Events] = []  # of the last of them
        self._today: Conditions | None = None
        self._skipping = False
        self._introduced = np.zeros((0, 2), np.int64)
        self.stopwatch = Stopwatch()

        if population is None:
            with self.stopwatch.phase("population"):
                population = population_for(setup, threads)
        self.population = population
        self.people_per_agent = setup.people_per_agent(len(population))
        with self.stopwatch.phase("simulate"), announce_compilation("the fast engine"):
            self.history = History(self.city, population, self._viruses, setup.outcomes, self.seed)
            fast = FastEngine(self.city, population, self._viruses, self.seed, workers)
            self.events = fast.start(self._last_season())
            self.history.absences.enter(self.events, -1)
            self.levers = fast.levers
            self.engine: FastEngine | MesaEngine = fast
            if setup.engine == "mesa":
                self.engine = MesaEngine(self, fast)
        self.datacollector = mesa.DataCollector(
            {
                "date": lambda model: model.setup.date(model.day - 1),
                "infections": lambda model: (
                    model.history.counts[-1][INFECTIONS].sum() * model.people_per_agent
                ),
                "cases": lambda model: model.history.counts[-1][CASES].sum() * model.people_per_agent,
                "carriers": lambda model: sum(model.carrying().values()),
            }
        )

    def step(self) -> None:
        """One day."""
        if self._skipping:
            return
        self._refuse_the_impossible()
        with self.stopwatch.phase("simulate"):
            for introduction in self.setup.introductions:
                introduction.act(self)
            self.schedule.act(self)
            self._follow_changes()
            self.events = self.engine.step(self._describe_today())
            self.history.add(self.events, self.today, self.levers)
            self.day = self.levers.day = self.day + 1
            self._today, self._introduced = None, self._introduced[:0]
            self.running = self.day < self.setup.days
        self.datacollector.collect(self)

    def results(self) -> Results:
        """The days so far."""
        replicate = self.history.finish(self.replicate, self.engine.carriers())
        return Results(self.setup, [replicate], dict(self.stopwatch.seconds))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the whole state to a file, from which `respvirus.resume` goes on."""
        from respvirus.studies.checkpoints import save

        save(self, Path(path), overwrite=overwrite)

    def close(self) -> None:
        """Free the engine's memory now. Mesa's models hold cycles, which Python collects only later."""
        del self.engine, self.levers, self.schedule, self.history, self.datacollector

    @property
    def today(self) -> Conditions:
        """The day that the next step simulates."""
        if self._today is None:
            self._today = self._usual_conditions()
        return self._today

    @property
    def viruses(self) -> Mapping[str, Virus]:
        """This model's own copies, by name."""
        return MappingProxyType({virus.name: virus for virus in self._viruses})

    @property
    def parameters(self) -> Parameters:
        """All of them. Assign `model.parameters.replace(...)` to change some from the next day."""
        return self._parameters.resolved(self._viruses, self.city)

    @parameters.setter
    def parameters(self, parameters: Parameters) -> None:
        new = self.parameters.replace(**parameters.model_dump(exclude_unset=True))
        with blaming("parameters"):
            new.apply_to(copy.deepcopy(self._viruses))  # a fault must leave the run as it was
            resolved = new.resolved([], self.city)
            if resolved.reporting != self.setup.reporting:
                raise ValueError("reporting holds for a whole run. Set it in the scenario.")
        new.apply_to(self._viruses)
        self._parameters = resolved

    def carrying(self) -> dict[str, float]:
        """How many of the city's people carry each virus."""
        return dict(zip(self.viruses, (self.engine.carrying() * self.people_per_agent).tolist(), strict=True))

    def recent(
        self, measure: str = "cases", days: int = 1, *, virus: str | None = None, age_group: str | None = None
    ) -> float:
        """The city's infections, cases, reported cases, admissions or deaths in the last `days` days."""
        history, outcomes = self.history, self.setup.outcomes
        severe = outcomes.measures if outcomes else []
        with blaming("recent"):
            measure = spelled(measure, [*MEASURES, "reported", *severe], "measure")
            if not isinstance(days, int | np.integer) or days < 1:
                raise ValueError(f"{days!r} is not a whole number of days, 1 or more.")
            if outcomes and measure in severe:
                counts = [day[severe.index(measure)] for day in history.severe[-days:]]
                labels, groups = list(outcomes.bands), np.arange(len(outcomes.bands))
            else:
                index = INFECTIONS if measure == "infections" else CASES
                counts = [day[index].sum(axis=0) for day in history.counts[-days:]]
                labels, groups = list(self.city.age_groups), strata(self.city)[1]
            total = sum(counts, np.zeros((len(self._viruses), groups.size)))
            if measure == "reported":
                total *= self.setup.reporting_by_stratum
            if age_group is not None:
                total = total[:, groups == labels.index(spelled(age_group, labels, "age group"))]
            if virus is not None:
                total = total[list(self.viruses).index(spelled(virus, self.viruses, "virus"))]
        return float(total.sum() * self.people_per_agent)

    def isolated(self) -> np.ndarray:
        """For each group, how many of its pupils or workers were at home ill on the last day."""
        return self.history.absences.isolated()

    def spend(self, item: str, amount: float) -> None:
        """Add to the next day's costs, such as doses or tests. Count agents: results scale it to the city."""
        with blaming("spend", item):
            if not (isinstance(item, str) and item.isidentifier()) or item in TAKEN_NAMES:
                raise ValueError("this cannot name a column of the costs. Give one word, such as tests.")
            self.history.spend(item, checked(amount))

    def is_free(self, people: Any) -> np.ndarray:
        """Whether each could be infected on the next day: neither carrier nor resistant, nor about to be."""
        people = numbers(people, len(self.population), "people")
        return self.engine.is_free(people, self.day) & ~np.isin(people, self._introduced[:, 0])

    def infect(self, people: Any, virus: str) -> None:
        """Infect these agents on the next day, from an unknown source, whatever their immunity."""
        people = np.unique(numbers(people, len(self.population), "people"))
        with blaming("infect"):
            index = list(self.viruses).index(spelled(virus, self.viruses, "virus"))
            if not (free := self.is_free(people)).all():
                raise ValueError(
                    f"person {people[~free][0]} is a carrier or resistant. Choose with `is_free`."
                )
        rows = np.column_stack([people, np.full(people.size, index)])
        self._introduced = np.concatenate([self._introduced, rows])

    def transmission_tree(self) -> nx.DiGraph:
        """Who infected whom. A node is one infection, `(person, day)`."""
        if isinstance(self.engine, FastEngine):
            raise InputError(
                'the fast engine keeps no tree. Use engine="mesa", or read `model.events` each day.'
            )
        return self.engine.tree

    def _last_season(self) -> np.ndarray:
        from respvirus.initial.warm_up import infection_chances

        return infection_chances(self) if self.city.previous_season == "warm-up" else self.setup.last_season

    def _usual_conditions(self) -> Conditions:
        date, city = self.setup.date(self.day), self.city
        with blaming(city.file, "temperature"):
            degrees = city.temperature.on(date)
        return Conditions(
            date,
            degrees,
            open=Named("setting", {name: city.is_open(name, date) for name in city.settings}),
            transmission=Named("setting", dict.fromkeys([*city.settings, HOME], 1.0)),
            importation=1.0,
            arrivals=Named("virus", dict.fromkeys(self.viruses, 0.0)),
        )

    def _skip_to(self, day: int) -> None:
        """Mesa's clock moves only by stepping."""
        self._skipping = True
        self.run_for(day)
        self._skipping, self.day, self.running = False, day, day < self.setup.days

    def _refuse_the_impossible(self) -> None:
        if self.day >= MOST_DAYS:
            raise InputError(f"a run lasts at most {MOST_DAYS:,} days.")
        collector = self.datacollector
        if isinstance(self.engine, FastEngine) and (
            collector.agent_reporters or collector.agenttype_reporters
        ):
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
                self.history.retabulate()
                self.engine.retabulate()
            self._revisions = revisions

    def _describe_today(self) -> Day:
        today, city = self.today, self.city
        with blaming("today"):
            scaled = city.scaled_temperature(checked(today.degrees, low=-273, high=1000))
            outside = checked(today.importation)
        weather = []
        for virus in self._viruses:
            with blaming(virus.name, "weather_factor()"):
                weather.append(checked(virus.weather_factor(scaled)) * virus.transmissibility)
        season = city.importation_factor(today.date)
        shares = [[virus.importation_factor() * season] for virus in self._viruses]
        importation = np.array(shares) * list(self._parameters.importation.values())
        importation += np.array(list(today.arrivals.values()))[:, None] / city.people
        return Day(
            self.day,
            np.array([*today.open.values(), False], bool),
            np.array(weather, float)[:, None] * list(today.transmission.values()),
            np.minimum(importation * outside, 1),
            self._parameters.duration,
            self._introduced,
        )
