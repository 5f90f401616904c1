"""A whole calibration: check the inputs, search, judge the winner, and keep it all."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from calibration.epidemic import Epidemic
from calibration.free import FreeParameters, Ranges, Start, with_rules_of
from calibration.journal import TrialStore
from calibration.losses import loss_function, loss_name
from calibration.methods import choose_method, method_name
from calibration.observations import Observations
from calibration.posterior.likelihood import LEVEL_ERROR
from calibration.posterior.waves import Plan, check_size, usual_budget
from calibration.priors import Priors
from calibration.reproduction import with_transmissibilities
from calibration.results import Calibration, tabulate
from calibration.search import TRIAL_SECONDS, Method, Objective, Run, attempt
from calibration.sources import Seasons, Source, is_moscow, moscows_seasons_in_turn
from calibration.trials import describe
from calibration.validation.summaries import counting_bands
from respvirus.config.definitions import Chance, Count, Definition, Number, Positive, blaming
from respvirus.executor import open_executor
from respvirus.io import InputError
from respvirus.io.progress import progress
from respvirus.scenario import Scenario

FINAL_RUNS, ADJUSTING_RUNS = 3, 2
BUDGET = 1000


class _Limits(Definition):
    budget: Annotated[Count, Field(ge=2, le=100_000)] | None
    target: Number | None
    dispersion: Positive | None
    final_agents: Count | None
    level_error: Chance | None
    trial_seconds: Annotated[Positive, Field(le=1e6)]


def calibrate(
    scenario: Scenario | str | Path | None = None,
    *,
    observed: Source,
    seasons: Seasons = None,
    each_season: bool = False,
    free: Ranges = None,
    start: Start = None,
    reporting: bool = False,
    priors: bool = True,
    posterior: bool = False,
    level_error: float | None = None,
    method: str | Method = "blocks",
    options: dict[str, Any] | None = None,
    loss: str | None = None,
    dispersion: float | None = None,
    budget: int | None = None,
    target: float | None = None,
    final_agents: int | None = None,
    trial_seconds: float = TRIAL_SECONDS,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Calibration:
    """Fit a scenario's parameters to observed cases.

    Args:
        scenario: A scenario or its file; by default, the built-in Moscow.
        observed: A table of cases, its file, a TOML list of files, or "moscow".
        seasons: The years of "moscow", such as "1997-2000".
        each_season: Give each observed season its own arrival and drift of influenza. The seasons of
            "moscow" then follow one another, in place of their mean.
        free: The parameters and their ranges, or a file of them; by default, the base's usual ones.
        reporting: Free `reporting` too, if it is not already.
        priors: Hold a fit of the default model to the published evidence.
        start: Parameters to begin from, or their file.
        posterior: Spend most of the budget on a posterior, which the result then has. The best fit is
            then the posterior's own.
        level_error: For a posterior, how wrong the model may be in the level of each measure, virus and age
            group: a standard deviation, as a share of the counts. By default 0.05.
        method: The search's name, or a `Method` of your own.
        options: The search's hyperparameters.
        loss: "nmae" (the default), "normal" or "negative-binomial".
        dispersion: Of the negative binomial; by default 10.
        budget: Model runs in all; by default 1,000. With a posterior, 300 and 50 for each free
            parameter, up to 2,000.
        target: Stop searching once a trial's loss is this low.
        final_agents: Judge the winner on a sample of this size, and not on the whole city.
        trial_seconds: A run that takes longer counts as failed.
        out: A folder for the results, where each trial is also kept as it ends.
        resume: Go on from the trials in `out`.
        overwrite: Replace the results in `out`, once the new ones are complete.
        workers: Runs at a time; by default, one for each core.
        scheduler: The address of a Dask cluster to run on.
        changes: Replace the scenario's keys. `agents` is the largest sample that the search runs, and
            `replicates` is the number of runs that judge the winner.
    """
    began = time.perf_counter()
    scenario, method = Scenario.of(scenario, **changes), choose_method(method, options)
    limits = {"budget": budget, "target": target, "dispersion": dispersion, "final_agents": final_agents}
    with blaming():
        _Limits.model_validate(limits | {"trial_seconds": trial_seconds, "level_error": level_error})
    if level_error is not None and not posterior:
        raise InputError("level_error: only a posterior has one. Add --posterior, or leave this out.")
    level_error = LEVEL_ERROR if level_error is None else level_error
    loss = _choose_loss(loss, method, dispersion)
    scenario = with_rules_of(start, scenario)
    if each_season and is_moscow(observed):
        observed, seasons = moscows_seasons_in_turn(scenario, seasons), None
        scenario = scenario.replace(days=max(scenario.days, 7 * int(observed.table["week"].max())))
    observations = Observations.load(observed, scenario, seasons)
    scenario = observations.scenario
    chosen = FreeParameters.choose(
        scenario, free, start, reporting=reporting, observations=observations, each_season=each_season
    )
    budget = limits["budget"] = budget or (usual_budget(len(chosen.names)) if posterior else BUDGET)
    asked = scenario.replicates > 1 or "replicates" in changes
    plan = Plan.of(budget) if posterior else None
    for_search = budget - (plan.runs if plan else 0)
    final_runs = scenario.replicates if asked else min(FINAL_RUNS, max(for_search // 10, 1))
    if final_runs >= for_search:
        raise InputError(f"budget: the {final_runs} replicates that judge the winner use it all. Raise it.")
    function = loss_function(loss, observations.weights, dispersion)
    # The evidence describes a settled model with lasting immunity, so it is no prior for any other.
    evidence = Priors(counting_bands(scenario)) if priors and scenario.parameters.reports_illnesses else None
    evidence = evidence if evidence and evidence.used and scenario.settles else None
    final_agents = final_agents or scenario.city.people
    epidemic = Epidemic(scenario, chosen, observations, function, final_agents, evidence, loss != "nmae")
    if posterior:
        check_size(epidemic)
        limits["level_error"] = level_error
    inputs = {"method": method_name(method), "options": method.model_dump(), "loss": loss, **limits}
    inputs |= {"final_runs": final_runs, "posterior": posterior, "priors": evidence is not None} | _describe(
        epidemic
    )
    epidemic.check_room(budget)

    bar: Any = progress(range(budget), "Calibrating", "run")
    with (
        TrialStore.open(out, "calibrate", resume=resume, overwrite=overwrite) as store,
        bar,
        open_executor(workers, scheduler) as executor,
    ):
        if store:
            store.begin(inputs, partial(tabulate, epidemic))
        epidemic = with_transmissibilities(epidemic)
        problem, left = epidemic.problem(), for_search - final_runs
        adjusts = problem.structure and problem.structure.direct and final_agents > epidemic.agents
        adjusting = min(ADJUSTING_RUNS, left // 20) if adjusts and not plan else 0
        objective = Objective(
            problem,
            left - adjusting,
            scenario.seed,
            -math.inf if target is None else target,
            executor,
            store,
            trial_seconds,
            on_trial=lambda _: bar.update(),
        )
        winner = objective.search(method)
        winner = objective.adjust(winner, adjusting) if adjusting else winner
        sampled = plan.carry_out(epidemic, objective, level_error) if plan else None
        judged = objective.judge(sampled.best if sampled else winner, final_runs)
        if all(trial.error for trial in judged):
            raise InputError(f"the winner could not be judged: its runs failed with {judged[0].error}")
        unfitted = _unfitted_error(epidemic, objective, judged[0].run.seed)
        result = Calibration(
            epidemic, objective.trials, inputs, time.perf_counter() - began, sampled, unfitted
        )
        if store:
            store.publish(result.write_files)
    return result


def _unfitted_error(epidemic: Epidemic, objective: Objective, seed: int) -> float | None:
    """One run beyond the budget, so that the verdict can say what the fit gained. It may fail as any can."""
    task = partial(attempt, epidemic.unfitted, objective.trial_seconds)
    ((_, trial),) = objective.executor.map(task, [Run(0, np.zeros(0), 1.0, seed, final=True)])
    return None if trial.error else trial.loss


def _choose_loss(loss: str | None, method: Method, dispersion: float | None) -> str:
    name = loss_name(loss or ("normal" if method.needs_likelihood else "nmae"))
    if method.needs_likelihood and name == "nmae":
        raise InputError(f"loss: {method_name(method)} needs a likelihood. Choose one, or use mcmc for nMAE.")
    if dispersion and name != "negative-binomial":
        raise InputError("dispersion: only the negative-binomial loss has one. Choose it, or leave this out.")
    return name


def _describe(epidemic: Epidemic) -> dict[str, Any]:
    """All else that the result depends on."""
    free, scenario = epidemic.free, epidemic.scenario.replace(parameters=epidemic.free.held)
    start = None if free.start is None else dict(zip(map(str, free.names), free.start.tolist(), strict=True))
    return {"search_agents": epidemic.agents, "start": start} | describe(
        scenario, free, epidemic.observations
    )
