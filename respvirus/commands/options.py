"""Options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from respvirus.io.errors import InputError
from respvirus.io.output import claim_for_command

_CHANGES = ("agents", "seed", "replicates", "days", "engine", "parameters")


def whole_number(least: int) -> Callable[[str], int]:
    """Takes 400000, 400_000, 400,000 and 4e5."""

    def parse(text: str) -> int:
        if re.fullmatch(r"\d+|\d{1,3}([_,]\d{3})+", text):
            number = int(re.sub("[_,]", "", text))
        elif re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", text) and float(text).is_integer():
            number = int(float(text))
        else:
            number = least - 1
        if number < least:
            raise ArgumentTypeError(f"'{text}' is not a whole number of {least} or more")
        return number

    return parse


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: the first free of results, results-2, ..."
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the results that DIR holds")


def output_path(arguments: Namespace, command: str) -> Path:
    """The folder for the results, checked now and held until the end. `command` is as in run.json."""
    output = claim_for_command(arguments.out, command, overwrite=arguments.overwrite)
    output.check(overwrite=arguments.overwrite)
    return output.path


def add_executor(parser: ArgumentParser) -> None:
    """The arguments of `open_executor`."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=whole_number(1), metavar="W", help="runs at a time (default: one for each core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_batch(parser: ArgumentParser) -> None:
    add_executor(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the finished runs in DIR")
    parser.add_argument("--xlsx", action="store_true", help="also write results.xlsx, for a spreadsheet")
    parser.add_argument("--from", type=Path, dest="from_saved", metavar="FILE", help="start from a saved run")


def batch_options(arguments: Namespace, command: str) -> dict[str, Any]:
    """As `run` and `compare` take them. The folder is claimed here, and their store judges it."""
    if arguments.resume and not arguments.out:
        raise InputError("--resume needs the folder to go on in. Add --out DIR.")
    # With --save and no --out, --overwrite speaks of the saved file alone.
    overwrite = arguments.overwrite and not getattr(arguments, "save", None)
    out = claim_for_command(arguments.out, command, overwrite=overwrite).path
    keys = ("overwrite", "resume", "from_saved", "threads", "workers", "scheduler")
    given = {"out": out} | {key: getattr(arguments, key) for key in keys}
    return given | {"xlsx": True} if arguments.xlsx else given


def add_source(parser: ArgumentParser) -> None:
    """How to read an agency's file."""
    add = parser.add_argument
    add("--format", metavar="F", help="one of `respvirus data formats`, or a TOML file (default: tidy)")
    add("--region", metavar="R", help="as the file names it")
    add("--where", action="append", metavar="COLUMN=VALUE", help="keep only such rows")
    add("--as-of", metavar="DATE", help="of a file with revisions, those known then (default: the latest)")
    add("--week-system", metavar="S", help="iso or mmwr, for a tidy table's weeks like 202405")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one that fits best)")
    add("--encoding", metavar="NAME", help="such as latin-1 (default: the format's, or UTF-8)")


def source_choices(arguments: Namespace) -> dict[str, Any]:
    where: dict[str, list[str]] = {}
    for condition in arguments.where or ():
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where: '{condition}' is not COLUMN=VALUE. Write it so.")
        where.setdefault(column, []).append(value)
    keys = ("format", "region", "as_of", "week_system", "sheet", "encoding")
    choices = {key: getattr(arguments, key) for key in keys} | {"where": where}
    return {key: value for key, value in choices.items() if value}


def add_scenario_changes(parser: ArgumentParser, *, study: bool = False) -> None:
    count = whole_number(1)
    parser.add_argument(
        "--agents", type=count, metavar="N", help="simulate a sample; counts still mean the city"
    )
    parser.add_argument("--seed", type=whole_number(0), metavar="S", help="default: 0")
    parser.add_argument(
        "--replicates",
        type=count,
        metavar="R",
        help=f"runs that differ by chance, or by their draws (default: {10 if study else 1}; 100 with draws)",
    )
    parser.add_argument("--days", type=count, metavar="D", help="default: 365")
    parser.add_argument("--engine", type=str.casefold, choices=["fast", "mesa"], help="default: fast")
    parser.add_argument("--threads", type=count, metavar="T", help="default: as many cores as help")
    several: dict[str, Any] = {"dest": "parameter_sets", "nargs": "+", "action": "extend"} if study else {}
    purpose = "a TOML file, or draws such as posterior.csv"
    if study:
        purpose += "; the study is repeated for each"
    parser.add_argument("--parameters", type=Path, metavar="FILE", help=purpose, **several)


def scenario_changes(arguments: Namespace) -> dict[str, Any]:
    """The options that were given, as keys of a scenario."""
    return {key: value for key in _CHANGES if (value := getattr(arguments, key, None)) is not None}
