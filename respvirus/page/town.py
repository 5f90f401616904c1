"""The model that the page shows, and its two downloads."""

import io
import tempfile
import threading
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

import numpy as np

from respvirus.config.ages import index_by_class
from respvirus.engines.agents.engine import MesaEngine
from respvirus.io import InputError, plots
from respvirus.model import CityModel
from respvirus.page.plan import Plan
from respvirus.state.conditions import Day


class Town(CityModel):
    """A `CityModel` that notes what the page draws.

    Drawing must call no hook of an agent: one that takes a random number would change the run.
    """

    plan: ClassVar[Plan]
    engine: MesaEngine

    @classmethod
    def of(cls, plan: Plan, day: int = 0) -> "Town":
        """Run up to `day`. Mesa's Reset calls the model's class with no arguments, so that holds the plan."""
        town = type(cls.__name__, (cls,), {"plan": plan})()
        for _ in range(min(day, town.setup.days)):
            town.step()
        return town

    def __init__(self) -> None:
        super().__init__(self.plan.scenario)
        self.lock = threading.RLock()  # Play steps in a thread of its own
        self._abandoned = False
        self.colours = {name: plots.colour(i) for i, name in enumerate(self.plan.keys["virus"])}
        self._age_group = index_by_class(self.city.age_groups)
        groups = len(self.city.age_groups)
        self.people_by_age = np.bincount(
            self._age_group[self.state.records["age_class"][self.people.alive]], minlength=groups
        )
        self.carriers_by_day = np.zeros((self.setup.days + 1, len(self.viruses), groups), np.int32)
        self.totals = np.zeros(len(self.setup.measures), np.int64)
        self.sources: dict[int, tuple[int, str]] = {}  # of each one's latest infection: who, and where
        self.shown, self.closed = self.today, self.levers.is_closed()  # on the day last simulated
        self._count_carriers()

    def step(self) -> None:
        with self.lock:
            self.running = self.day < self.setup.days and not self._abandoned
            if self.running:
                super().step()
                self._count_carriers()
                self.totals += self.history.today("counts").sum(axis=(1, 2, 3))
                for events in self.events:
                    for person, source, place in events.infections[["person", "source", "setting"]].tolist():
                        self.sources[person] = source, self.engine.settings[place]

    def abandon(self) -> None:
        """Play would go on to the last day after its tab is closed, and hold up the server's exit."""
        self._abandoned = True

    def _describe_today(self) -> Day:
        self.shown, self.closed = self.today, self.levers.is_closed()
        return super()._describe_today()

    def _count_carriers(self) -> None:
        carriers = self.engine.courses()
        self.carriers = [self.engine.people[index] for index in carriers["person"].tolist()]
        groups = self._age_group[self.state.records["age_class"][carriers["person"]]]
        np.add.at(self.carriers_by_day[self.day], (carriers["virus"], groups), 1)

    def scenario_file(self) -> str:
        """It ends on the day shown, unless that would refuse it or change it."""
        plan, day, days = self.plan, self.day, self.setup.days
        if not self.solved_transmissibility:  # which depends on the weather of days to come
            with suppress(InputError):  # no day has passed, or something is due on a later one
                (shorter := plan.edited(["days"], day)).scenario  # noqa: B018
                plan = shorter
        lines = [
            f"From respvirus serve {version('respvirus')}, on day {day} of {days}.",
            "`respvirus run` on this file repeats those days exactly.",
            *(f"Keep it beside your module {module}." for module in plan.modules),
        ]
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
