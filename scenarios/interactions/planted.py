"""Plant a cross-protection in the simulator, and see whether the network finds it and little else.

The same seasons are run with and without it. Then each virus is taken from another season.
"""

import sys
from argparse import ArgumentParser, Namespace

import pandas as pd

import respvirus as rv
from respvirus.cli import execute
from respvirus.commands import options
from respvirus.io.output import output_folder
from respvirus.io.provenance import write_run_json
from respvirus.io.tables import write_table
from scenarios.interactions import Series, learn, plant, simulate
from scenarios.interactions.network import MOST_SEASONS
from scenarios.interactions.report import add_network, begin, summary, write_tables
from scenarios.interactions.simulation import AGENTS, SEASONS, usual_scenario

SHUFFLES = 10


def false_arcs(series: Series) -> pd.DataFrame:
    """The arcs between viruses that share only the season, for several shuffles."""
    networks = (learn(series.mismatched(seed), bootstrap=0, workers=1) for seed in range(SHUFFLES))
    tables = [network.between_viruses for network in networks]
    counts = pd.DataFrame([{"possible": len(arcs), **arcs[["learned", "reported"]].sum()} for arcs in tables])
    return counts.set_axis(pd.RangeIndex(1, SHUFFLES + 1, name="shuffle")).reset_index()


def baseline(arguments: Namespace) -> rv.Scenario:
    """The study's sample and seasons apply where neither the options nor the scenario give any."""
    scenario = rv.Scenario.of(arguments.scenario) if arguments.scenario else usual_scenario()
    defaults = {
        "agents": scenario.agents or min(AGENTS, scenario.city.people),
        "replicates": scenario.replicates if scenario.replicates > 1 else SEASONS,
    }
    scenario = scenario.replace(**defaults | options.scenario_changes(arguments))
    if not (viruses := len(scenario.viruses)) <= scenario.replicates <= MOST_SEASONS:
        raise rv.InputError(f"replicates: give from {viruses}, one for each virus, to {MOST_SEASONS:,}.")
    return scenario


def main(arguments: Namespace) -> None:
    out = options.output_path(arguments, "interactions.planted")
    scenario, (parent, child) = baseline(arguments), arguments.plant
    arms = {"with": plant(scenario, parent, child, arguments.protection), "without": scenario}
    series = {name: simulate(arm, arguments.workers, arguments.scheduler) for name, arm in arms.items()}
    settings = {"bootstrap": arguments.bootstrap, "seed": scenario.seed}
    networks = {name: learn(series[name], workers=arguments.workers, **settings) for name in arms}
    shuffles = false_arcs(series["with"])
    shares = shuffles["reported"] / shuffles["possible"]
    null = f"{shares.mean():.1%} on average, and {shares.max():.1%} at worst"

    planted = f"Planted: {parent} protects against {child} by {arguments.protection:.0%}"
    print(f"{planted}.\n")
    report = begin(f"{planted} · {scenario.sample_size:,} agents", networks["with"])
    report.text(
        "In the simulator nobody can catch a second virus while carrying one, or for some days after. So "
        "each virus hinders every other a little, and some of those arcs may show, plant or no plant."
    )
    for name, network in networks.items():
        report.section(f"{name.title()} the plant")
        add_network(report, network)
        print(f"{name.title()} the plant: {summary(network)}\n")
    report.section("Mismatched seasons")
    report.text(
        "Here each virus's series comes from a different replicate of the planted run, so every arc between "
        f"viruses is false. Of those possible, the share reported is {null}."
    )
    report.table(shuffles, "Arcs between viruses: in the learned network, and left after the test")
    with output_folder(out, overwrite=arguments.overwrite) as staging:
        for name, network in networks.items():
            write_tables(network, staging / name)
        write_table(shuffles, staging / "mismatched.csv")
        report.write(staging / "report.html")
        write_run_json(staging, "interactions.planted", settings | {"scenario": arms["with"].describe()})
    print(f"False arcs with mismatched seasons: {null}.\nReport: {out / 'report.html'}")


if __name__ == "__main__":
    parser = ArgumentParser("python -m scenarios.interactions.planted", description=__doc__)
    add, count = parser.add_argument, options.whole_number(1)
    add("scenario", nargs="?", metavar="SCENARIO", help="default: Moscow, under the paper's model")
    add("--plant", nargs=2, default=["RV", "FluA"], metavar=("A", "B"), help="A against B (default: RV FluA)")
    add("--protection", type=float, default=0.8, metavar="P", help="from 0 to 1 (default: 0.8)")
    add("--replicates", type=count, metavar="R", help=f"seasons (default: {SEASONS})")
    add("--agents", type=count, metavar="N", help=f"default: {AGENTS:,}")
    add("--bootstrap", type=count, default=100, metavar="N", help="default: 100")
    add("--seed", type=options.whole_number(0), metavar="S", help="default: 0")
    options.add_executor(parser)
    options.add_output(parser)
    parser.set_defaults(run=main)
    sys.exit(execute(parser.parse_args()))
