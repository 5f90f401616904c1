"""The searches. Each sees only bounds and a function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from calibration.methods.blocks import Blocks
from calibration.methods.chains import MCMC, Metropolis
from calibration.methods.designs import Hypercube, Surrogate, Swarm
from calibration.search import Method, Objective, Outcome, Problem, Run, Trial
from respvirus.config.definitions import blaming, spelled
from respvirus.executor import open_executor
from respvirus.io import InputError

METHODS: dict[str, type[Method]] = {
    "blocks": Blocks,
    "metropolis": Metropolis,
    "mcmc": MCMC,
    "surrogate": Surrogate,
    "pso": Swarm,
    "hypercube": Hypercube,
}


def choose_method(method: str | Method, options: dict[str, Any] | None = None) -> Method:
    """A `method`, or the one of that name, with `options` as its hyperparameters."""
    if isinstance(method, Method):
        return method.replace(**options) if options else method
    with blaming():
        name = spelled(method, METHODS, "method")
    with blaming(name):
        return METHODS[name].model_validate(options or {})


def method_name(method: Method) -> str:
    """The name that `--method` takes for it, or else that of its class."""
    return next((name for name, kind in METHODS.items() if type(method) is kind), type(method).__name__)


@dataclass(frozen=True)
class Minimum:
    """What `minimize` found: the winning `point`, and all the `trials` in order."""

    point: np.ndarray
    trials: list[Trial]


def minimize(
    function: Callable[[np.ndarray], float],
    bounds: Sequence[tuple[float, float]],
    *,
    method: str | Method = "blocks",
    options: dict[str, Any] | None = None,
    budget: int = 1000,
    start: Sequence[float] | None = None,
    target: float = -math.inf,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Minimum:
    """Search for the lowest value of any function, by one of calibration's methods.

    Args:
        function: From an array with a number for each of `bounds`, to a loss.
        bounds: A (low, high) for each of those numbers.
        method: The search's name, or a `Method` of your own.
        options: The search's hyperparameters.
        budget: The most calls of `function`.
        start: A point to begin from.
        target: Stop once a call's loss is this low.
        seed: For the search's random numbers.
        workers: Calls at a time; by default, one for each core.
        scheduler: The address of a Dask cluster to run on.
    """
    ranges = np.array(bounds, float)
    if ranges.shape[1:] != (2,) or not (np.isfinite(ranges).all() and (np.diff(ranges) > 0).all()):
        raise InputError("bounds: give a finite (low, high) for each argument, the lower first.")
    low, high = ranges.T
    first = None if start is None else np.array(start, float)
    if first is not None and not (first.shape == low.shape and ((low <= first) & (first <= high)).all()):
        raise InputError("start: give a value within its bounds for each argument.")
    if budget < 1:
        raise InputError("budget: give 1 or more.")
    chosen, problem = choose_method(method, options), Problem(partial(_call, function), low, high, first)
    with open_executor(workers, scheduler) as executor:
        objective = Objective(problem, budget, seed, target, executor)
        return Minimum(objective.search(chosen), objective.trials)


def _call(function: Callable[[np.ndarray], float], run: Run) -> Outcome:
    return Outcome(float(function(run.point.copy())))
