"""report.html for a learned network."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dbn_learning.drawing import draw_one_slice, draw_slices
from dbn_learning.learner import DBNLearner
from dbn_learning.variables import Variable
from respvirus.io.report import Report

MAX_DRAWN = 80
"""Of a larger network, the variables with the strongest arcs between them are drawn."""

MAX_BOWS = 10
"""More arcs within a slice than this get a drawing of their own."""

_METHODS = {
    "iterated": "iterated local search",
    "paper": "independence tests, then directions by score",
    "hill-climbing": "hill climbing",
    "fixed": "fitting the required arcs",
}


def write_report(learner: DBNLearner, source: str, path: Path) -> None:
    model, arcs, settings = learner.model_, learner.arcs_, learner.settings_
    score = settings.criterion.upper() if len(settings.criterion) == 3 else settings.criterion
    transition, summary = arcs[arcs["network"] == "transition"], learner.networks_.iloc[-1]
    report = Report("Dynamic Bayesian network", f"Learned from {source} by {_METHODS[settings.method]}")
    report.headline(
        {
            "Variables": len(model.variables),
            "Sequences": learner.sequences_,
            "Transitions": summary["observations"],
            "Transition arcs": len(transition),
            "Direction not settled": int((~transition["settled"]).sum()),
        }
    )
    for note in learner.notes_:
        report.text(note)

    report.section("Transition network")
    report.text(
        f"How each slice depends on itself and on those before. The time step is {model.step}. An arc means "
        "that the parent helps to predict the child given its other parents. It is a cause only if nothing "
        f"left out of the data drives both. Strength is the {score} score that its removal would lose."
    )
    _show_network(report, model.variables, transition, "a slice")
    report.section("Initial network")
    for index in range(model.lags):
        _show_network(report, model.variables, arcs[arcs["slice"].eq(index).fillna(False)], f"slice {index}")

    report.section("Variables")
    kinds = [
        "driver" if v.driver else n.kind for v, n in zip(model.variables, model.networks[-1], strict=True)
    ]
    variables = {
        "variable": [variable.name for variable in model.variables],
        "transition node": kinds,
        "parameters": [node.free_parameters for node in model.networks[-1]],
        "states": [", ".join(map(str, variable.states)) for variable in model.variables],
    }
    _list(report, pd.DataFrame(variables), "variables")
    report.section("Fit")
    report.table(learner.networks_.rename(columns={"score": score}), "A higher score is better.")
    if (effort := learner.effort_).fits:
        report.text(
            f"The optimiser {settings.optimizer}, with the {settings.line_search} Wolfe conditions, made "
            f"{effort.fits:,} fits in {effort.iterations:,} iterations, and {effort.failures.total():,} did "
            "not converge."
        )
    report.write(path)


def _show_network(report: Report, variables: Sequence[Variable], arcs: pd.DataFrame, name: str) -> None:
    if arcs.empty:
        report.text(f"There are no arcs into {name}.")
        return
    arcs = arcs.sort_values("strength", ascending=False, kind="stable")
    names = [variable.name for variable in variables]
    drivers = [variable.name for variable in variables if variable.driver]
    key = " Drivers are yellow." * bool(drivers) + " Thicker arcs have more confidence." * (
        "confidence" in arcs
    )
    if len(names) > MAX_DRAWN:
        others_first = arcs.iloc[(arcs["parent"] == arcs["child"]).argsort(kind="stable")]
        names = sorted(pd.unique(others_first[["child", "parent"]].to_numpy().ravel())[:MAX_DRAWN])
        key += f" Of {len(variables)} variables, the {len(names)} with the strongest arcs are drawn."
    drawn = arcs[arcs["parent"].isin(names) & arcs["child"].isin(names)]
    within, across = drawn[drawn["lag"] == 0], drawn[drawn["lag"] > 0]
    if len(across) and len(within) <= MAX_BOWS:
        report.figure(draw_slices(names, drawn, drivers), f"The arcs into {name}.{key}")
    else:
        report.figure(draw_one_slice(within, drivers), f"The arcs within {name}.{key}")
        if len(across):
            report.figure(
                draw_slices(names, across, drivers), f"The arcs into {name} from earlier slices.{key}"
            )
    table = arcs.drop(columns=["network", "slice", "settled"]).fillna({"settled_by": "not settled"})
    table = table.rename(columns=lambda name: name.replace("_", " ").replace("settled", "direction"))
    _list(report, table, "arcs, strongest first")


def _list(report: Report, table: pd.DataFrame, what: str) -> None:
    if len(table) <= 25:
        report.table(table)
    else:
        report.details(f"All {len(table):,} {what}", table)
