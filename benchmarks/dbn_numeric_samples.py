"""Seeded random networks of measurements, counts and states. Not a script, and no code of the learner's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

TYPES = {"gaussian": ["continuous"], "count": ["count"], "mixed": ["continuous", "count", "categorical"]}
WARM_UP = 20  # slices


class NumericCase(NamedTuple):
    """Each variable has its own past and `others` more parents, in its own slice or the one before.

    An effect is 0.2 to 0.45 of the child's noise for each unit of the parent. In mixed networks, a fifth of
    the numeric parents act through a bounded curve. With a `season`, every series follows the same winter.
    """

    kind: str
    variables: int
    sequences: int = 20
    slices: int = 101
    others: int = 2
    missing: float = 0.0
    season: float = 0.0
    seed: int = 0

    def arcs(self):
        """Each child's parents as (parent, lag, effect, curved), in an order in which they can be drawn."""
        rng, width = np.random.default_rng([self.seed, 1]), self.variables
        order, families = rng.permutation(width).tolist(), {}
        for rank, child in enumerate(order):
            candidates = [(v, 0) for v in order[:rank]] + [(v, 1) for v in order if v != child]
            families[child] = [(child, 1, rng.uniform(0.25, 0.45), False)] + [
                (
                    *candidates[index],
                    rng.uniform(0.2, 0.45) * rng.choice([-1, 1]),
                    self.kind == "mixed" and rng.random() < 0.2,
                )
                for index in rng.choice(len(candidates), self.others, replace=False)
            ]
        return families

    def truth(self):
        return {(f"v{p:04}", lag, f"v{c:04}") for c, family in self.arcs().items() for p, lag, *_ in family}

    def data(self):
        rng, types = np.random.default_rng([self.seed, 2]), np.resize(TYPES[self.kind], self.variables)
        shape = WARM_UP + self.slices, self.variables, self.sequences
        values, signals, families = np.zeros(shape), np.zeros(shape), self.arcs()
        levels, phases = rng.uniform(1.5, 4, self.variables), rng.normal(0, 0.3, self.variables)
        for t in range(1, len(values)):
            for child, family in families.items():
                total = self.season * (np.exp(np.cos(2 * np.pi * t / 52.18 + phases[child])) - 1.3)
                for parent, lag, effect, curved in family:
                    x = signals[t - lag, parent]
                    total = total + effect * (
                        3 * (0.6 - np.exp(-x * x / 2)) if curved and types[parent] != "categorical" else x
                    )
                if types[child] == "continuous":
                    values[t, child] = signals[t, child] = total + rng.normal(size=self.sequences)
                elif types[child] == "count":
                    values[t, child] = rng.poisson(
                        np.exp(levels[child] + total / 2) * rng.gamma(5, 1 / 5, self.sequences)
                    )
                    signals[t, child] = (np.log1p(values[t, child]) - levels[child]) * 2
                else:
                    values[t, child] = (
                        1.2 * np.outer(total, [-1, 0, 1]) + rng.gumbel(size=(self.sequences, 3))
                    ).argmax(1)
                    signals[t, child] = 1.25 * (values[t, child] - 1)
        rows = values[WARM_UP:].transpose(2, 0, 1).reshape(-1, self.variables).round(5)
        rows[rng.random(rows.shape) < self.missing] = np.nan
        owners, times = np.divmod(np.arange(len(rows)), self.slices)
        return pd.DataFrame(
            {"sequence": owners, "time": times} | {f"v{v:04}": x for v, x in enumerate(rows.T)}
        )
