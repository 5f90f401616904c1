"""What every search works on: bounds, a function, and a budget of calls to it."""

import ctypes
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from respvirus.config.definitions import Definition
from respvirus.executor import Executor
from respvirus.io import InputError

TRIAL_SECONDS = 600.0
FULL_SIZE = "full size"  # the stage of runs that correct what was learnt from samples

_log = logging.getLogger("respvirus.calibration")


class Run(NamedTuple):
    """One call of the function."""

    number: int  # from 1
    point: np.ndarray
    effort: float  # the share of the full sample to simulate; less is quicker and noisier
    seed: int
    final: bool = False  # it is at full size, and no search sees it
    stage: str = ""  # of a run that neither searches nor judges the winner


class Outcome(NamedTuple):
    """What the function gives: its `loss`, any `outputs` to emulate, and other numbers as `notes`."""

    loss: float
    outputs: np.ndarray | None = None  # by block and cell, none negative
    notes: Mapping[str, float] = {}


class Trial(NamedTuple):
    """A `run` with its `outcome`, the `seconds` that it took, and its `error` if it failed."""

    run: Run
    outcome: Outcome
    seconds: float
    error: str = ""  # if there is one, the loss is infinite

    @property
    def loss(self) -> float:
        """Its outcome's; infinite if it failed."""
        return self.outcome.loss


class Structure(NamedTuple):
    """A block of outputs depends on its own parameters, and on the shared ones, which are in no block."""

    blocks: Sequence[Sequence[int]]
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of many points, given their outputs
    direct: Sequence[int] = ()  # parameters that change no output, and act only in `losses`

    def columns(self, size: int) -> list[list[int]]:
        """Of each block, among `size` parameters."""
        shared = [i for i in range(size) if not any(i in block for block in self.blocks)]
        return [[i for i in (*block, *shared) if i not in self.direct] for block in self.blocks]


@dataclass(frozen=True)
class Problem:
    """A `function` to minimise between `low` and `high`, and what else a search may use."""

    function: Callable[[Run], Outcome]
    low: np.ndarray
    high: np.ndarray
    start: np.ndarray | None = None
    logarithmic: np.ndarray | bool = False  # which parameters act by their ratios; they are above 0
    structure: Structure | None = None
    least_effort: float = 1.0
    starts_near: bool = False  # whether `start` is itself a good fit

    def units(self, points: np.ndarray) -> np.ndarray:
        """Places in the unit cube, by ratio where a parameter is `logarithmic`."""
        low, high = self._warped(self.low), self._warped(self.high)
        return (self._warped(points) - low) / (high - low)

    def points(self, units: np.ndarray) -> np.ndarray:
        """The points at these places in the unit cube: the inverse of `units`."""
        low, high = self._warped(self.low), self._warped(self.high)
        warped = low + units * (high - low)
        return np.exp(warped, where=self.logarithmic, out=warped)

    def _warped(self, points: np.ndarray) -> np.ndarray:
        return np.log(points, where=self.logarithmic, out=np.array(points, float))

    def hypercube(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """A Latin hypercube. The start, if there is one, takes the place of its first point."""
        points = qmc.scale(qmc.LatinHypercube(self.low.size, rng=rng).random(size), self.low, self.high)
        if self.start is not None:
            points[0] = self.start
        return points


class Store(Protocol):
    """Keeps trials, so that a search can be resumed."""

    def recall(self, run: Run) -> Trial | None:
        """The stored trial of this `run`, if there is one."""

    def add(self, trial: Trial) -> None:
        """Keep a `trial` that has ended."""


@dataclass
class Objective:
    """Spends the budget. A search that depends only on its `rng` and on these trials can be replayed."""

    problem: Problem
    budget: int
    seed: int = 0
    target: float = -math.inf
    executor: Executor = field(default_factory=Executor)
    store: Store | None = None
    trial_seconds: float = TRIAL_SECONDS
    on_trial: Callable[[Trial], None] = lambda trial: None
    trials: list[Trial] = field(default_factory=list, init=False)
    reached: bool = field(default=False, init=False)  # the target

    @property
    def remaining(self) -> int:
        """How many runs are left; none once the target is reached."""
        return 0 if self.reached else max(self.budget - len(self.trials), 0)

    @property
    def best(self) -> Trial:
        """The trial with the lowest loss."""
        best = min(self.trials, key=lambda trial: trial.loss)
        if best.error:
            raise InputError(f"all {len(self.trials):,} trials failed, the first with {self.trials[0].error}")
        return best

    def __call__(self, points: np.ndarray, effort: float = 1.0) -> np.ndarray:
        """The loss at each point, run side by side. It is infinite past the budget, and for a failure."""
        trials = self.perform(points[: self.remaining], effort)
        self.reached |= any(trial.loss <= self.target for trial in trials)
        return np.array([trial.loss for trial in trials] + [math.inf] * (len(points) - len(trials)))

    def search(self, method: "Method") -> np.ndarray:
        """The winning point."""
        with threadpool_limits(1):  # sums, and so the search's path, would depend on the number of threads
            winner = method.search(self, np.random.default_rng(self.seed))
        best = self.best.run.point
        return (
            best if winner is None or self.reached else np.clip(winner, self.problem.low, self.problem.high)
        )

    def adjust(self, point: np.ndarray, runs: int) -> np.ndarray:
        """Fit the point's `direct` parameters again, on so many `runs` at full size.

        A sample's counts differ from the city's by some per cent, and these parameters can make up for that.
        """
        problem, structure = self.problem, self.problem.structure
        trials = self.perform(np.tile(point, (runs, 1)), final=True, stage=FULL_SIZE)
        outputs = np.array([trial.outcome.outputs for trial in trials if not trial.error])
        if not (structure and outputs.size):
            return point
        direct, units = list(structure.direct), problem.units(point)

        def at(own: np.ndarray) -> np.ndarray:
            units[direct] = own
            return np.where(np.isin(np.arange(point.size), direct), problem.points(units), point)

        def loss(own: np.ndarray) -> float:
            return structure.losses(np.tile(at(own), (len(outputs), 1)), outputs).mean()

        with threadpool_limits(1):
            return at(minimize(loss, units[direct], bounds=[(0, 1)] * len(direct), options={"maxiter": 80}).x)

    def judge(self, point: np.ndarray, runs: int) -> list[Trial]:
        """Run the winner on fresh seeds. The caller keeps these runs back from `budget`."""
        return self.perform(np.tile(point, (runs, 1)), final=True)

    def perform(
        self, points: np.ndarray, effort: float = 1.0, *, final: bool = False, stage: str = ""
    ) -> list[Trial]:
        """Run every point, or recall it from the store, whatever is left of the budget."""
        effort = max(effort, self.problem.least_effort)
        runs = [
            Run(number, point, effort, self.seed * 10**7 + number, final, stage)
            for number, point in enumerate(
                np.clip(points, self.problem.low, self.problem.high), len(self.trials) + 1
            )
        ]
        done = {run.number: trial for run in runs if self.store and (trial := self.store.recall(run))}
        for trial in done.values():
            self.on_trial(trial)
        task = partial(attempt, self.problem.function, self.trial_seconds)
        for _, trial in self.executor.map(task, [run for run in runs if run.number not in done]):
            if self.store:
                self.store.add(trial)
            if trial.error and not any(other.error for other in (*self.trials, *done.values())):
                _log.warning("Trial %d failed with %s", trial.run.number, trial.error)
            done[trial.run.number] = trial
            self.on_trial(trial)
        trials = [done[run.number] for run in runs]
        self.trials += trials
        return trials


class Method(Definition):
    """A search. Its fields are its hyperparameters."""

    needs_likelihood: ClassVar[bool] = False  # whether the loss must be a negative log-likelihood

    def search(self, objective: Objective, rng: np.random.Generator) -> np.ndarray | None:
        """Call `objective` while runs remain. Return the winner, or None for the best trial.

        Take all random numbers from `rng`, so that a search can be resumed.
        """
        raise NotImplementedError


class _Runaway(BaseException):
    """Not an `Exception`, which the function might catch."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    # A signal would reach only the main thread, and Dask runs tasks in others.
    thread = ctypes.c_ulong(threading.get_ident())
    timer = threading.Timer(
        seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, (thread, ctypes.py_object(_Runaway))
    )
    try:
        timer.start()
        yield
    finally:
        timer.cancel()
        timer.join()


def attempt(function: Callable[[Run], Outcome], seconds: float, run: Run) -> Trial:
    """Call `function` for a `run`. An error, or more time than `seconds`, makes a failed trial."""
    began = time.perf_counter()
    try:
        with _time_limit(seconds):
            outcome = function(run)
        error = "" if math.isfinite(outcome.loss) else f"a loss of {outcome.loss}."
    except _Runaway:
        error = f"no result after {seconds:g} s."
    except Exception as fault:
        error = f"{type(fault).__name__}: {fault}"
    return Trial(run, Outcome(math.inf) if error else outcome, time.perf_counter() - began, error)
