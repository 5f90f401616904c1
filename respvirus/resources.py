"""The cores and memory that a run takes, and whether this machine has them."""

from respvirus.definitions import blaming
from respvirus.executor import WORKER
from respvirus.history import MEASURES, strata
from respvirus.io import InputError
from respvirus.machine import cores, require_memory
from respvirus.population import Population, populate, population_key
from respvirus.scenario import Scenario

MOST_THREADS = 256
AGENTS_PER_THREAD = 250_000  # with fewer, waking a thread twice a day costs more than it saves


def choose_threads(scenario: Scenario, wanted: int | None) -> int:
    if wanted is None:
        worker = WORKER.get()
        return max(min(worker.cores if worker else cores(), scenario.sample_size // AGENTS_PER_THREAD), 1)
    if not (isinstance(wanted, int) and 1 <= wanted <= MOST_THREADS):
        raise InputError(f"threads: {wanted!r} is not allowed. Give a whole number from 1 to {MOST_THREADS}.")
    if wanted > 1 and scenario.engine == "mesa":
        raise InputError("threads: the Mesa engine runs on one thread. Leave `threads` out.")
    return wanted


def population_for(scenario: Scenario, threads: int | None) -> Population:
    """An executor's worker builds or maps a population once, and keeps it for its next runs."""
    city, worker = scenario.city, WORKER.get()
    if worker is None:
        return populate(city, scenario.agents, threads=threads)
    return worker.keep(
        population_key(city, scenario.sample_size),
        lambda: populate(city, scenario.agents, threads=threads or worker.cores),
    )


def check_memory(scenario: Scenario, replicates: int = 1) -> None:
    """Bytes for each agent are a little above those measured for Moscow."""
    city, viruses, agents = scenario.city, len(scenario.viruses), scenario.sample_size
    people = agents * (3500 if scenario.engine == "mesa" else 90 + 2.5 * viruses)
    cells = scenario.days * len(MEASURES) * len(city.households.districts) * viruses * strata(city)[1].size
    results = 4 * cells * (replicates + 2)
    if results > people:
        with blaming(scenario.file, "days and replicates"):
            require_memory(people + results, "the results", "Run fewer days, replicates or districts.")
    cure = "Simulate a sample with --agents" + (
        ", or use the fast engine." if scenario.engine == "mesa" else "."
    )
    with blaming(*((scenario.file, "agents") if scenario.agents else (city.file or scenario.file, "size"))):
        require_memory(people + results, f"{agents:,} agents", cure)
