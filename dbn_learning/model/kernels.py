"""The compiled loops of a model: its splines and its samplers."""

from typing import Any

import numpy as np

from dbn_learning.compiled import kernel


@kernel
def draw_states(
    codes: np.ndarray,
    first: int,
    last: int,
    nodes: np.ndarray,
    arcs: np.ndarray,
    values: np.ndarray,
    rng: Any,
) -> None:
    """Fill codes[first:last, variable, sequence]. `sampling.py` lays out the nodes, arcs and values."""
    weights = np.empty(nodes[:, 1].max())
    for t in range(first, last):
        for node in range(len(nodes)):
            variable, size, logit, start, first_arc, last_arc = nodes[node]
            for sequence in range(codes.shape[2]):
                row, top, total = start, -np.inf, 0.0
                if logit:
                    for state in range(size):
                        weight = values[start + state]
                        for arc in range(first_arc, last_arc):
                            parent = codes[t - arcs[arc, 0], arcs[arc, 1], sequence]
                            weight += values[arcs[arc, 3] + arcs[arc, 2] * parent + state]
                        weights[state], top = weight, max(top, weight)
                else:
                    for arc in range(first_arc, last_arc):
                        row += arcs[arc, 2] * codes[t - arcs[arc, 0], arcs[arc, 1], sequence]
                for state in range(size):
                    weights[state] = np.exp(weights[state] - top) if logit else values[row + state]
                    total += weights[state]
                rest, drawn = rng.random() * total, 0
                for state in range(size - 1):
                    rest -= weights[state]
                    drawn += rest >= 0
                codes[t, variable, sequence] = drawn


@kernel
def _spline_term(x: float, knots: np.ndarray, term: int) -> float:
    x = min(max(x, knots[0]), knots[-1])
    if term == 0:
        return x
    own, before, last = knots[term], knots[-3], knots[-2]
    tails = max(x - last, 0.0) ** 3 * (before - own) - max(x - before, 0.0) ** 3 * (last - own)
    return (max(x - own, 0.0) ** 3 + tails / (last - before)) / (last - knots[1]) ** 2


@kernel
def spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """[term, value]: x, and then the nonlinear terms of a natural cubic spline, as Harrell scales them.

    The first and last of `knots` are no knots, but the range outside which every term stays level.
    """
    terms = np.empty((len(knots) - 3, len(x)))
    for term in range(len(terms)):
        for i in range(len(x)):
            terms[term, i] = _spline_term(x[i], knots, term)
    return terms


TABLE, SOFTMAX, CONTINUOUS, POSITIVE, COUNT = range(5)
"""How a node is drawn."""
STRIDE, STATE, LINE, CURVE = range(4)
"""How a parent acts: it moves a table's row, or adds its state's, its line's or its spline's term."""


@kernel
def draw_values(
    values: np.ndarray,
    scaled: np.ndarray,
    first: int,
    last: int,
    nodes: np.ndarray,
    arcs: np.ndarray,
    numbers: np.ndarray,
    calendar: np.ndarray,
    rng: Any,
) -> None:
    """As `draw_states`, for every kind of node. `scaled` gets the values as `Variable.transform` would."""
    sums = np.empty(nodes[:, 1].max())
    for t in range(first, last):
        for node in range(len(nodes)):
            variable, size, kind, offset, terms, start, first_arc, last_arc = nodes[node]
            spread, shift = numbers[start - 2], numbers[start - 1]
            for sequence in range(values.shape[2]):
                row = start
                for k in range(size):
                    sums[k] = numbers[start + k]
                    for term in range(terms):
                        sums[k] += calendar[term, t] * numbers[start + (1 + term) * size + k]
                for arc in range(first_arc, last_arc):
                    lag, parent, action, at, length = arcs[arc]
                    x = scaled[t - lag, parent, sequence]
                    if action == STRIDE:
                        row += at * int(x)
                    for term in range(length):
                        weight = 1.0 * (x == term) if action == STATE else x
                        if action == CURVE:
                            weight = _spline_term(x, numbers[at - length - 3 : at], term)
                        for k in range(size):
                            sums[k] += weight * numbers[at + term * size + k]
                if kind == COUNT:
                    exposure = values[t, offset, sequence] if offset >= 0 else 1.0
                    rate = exposure * np.exp(min(sums[0], 100.0)) * rng.gamma(1 / spread, spread)
                    value = float(rng.poisson(min(rate, 1e15)))
                    x = np.log((value + 1) / (exposure + shift))
                elif kind >= CONTINUOUS:
                    value = x = sums[0] + spread * rng.standard_normal()
                    if kind == POSITIVE:
                        value = max(np.exp(min(x, 230.0)) - shift, 0.0)
                        x = np.log(value + shift)
                else:
                    top, total = sums[:size].max(), 0.0
                    for k in range(size):
                        sums[k] = numbers[row + k] if kind == TABLE else np.exp(sums[k] - top)
                        total += sums[k]
                    rest, value = rng.random() * total, 0.0
                    for k in range(size - 1):
                        rest -= sums[k]
                        value += rest >= 0
                    x = value
                values[t, variable, sequence], scaled[t, variable, sequence] = value, x
