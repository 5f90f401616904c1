"""Simulate a scenario, or a year of the built-in Moscow."""

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scenario", nargs="?", metavar="SCENARIO", help="a TOML file (default: the built-in Moscow)"
    )
    options.add_output(parser)
    options.add_scenario_changes(parser)
    options.add_batch(parser)
    parser.add_argument(
        "--line-list", action="store_true", help="also write a row for each infection, to infections.parquet"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the run's state, for --from")
    parser.add_argument("--save-on", metavar="DATE", help="the state of that morning (default: of the end)")


def run(arguments: Namespace) -> None:
    given = options.batch_options(arguments, "run") | options.scenario_changes(arguments)

    from respvirus.reports.inputs import sample_bias
    from respvirus.reports.run import describe_draws
    from respvirus.studies import runs

    given |= {"line_list": arguments.line_list, "save": arguments.save, "save_on": arguments.save_on}
    results = runs.run(arguments.scenario, **given)
    city, totals = results.scenario.city, results.totals()[["infections", "cases"]].mean()
    sample = f", simulated as {results.agents:,} agents" if results.people_per_agent != 1 else ""
    mean = f", as the mean of {len(results.replicates)} replicates" if len(results.replicates) > 1 else ""
    print(
        f"{city.name}, {city.people:,} people{sample}: {totals['infections']:,.0f} infections and "
        f"{totals['cases']:,.0f} cases in {results.days} days{mean}."
    )
    if bias := sample_bias(results.scenario):
        print(textwrap.fill(bias, 110))
    if results.drawn:
        print(textwrap.fill(describe_draws(results), 110))
    if arguments.line_list:
        each = f", a row for each agent ({results.people_per_agent:,.4g} people)" if sample else ""
        print(f"Line list: {given['out'] / 'infections.parquet'}{each}")
    print(f"Report: {given['out'] / 'report.html'}")
