"""Filtering of one sequence: exact while the unknowns are states with few combinations, else by particles.

Both filters go through the nodes in order of time, and carry the joint distribution of the unknown values
that later nodes still need. Families that are wholly observed are left to `known_log_likelihoods`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import numpy as np

from dbn_learning.data.variables import Variable, is_missing
from dbn_learning.model.nodes import Network, Node, TableNode, parents_first, values_at
from respvirus.io import InputError

EXACT_LIMIT = 1 << 22
"""The most combinations of unknown values that the exact filter holds at once."""

GROUPS = 20
"""Particles run as this many independent filters, whose spread gives the standard error."""

SUMMARY = ("mean", "sd", "lower", "median", "upper")
"""What is told of an unknown number. The ends are those of the central 95% interval."""

type Cell = tuple[int, int]
"""A slice and a variable."""


@dataclass(frozen=True)
class Visit:
    """One node in one slice."""

    node: Node
    family: list[Cell]
    """The node's inputs, then the node."""
    spent: list[Cell]
    """Unknown values that nothing needs afterwards."""
    ready: list[Cell]
    """At the end of a slice, its unknown values, whose distributions are then final."""


@dataclass(frozen=True)
class Beliefs:
    """For each unknown value, its distribution given all evidence up to its slice."""

    distributions: dict[Cell, np.ndarray]
    """Each state's probability, or a number's SUMMARY."""
    errors: dict[Cell, np.ndarray]
    """The standard error of each probability, or of the mean."""
    log_likelihood: float
    log_likelihood_error: float
    exact: bool


def known_log_likelihoods(
    networks: Sequence[Network], values: np.ndarray, slices: np.ndarray, calendar: np.ndarray
) -> np.ndarray:
    """For each row, the sum over the nodes whose whole family is observed."""
    total = np.zeros(len(values))
    for index, network in enumerate(networks):
        rows = np.flatnonzero(np.minimum(slices, len(networks) - 1) == index)
        for child, node in enumerate(network):
            family = np.array(values_at(values, rows, (*node.inputs, child)))
            known = ~is_missing(family).any(0)
            total[rows[known]] += node.log_probability(list(family[:, known]), calendar[:, rows[known]])
    return total


def _likelihoods(node: Node, values: list[Any], calendar: np.ndarray, groups: int) -> tuple[np.ndarray, Any]:
    """The node's probabilities as [group, value], and the logarithm of what each group's were divided by."""
    if isinstance(node, TableNode):
        return node.probabilities(values[:-1])[..., int(values[-1])].reshape(groups, -1), 0.0
    logs = node.log_probability(values, calendar).reshape(groups, -1)
    largest = logs.max(1)  # a density can be too small for a float
    return np.exp(np.maximum(logs - largest[:, None], -300)), largest


def _summarise(particles: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number's SUMMARY and the standard error of its mean, from weights[group, particle]."""
    means = (particles.reshape(weights.shape) * weights).sum(1)
    shares, order = weights.ravel() / GROUPS, particles.argsort()
    quantiles = particles[order[np.searchsorted(shares[order].cumsum(), [0.025, 0.5, 0.975])]]
    spread = np.sqrt(shares @ (particles - means.mean()) ** 2)
    return np.array([means.mean(), spread, *quantiles]), means.std(ddof=1) / GROUPS**0.5


class Filter:
    """Filters sequences of one model. Unknown numbers get their SUMMARY only if `summarise`."""

    def __init__(self, networks: Sequence[Network], variables: Sequence[Variable], summarise: bool) -> None:
        self.summarise = summarise
        self.networks, self.sizes = networks, [len(variable.states) for variable in variables]
        self._orders = list(map(parents_first, networks))

    def run(
        self,
        evidence: np.ndarray,
        calendar: np.ndarray,
        particles: int,
        exact_limit: int,
        rng: np.random.Generator,
    ) -> Beliefs:
        """Filter evidence[slice, variable], at times whose terms are calendar[term, slice]."""
        visits, largest = self._plan(evidence)
        if largest <= exact_limit:
            return self._exact(evidence, calendar, visits)
        return self._particles(evidence, calendar, visits, particles // GROUPS, rng)

    def _families(self, evidence: np.ndarray) -> Iterator[list[tuple[Node, list[Cell], list[Cell]]]]:
        """For each slice, the nodes with unknown values in their families: the family, and those values."""
        width, lags = len(self.sizes), len(self.networks) - 1
        unknown = set(map(tuple, np.argwhere(is_missing(evidence)).tolist()))
        for t in sorted({t + lag for t, _ in unknown for lag in range(lags + 1) if t + lag < len(evidence)}):
            network, families = self.networks[min(t, lags)], []
            for v in self._orders[min(t, lags)]:
                family = [(t - column // width, column % width) for column in (*network[v].inputs, v)]
                if hidden := [cell for cell in family if cell in unknown]:
                    families.append((network[v], family, hidden))
            yield families

    def _plan(self, evidence: np.ndarray) -> tuple[list[Visit], float]:
        """The visits, and the most combinations held during any of them."""
        visits: list[Visit] = []
        last_use: dict[Cell, Visit] = {}
        for families in filter(None, self._families(evidence)):
            for node, family, hidden in families:
                visits.append(Visit(node, family, [], []))
                last_use |= dict.fromkeys(hidden, visits[-1])
            visits[-1].ready.extend(family[-1] for _, family, hidden in families if family[-1] in hidden)
            last_use |= dict.fromkeys(visits[-1].ready, visits[-1])
        for cell, visit in last_use.items():
            visit.spent.append(cell)
        if not all(self.sizes[v] for _, v in last_use):
            return visits, inf  # an unknown number has no end of values
        held = largest = 1
        for visit in visits:
            held *= self.sizes[visit.family[-1][1]] if visit.family[-1] in last_use else 1
            largest = max(largest, held)
            held //= prod(self.sizes[v] for _, v in visit.spent)
        return visits, largest

    def _exact(self, evidence: np.ndarray, calendar: np.ndarray, visits: list[Visit]) -> Beliefs:
        joint, held, log_likelihood = np.ones(()), list[Cell](), 0.0
        probabilities, unknown = {}, is_missing(evidence)
        for visit in visits:
            *parents, own = visit.family
            hidden = [cell for cell in parents if unknown[cell]]
            grid = dict(zip(hidden, np.ix_(*(range(self.sizes[v]) for _, v in hidden)), strict=True))
            given, terms = [grid.get(cell, evidence[cell]) for cell in parents], calendar[:, own[0]]
            if unknown[own]:
                factor = visit.node.probabilities(given, terms)
                hidden.append(own)
            else:
                factor, scale = _likelihoods(visit.node, [*given, evidence[own]], terms, 1)
                factor = factor.reshape([self.sizes[v] for _, v in hidden])
                log_likelihood += float(np.sum(scale))
            axes = {cell: axis for axis, cell in enumerate(dict.fromkeys([own, *held]))}
            kept = [c for c in axes if unknown[c] and (c not in visit.spent or c in visit.ready)]
            operands = (
                joint,
                [axes[c] for c in held],
                factor,
                [axes[c] for c in hidden],
                [axes[c] for c in kept],
            )
            joint, held = np.einsum(*operands, optimize=joint.size > 4096), kept
            if not unknown[own]:
                if not (total := joint.sum()):
                    return Beliefs({}, {}, -np.inf, 0.0, True)
                joint, log_likelihood = joint / total, log_likelihood + np.log(total)
            if visit.ready:
                rest = joint
                for cell in held:  # peeling off one axis at a time is much quicker than a sum for each
                    if cell in visit.ready:
                        probabilities[cell] = rest.reshape(len(rest), -1).sum(1)
                    rest = rest.sum(0)
                joint = joint.sum(tuple(axis for axis, cell in enumerate(held) if cell in visit.spent))
                held = [cell for cell in held if cell not in visit.spent]
        return Beliefs(probabilities, {}, log_likelihood, 0.0, True)

    def _particles(
        self,
        evidence: np.ndarray,
        calendar: np.ndarray,
        visits: list[Visit],
        each: int,
        rng: np.random.Generator,
    ) -> Beliefs:
        held: dict[Cell, np.ndarray] = {}
        weights, log_likelihoods = np.full((GROUPS, each), 1 / each), np.zeros(GROUPS)
        groups = np.arange(GROUPS)[:, None]
        distributions, errors, unknown = {}, {}, is_missing(evidence)
        for visit in visits:
            *parents, own = visit.family
            given, terms = [held.get(cell, evidence[cell]) for cell in parents], calendar[:, own[0]]
            if unknown[own]:
                held[own] = visit.node.draw(given, terms, weights.size, rng)
            else:
                likelihoods, scale = _likelihoods(visit.node, [*given, evidence[own]], terms, GROUPS)
                weights *= likelihoods
                if not (totals := weights.sum(1)).all():
                    raise InputError(
                        "A group of particles cannot explain the data. Use more `particles`, "
                        "or learn the model with a `prior` above 0."
                    )
                weights /= totals[:, None]
                log_likelihoods += np.log(totals) + scale
            for cell in visit.ready:
                if not (size := self.sizes[cell[1]]):
                    if self.summarise:
                        distributions[cell], errors[cell] = _summarise(held[cell], weights)
                    continue
                labels = (held[cell].reshape(weights.shape) + groups * size).ravel()
                shares = np.bincount(labels, weights.ravel(), GROUPS * size).reshape(GROUPS, size)
                distributions[cell] = shares.mean(0)
                # A state that no particle has is not thereby impossible.
                errors[cell] = np.maximum(shares.std(0, ddof=1) / GROUPS**0.5, 1 / weights.size)
            for cell in visit.spent:
                del held[cell]
            if not unknown[own] and (weights**2).sum(1).mean() > 2 / each:
                points = groups + (np.arange(each) + rng.random((GROUPS, 1))) / each
                survivors = np.minimum(np.searchsorted(weights.cumsum(), points.ravel()), weights.size - 1)
                held = {cell: states[survivors] for cell, states in held.items()}
                weights[:] = 1 / each
        estimate = float(np.logaddexp.reduce(log_likelihoods) - np.log(GROUPS))
        # The logarithm of an unbiased estimate is too low, by more the more the groups disagree.
        error = np.hypot(log_likelihoods.std(ddof=1) / GROUPS**0.5, estimate - log_likelihoods.mean())
        return Beliefs(distributions, errors, estimate, float(error), False)
