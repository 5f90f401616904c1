"""report.html for a learned network."""

from pathlib import Path

import pandas as pd

from dbn_learning.drawing import arrange, draw_slices
from dbn_learning.learner import DBNLearner
from respvirus.io.report import Report

MAX_DRAWN = 80
"""Of a larger network, the variables with the strongest arcs between them are drawn."""

_METHODS = {
    "iterated": "iterated local search",
    "paper": "independence tests, then directions by score",
    "hill-climbing": "hill climbing",
    "fixed": "fitting the required arcs",
}


def write_report(learner: DBNLearner, source: str, path: Path) -> None:
    model, arcs, settings = learner.model_, learner.arcs_, learner.settings_
    score = settings.score.upper() if len(settings.score) == 3 else settings.score
    transition, summary = arcs[arcs["network"] == "transition"], learner.networks_.iloc[-1]
    report = Report("Dynamic Bayesian network", f"Learned from {source} by {_METHODS[settings.method]}")
    report.headline(
        {
            "Variables": len(model.variables),
            "Sequences": learner.sequences_,
            "Transitions": summary["observations"],
            "Transition arcs": len(transition),
            "Of these, direction not settled": int((~transition["settled"]).sum()),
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
    _show_network(report, learner, transition, "t")
    report.section("Initial network")
    for index in range(model.lags):
        _show_network(report, learner, arcs[arcs["slice"].eq(index).fillna(False)], f"slice {index}")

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


def _show_network(report: Report, learner: DBNLearner, arcs: pd.DataFrame, now: str) -> None:
    if arcs.empty:
        report.text(f"There are no arcs into {now if now != 't' else 'a slice'}.")
        return
    arcs = arcs.sort_values("strength", ascending=False, kind="stable")
    names = [variable.name for variable in learner.model_.variables]
    caption = f"The arcs into {now if now != 't' else 'slice t'}."
    if len(names) > MAX_DRAWN:
        between = arcs.sort_values("lag", key=lambda _: arcs["parent"] == arcs["child"], kind="stable")
        shown = list(dict.fromkeys(between[["child", "parent"]].to_numpy().ravel()))[:MAX_DRAWN]
        caption += f" Of {len(names)} variables, the {len(shown)} with the strongest arcs are drawn."
        names = sorted(shown)
    drivers = [variable.name for variable in learner.model_.variables if variable.driver]
    caption += " Drivers are shaded yellow." * bool(drivers)
    caption += " A thicker line has more confidence." * ("confidence" in arcs)
    drawn = arcs[arcs["parent"].isin(names) & arcs["child"].isin(names)]
    report.figure(draw_slices(arrange(names, drawn), drawn, now, drivers), caption)
    table = arcs.drop(columns=["network", "slice", "settled"]).fillna({"settled_by": "not settled"})
    table = table.rename(columns=lambda name: name.replace("_", " ").replace("settled", "direction"))
    _list(report, table, "arcs, strongest first")


def _list(report: Report, table: pd.DataFrame, what: str) -> None:
    if len(table) <= 25:
        report.table(table)
    else:
        report.details(f"All {len(table):,} {what}", table)
