"""Compare variants with a baseline, on the same people and random numbers."""

import sys
import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from respvirus import cli
from respvirus.commands import options
from respvirus.io.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help="a scenario's TOML file")
    parser.add_argument("variants", nargs="*", metavar="VARIANT", help="each a whole scenario too")
    _add_options(parser)


def run(arguments: Namespace) -> None:
    given = _options(arguments)

    from respvirus.studies.comparison import compare

    _show(compare(arguments.baseline, *arguments.variants, **given), given["out"])


def run_study(study: Callable[..., Any], description: str | None = None) -> None:
    """Give a script this command's options. `study` takes the baseline and the keywords of `compare`."""
    parser = ArgumentParser(description=(description or "").partition("\n")[0])
    parser.add_argument("baseline", nargs="?", metavar="SCENARIO", help="default: the built-in Moscow")
    _add_options(parser)

    def work(arguments: Namespace) -> None:
        given = _options(arguments)

        from respvirus.scenario import Scenario
        from respvirus.studies.checkpoints import SavedRun

        load = SavedRun(arguments.from_saved).scenario if arguments.from_saved else Scenario.of
        baseline = load(arguments.baseline, **options.scenario_changes(arguments))
        _show(study(baseline, **given), given["out"])

    parser.set_defaults(run=work)
    sys.exit(cli.execute(parser.parse_args()))


def _add_options(parser: ArgumentParser) -> None:
    options.add_output(parser)
    options.add_scenario_changes(parser, study=True)
    parser.add_argument(
        "--sweep",
        type=_sweep,
        action="append",
        default=[],
        metavar="KEY=V1,V2",
        help="such as school_closure.threshold=0.1,0.2 or susceptibility.FluA=2,3",
    )
    parser.add_argument("--economics", metavar="FILE", help="unit costs and QALY losses, as TOML")
    options.add_batch(parser)


def _options(arguments: Namespace) -> dict[str, Any]:
    """As `compare` takes them."""
    if len(sweep := dict(arguments.sweep)) < len(arguments.sweep):
        raise InputError("--sweep names one key twice. Give all its values at once, with commas.")
    given = options.batch_options(arguments, "compare") | options.scenario_changes(arguments)
    given |= {"economics": arguments.economics} if arguments.economics else {}
    return given | {"sweep": sweep, "parameter_sets": arguments.parameter_sets or ()}


def _show(comparison: Any, out: Path) -> None:
    print(f"{comparison}\n\nReport: {out / 'report.html'}")


def _sweep(text: str) -> tuple[str, list[Any]]:
    key, _, values = text.partition("=")
    if not (key.strip() and all(words := [word.strip() for word in values.split(",")])):
        raise ArgumentTypeError(f"'{text}' is not KEY=V1,V2, such as school_closure.threshold=0.1,0.2")
    return key.strip(), list(map(_value, words))


def _value(word: str) -> Any:
    """A number or a date as TOML writes them; anything else is text."""
    number = f"0{word}" if word.startswith(".") else word
    try:
        return tomllib.loads(f"value = {number}")["value"]
    except tomllib.TOMLDecodeError:
        return word
