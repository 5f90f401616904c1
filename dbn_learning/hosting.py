"""Models as pgmpy networks, and as BIF.

pgmpy's own DynamicBayesianNetwork is not used: it has no lags beyond one, forces one graph on both slices,
and its inference can be wrong without warning.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

from dbn_learning.counting import MAX_TABLE
from dbn_learning.nodes import Network
from dbn_learning.variables import Variable
from respvirus.io import InputError


def host(variables: Sequence[Variable], slices: Mapping[int, Network]) -> DiscreteBayesianNetwork:
    """One network with a node `name_t` for each variable in each slice t."""
    model = DiscreteBayesianNetwork()
    for t, network in slices.items():
        for child, node in enumerate(network):
            places = (divmod(column, len(variables)) for column in (child, *node.parents))
            family = {f"{variables[v].name}_{t - lag}": list(variables[v].states) for lag, v in places}
            (name, *parents), (states, *sizes) = family, map(len, family.values())
            if states * prod(sizes) > MAX_TABLE:
                raise InputError(
                    f"The logit node '{variables[child].name}' would need a table of "
                    f"{states * prod(sizes):,} cells, and the limit is {MAX_TABLE:,}. Use the model's own "
                    "`filter` and `forecast`, or learn it again with a lower `max_parents`."
                )
            table = node.probabilities(np.ix_(*map(range, sizes))).reshape(-1, states).T
            model.add_node(name)
            model.add_edges_from([(parent, name) for parent in parents])
            # add_cpds looks through all the tables so far, which is slow over many slices.
            model.cpds.append(TabularCPD(name, states, table, parents, sizes, state_names=family))
    return model


def plain(variables: Sequence[Variable]) -> list[Variable]:
    """The variables with names and states that BIF can hold."""
    names = _words(variable.name for variable in variables)
    return [replace(v, name=name, states=_words(v.states)) for v, name in zip(variables, names, strict=True)]


def _words(labels: Iterable[object]) -> tuple[str, ...]:
    words: list[str] = []
    for label in labels:
        text = unicodedata.normalize("NFC", str(label))
        for sign, name in (("<", "lt_"), (">", "gt_"), ("+", "_plus")):
            text = text.replace(sign, name)
        word = re.sub(r"[^\w.-]", "_", text)
        while word in words or word in ("table", "default", "variable", "probability", "network"):
            word += "_"
        words.append(word)
    return tuple(words)
