"""What the hospital, a frail group, tracing and overlapping campaigns cost, and Covasim's time.

    python benchmarks/health.py [--agents N] [--repeats R] [PART...]

Every time is the CPU time of one thread, for the days alone, and the least of the repeats. Covasim needs the
`benchmark` dependency group.
"""

import datetime as dt
import time
from argparse import ArgumentParser

import respvirus as rv
from scenarios import pandemic_response as pandemic

PEER_AGENTS = 100_000
DEFAULT = {"base": "default"}


def year(scenario):
    """Its seconds, and its results."""
    model = rv.CityModel(scenario, threads=1)
    start = time.process_time()
    model.run_model()
    seconds, results = time.process_time() - start, model.results()
    model.close()
    return seconds, results


def side_by_side(baseline, variants, repeats):
    """The arms take turns, so that other load falls on all. Returns the last one's seconds and results."""
    arms = {"baseline": baseline, **{name: baseline.replace(**own) for name, own in variants.items()}}
    for arm in arms.values():
        year(
            arm.replace(agents=min(arm.sample_size, 30_000), days=90, interventions=arm.interventions[:2])
        )  # compiles
    runs = [{name: year(arm) for name, arm in arms.items()} for _ in range(repeats)]
    least = {name: min(run[name][0] for run in runs) for name in arms}
    for name, seconds in least.items():
        results = runs[0][name][1]
        print(
            f"  {name}: {seconds:.2f} s, {seconds / least['baseline']:.2f} of the baseline; "
            f"{results.totals()['infections'].item():,.0f} infections among {results.agents:,} agents",
            flush=True,
        )
    return seconds, results


def hospital(agents, repeats):
    baseline = rv.Scenario(parameters=DEFAULT, agents=agents)
    names = [virus.name for virus in baseline.viruses]
    risks = {
        "admission": {"0-4": 0.005, "5-64": 0.002, "65+": 0.03},
        "death": {"0-64": 5e-5, "65+": 0.003},
        "icu": 0.15,
    }
    outcomes = {"per": "symptomatic", **{key: dict.fromkeys(names, own) for key, own in risks.items()}}
    frail = {"frail": {"prevalence": {"65+": 0.02}, "susceptibility": 10}}
    side_by_side(
        baseline, {"hospital": {"outcomes": outcomes}, "frail group": {"risk_groups": frail}}, repeats
    )


def tracing(agents, repeats):
    baseline = pandemic.outbreak(rv.Scenario(parameters=DEFAULT, agents=agents))
    entries = [pandemic.TESTING, pandemic.TRACING]
    seconds, results = side_by_side(baseline, {"testing and tracing": {"interventions": entries}}, repeats)
    print(f"  {results.costs()['quarantines'].item():,.0f} quarantines")
    theirs = min(covasim_seconds(PEER_AGENTS, results.days) for _ in range(repeats))
    print(f"  {theirs / PEER_AGENTS / (seconds / results.agents):.0f} times Covasim's speed for each agent")


def covasim_seconds(agents, days):
    """The same study: homes, schools, work and a community; severe illness; the same tests and tracing."""
    import covasim as cv

    def build(agents, days):
        testing = cv.test_prob(symp_prob=pandemic.TESTING.symptomatic, test_delay=pandemic.TESTING.delay)
        shares = {
            "h": pandemic.TRACING.share,
            "s": pandemic.TRACING.share,
            "w": pandemic.TRACING.share,
            "c": 0,
        }
        trace = cv.contact_tracing(trace_probs=shares, trace_time=pandemic.TRACING.delay, quar_period=10)
        keys = {
            "pop_size": agents,
            "pop_type": "hybrid",
            "pop_infected": max(agents // 10_000, 5),
            "n_days": days,
        }
        sim = cv.Sim(**keys, beta=0.02, use_waning=False, interventions=[testing, trace], verbose=0)
        sim.initialize()
        return sim

    build(5000, 60).run()
    sim = build(agents, days)
    start = time.process_time()
    sim.run()
    seconds, total = time.process_time() - start, sim.results["cum_infections"][-1]
    print(f"  Covasim {cv.__version__}: {seconds:.2f} s; {total:,.0f} infections among {agents:,} agents")
    return seconds


def campaigns(_, repeats):
    town = rv.Scenario(city={"size": 3000}, parameters="abm-ari")

    def overlapping(count):
        keys = {"coverage": 0.5, "efficacy": {"FluA": {"infection": 0.1}}, "half_life": 100}
        starts = (town.date(day) for day in range(count))
        return [rv.Vaccination(start=start, end=start + dt.timedelta(60), **keys) for start in starts]

    side_by_side(town, {f"{n} campaigns": {"interventions": overlapping(n)} for n in (10, 100, 200)}, repeats)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hospital, tracing, campaigns)}
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--agents", type=int)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(name)
        parts[name](arguments.agents, arguments.repeats)
