"""Simulate a scenario, or a year of the built-in Moscow."""

from argparse import ArgumentParser, Namespace

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scenario", nargs="?", metavar="SCENARIO", help="a TOML file (default: the built-in Moscow)"
    )
    options.add_output(parser)
    options.add_scenario_changes(parser)


def run(arguments: Namespace) -> None:
    folder = options.output_path(arguments)

    from respvirus import runs

    results = runs.run(arguments.scenario, threads=arguments.threads, **options.scenario_changes(arguments))
    results.write(folder, overwrite=arguments.overwrite)
    city, totals = results.scenario.city, results.totals()[["infections", "cases"]].mean()
    sample = f", simulated as {results.agents:,} agents" if results.people_per_agent != 1 else ""
    mean = f", as the mean of {len(results.replicates)} replicates" if len(results.replicates) > 1 else ""
    print(
        f"{city.name}, {city.people:,} people{sample}: {totals['infections']:,.0f} infections and "
        f"{totals['cases']:,.0f} cases in {results.days} days{mean}.\nReport: {folder / 'report.html'}"
    )
