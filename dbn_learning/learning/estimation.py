"""The parameters of a node whose parents are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from dbn_learning.categorical.counting import cross_tabulate, number_rows
from dbn_learning.categorical.likelihood import Fitter
from dbn_learning.graphs.search import Family
from dbn_learning.model.nodes import MAX_TABLE, LogitNode, Node, Parents, TableNode
from dbn_learning.regression.design import Basis, Design
from dbn_learning.regression.gaussian import gaussian_node
from dbn_learning.regression.likelihoods import likelihood_of


@dataclass(frozen=True)
class Windows:
    """The complete windows that one network's parameters are fitted to."""

    columns: np.ndarray
    weight: float
    frequencies: Sequence[np.ndarray]
    """Those of each variable's states over all the data."""
    basis: Basis | None
    """None if every node is a table or a logit."""
    calendar: np.ndarray
    """[term, window]"""

    @cached_property
    def design(self) -> Design:
        assert self.basis
        return Design(self.basis, self.columns, self.calendar, self.weight)

    def node(self, child: int, parents: Parents, family: Family, prior: float, fitter: Fitter) -> Node:
        """The node of the kind that `family` names."""
        if family.kind == "regression":
            if self.design.variables[child].gaussian:
                return gaussian_node(self.design, child, parents, family.smooth)
            return likelihood_of(self.design, child).node(parents, family.smooth, fitter)
        if (family.kind == "logit" and len(parents) > 1) or prod(self.sizes((*parents, child))) > MAX_TABLE:
            return self.logit(child, parents, fitter)
        return self.table(child, parents, prior)

    def sizes(self, columns: Sequence[int]) -> list[int]:
        return [len(self.frequencies[column % len(self.frequencies)]) for column in columns]

    def table(self, child: int, parents: Parents, prior: float) -> TableNode:
        """Each row gets `prior` observations more, shared out as the child's states are over all the data."""
        sizes, usual = self.sizes((*parents, child)), self.frequencies[child]
        cells = np.zeros(self.columns.shape[1], np.int32)
        for column, size in zip((*parents, child), sizes, strict=True):
            cells *= size
            cells += self.columns[column].astype(np.int8, copy=False)
        counts = np.bincount(cells, minlength=prod(sizes)).reshape(sizes) * self.weight
        counts += np.where(counts.any(-1, keepdims=True), prior, 1) * usual
        return TableNode(parents, counts / counts.sum(-1, keepdims=True))

    def logit(self, child: int, parents: Parents, fitter: Fitter) -> LogitNode:
        *sizes, states = self.sizes((*parents, child))
        numbers, combinations = number_rows(self.columns[list(parents)].astype(np.int8))
        counts = cross_tabulate(numbers, self.columns[child].astype(np.int8), states) * self.weight
        coefficients = fitter.logit(combinations, counts, np.array(sizes)).coefficients
        return LogitNode(parents, coefficients[0], tuple(np.split(coefficients[1:], np.cumsum(sizes)[:-1])))
