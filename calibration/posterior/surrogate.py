"""The emulators of all viruses together, standing in for the model, and what is known of their error."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibration.posterior.emulator import CurveEmulator
from calibration.search import Problem, Trial

TRAINING_RADIUS = 4.0  # for earlier runs, in multiples of the last wave's mean squared distance
TRUST_REGION = 9.0  # its variance, as a multiple of the last wave's
PATTERNS = 12  # principal components of each virus's error
NEAREST = 300  # runs whose errors give those patterns
PRIOR_RUNS = 4  # the weight, in full-size runs, of the prior that all patterns shrink alike with size

type Cells = Callable[[np.ndarray], np.ndarray]  # from runs' outputs to the scale on which errors are normal


class Errors(NamedTuple):
    """Differences between runs of the model and the emulator, with a column for each observed cell."""

    patterns: np.ndarray  # principal components: most of an error is these rows times standard normals
    small: np.ndarray  # the error of each of the last wave's runs
    large: np.ndarray  # the error of each full-size run; `small` until there are some


@dataclass(frozen=True, eq=False)
class Surrogate:
    """An emulator for each virus. Its methods take `units`: points in the unit cube of the ranges."""

    problem: Problem
    emulators: Sequence[CurveEmulator]
    known: np.ndarray  # the last wave's points, as normal scores
    # Errors in logarithms, by virus, run and output.
    last_wave: np.ndarray
    full_size: np.ndarray | None = None

    @classmethod
    def train(cls, problem: Problem, last: Sequence[Trial], earlier: Sequence[Trial] = ()) -> "Surrogate":
        """Fit to the trials of the `last` wave, and to those `earlier` trials that lie near it."""
        assert problem.structure
        trials = [*last, *earlier]
        (units, outputs), efforts = _runs(problem, trials), np.array([trial.run.effort for trial in trials])
        emulators = []
        for block, columns in enumerate(problem.structure.columns(problem.low.size)):
            offsets = (units - units[: len(last)].mean(axis=0))[:, columns]
            covariance = offsets[: len(last)].T @ offsets[: len(last)] / len(last) + 1e-8 * np.eye(
                len(columns)
            )
            near = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1) <= TRAINING_RADIUS * len(
                columns
            )
            near[: len(last)] = True
            emulators.append(CurveEmulator(units[near], outputs[near, block], efforts[near], columns))
        known = ndtri(units[: len(last)].clip(0.002, 0.998))
        return cls(problem, emulators, known, np.array([e.errors[: len(last)] for e in emulators]))

    def at_full_size(self, trials: Sequence[Trial]) -> "Surrogate":
        """This surrogate, corrected for a sample's bias by its mean error on these full-size `trials`."""
        units, outputs = _runs(self.problem, trials)
        errors = [np.log(outputs[:, b] + e.floor) - e.logs(units) for b, e in enumerate(self.emulators)]
        return replace(self, full_size=np.array(errors))

    def trust_region_penalty(self, scores: np.ndarray) -> np.ndarray:
        """Extra residuals that keep `scores` near the last wave. Far from it, the emulator invents fits."""
        return (scores - self.known.mean(axis=0)) @ self._whitener.T

    @cached_property
    def _whitener(self) -> np.ndarray:
        runs, size = self.known.shape
        # With few runs, their covariance is too small in some directions.
        regulariser = np.diag(self.known.var(axis=0) * (size / runs) ** 2 + 1e-6)
        return np.linalg.inv(np.linalg.cholesky(TRUST_REGION * (np.cov(self.known.T) + regulariser)))

    def outputs(self, units: np.ndarray, errors: Iterable[np.ndarray | float] = ()) -> np.ndarray:
        """Predicted outputs by point, virus and cell. `errors`, by virus, are added to their logarithms."""
        offsets = repeat(0) if self.full_size is None else self.full_size.mean(axis=1)
        each = zip(self.emulators, offsets, chain(errors, repeat(0)), strict=False)
        return np.stack([e.outputs(e.logs(units) + (offset + error)) for e, offset, error in each], axis=1)

    def errors(self, unit: np.ndarray, cells: Cells) -> Errors:
        """The emulator's errors around the point `unit`, on the scale that `cells` gives the outputs."""
        here = cells(self.outputs(unit[None]))

        def in_cells(errors: np.ndarray, block: int | None = None) -> np.ndarray:
            every = errors if block is None else np.multiply.outer(np.eye(len(self.emulators))[block], errors)
            return cells(self.outputs(unit[None], every)) - here

        large = None
        if self.full_size is not None:  # each run's error, had the correction been made without it
            runs = self.full_size.shape[1]
            large = (self.full_size - self.full_size.mean(axis=1, keepdims=True)) * runs / (runs - 1)
        patterns = [
            _patterns(
                in_cells(e.errors_near(unit, NEAREST), b), None if large is None else in_cells(large[b], b)
            )
            for b, e in enumerate(self.emulators)
        ]
        small = in_cells(self.last_wave)
        return Errors(np.vstack(patterns), small, small if large is None else in_cells(large))


def _patterns(small: np.ndarray, large: np.ndarray | None) -> np.ndarray:
    """Principal components: the many sampled runs give their shapes, and the full-size ones their sizes."""
    values, vectors = (part[..., -PATTERNS:] for part in np.linalg.eigh(small @ small.T))
    values = np.maximum(values, 1e-12)
    shapes, variances = (vectors / np.sqrt(values)).T @ small, values / len(small)
    if large is not None:
        found = np.square(large @ shapes.T).mean(axis=0)
        variances = np.average([found, variances * np.mean(found / variances)], 0, [len(large), PRIOR_RUNS])
    return shapes * np.sqrt(variances)[:, None]


def _runs(problem: Problem, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    points = np.array([trial.run.point for trial in trials])
    return problem.units(points), np.array([trial.outcome.outputs for trial in trials])
