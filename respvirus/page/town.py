"""The model that the page shows, and its two downloads."""

import io
import tempfile
import threading
import zipfile
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

import numpy as np
import tomli_w

from respvirus.config.ages import index_by_class
from respvirus.engines.agents.engine import MesaEngine
from respvirus.io.palette import colour
from respvirus.model import CityModel
from respvirus.page.plan import Plan, whole_people
from respvirus.page.tally import Chance, Tally
from respvirus.state.conditions import Day
from respvirus.state.moves import Moves


class Town(CityModel):
    """A `CityModel` that notes what the page draws.

    Drawing must call no hook of an agent: one that takes a random number would change the run.
    """

    plan: ClassVar[Plan]
    earlier: ClassVar["Town | None"]  # the run before the changes, which keeps pace with this one
    engine: MesaEngine

    @classmethod
    def of(cls, plan: Plan, day: int = 0, earlier: "Town | None" = None) -> "Town":
        """Run up to `day`. Mesa's Reset calls the model's class with no arguments, so that holds the plan."""
        town = type(Town.__name__, (Town,), {"plan": plan, "earlier": earlier})()
        town.run_to(day)
        return town

    def __init__(self) -> None:
        super().__init__(self.plan.scenario)
        self.lock = threading.RLock()  # Play steps in a thread of its own
        self._abandoned = False
        self.colours = {name: colour(i) for i, name in enumerate(self.plan.keys["virus"])}
        self._age_group = index_by_class(self.city.age_groups)
        shape = self.setup.days + 1, len(self.viruses), len(self.city.age_groups)
        self.infected_by_day = np.zeros(shape, np.int32)
        self.people_by_day = np.zeros(shape[::2], np.int32)
        self.has_hospital = bool(self.setup.outcomes and "admissions" in self.setup.outcomes.measures)
        self.beds_by_day = np.zeros(shape[0])
        self.tally = Tally()
        self.vaccinated = np.zeros(len(self.population), bool)
        self.sources: dict[int, tuple[int, str]] = {}  # of each one's latest infection: who, and where
        self.shown, self.closed = self.today, self.levers.is_closed()  # on the day last simulated
        self._count_people()

    def changed(self, plan: Plan) -> "Town":
        """The same days under another plan, beside the run that was watched before any change."""
        earlier = self.earlier or (self if self.day else None)
        if plan.scenario.city.people != self.city.people:
            earlier = None  # totals of another size say nothing
        elif plan.scenario.days != self.setup.days:  # which changes nothing that happens
            earlier = self.earlier
            if earlier and earlier.setup.days < plan.scenario.days:
                earlier = Town.of(earlier.plan.edited(["days"], plan.scenario.days))
        return Town.of(plan, self.day, earlier)

    @cached_property
    def chance(self) -> Chance:
        """Other replicates of this town."""
        return Chance(self.setup)

    def step(self) -> None:
        with self.lock:
            if self.day < self.setup.days:
                super().step()
                self._note_the_day()
            if self.earlier:
                self.earlier.run_to(self.day)
            self.running = self.day < self.setup.days and not self._abandoned

    def run_to(self, day: int) -> None:
        """Simulate up to this day, or to the last one."""
        with self.lock:
            while self.day < min(day, self.setup.days):
                self.step()

    def note_vaccinated(self, people: np.ndarray) -> None:
        self.vaccinated[people] = True

    def follow(self, moves: Moves) -> None:
        super().follow(moves)
        self.vaccinated, self.sources = moves.carry(self.vaccinated, False), {}

    def abandon(self) -> None:
        """Play would go on to the last day after its tab is closed, and hold up the server's exit."""
        self._abandoned = True

    def _describe_today(self) -> Day:
        self.shown, self.closed = self.today, self.levers.is_closed()
        return super()._describe_today()

    def _note_the_day(self) -> None:
        self._count_people()
        self.tally.add_day(self)
        for events in self.events:
            for person, source, setting in events.infections[["person", "source", "setting"]].tolist():
                self.sources[person] = source, self.engine.settings[setting]
        if self.has_hospital:
            self.beds_by_day[self.day] = self.recent("beds")

    def _count_people(self) -> None:
        courses, groups = self.engine.courses(), self._age_group[self.state.records["age_class"]]
        self.infected = [self.engine.people[index] for index in courses["person"].tolist()]
        self.alive = np.array([person.is_alive for person in self.engine.people])
        self.people_by_day[self.day] = np.bincount(groups[self.alive], minlength=len(self.city.age_groups))
        np.add.at(self.infected_by_day[self.day], (courses["virus"], groups[courses["person"]]), 1)

    @property
    def download_note(self) -> str:
        """What `respvirus run` does with the scenario file."""
        if self.day and not self.solved_transmissibility:
            return "repeats exactly the days that were watched, and no more"
        return f"runs all {self.setup.days:,} days, of which the first are exactly those that were watched"

    def scenario_file(self) -> str:
        """It ends on the day shown, unless that would change it: an R0 is met for the weather to come."""
        plan = self.plan.cut_to(self.day) if self.day and not self.solved_transmissibility else self.plan
        lines = [
            f"From respvirus serve {version('respvirus')}, on day {self.day} of {self.setup.days}.",
            f"`respvirus run` on this file {self.download_note}.",
            *(f"Keep it beside your module {module}." for module in plan.modules),
        ]
        later = {
            table: [entry for entry in self.plan.keys[table] if entry not in plan.keys[table]]
            for table in ("introductions", "interventions")
        }
        later["introductions"] = list(map(whole_people, later["introductions"]))
        if later := {table: entries for table, entries in later.items() if entries}:
            lines += ["These were due on later days:", *tomli_w.dumps(later).splitlines()]
        return "".join(f"# {line}\n" for line in lines) + "\n" + plan.text

    def results_archive(self) -> bytes:
        """What `respvirus run` writes for the days so far, and the scenario file."""
        with self.lock:
            results, scenario_file = self.results(), self.scenario_file()
        buffer = io.BytesIO()
        with (
            tempfile.TemporaryDirectory() as folder,
            zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip,
        ):
            results.write(folder)
            for file in sorted(Path(folder).iterdir()):
                zip.write(file, file.name)
            zip.writestr("town.toml", scenario_file)
        return buffer.getvalue()
