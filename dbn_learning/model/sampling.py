"""New sequences from a model's networks."""

from collections.abc import Sequence

import numpy as np

from dbn_learning.data.variables import Variable
from dbn_learning.model.kernels import (
    CONTINUOUS,
    COUNT,
    CURVE,
    LINE,
    POSITIVE,
    SOFTMAX,
    STATE,
    STRIDE,
    TABLE,
    draw_states,
    draw_values,
)
from dbn_learning.model.nodes import LogitNode, Network, TableNode, parents_first
from dbn_learning.model.regressions import RegressionNode


def sample_values(
    variables: Sequence[Variable],
    networks: Sequence[Network],
    sequences: int,
    calendar: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Each variable's values, with the sequences one after another. `calendar` is [term, slice]."""
    slices, rng = calendar.shape[1], np.random.default_rng(seed)
    # Models without regressions keep to a byte for each value.
    plain = not any(isinstance(node, RegressionNode) for network in networks for node in network)
    values = np.zeros((slices, len(variables), sequences), np.int8 if plain else float)
    scaled = values if plain else values.copy()
    for first, network in enumerate(networks[:slices]):
        last = slices if first == len(networks) - 1 else first + 1
        if plain:
            draw_states(values, first, last, *_flattened(network), rng)
        else:
            draw_values(
                values, scaled, first, last, *_flattened_regressions(variables, network), calendar, rng
            )
    return values.transpose(1, 2, 0).reshape(len(variables), -1)


def _flattened(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes with parents first, their arcs, and all their tables and coefficients end to end.

    A node is its variable, its states, whether it is a logit, where its values start, and its range of arcs.
    An arc is its lag, its parent, the values between two of the parent's states, and where they start.
    """
    nodes: list[tuple[int, ...]] = []
    arcs: list[tuple[int, ...]] = []
    values: list[np.ndarray] = []
    used = 0
    for variable in parents_first(network):
        node = network[variable]
        if isinstance(node, TableNode):
            parts, strides = [node.table], node.table.size // np.cumprod(node.table.shape[:-1], dtype=int)
            starts = np.zeros_like(strides)
        else:
            assert isinstance(node, LogitNode)
            parts, strides = [node.intercept, *node.effects], np.full(len(node.effects), len(node.intercept))
            starts = used + np.cumsum([part.size for part in parts[:-1]], dtype=int)
        own = len(arcs), len(arcs) + len(node.parents)
        nodes.append((variable, parts[0].shape[-1], node.kind == "logit", used, *own))
        arcs += [
            (*divmod(column, len(network)), stride, start)
            for column, stride, start in zip(node.parents, strides, starts, strict=True)
        ]
        values += [part.ravel() for part in parts]
        used += sum(part.size for part in parts)
    return np.array(nodes), np.array(arcs, int).reshape(-1, 4), np.concatenate(values, dtype=float)


def _flattened_regressions(
    variables: Sequence[Variable], network: Network
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_flattened`, for `draw_values`.

    A node is its variable, its predictors, how it is drawn, its offset, its terms of the calendar, where
    its numbers start (just after its spread and shift), and its range of arcs. An arc is its lag, its
    parent, how it acts, its stride or where its coefficients start (just after any knots), and their rows.
    """
    nodes: list[tuple[int, ...]] = []
    arcs: list[tuple[int, ...]] = []
    numbers: list[float] = []

    def add(*parts: np.ndarray) -> int:
        start = len(numbers)
        numbers.extend(np.concatenate(parts, axis=None).tolist())
        return start

    for v in parents_first(network):
        node, variable, first_arc = network[v], variables[v], len(arcs)
        ends = [divmod(column, len(network)) for column in node.parents]
        numbers += node.spread if isinstance(node, RegressionNode) else 0, variable.shift
        if isinstance(node, TableNode):
            kind, terms, start = TABLE, 0, add(node.table)
            strides = node.table.size // np.cumprod(node.table.shape[:-1], dtype=int)
            arcs += [(*end, STRIDE, stride, 0) for end, stride in zip(ends, strides, strict=True)]
        elif isinstance(node, LogitNode):
            kind, terms, start = SOFTMAX, 0, add(node.intercept)
            arcs += [(*end, STATE, add(e), len(e)) for end, e in zip(ends, node.effects, strict=True)]
        else:
            assert isinstance(node, RegressionNode)
            kind = {"continuous": CONTINUOUS, "positive": POSITIVE, "count": COUNT}.get(
                variable.type, SOFTMAX
            )
            terms, start = len(node.seasonal), add(node.intercept, node.seasonal)
            for end, effect in zip(ends, node.effects, strict=True):
                action = LINE if effect.variable.numeric else STATE
                if effect.knots is not None:
                    action = CURVE
                    add(effect.knots)
                arcs.append((*end, action, add(effect.coefficients), len(effect.coefficients)))
        offset = -1 if variable.offset is None else variable.offset
        nodes.append((v, len(variable.states) or 1, kind, offset, terms, start, first_arc, len(arcs)))
    return np.array(nodes), np.array(arcs, int).reshape(-1, 5), np.array(numbers, float)
