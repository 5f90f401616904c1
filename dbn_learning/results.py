"""What was learned, as tables and as notes for the user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dbn_learning.bootstrap import Tally, free_to_turn
from dbn_learning.equivalence import reversible
from dbn_learning.fitting import MIN_SEQUENCES, Fitting
from dbn_learning.nodes import Network
from dbn_learning.structure import Arc, Graph
from dbn_learning.variables import MISSING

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


def arcs_table(fitting: Fitting, graphs: Sequence[Graph], tally: Tally | None) -> pd.DataFrame:
    rows = []
    for index, (graph, rules) in enumerate(zip(graphs, fitting.rules, strict=True)):
        open_to_data, free = reversible(graph.parents), free_to_turn(graph.parents, rules)
        for child, (parents, strengths) in enumerate(zip(graph.parents, graph.strengths, strict=True)):
            for column, strength in zip(parents, strengths, strict=True):
                reason = None if (column, child) in free else "constraints"
                if (column, child) not in open_to_data:
                    reason = "data" if column < len(graph.parents) else "time"
                arc = index, column, child
                shares = tally.shares(arc) if tally else ()
                rows.append((*_arc(fitting, arc), bool(reason), reason, round(strength, 2), *shares))
    table = _table(rows, [*_ARC, "settled", "settled_by", "strength", *(_CONFIDENCE if tally else ())])
    return table.astype({"lag": int, "settled": bool, "strength": float})


def confidence_table(fitting: Fitting, tally: Tally) -> pd.DataFrame:
    rows = [(*_arc(fitting, arc), *tally.shares(arc)) for arc in sorted(tally.joined)]
    return _table(rows, _ARC + _CONFIDENCE)


def networks_table(fitting: Fitting, graphs: Sequence[Graph], networks: Sequence[Network]) -> pd.DataFrame:
    rows = [
        (
            *_network(fitting, index),
            len(fitting.rows[index]),
            sum(map(len, graph.parents)),
            sum(node.kind == "logit" for node in network),
            sum(node.free_parameters for node in network),
            graph.score,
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
            f"In steps of {data.step}, {gaps:,} of {len(data.codes):,} slices have no values. "
            "No transition into or out of them was counted."
        )
    if fitting.incomplete:
        missing = data.codes[data.observed] == MISSING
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
    return notes
