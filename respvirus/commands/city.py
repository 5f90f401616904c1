"""Check a city, and draw its synthetic population beside its inputs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("city", nargs="?", type=Path, metavar="CITY", help="a city or scenario file (default: Moscow)")
    options.add_output(parser)
    add("--agents", type=options.whole_number(1), metavar="N", help="the sample (default: up to 500,000)")


def run(arguments: Namespace) -> None:
    folder = options.output_path(arguments, "city")

    from respvirus.reports.city import check_city

    print(*check_city(arguments.city, folder, arguments.agents, overwrite=arguments.overwrite), sep="\n")
    print(f"Report: {folder / 'report.html'}")
