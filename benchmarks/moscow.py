"""Speed and memory of Moscow's year, beside Starsim and epiworld.

    uv run --group benchmark python benchmarks/moscow.py [PART...]

The parts are year, default, threads, serial, peers, command, mesa, subclass and huge; by default all run.

The year is the authors' own scenario, $RESPVIRUS_SHARED/reference/a.toml. Each figure comes from a fresh
process and an empty cache of populations. `huge` needs 14 GB of memory and 7 GB of disk.
"""

import json
import os
import statistics
import sys
import tempfile

from reference import SHARED
from timing import COMMAND, measure

SCENARIO = SHARED / "reference/a.toml"
AUTHORS_CPU_SECONDS = 480  # their Julia program, measured elsewhere; not run here
REPEATS = 3


def simulate(threads: int, runs: int, size: int | None = None, **changes: object) -> dict[str, float]:
    """The first run's population phase, the median year, and the process's peak memory."""
    code = f"""
import gc, json, respvirus as rv
scenario = rv.Scenario.load({str(SCENARIO)!r})
rv.run(scenario, agents=2000, days=7, engine={changes.get("engine", "fast")!r})
scenario = scenario.replace(city=scenario.city.replace(size={size}), **{changes})
runs = ((rv.run(scenario, seed=seed, threads={threads}).seconds, gc.collect()) for seed in range({runs}))
print(json.dumps([seconds for seconds, _ in runs]))"""
    used = measure("-c", code)
    seconds = json.loads(used.output)
    year = statistics.median(run["simulate"] for run in seconds)
    return {"population": seconds[0]["population"], "year": year, "memory": used.memory}


def show(name: str, value: str) -> None:
    print(f"{name:<52}{value}", flush=True)


def year() -> None:
    built, cached = simulate(2, 1), simulate(2, REPEATS)
    show("building Moscow", f"{built['population']:.1f} s; {cached['population']:.3f} s from the cache")
    show("peak memory, build included", f"{built['memory']:.2f} GB")
    show(
        "Moscow's year, two cores",
        f"{cached['year']:.2f} s: {AUTHORS_CPU_SECONDS / 2 / cached['year']:.0f} × the authors'",
    )


def default() -> None:
    """The default parameters give far more infections than the authors' set, so more work."""
    code = """
import respvirus as rv
results = rv.run(threads=2)
print(results.seconds["simulate"], results.totals()["infections"][0])"""
    seconds, infections = zip(
        *(map(float, measure("-c", code).output.split()) for _ in range(REPEATS)), strict=True
    )
    show(
        "the default parameters' year, two cores",
        f"{statistics.median(seconds):.2f} s, {infections[0] / 1e6:.0f} million infections",
    )


def threads() -> None:
    from respvirus.compute.machine import cores

    for count in (2**power for power in range(cores().bit_length())):
        show(f"Moscow's year, threads: {count}", f"{simulate(count, REPEATS)['year']:.2f} s")


def serial() -> None:
    """The share of one thread's year, with its starting state, that no thread could take over."""
    code = f"""
import time, respvirus as rv
from respvirus.compute.jit import Threads

shared, plain = [], Threads.map
def timed(*arguments):
    start, found = time.perf_counter(), plain(*arguments)
    shared.append(time.perf_counter() - start)
    return found

Threads.map = timed
for scenario in rv.Scenario.load({str(SCENARIO)!r}), rv.Scenario():
    population = rv.CityModel(scenario).population
    shared.clear()
    start = time.perf_counter()
    rv.CityModel(scenario, threads=1, population=population).run_model()
    print(1 - sum(shared) / (time.perf_counter() - start))"""
    for name, share in zip(("Moscow's", "the default"), measure("-c", code).output.split(), strict=True):
        show(f"serial share of {name} year", f"{float(share):.1%}")


def peers() -> None:
    from peers import epiworld_rate, starsim_rate

    programs = {
        "Starsim": starsim_rate,
        "epiworld, random network": epiworld_rate,
        "epiworld, small world": lambda: epiworld_rate(rewiring=0.05),
    }
    # In turns, since a shared machine's speed drifts.
    rounds = [
        [
            10_072_668 * 365 / simulate(1, 1)["year"],
            *(peer().agent_days_per_second for peer in programs.values()),
        ]
        for _ in range(REPEATS)
    ]
    ours, *others = map(statistics.median, zip(*rounds, strict=True))
    show("agent-days a second, one core", f"{ours / 1e6:,.0f} million")
    for name, theirs in zip(programs, others, strict=True):
        show(f"  {name}", f"{theirs / 1e6:,.1f} million: ours is {ours / theirs:.1f} ×")


def command() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fresh = {name: f"{folder}/{name}" for name in ("NUMBA_CACHE_DIR", "RESPVIRUS_CACHE", "MPLCONFIGDIR")}
        run = ["-c", COMMAND, "run", "--out", f"{folder}/out", "--overwrite"]
        first = measure(*run, **fresh)
        show("respvirus run, the very first time", f"{first.seconds:.1f} s, {first.memory:.2f} GB")
        for name, options in (
            ("respvirus run, warm", []),
            ("respvirus run --agents 100000, warm", ["--agents", "100000"]),
        ):
            seconds = statistics.median(measure(*run, *options, **fresh).seconds for _ in range(REPEATS))
            show(name, f"{seconds:.1f} s")


def mesa() -> None:
    code = """
import respvirus as rv
rv.run(city={"size": 20_000}, days=1)  # the warm-up
print(rv.run(city={"size": 20_000}, engine="mesa").seconds["simulate"])"""
    show("Mesa engine, 20,000 people, a default year", f"{float(measure('-c', code).output):.1f} s")


def subclass() -> None:
    import respvirus as rv
    from scenarios.pandemic import Pandemic

    class Lingering(rv.Virus):
        incubation, illness = rv.Period(10, 9), rv.Period(80, 400)
        load, symptomatic, immunity_days, transmissibility, susceptibility = 2.0, 0.3, 100, 0.1, 2.0

    def arriving(virus: rv.Virus, *others: str) -> rv.Scenario:
        arrival = {"virus": virus.name, "date": "2022-10-03", "people": 200, "per_day": 500}
        return rv.Scenario.load(SCENARIO, viruses=[*others, virus], introductions=[arrival])

    def nanoseconds(scenario: rv.Scenario) -> float:
        results = rv.run(scenario, threads=2)
        return 1e9 * results.seconds["simulate"] / results.totals()["infections"][0]

    scenarios = {
        "built-in viruses": rv.Scenario.load(SCENARIO),
        "the pandemic example, beside them": arriving(Pandemic(), "seasonal"),
        "the pandemic example, alone": arriving(Pandemic(protects_against={})),
        "courses of 90 days, beside them": arriving(Lingering(), "seasonal"),
    }
    rounds = [list(map(nanoseconds, scenarios.values())) for _ in range(REPEATS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, median in zip(scenarios, medians, strict=True):
        show(f"each infection: {name}", f"{median:.0f} ns: {median / medians[0]:.2f} ×")


def huge() -> None:
    moscow, large = simulate(2, REPEATS, size=10_072_669), simulate(2, 2, size=100_000_000)
    for key, name, unit in (
        ("year", "the year", "s"),
        ("population", "building", "s"),
        ("memory", "peak memory", "GB"),
    ):
        show(
            f"100 million agents: {name}",
            f"{large[key]:.1f} {unit}: {large[key] / moscow[key]:.1f} × Moscow's",
        )


if __name__ == "__main__":
    if not SCENARIO.is_file():
        print(f"Skipped: {SCENARIO} is absent. Set RESPVIRUS_SHARED.")
        sys.exit()
    parts = {
        part.__name__: part for part in (year, default, threads, serial, command, mesa, huge, peers, subclass)
    }
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {min(unknown)}. Choose from: {', '.join(parts)}.")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["RESPVIRUS_CACHE"] = cache
        # In this order: a child's peak memory starts from this process's, which the last two enlarge.
        for name, part in parts.items():
            if name in (sys.argv[1:] or parts):
                part()
