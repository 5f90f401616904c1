"""What a fitted logit would gain or lose with one parent more or fewer, estimated with no further fit."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from dbn_learning.categorical.counting import Counts
from dbn_learning.categorical.likelihood import RIDGE, covariances
from dbn_learning.model.nodes import Parents


def logit_changes(
    data: Counts, child: int, parents: Parents, coefficients: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The change in log-likelihood: half Rao's statistic for a new column, and half Wald's for a parent."""
    numbers, combinations, counts = data.family(child, parents)
    effects = np.split(coefficients[1:], np.cumsum(data.sizes[list(parents)])[:-1])
    logits = sum(
        (effect[states] for effect, states in zip(effects, combinations.T, strict=True)), coefficients[0]
    )
    shares = softmax(logits, axis=1)[:, 1:]
    free = shares.shape[1]
    variance = covariances(shares)

    # From here on, each variable's first state is its reference, and the intercept is the last "state".
    indicators = np.column_stack([data.by_number(numbers), counts.sum(1)])
    fitted = [state for parent in parents for state in range(*data.offsets[parent : parent + 2])] + [-1]
    rows = [np.flatnonzero(indicators[:, state]) for state in fitted]
    information = np.stack([indicators[r].T @ variance[r] for r in rows], axis=1)
    information = information.reshape(-1, len(fitted), free, free).transpose(0, 2, 1, 3)
    size = len(fitted) * free
    inverse = cho_solve(
        cho_factor(information[fitted].reshape(size, size) + RIDGE * np.eye(size)), np.eye(size)
    )

    changes, start = np.zeros(len(data.sizes)), 0
    for parent, effect in zip(parents, effects, strict=True):
        effect = (effect - effect[:, :1] - effect[:1] + effect[0, 0])[1:, 1:].ravel()
        own = slice(start, start := start + len(effect))
        changes[parent] = -effect @ np.linalg.solve(inverse[own, own], effect) / 2

    gradient = data.by_number(data.columns[child]).T[:, 1:] - indicators[:, :-1].T @ shares
    new = np.setdiff1d(columns, parents)
    for width in np.unique(data.sizes[new][data.sizes[new] > 1]) - 1:
        group, terms = new[data.sizes[new] - 1 == width], width * free
        states = data.offsets[group, None] + np.arange(width)
        cross = information[states].reshape(-1, terms, size)
        block = np.einsum("cskl,st->csktl", information[states, :, -1], np.eye(width)).reshape(
            -1, terms, terms
        )
        block += RIDGE * np.eye(terms) - cross @ inverse @ cross.transpose(0, 2, 1)
        u = gradient[states].reshape(-1, terms, 1)
        changes[group] = (u * np.linalg.solve(block, u)).sum((1, 2)) / 2
    return changes[columns]
