"""Learn dynamic Bayesian networks from time series."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dbn_learning.choices import LINE_SEARCHES, METHODS, NODES, SCORES, TRENDS, TYPES
from respvirus.io import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "Learn a network, and write arcs.csv, ranking.csv, model.json and report.html."
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    learn = actions.add_parser("learn", help=summary, description=summary)
    add = learn.add_argument
    add(
        "data",
        metavar="DATA",
        type=Path,
        help="a table with `sequence`, `time` and a column for each variable",
    )
    add(
        "--out",
        metavar="DIR",
        type=Path,
        help="default: the first free of results, results-2, ...",
    )
    add("--overwrite", action="store_true", help="replace the results in that folder")
    add("--threads", metavar="T", type=int, help="default: all cores")
    add("--seed", metavar="S", type=int, help="default: 0")

    add = learn.add_argument_group("the data").add_argument
    columns: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
    add("--ignore", **columns, help="leave out a column; may be repeated")
    add("--driver", **columns, dest="drivers", help="an outside variable, with no parents; may be repeated")
    add(
        "--bins",
        metavar="BINS",
        action="append",
        help="N equally full bins for every numeric column; or, repeated, COLUMN=N or COLUMN=EDGE,EDGE,... "
        "(one edge is COLUMN=EDGE, with the comma)",
    )
    add(
        "--type",
        metavar="COLUMN=TYPE",
        action="append",
        dest="types",
        help=f"{', '.join(TYPES)}; may be repeated (default: the values decide)",
    )
    add(
        "--offset",
        metavar="COLUMN=COLUMN",
        action="append",
        dest="offsets",
        help="a count, and what it is proportional to, as in flu=tests; may be repeated",
    )
    add("--season", metavar="SLICES", help="its length, or none (default: auto, for numeric data)")
    add("--trend", metavar="|".join(TRENDS), help="default: auto, for numeric data")
    add("--step", type=float, help="the time between slices, in days for dates (default: the shortest found)")

    add = learn.add_argument_group("the graph").add_argument
    arc: dict[str, Any] = {"nargs": 3, "metavar": ("PARENT", "LAG", "CHILD"), "action": "append"}
    add("--lags", metavar="L", type=int, help="how many slices back an arc may reach (default: 1)")
    add("--max-parents", metavar="N", type=int, help="default: as many as the score allows")
    add("--require", **arc, dest="required", help="an arc that must be there; may be repeated")
    add("--forbid", **arc, dest="forbidden", help="an arc that must not; '*' stands for any variable or lag")
    add("--bootstrap", metavar="N", type=int, help="replicates for the confidence in each arc")
    add("--block", metavar="N", type=int, help="resample blocks of N transitions, and not sequences")

    add = learn.add_argument_group("the method").add_argument
    add("--method", metavar="M", help=f"{', '.join(METHODS)} (default: iterated)")
    add("--score", metavar="S", dest="criterion", help=f"{', '.join(SCORES)} (default: bic)")
    add(
        "--nodes",
        metavar="|".join(NODES),
        help="for categorical variables (default: auto if iterated, else table)",
    )
    add("--no-smooth", dest="smooth", action="store_false", help="keep every numeric parent's effect linear")
    add(
        "--optimizer",
        metavar="O",
        help="bfgs (default), l-bfgs, dfp, broyden, newton, gauss-newton, steepest-descent",
    )
    add("--line-search", metavar="|".join(LINE_SEARCHES), help="the Wolfe conditions (default: weak)")
    add("--alpha", type=float, help="the level of the paper's independence tests (default: 0.05)")
    add("--prior", type=float, help="observations added to each row of a table (default: 1)")


def run(arguments: argparse.Namespace) -> None:
    from respvirus.io.output import claim_for_command, output_folder

    output = claim_for_command(arguments.out, "dbn learn", overwrite=arguments.overwrite)
    output.check(overwrite=arguments.overwrite)
    folder = output.path

    from dbn_learning.learner import ConvergenceWarning, DBNLearner
    from dbn_learning.learning.results import false_arcs_note
    from respvirus.io.provenance import write_run_json
    from respvirus.io.tables import write_table

    learner = DBNLearner()
    given = {name: value for name in learner.get_params() if (value := getattr(arguments, name)) is not None}
    for name in given.keys() & {"required", "forbidden"}:
        given[name] = [(a, int(lag) if lag.isdecimal() else lag, b) for a, lag, b in given[name]]
    if "bins" in given:
        given["bins"] = _bins(given["bins"])
    for name in given.keys() & {"types", "offsets"}:
        given[name] = _by_column(name.removesuffix("s"), given[name])
    with suppress(KeyError, ValueError):  # the learner checks a word
        given["season"] = float(given["season"])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the notes repeat them
        learner.set_params(**given).fit(arguments.data)

    from dbn_learning.report import build_report

    tables = {
        "arcs": learner.arcs_,
        "ranking": learner.ranking_,
        "confidence": learner.confidence_,
        "blankets": learner.blankets_,
    }
    with output_folder(folder, overwrite=arguments.overwrite) as staging:
        for name, table in tables.items():
            if table is not None:
                write_table(table, staging / f"{name}.csv")
        learner.model_.save(staging / "model.json")
        build_report(learner, arguments.data.name).write(staging / "report.html")
        details = {
            "data": arguments.data.resolve(),
            "seed": learner.seed,
            "options": learner.get_params() | vars(learner.settings_) | {"step": learner.model_.step},
            "networks": learner.networks_.to_dict("records"),
            "false_arcs": learner.false_arcs_,
            "optimizer": learner.effort_,
            "notes": learner.notes_,
            "seconds": learner.seconds_,
        }
        write_run_json(staging, "dbn learn", details)
    for note in learner.notes_:
        print(note, file=sys.stderr)
    print(false_arcs_note(learner.arcs_))
    *initial, transition = learner.networks_["arcs"]
    print(
        f"Learned {transition} transition arcs and {sum(initial)} initial arcs. See {folder / 'report.html'}"
    )


def _by_column(option: str, texts: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or name in values:
            raise InputError(f"--{option} {text}: give COLUMN={option.upper()}, once for each column.")
        values[name] = value
    return values


def _bins(texts: Sequence[str]) -> int | dict[str, int | list[float]]:
    if len(texts) == 1 and texts[0].isdecimal():
        return int(texts[0])
    bins: dict[str, int | list[float]] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        try:
            if not name or name in bins:
                raise ValueError
            bins[name] = int(value) if value.isdecimal() else list(map(float, value.rstrip(",").split(",")))
        except ValueError:
            raise InputError(
                f"--bins {text}: give one number for all numeric columns, or else COLUMN=N or "
                "COLUMN=EDGE,EDGE,... once for each column."
            ) from None
    return bins
