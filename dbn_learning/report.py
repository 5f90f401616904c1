"""The report of a learned network."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from dbn_learning.data.variables import Variable
from dbn_learning.drawing import draw_one_slice, draw_slices
from dbn_learning.learner import DBNLearner
from dbn_learning.learning.results import false_arcs_note
from dbn_learning.model.network import DynamicNetwork
from dbn_learning.model.regressions import RegressionNode
from respvirus.io import InputError
from respvirus.io.report import Report

MAX_DRAWN, EXCERPT = 80, 30
"""Of a network with more variables than the first, the second is how many are drawn."""

MAX_LISTED, TOP = 25, 10
"""Likewise for a table's rows. The whole table then stays folded."""

MAX_SLICES = 4
"""The initial networks of later slices are only listed."""

MAX_BOWS = 10
"""More arcs within a slice than this get a drawing of their own."""

_METHODS = {
    "iterated": "iterated local search",
    "paper": "independence tests, then directions by score",
    "hill-climbing": "hill climbing",
    "fixed": "fitting the required arcs",
}


def build_report(learner: DBNLearner | DynamicNetwork, source: str = "a table") -> Report:
    """What was learned from `source`: the strongest arc and any warning, then drawings and tables.

    Of a network alone, such as a loaded one, it has only the transition network's drawing and the variables.
    """
    if isinstance(learner, DynamicNetwork):
        report = Report("Dynamic Bayesian network")
        _show_network(report, learner.variables, _arcs_of(learner), "a slice", "transition")
        report.table(_variables(learner))
        return report
    if not hasattr(learner, "model_"):
        raise InputError("Call `fit` before `plot`.")
    model, arcs, settings = learner.model_, learner.arcs_, learner.settings_
    score = settings.criterion.upper() if len(settings.criterion) == 3 else settings.criterion
    transition, summary = arcs[arcs["network"] == "transition"], learner.networks_.iloc[-1]
    report = Report("Dynamic Bayesian network", f"Learned from {source} by {_METHODS[settings.method]}")
    report.answer(_answer(transition))
    if failures := learner.effort_.failures.total():
        report.warning(f"{failures:,} fits did not converge, so some arcs may be missing.")
    report.headline(
        {
            "Variables": len(model.variables),
            "Sequences": learner.sequences_,
            "Transitions": summary["observations"],
            "Transition arcs": len(transition),
            "Likely to be false": f"{learner.false_arcs_:.1f}",
            "Direction not settled": int((~transition["settled"]).sum()),
        }
    )
    for note in false_arcs_note(arcs), *learner.notes_:
        report.text(note)

    report.section("Transition network")
    report.text(
        f"How each slice depends on itself and on those before. The time step is {model.step}. An arc means "
        "that the parent helps to predict the child given its other parents. It is a cause only if nothing "
        f"left out of the data drives both. Strength is the {score} score that its removal would lose."
    )
    _show_network(report, model.variables, transition, "a slice", "transition")
    if len(others := learner.ranking_[~learner.ranking_["learned"]].drop(columns="learned")):
        report.details("The strongest candidates that were left out; ranking.csv has all", others.head(TOP))
    report.section("Initial network")
    initial = arcs[arcs["network"] == "initial"]
    for index, into_slice in initial[initial["slice"] < MAX_SLICES].groupby("slice"):
        _show_network(report, model.variables, into_slice, f"slice {index}", f"slice_{index}")
    if bare := [str(index) for index in sorted(set(range(model.lags)) - set(initial["slice"]))]:
        report.text(f"There are no arcs into {'slices' if len(bare) > 1 else 'slice'} {', '.join(bare)}.")
    if len(later := initial[initial["slice"] >= MAX_SLICES]):
        report.details(f"The arcs into slice {MAX_SLICES} and later", _readable(later))

    report.section("Variables")
    _list(report, _variables(model), "variables", "variables with the most children")
    report.section("Fit")
    report.table(learner.networks_.rename(columns={"score": score}), "A higher score is better.")
    if (effort := learner.effort_).fits:
        report.text(
            f"The optimiser {settings.optimizer}, with the {settings.line_search} Wolfe conditions, made "
            f"{effort.fits:,} fits in {effort.iterations:,} iterations, and {effort.failures.total():,} did "
            "not converge."
        )
    return report


def overview(learner: DBNLearner | DynamicNetwork) -> pd.DataFrame:
    """The strongest transition arcs; of a network alone, the variables with the most children."""
    if isinstance(learner, DynamicNetwork):
        return _variables(learner).head(TOP)
    if not hasattr(learner, "model_"):
        return pd.DataFrame({"DBNLearner": ["not fitted yet"]})
    arcs = learner.arcs_.query("network == 'transition'").drop(columns="slice")
    return _readable(arcs.nlargest(TOP, "strength"))


def _answer(transition: pd.DataFrame) -> str:
    between = transition[transition["parent"] != transition["child"]]
    if between.empty:
        return "No variable was found to help to predict another."
    first = between.sort_values("strength", ascending=False, kind="stable").iloc[0]
    steps = "in the same time step" if first["lag"] == 0 else f"at a lag of {first['lag']}"
    count = "One arc joins" if len(between) == 1 else f"{len(between):,} arcs join"
    strongest = f"The strongest links “{first['parent']}” to “{first['child']}”, {steps}."
    return f"{count} one variable to another. {strongest}"


def _arcs_of(model: DynamicNetwork) -> pd.DataFrame:
    """A network does not keep its arcs' strengths, nor which directions the data settled."""
    names = [variable.name for variable in model.variables]
    rows = [
        (names[column % len(names)], column // len(names), child)
        for child, node in zip(names, model.networks[-1], strict=True)
        for column in node.parents
    ]
    return pd.DataFrame(rows, columns=["parent", "lag", "child"]).assign(settled=True)


def _variables(model: DynamicNetwork) -> pd.DataFrame:
    """Those with the most children in the transition network come first."""
    names, nodes = [variable.name for variable in model.variables], model.networks[-1]
    parents = [[divmod(column, len(names)) for column in node.parents] for node in nodes]
    smooth = [
        [effect.knots is not None for effect in node.effects]
        if isinstance(node, RegressionNode)
        else [False] * len(node.parents)
        for node in nodes
    ]
    children = Counter(v for child, family in enumerate(parents) for v in {v for _, v in family} - {child})
    table = {
        "variable": names,
        "parents": [
            ", ".join(_parent(names[v], lag, curved) for (lag, v), curved in zip(*family, strict=True))
            for family in zip(parents, smooth, strict=True)
        ],
        "children": [children[v] for v in range(len(names))],
        "node": ["driver" if v.driver else node.kind for v, node in zip(model.variables, nodes, strict=True)],
        "parameters": [node.free_parameters for node in nodes],
        "values": [_values(variable, names) for variable in model.variables],
    }
    return pd.DataFrame(table).sort_values("children", ascending=False, kind="stable")


def _parent(name: str, lag: int, smooth: bool) -> str:
    label = f"{name} (t−{lag})" if lag else name
    return f"{label} (smooth)" if smooth else label


def _values(variable: Variable, names: Sequence[str]) -> str:
    if variable.offset is not None:
        return f"count, in proportion to {names[variable.offset]}"
    return ", ".join(map(str, variable.states)) or variable.type


def _show_network(
    report: Report, variables: Sequence[Variable], arcs: pd.DataFrame, name: str, key: str
) -> None:
    """Draw the arcs into `name`, as a figure with this `key`, and list them if they have strengths."""
    if arcs.empty:
        report.text(f"There are no arcs into {name}.")
        return
    if "strength" in arcs:
        arcs = arcs.sort_values("strength", ascending=False, kind="stable").drop(columns="slice")
    names = [variable.name for variable in variables]
    drivers = [variable.name for variable in variables if variable.driver]
    caption = "Thicker arcs have more confidence." if "confidence" in arcs else ""
    if len(names) > MAX_DRAWN:
        others_first = arcs.iloc[(arcs["parent"] == arcs["child"]).argsort(kind="stable")]
        names = sorted(pd.unique(others_first[["child", "parent"]].to_numpy().ravel())[:EXCERPT])
    drawn = arcs[arcs["parent"].isin(names) & arcs["child"].isin(names)]
    if len(drawn) < len(arcs):
        report.text(
            f"Of {len(variables):,} variables, the {len(names)} with the strongest arcs to each other are "
            f"drawn, and so {len(drawn):,} of {len(arcs):,} arcs. The tables have them all."
        )
    within, across = drawn[drawn["lag"] == 0], drawn[drawn["lag"] > 0]
    if len(across) and len(within) <= MAX_BOWS:
        report.figure(draw_slices(names, drawn, drivers, f"The arcs into {name}"), caption, name=key)
    else:
        report.figure(draw_one_slice(within, drivers, f"The arcs within {name}"), caption, name=key)
        if len(across):
            title = f"The arcs into {name} from earlier slices"
            report.figure(draw_slices(names, across, drivers, title), caption, name=f"{key}_lagged")
    if "strength" in arcs:
        _list(report, _readable(arcs), "arcs", "strongest arcs")


def _readable(arcs: pd.DataFrame) -> pd.DataFrame:
    table = arcs.drop(columns=["network", "settled"]).fillna({"settled_by": "not settled"})
    if table["false_probability"].isna().all():
        table = table.drop(columns="false_probability")
    return table.rename(columns=lambda name: name.replace("_", " ").replace("settled", "direction"))


def _list(report: Report, table: pd.DataFrame, what: str, first: str) -> None:
    if len(table) <= MAX_LISTED:
        report.table(table)
    else:
        report.table(table.head(TOP), f"The {TOP} {first}")
        report.details(f"All {len(table):,} {what}", table)
