"""Boosted trees that give the quantiles of a series' change, as a logarithm, some weeks ahead.

Many deep trees learn the centre. A few quantile trees then learn the errors round it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtri

from calibration.forecasting.features import Origins, Panel, at, features

KNOTS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])  # the quantiles that are learned

# One thread gives the same trees, whatever the machine's cores.
_SHARED = {"num_threads": 1, "max_bin": 127, "force_col_wise": True, "verbose": -1}
_CENTRE = {"objective": "huber", "alpha": 1.5, "boost_from_average": False}
DEEP = _CENTRE | {"num_leaves": 160, "eta": 0.07, "min_data_in_leaf": 150, "feature_fraction": 0.4}
SHALLOW = _CENTRE | {"num_leaves": 14, "eta": 0.1, "min_data_in_leaf": 30, "feature_fraction": 0.3}
_ERRORS = {
    "objective": "quantile",
    "num_leaves": 20,
    "eta": 0.12,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.4,
}


class Examples(NamedTuple):
    """A row for each origin, series and step."""

    features: np.ndarray
    change: np.ndarray  # that followed; NaN if it is not known
    scale: np.ndarray  # the rough size of an error, by which the trees' outputs are multiplied
    weight: np.ndarray

    @classmethod
    def of(cls, panel: Panel, origins: Origins, steps: np.ndarray) -> "Examples":
        """`steps` are weeks ahead: the same for all, or by origin, 1 and step."""
        found = features(panel, origins, steps)
        change = at(panel.logs, origins.systems, origins.weeks[:, None, None] + steps) - found["last"]
        scale = np.sqrt(0.02 * np.minimum(steps, 20) + 2 * np.exp(-found["last"]))
        # Scores are in cases, so the weeks of an epidemic matter most.
        height = 0.5 * np.nan_to_num(found["from the season's peak, pooled"]).clip(-3, 0)
        height += 0.4 * np.nan_to_num(found["from the low of 26 weeks, pooled"]).clip(0, 3)
        table = np.empty((len(found), *change.shape), "f4")
        for place, values in enumerate(found.values()):
            table[place] = values
        rest = (np.broadcast_to(own, change.shape).ravel() for own in (change, scale, np.exp(height)))
        return cls(table.reshape(len(found), -1).T, *rest)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def known(self, most: int, rng: np.random.Generator) -> "Examples":
        """At most so many of the rows whose change is known."""
        rows = np.sort(rng.permutation(np.flatnonzero(np.isfinite(self.change)))[:most])
        return Examples(*(own[rows] for own in self))


@dataclass(frozen=True)
class Trees:
    """Each stage of the centre sees the sum of those before it, and corrects that."""

    stages: tuple[tuple[float, lightgbm.Booster], ...] = ()  # each with its weight
    errors: tuple[lightgbm.Booster, ...] = ()  # one for each of the `KNOTS`

    def with_stage(
        self, examples: Examples, settings: dict[str, Any], rounds: int, weight: float = 1
    ) -> "Trees":
        """With a further stage of the centre, fitted to `examples`."""
        stage = lightgbm.train(_SHARED | settings, self._errors_on(examples), rounds)
        return replace(self, stages=(*self.stages, (weight, stage)))

    def with_errors(self, examples: Examples, rounds: int) -> "Trees":
        """With quantile trees fitted to the centre's errors. It should not have seen these `examples`."""
        data = self._errors_on(examples)
        errors = (lightgbm.train(_SHARED | _ERRORS | {"alpha": knot}, data, rounds) for knot in KNOTS)
        return replace(self, errors=tuple(errors))

    def centre(self, examples: Examples) -> np.ndarray:
        """The central change for each row."""
        centre = np.zeros(len(examples.scale))
        for weight, stage in self.stages:
            centre += weight * examples.scale * stage.predict(_beside(examples, centre), num_threads=1)
        return centre

    def quantiles(self, examples: Examples) -> np.ndarray:
        """Of the change, by row and by the `KNOTS`."""
        centre = self.centre(examples)
        table = _beside(examples, centre)
        errors = np.sort(np.column_stack([own.predict(table, num_threads=1) for own in self.errors]))
        return centre[:, None] + examples.scale[:, None] * errors

    def as_bytes(self) -> np.ndarray:
        """For the cache."""
        stages = [(weight, stage.model_to_string()) for weight, stage in self.stages]
        text = json.dumps([stages, [own.model_to_string() for own in self.errors]])
        return np.frombuffer(text.encode(), np.uint8)

    @classmethod
    def from_bytes(cls, data: np.ndarray) -> "Trees":
        """The reverse of `as_bytes`."""
        stages, errors = json.loads(data.tobytes())
        return cls(
            tuple((weight, lightgbm.Booster(model_str=text)) for weight, text in stages),
            tuple(lightgbm.Booster(model_str=text) for text in errors),
        )

    def _errors_on(self, examples: Examples) -> lightgbm.Dataset:
        centre = self.centre(examples)
        errors = (examples.change - centre) / examples.scale
        return lightgbm.Dataset(_beside(examples, centre), errors, weight=examples.weight)


def interpolated(quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """From the `KNOTS`, along the last axis, to any levels: linearly on the normal scale."""
    return make_interp_spline(ndtri(KNOTS), quantiles, k=1, axis=-1)(ndtri(levels))


def _beside(examples: Examples, centre: np.ndarray) -> np.ndarray:
    return np.column_stack([examples.features, centre.astype("f4")])
