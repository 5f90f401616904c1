"""Models unrolled over some slices, as pgmpy networks and as BIF.

pgmpy's own DynamicBayesianNetwork is not used: it has no lags beyond one, forces one graph on both slices,
and its inference can be wrong without warning. Nor is its BIFWriter, whose time is quadratic in the nodes.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product, starmap
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dbn_learning.data.variables import State, Variable
from dbn_learning.model.nodes import MAX_TABLE, Network, TableNode
from dbn_learning.model.regressions import GaussianNode
from respvirus.io import InputError

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

MAX_NODES, MAX_ALL_CELLS = 100_000, 20_000_000
"""Of an unrolled network, and of all its tables together."""

type Slice = tuple[Network, np.ndarray]
"""A slice's network, and the calendar's terms at its time."""

type Family = dict[str, list[State]]
"""The states of a node, and then of each of its parents."""

_OWN_METHODS = "Use the model's own `sample`, `filter` and `forecast`"
_KEYWORDS = ("default", "discrete", "network", "probability", "property", "table", "type", "variable")


def to_pgmpy(
    variables: Sequence[Variable], slices: Sequence[Slice]
) -> "DiscreteBayesianNetwork | LinearGaussianBayesianNetwork":
    """One network with a node `name_t` for each variable in each slice t."""
    _check_nodes(variables, slices)
    if any(variable.numeric for variable in variables):
        return _linear_gaussian(variables, slices)
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    for family, table in _tables(variables, slices):
        (name, *parents), (states, *sizes) = family, map(len, family.values())
        model.add_node(name)
        model.add_edges_from([(parent, name) for parent in parents])
        # add_cpds looks through all the tables so far, which is slow over many slices.
        model.cpds.append(TabularCPD(name, states, table.T, parents, sizes, state_names=family))
    return model


def transition_roots(variables: Sequence[Variable]) -> Network:
    """Nodes with no parents, which are uniform or standard normal."""
    return [
        GaussianNode((), v, len(variables), np.zeros(1), np.zeros((0, 1)), (), 1.0)
        if v.numeric
        else TableNode((), np.full(len(v.states), 1 / len(v.states)))
        for v in variables
    ]


def _linear_gaussian(
    variables: Sequence[Variable], slices: Sequence[Slice]
) -> "LinearGaussianBayesianNetwork":
    limit = "pgmpy holds networks that are all categorical, or all continuous and linear"
    for variable in (v for v in variables if v.type != "continuous"):
        raise InputError(
            f"{limit}, and the type of '{variable.name}' is {variable.type}. {_OWN_METHODS}, or learn it "
            "again with `bins` or other `types`."
        )
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    model = LinearGaussianBayesianNetwork()
    for t, (network, calendar) in enumerate(slices):
        for child, node in enumerate(network):
            assert isinstance(node, GaussianNode)
            if any(effect.knots is not None for effect in node.effects):
                raise InputError(
                    f"{limit}, and '{node.variable.name}' has a smooth effect. {_OWN_METHODS}, or learn it "
                    "again with smooth=False."
                )
            name, *parents = _names(variables, t, (child, *node.parents))
            intercept = node.predictor([0.0] * len(parents), calendar).item()
            slopes = [effect.coefficients.item() for effect in node.effects]
            model.add_node(name)
            model.add_edges_from([(parent, name) for parent in parents])
            model.cpds.append(LinearGaussianCPD(name, [intercept, *slopes], node.spread, parents))
    return model


def write_bif(path: Path, variables: Sequence[Variable], slices: Sequence[Slice]) -> None:
    """Write a categorical network in the Bayesian Interchange Format."""
    for variable in (v for v in variables if v.numeric):
        raise InputError(
            f"BIF holds only categorical variables, and the type of '{variable.name}' is {variable.type}. "
            "Use `save`, or learn the model again with `bins`."
        )
    _check_nodes(variables, slices)
    names = _words((variable.name for variable in variables), integers=False)
    plain = [
        replace(v, name=name, states=_words(v.states, integers=True))
        for v, name in zip(variables, names, strict=True)
    ]
    nodes, tables = [], []
    for family, table in starmap(_two_states_or_more, _tables(plain, slices)):
        (name, *parents), (states, *given) = family, family.values()
        nodes.append(f"variable {name} {{\n  type discrete [ {len(states)} ] {{ {_listed(states)} }};\n}}\n")
        heads = (f"( {_listed(row)} )" for row in product(*given)) if parents else ["table"]
        rows = "".join(f"  {head} {_listed(row)};\n" for head, row in zip(heads, table.tolist(), strict=True))
        members = f"{name} | {_listed(parents)}" if parents else name
        tables.append(f"probability ( {members} ) {{\n{rows}}}\n")
    path.write_text("".join(["network unknown {\n}\n", *nodes, *tables]), encoding="ascii")


def _two_states_or_more(family: Family, table: np.ndarray) -> tuple[Family, np.ndarray]:
    """Strict readers refuse a variable with one state, so it gets a second that never occurs."""
    states, *sizes = map(len, family.values())
    rows = np.broadcast_to(table.reshape(*sizes, states), [*(max(size, 2) for size in sizes), states])
    padded = {name: own if len(own) > 1 else [*own, f"not_{own[0]}"] for name, own in family.items()}
    return padded, np.pad(rows.reshape(-1, states), [(0, 0), (0, int(states == 1))])


def _names(variables: Sequence[Variable], t: int, columns: Sequence[int]) -> list[str]:
    return [f"{variables[c % len(variables)].name}_{t - c // len(variables)}" for c in columns]


def _tables(variables: Sequence[Variable], slices: Sequence[Slice]) -> Iterator[tuple[Family, np.ndarray]]:
    """Each node's family and its table, which has a row for each combination of its parents' states."""
    _check_cells(variables, slices)
    for t, (network, calendar) in enumerate(slices):
        for child, node in enumerate(network):
            columns = (child, *node.parents)
            members = [list(variables[column % len(variables)].states) for column in columns]
            states, *sizes = map(len, members)
            table = node.probabilities(np.ix_(*map(range, sizes)), calendar)
            yield dict(zip(_names(variables, t, columns), members, strict=True)), table.reshape(-1, states)


def _check_nodes(variables: Sequence[Variable], slices: Sequence[Slice]) -> None:
    if (nodes := len(variables) * len(slices)) > MAX_NODES:
        raise InputError(
            f"The unrolled network would have {nodes:,} nodes, and the limit is {MAX_NODES:,}. "
            f"Ask for {MAX_NODES // len(variables):,} slices or fewer."
        )


def _check_cells(variables: Sequence[Variable], slices: Sequence[Slice]) -> None:
    cure = f"{_OWN_METHODS}, or learn it again with a lower `max_parents`."
    total = 0
    for network, _ in slices:
        for child, node in enumerate(network):
            cells = prod(len(variables[column % len(variables)].states) for column in (child, *node.parents))
            total += cells
            if cells > MAX_TABLE:
                raise InputError(
                    f"The logit node '{variables[child].name}' would need a table of {cells:,} cells, "
                    f"and the limit is {MAX_TABLE:,}. {cure}"
                )
    if total > MAX_ALL_CELLS:
        raise InputError(
            f"The tables of {len(slices):,} slices would have {total:,} cells, and the limit is "
            f"{MAX_ALL_CELLS:,}. Ask for fewer slices. {cure}"
        )


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _words(labels: Iterable[object], *, integers: bool) -> tuple[str, ...]:
    """Distinct words that strict readers accept: ASCII, from a letter on. States may also be `integers`."""
    words: dict[str, None] = {}
    for label in labels:
        text = re.sub(r"(?<![\w.])-(?=\.?\d)", "minus_", unicodedata.normalize("NFKD", str(label)))
        for sign, name in (("<", "lt_"), (">", "gt_"), ("+", "_plus")):
            text = text.replace(sign, name)
        letters = (c for c in text if not unicodedata.combining(c))
        word = re.sub(r"[^\w.]", "_", "".join(letters))
        word = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in word)
        if not word[:1].isalpha() and not (integers and re.fullmatch(r"0|[1-9]\d{0,8}", word)):
            word = f"x{word}"
        while word in words or word in _KEYWORDS:
            word = f"x{word}" if word.isdecimal() else f"{word}_"
        words[word] = None
    return tuple(words)
