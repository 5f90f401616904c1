"""Runs the model in waves: each is drawn from the posterior so far, and trains the next emulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from calibration.epidemic import Epidemic
from calibration.posterior.density import Density
from calibration.posterior.results import Posterior
from calibration.posterior.sampling import Chains
from calibration.posterior.surrogate import Surrogate
from calibration.search import FULL_SIZE, Objective, Trial
from respvirus.io import InputError

WAVES = 6
LEAST_BUDGET, MOST_BUDGET = 60, 20_000
MOST_FREE, MOST_SERIES, MOST_CELLS = 80, 200, 50_000


@dataclass(frozen=True)
class Plan:
    """How many runs each stage takes. The search has the rest."""

    wave: int
    full_size: int
    check: int

    @classmethod
    def of(cls, budget: int) -> "Plan":
        """Divide a `budget` of model runs."""
        if not LEAST_BUDGET <= budget <= MOST_BUDGET:
            raise InputError(
                f"budget: a posterior takes from {LEAST_BUDGET} to {MOST_BUDGET:,} runs, not {budget:,}. "
                "Leave it out, for the usual number."
            )
        return cls(budget * 107 // 1000, min(max(budget * 15 // 1000, 4), 60), max(budget // 20, 4))

    @property
    def runs(self) -> int:
        """The model runs of all these stages."""
        return WAVES * self.wave + self.full_size + self.check

    def carry_out(self, epidemic: Epidemic, objective: Objective, level_error: float) -> Posterior:
        """The posterior, going on from a finished search. Stored trials are not run again.

        Args:
            epidemic: The model and the observations.
            objective: It holds the search's trials, and makes the further runs.
            level_error: How wrong the model may be in level: a standard deviation, as a share of the counts.
        """
        density = partial(Density, epidemic, level_error=level_error)
        problem, rng = objective.problem, np.random.default_rng([objective.seed, 1])

        def run(chains: Chains, count: int, stage: str, *, final: bool = False) -> list[Trial]:
            points = problem.points(ndtr(chains.draws(count)))
            trials = objective.perform(points, final=final, stage=stage)
            return _succeeded(trials, stage)

        searched = _succeeded([trial for trial in objective.trials if not trial.run.final], "search")
        runs = searched[-max(len(searched) // 3, 3) :]
        with threadpool_limits(1):
            surrogate = Surrogate.train(problem, runs)
            for wave in range(1, WAVES + 1):
                last = run(Chains(density(surrogate, for_wave=True), rng), self.wave, f"wave {wave}")
                surrogate, runs = Surrogate.train(problem, last, runs), runs + last
            chains = Chains(density(surrogate, for_wave=True), rng)
            surrogate = surrogate.at_full_size(run(chains, self.full_size, FULL_SIZE, final=True))
            chains = Chains(density(surrogate), rng).converge()
            run(chains, self.check, "check")
            return Posterior.of(chains, [trial for trial in objective.trials if trial.run.stage])


def usual_budget(parameters: int) -> int:
    """The model runs for a posterior of so many free `parameters`."""
    return min(300 + 50 * max(parameters, 2), 2000)


def check_size(epidemic: Epidemic) -> None:
    """Refuse a fit with more parameters or observations than a posterior can take."""
    table = epidemic.observations.table
    series = table.groupby([epidemic.observations.tests > 0, "virus", "age_group"], observed=True).ngroups
    for count, most, what, cure in (
        (len(epidemic.free.names), MOST_FREE, "free parameters", "Hold some, with --free."),
        (series, MOST_SERIES, "series of age group and virus", "Merge some age groups."),
        (len(table), MOST_CELLS, "observed cells", "Give fewer seasons, or merge some age groups."),
    ):
        if count > most:
            raise InputError(f"posterior: there are {count:,} {what}, and the limit is {most:,}. {cure}")


def _succeeded(trials: Sequence[Trial], stage: str) -> list[Trial]:
    succeeded = [trial for trial in trials if not trial.error]
    if len(succeeded) < max(len(trials) / 2, 3):
        cause = next(
            (f"The first failed with {trial.error}" for trial in trials if trial.error), "Raise --budget."
        )
        raise InputError(
            f"posterior: only {len(succeeded)} runs of the stage '{stage}' gave a result. {cause}"
        )
    return succeeded
