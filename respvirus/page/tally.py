"""A town's running totals, and how far chance alone moves them."""

import math
import threading
from collections import Counter

import numpy as np
from scipy.special import stdtrit

from respvirus.model import CityModel
from respvirus.scenario import Scenario

RUNS = 10  # that measure chance

type Totals = Counter[tuple[str, str]]  # by kind and name, such as ("cases", "FluA")


class Tally:
    """Totals up to the end of each day: infections by setting, cases by virus, severe outcomes and costs."""

    def __init__(self) -> None:
        self._days: list[Totals] = [Counter()]

    def add_day(self, model: CityModel) -> None:
        """The day that the model has just simulated."""
        history, severe = model.history, model.setup.outcomes.measures if model.setup.outcomes else []
        today = Counter({("other", measure): round(model.recent(measure)) for measure in severe})
        today.update({("other", item): history.spent(item, 1).sum() for item in history.items})
        for kind, names, counts in (
            ("cases", model.viruses, history.count("cases", ["virus"], days=1)),
            ("infections", model.city.setting_codes.names, history.today("by_place").sum(axis=0)),
        ):
            today.update({(kind, name): n for name, n in zip(names, counts.tolist(), strict=True)})
            today[kind, ""] = int(counts.sum())
        self._days.append(self._days[-1] + today)

    def reaches(self, day: int) -> bool:
        """Whether so many days have been added."""
        return day < len(self._days)

    def totals(self, day: int) -> Totals:
        """After so many days. The name "" has the sum of a kind."""
        return self._days[day]


class Chance:
    """Further replicates of a town, which differ from it only in their random numbers."""

    def __init__(self, scenario: Scenario) -> None:
        # The fast engine follows the same rules in a tenth of the time, but knows no classes of people.
        self._scenario = scenario if scenario.classes else scenario.replace(engine="fast")
        self._models: list[CityModel] = []
        self._tallies = [Tally() for _ in range(RUNS)]
        self._lock = threading.Lock()

    def run_to(self, day: int, runs: int = RUNS) -> None:
        """Simulate so many of them up to this day, if they are not there yet."""
        with self._lock:
            for number, tally in enumerate(self._tallies[:runs]):
                if number == len(self._models):
                    self._models.append(CityModel(self._scenario, replicate=number + 2))
                model = self._models[number]
                while model.day < min(day, self._scenario.days):
                    model.step()
                    tally.add_day(model)

    def margins(self, day: int) -> dict[tuple[str, str], float] | None:
        """How far apart two runs' totals lie at most, 19 times in 20; None until the runs reach the day."""
        if not all(tally.reaches(day) for tally in self._tallies):
            return None
        runs = [tally.totals(day) for tally in self._tallies]
        keys = list({key for run in runs for key in run})
        spreads = np.std([[run[key] for key in keys] for run in runs], axis=0, ddof=1)
        return dict(zip(keys, stdtrit(RUNS - 1, 0.975) * math.sqrt(2) * spreads, strict=True))
