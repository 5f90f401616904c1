"""What was learned, as tables and as notes for the user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dbn_learning.choices import TYPES
from dbn_learning.data.columns import FEW_NUMBERS
from dbn_learning.data.copies import find_copies
from dbn_learning.data.variables import Variable, is_missing
from dbn_learning.graphs.equivalence import reversible
from dbn_learning.learning.bootstrap import Tally, free_to_turn
from dbn_learning.learning.fitting import MIN_SEQUENCES, Fitting
from dbn_learning.learning.methods import Arc, Graph
from dbn_learning.learning.ranking import Ranking
from dbn_learning.model.nodes import Network

_NETWORK = ["network", "slice"]
_ARC = [*_NETWORK, "parent", "lag", "child"]
_CONFIDENCE = ["confidence", "direction_confidence"]


def _table(rows: Sequence[Sequence[Any]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).astype({"slice": "Int64"})


def _network(fitting: Fitting, index: int) -> tuple[str, int | None]:
    return ("transition", None) if index == len(fitting.rows) - 1 else ("initial", index)


def _arc(fitting: Fitting, arc: Arc) -> tuple[Any, ...]:
    (index, column, child), variables = arc, fitting.data.variables
    lag, parent = divmod(column, len(variables))
    return *_network(fitting, index), variables[parent].name, lag, variables[child].name


def arcs_table(
    fitting: Fitting, graphs: Sequence[Graph], ranking: Ranking, tally: Tally | None
) -> pd.DataFrame:
    """A row for each arc of each network."""
    rows = []
    for index, (graph, rules) in enumerate(zip(graphs, fitting.rules, strict=True)):
        open_to_data, free = reversible(graph.parents), free_to_turn(graph.parents, rules)
        for child, parents in enumerate(graph.parents):
            for column, strength in zip(parents, graph.strengths(child), strict=True):
                reason = None if (column, child) in free else "constraints"
                if (column, child) not in open_to_data:
                    reason = "data" if column < len(graph.parents) else "time"
                arc = index, column, child
                false = (
                    ranking.false_probabilities.get((child, column), np.nan)
                    if graph is graphs[-1]
                    else np.nan
                )
                shares = tally.shares(arc) if tally else ()
                rows.append(
                    (*_arc(fitting, arc), bool(reason), reason, round(strength, 2), round(false, 4), *shares)
                )
    table = _table(
        rows,
        [*_ARC, "settled", "settled_by", "strength", "false_probability", *(_CONFIDENCE if tally else ())],
    )
    return table.astype({"lag": int, "settled": bool, "strength": float, "false_probability": float})


def ranking_table(fitting: Fitting, graph: Graph, ranking: Ranking) -> pd.DataFrame:
    """A row for each arc that the transition network may have, the strongest first."""
    names, scores = (
        pd.Index([variable.name for variable in fitting.data.variables]),
        ranking.log_odds.round(4),
    )
    learned = np.zeros(scores.shape, bool)
    for child, parents in enumerate(graph.parents):
        learned[child, list(parents)] = True
    order = np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    children, lags, ends = np.unravel_index(order, (len(names), len(fitting.rows), len(names)))
    arcs = {"parent": names.take(ends), "lag": lags, "child": names.take(children)}
    return pd.DataFrame(arcs | {"score": scores.take(order), "learned": learned.take(order)})


def confidence_table(fitting: Fitting, tally: Tally) -> pd.DataFrame:
    rows = [(*_arc(fitting, arc), *tally.shares(arc)) for arc in sorted(tally.joined)]
    return _table(rows, _ARC + _CONFIDENCE)


def networks_table(fitting: Fitting, graphs: Sequence[Graph], networks: Sequence[Network]) -> pd.DataFrame:
    rows = [
        (
            *_network(fitting, index),
            len(fitting.rows[index]),
            sum(map(len, graph.parents)),
            sum(node.kind in ("logit", "softmax") for node in network),
            sum(node.free_parameters for node in network),
            sum(family.score for family in graph.families),
            graph.moves,
        )
        for index, (graph, network) in enumerate(zip(graphs, networks, strict=True))
    ]
    return _table(rows, [*_NETWORK, "observations", "arcs", "logits", "parameters", "score", "moves"])


def blankets_table(fitting: Fitting, graphs: Sequence[Graph]) -> pd.DataFrame:
    rows = [
        _arc(fitting, (index, column, node))
        for index, graph in enumerate(graphs)
        if graph.blankets is not None
        for node, column in np.argwhere(graph.blankets).tolist()
    ]
    return _table(rows, [*_NETWORK, "member", "lag", "variable"])[[*_NETWORK, "variable", "member", "lag"]]


def data_notes(fitting: Fitting) -> list[str]:
    """What was done with the data that the user might not expect."""
    data, notes = fitting.data, []
    if gaps := np.count_nonzero(~data.observed):
        notes.append(
            f"In steps of {data.step}, {gaps:,} of {len(data.values):,} slices have no values. "
            "No transition into or out of them was counted."
        )
    if fitting.incomplete:
        missing = is_missing(data.values)[data.observed]
        worst = data.variables[missing.sum(0).argmax()].name
        notes.append(
            f"{missing.sum():,} of {missing.size:,} values are missing, most often in '{worst}'. They were "
            "filled in by structural EM, which assumes that they are missing at random. Scores and "
            "strengths are those of the completed data, and so too high."
        )
    if (fewest := min(map(len, fitting.rows[:-1]))) < MIN_SEQUENCES:
        notes.append(
            f"Learning the arcs of an initial slice takes {MIN_SEQUENCES} sequences, and the data have "
            f"{fewest}. Only required arcs were put there."
        )
    if constant := [f"'{variable.name}'" for variable in data.variables if len(variable.states) == 1]:
        notes.append(
            f"These have only one value, so nothing can be learned of them: {', '.join(constant)}. "
            "A blank counts as missing, not as a second value."
        )
    for names in find_copies(data):
        notes.append(
            f"{_listed(names)} are copies of each other, so an arc may have taken any of them. "
            "Name all but one in `ignore`."
        )
    if data.numeric:
        by_type = {kind: [v.name for v in data.variables if v.type == kind] for kind in TYPES}
        read = "; ".join(f"{_listed(names)} as {kind}" for kind, names in by_type.items() if names)
        notes.append(f"Columns were read by type: {read}. Set `types` to change that.")
    elif amounts := [v.name for v in data.variables if _could_be_count(v)]:
        notes.append(
            f"Each number in {_listed(amounts)} was taken as a state of its own. If these are counts or "
            "measurements, say so in `types`, and far fewer rows will show their arcs."
        )
    if fitting.calendar:
        notes.append(
            f"The arcs are those left once {fitting.calendar} had been taken out of every series. "
            "Set `season` and `trend` to change that."
        )
    return notes


def _could_be_count(variable: Variable) -> bool:
    return len(variable.states) > FEW_NUMBERS and not isinstance(variable.states[0], str)


def _listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(f"'{name}'" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def false_arcs_note(arcs: pd.DataFrame) -> str:
    """How many of the transition arcs between different variables are likely to be false."""
    between = arcs.loc[arcs["parent"] != arcs["child"], "false_probability"].dropna()
    if between.empty:
        return "No arc between different variables was learned for the transition."
    return (
        f"Of {len(between):,} transition arcs learned between different variables, about {between.sum():.1f} "
        f"({between.mean():.0%}) are likely to be false. Hidden causes and noisy measurements add more."
    )
