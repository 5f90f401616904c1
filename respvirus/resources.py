"""The cores, memory and disk that a run takes, and whether this machine has them."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from respvirus.city.strata import strata
from respvirus.compute.machine import cores, free_memory, require_memory
from respvirus.config.definitions import blaming
from respvirus.executor import WORKER, check_workers
from respvirus.io import InputError
from respvirus.population import Population, populate, population_key
from respvirus.scenario import Scenario

_ROW_BYTES = 55  # in a CSV file of results, without the names
# For each agent. Moscow's three infections a year take about 20 bytes each, with their illnesses and cases.
_LINE_BYTES_A_DAY, _PERSON_BYTES = 75 / 365, 5
MOST_THREADS = 256
# Work falls as agents ÷ threads, and the cost of waking them twice a day rises with their number.
AGENTS_PER_SQUARED_THREAD = 150_000
WORTH_WORKERS = 8.0  # seconds of work; starting them takes about three


def choose_threads(scenario: Scenario, wanted: int | None) -> int:
    if wanted is None:
        worker = WORKER.get()
        best = math.isqrt(scenario.sample_size // AGENTS_PER_SQUARED_THREAD)
        return max(min(worker.cores if worker else cores(), best), 1)
    if not (isinstance(wanted, int) and 1 <= wanted <= MOST_THREADS):
        raise InputError(f"threads: {wanted!r} is not allowed. Give a whole number from 1 to {MOST_THREADS}.")
    if wanted > 1 and scenario.engine == "mesa":
        raise InputError("threads: the Mesa engine runs on one thread. Leave `threads` out.")
    return wanted


def choose_workers(runs: Sequence[Scenario], wanted: int | None, threads: int | None) -> int:
    """Unless told, as many as the cores and the memory allow, if the runs are long enough to pay for them."""
    each = 200e6 + max(sum(_memory(scenario, 1)) for scenario in set(runs))
    if wanted is not None:
        workers = min(check_workers(wanted), len(runs))
        if workers > 1:
            require_memory(workers * each, f"{workers} workers", "Use fewer.")
        return workers
    seconds = sum(
        0.1 + run.days * (5e-4 + run.sample_size * (2e-6 if run.engine == "mesa" else 1e-9)) for run in runs
    )
    if seconds < WORTH_WORKERS or WORKER.get():
        return 1
    return max(min(cores() // (threads or 1), len(runs), int(free_memory() / each)), 1)


def population_for(scenario: Scenario, threads: int | None) -> Population:
    """An executor's worker builds or maps a population once, and keeps it for its next runs."""
    city, births, worker = scenario.city, scenario.parameters.value("ageing"), WORKER.get()
    if worker is None:
        return populate(city, scenario.agents, births=births, threads=threads)
    return worker.keep(
        population_key(city, scenario.sample_size, births=births),
        lambda: populate(city, scenario.agents, births=births, threads=threads or worker.cores),
    )


def _memory(scenario: Scenario, replicates: int) -> tuple[float, float]:
    """Bytes for the people and for the results. Those for each agent are a little above Moscow's."""
    city, viruses = scenario.city, len(scenario.viruses)
    people = scenario.sample_size * (3500 if scenario.engine == "mesa" else 92 + 2.5 * viruses)
    cells = (
        scenario.days
        * len(scenario.measures)
        * len(city.households.districts)
        * viruses
        * strata(city).result_group.size
    )
    return people, 4 * cells * (replicates + 2)


def check_report(scenario: Scenario) -> None:
    """A run's report holds all its replicates, though not by district."""
    each = scenario.days * (100 + len(scenario.viruses) * (60 + 8 * strata(scenario.city).result_group.size))
    with blaming(scenario.file, "days and replicates"):
        require_memory(scenario.replicates * each, "the report", "Run fewer days or replicates.")


def check_memory(scenario: Scenario, replicates: int = 1) -> None:
    city, agents = scenario.city, scenario.sample_size
    people, results = _memory(scenario, replicates)
    if results > people:
        with blaming(scenario.file, "days and replicates"):
            require_memory(people + results, "the results", "Run fewer days, replicates or districts.")
    cure = "Simulate a sample with --agents" + (
        ", or use the fast engine." if scenario.engine == "mesa" else "."
    )
    with blaming(*((scenario.file, "agents") if scenario.agents else (city.file or scenario.file, "size"))):
        require_memory(people + results, f"{agents:,} agents", cure)


def check_room(folder: Path, scenarios: Sequence[Scenario], *, line_list: bool = False) -> None:
    """Refuse, before any long work, a study whose files would fill the disk."""
    needed = sum(_bytes(scenario, alone=len(scenarios) == 1) for scenario in scenarios)
    if line_list:
        needed += sum(map(_line_list_bytes, scenarios))
    nearest = next(parent for parent in (folder, *folder.parents) if parent.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise InputError(
            f"the results would take about {needed / 1e9:,.1f} GB in '{folder}', and {free / 1e9:,.1f} GB is "
            f"free. Run fewer replicates, days or {'agents' if line_list else 'districts'}, "
            "or choose another --out."
        )


def _line_list_bytes(scenario: Scenario) -> float:
    """While several replicates' files are joined, one of them is on the disk twice."""
    copies = scenario.replicates + (scenario.replicates > 1)
    return scenario.sample_size * (_PERSON_BYTES + copies * scenario.days * _LINE_BYTES_A_DAY)


def _bytes(scenario: Scenario, *, alone: bool) -> float:
    """A comparison has weekly tables only. A scenario alone also has them by day, and by any districts."""
    city, days, viruses = scenario.city, scenario.days, len(scenario.viruses)
    districts, cells = city.households.districts, len(city.age_groups) * viruses
    row = _ROW_BYTES + len(scenario.name.encode())
    size = days / 7 * cells * row
    if alone:
        size += days * (cells + viruses) * row
    if alone and len(districts) > 1:
        size += days / 7 * cells * sum(row + len(name.encode()) for name in districts)
    return scenario.replicates * size
