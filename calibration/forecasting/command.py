"""Forecast a season's next four weeks and its peak."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from calibration import options
from respvirus.commands.options import output_path, whole_number


def add_arguments(parser: ArgumentParser) -> None:
    count, add = whole_number(1), parser.add_argument
    options.add_scenario(parser)
    options.add_observed(parser, required=True)
    add("--until", metavar="WEEK", help="the last week to use: its number, or a date in it")
    add(
        "--past",
        action="extend",
        nargs="+",
        metavar="SEASON",
        help="earlier seasons: years of the same source, such as 2015-2018, or a file for each",
    )
    add("--parameters", type=Path, metavar="FILE", help="a TOML file, or draws such as posterior.csv")
    add("--runs", type=count, metavar="N", help="of the ensemble (default: 128)")
    add("--agents", type=count, metavar="N", help="in each (default: up to 300,000)")


def run(arguments: Namespace) -> None:
    folder, given = output_path(arguments, "forecast"), options.keywords(arguments, "until past runs")

    from calibration.forecasting.outlook import forecast
    from calibration.forecasting.report import summary

    result = forecast(out=folder, **given)
    print(*summary(result), *result.notes, sep="\n")
    print(f"Forecast: {folder / 'forecast.csv'}\nReport: {folder / 'report.html'}")
