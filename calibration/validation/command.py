"""Put a scenario beside published evidence on attack rates, settings and contacts."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scenario", nargs="?", metavar="SCENARIO", help="a TOML file (default: the built-in Moscow)")
    options.add_output(parser)
    add("--parameters", type=Path, metavar="FILE", help="a TOML file, or abm-ari for the paper's model")
    add("--agents", type=options.whole_number(1), metavar="N", help="simulate a sample (default: everyone)")
    add("--seed", type=options.whole_number(0), metavar="S", help="default: 0")


def run(arguments: Namespace) -> None:
    folder = options.output_path(arguments, "validate")

    from calibration.validation.analysis import validate
    from calibration.validation.report import overview, verdict

    validation = validate(arguments.scenario, **options.scenario_changes(arguments))
    validation.write(folder, overwrite=arguments.overwrite)
    print(overview(validation).to_string(index=False), verdict(validation), sep="\n\n")
    print(f"Report: {folder / 'report.html'}")
