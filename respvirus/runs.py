"""A whole run of a scenario, with its replicates."""

from collections import Counter
from pathlib import Path
from typing import Any

from respvirus.io.progress import progress
from respvirus.model import CityModel
from respvirus.resources import check_memory
from respvirus.results import Results
from respvirus.scenario import Scenario


def run(
    scenario: Scenario | str | Path | None = None, *, threads: int | None = None, **changes: Any
) -> Results:
    """Simulate a scenario, or the built-in Moscow. `changes` replace the scenario's keys."""
    scenario = Scenario.of(scenario, **changes)
    check_memory(scenario, scenario.replicates)
    model = CityModel(scenario, threads=threads)
    replicates: list[Any] = []
    seconds: Counter[str] = Counter()
    for _ in progress(range(scenario.replicates * scenario.days), "Simulating", "day"):
        if model.day == scenario.days:
            model.close()
            model = CityModel(
                scenario, replicate=len(replicates) + 1, threads=threads, population=model.population
            )
        model.step()
        if model.day == scenario.days:
            results = model.results()
            replicates += results.replicates
            seconds.update(results.seconds)
    model.close()
    return Results(scenario, replicates, dict(seconds))
