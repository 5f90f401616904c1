"""The report of a calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from calibration.free_table import NOT_NUMBERS
from calibration.losses import LOSS_TITLES, nmae
from calibration.measures import ATTACK_RATE, TITLES
from calibration.posterior.report import add_posterior, verdict
from calibration.results import Calibration
from calibration.verdict import as_options
from respvirus.io import charts
from respvirus.io.charts import Chart
from respvirus.io.report import Report
from respvirus.parameters.values import BY_PATH
from respvirus.reports import words
from respvirus.reports.inputs import add_inputs
from respvirus.reports.weeks import WEEK, every_week, for_readers

MANY_WEEKS = 200  # more get wider panels
MOST_TRIALS = 1500  # that are drawn
_CIRCLES = "The line is the model's, and circles are observed."


def build_report(result: Calibration) -> Report:
    """How well the best fit does, with any warning; then its curves, any posterior, and the search."""
    epidemic, inputs, fit = result.epidemic, result.inputs, result.fit()
    observed = epidemic.observations.description
    report = Report(
        f"Calibration of {epidemic.scenario.city.name}",
        f"Fitted to {observed} · method “{inputs['method']}” · seed {inputs['seed']}",
    )
    _add_answer(report, result)
    report.section("The best fit")
    for measure in TITLES:
        if len(cells := fit[epidemic.observations.measures == measure]):
            _add_measure(report, cells, measure)
    if result.other_causes is not None:
        report.text(describe_other_causes(result))
    if result.posterior:
        add_posterior(report, result.posterior, result.final[0].run.point)
    if len(evidence := result.evidence()):
        report.section("The evidence")
        report.text(
            "These served as priors: the loss includes a penalty for each that nears an end of its range."
        )
        shown = evidence.drop(columns="source").assign(holds=np.where(evidence["holds"], "yes", "NO"))
        report.table(words.titled(shown.reset_index(drop=True)))
    _add_parameters(report, result)
    _add_search(report, result)
    add_inputs(report, epidemic.scenario.replace(parameters=result.parameters))
    return report


def overview(result: Calibration) -> pd.DataFrame:
    """Each free parameter's best value, with its unit and its range."""
    estimates = result.estimates()
    numbers = {name: estimates[name].map(words.parameter_value) for name in ("value", "low", "high")}
    table = estimates.assign(**numbers, parameter=estimates["parameter"].map(words.parameter_name))
    table.insert(2, "unit", estimates["parameter"].map(words.parameter_unit))
    return words.titled(table.rename(columns={"low": "range from", "high": "range to"}))


def weekly_by(fit: pd.DataFrame, by: str | None, shaded: Sequence[tuple[Any, Any]] = ()) -> Chart:
    """A fit's cells summed by week, in a panel for each `by`. Positives are drawn per 100 tests."""
    tested = "tests" in fit and fit["tests"].any()
    counted = TITLES[fit["measure"].iloc[0] if "measure" in fit else "cases"]
    measure, keys = "Positives per 100 tests" if tested else counted, [by] if by else []
    weeks = every_week(
        fit.groupby([*keys, "week_start"], observed=True).sum(numeric_only=True).reset_index(), keys
    )
    per = weeks["tests"] / 100 if tested else 1
    counts = {measure: weeks["simulated"] / per, "Observed": weeks["observed"] / per}
    table = for_readers(weeks[[*keys, "week_start"]].assign(**counts))
    panel, columns = by and words.title(by), 1
    if by:
        errors = {name: _error(rows) for name, rows in fit.groupby(by, observed=True)}
        table[panel] += weeks[by].astype(str).map(errors)
        columns = 2 if len(errors) <= 4 or fit["week"].max() > MANY_WEEKS else 3
    title = f"{measure} each week" + (f", by {words.plain(by)}" if by else "")
    return charts.curves(
        table, WEEK, measure, title=title, panel=panel, points="Observed", shaded=shaded, columns=columns
    )


def describe_other_causes(result: Calibration) -> str:
    """The share of tests that the model's viruses do not explain."""
    return f"Causes outside the model take {result.other_causes:.0%} of the tests."


def describe_judgement(result: Calibration) -> str:
    """The runs that the loss comes from."""
    agents, runs = result.epidemic.final_agents, len(result.final)
    size = "at full size" if agents == result.epidemic.scenario.city.people else f"with {agents:,} agents"
    which = "that of one run" if runs == 1 else f"the mean of {runs} runs"
    sentence = f"This loss is {which} of the winner {size}, on seeds that the search never used."
    if np.ndim(result.epidemic.observations.weights):
        measures = [words.plain(own) for own in TITLES if own in result.epidemic.observations.measures]
        sentence += f" The nMAE is the mean of those of {words.listed(measures)}"
        weight = result.epidemic.observations.positives_weight
        sentence += "." if weight == 1 else f", in which positives weigh {weight:.2f} and the rest 1."
    return sentence


def held_parameters(result: Calibration) -> list[str]:
    """Their names, or their kind alone where all of a kind were held."""
    free, held = result.epidemic.free.names, []
    for kind, values in result.parameters.model_dump(exclude={*NOT_NUMBERS, *BY_PATH}).items():
        if kind not in {name.kind for name in free}:
            held.append(kind)
        elif isinstance(values, dict):
            held += [f"{kind}.{of}" for of in values if (kind, of) not in free]
    return held


def _error(cells: pd.DataFrame) -> str:
    observed, simulated = cells["observed"].to_numpy(), cells["simulated"].to_numpy()
    return f" · nMAE\u00a0{nmae(observed, simulated):.2f}" if observed.any() else ""


def _add_answer(report: Report, result: Calibration) -> None:
    estimates, trials = result.estimates(), result.trials()
    bounded, failed = estimates["parameter"][estimates["at_bound"] != ""], (trials["error"] != "").sum()
    judged = result.verdict
    report.answer(
        f"The best fit misses the observations by {result.nmae:.0%} of their total, after {len(trials):,} "
        "model runs."
    )
    (report.warning if judged.failed else report.answer)(judged.summary())
    if result.posterior and result.posterior.reliable:
        report.answer(*verdict(result.posterior))
    elif result.posterior:
        report.warning(" ".join(verdict(result.posterior)))
    if len(bounded):
        report.warning(
            f"These ended within 1% of a bound: {words.parameter_list(bounded)}. The range set their values, "
            "not the data. Widen it with --free if that is plausible."
        )
    evidence = result.evidence()
    if outside := "; ".join(evidence["quantity"][~evidence["holds"]]):
        report.warning(f"The fit lies outside the published evidence in these: {outside}.")
    if failed:
        report.warning(f"{failed:,} of the runs failed. Their errors are listed under “The search”.")
    headline = {LOSS_TITLES[result.inputs["loss"]]: result.loss, "nMAE": f"{result.nmae:.3f}"}
    report.headline(headline | {"Free parameters": len(estimates), "At a bound": len(bounded)})
    error = "the sum of the absolute errors, over the sum of what was observed. A perfect fit has 0."
    report.terms({"nMAE": error} | words.definitions(["infections", "cases", "reported"]))
    report.text(describe_judgement(result))
    report.section("The verdict")
    table = pd.DataFrame(
        {"Prediction": list(judged.errors), "nMAE": map("{:.3f}".format, judged.errors.values())}
    )
    report.table(table, "The fit, beside predictions that need no fit")
    advice, changes = judged.next_step()
    again = f" Repeat the command with {' '.join(as_options(changes, 'best.toml'))}." if changes else ""
    report.text(f"{judged.worst()} {judged.progress()}")
    report.text(f"Next: {advice}{again}")


def _add_measure(report: Report, fit: pd.DataFrame, measure: str) -> None:
    if measure == "positives":
        caption = f"{_CIRCLES} The nMAE is that of the numbers of positives."
        report.figure(weekly_by(fit, "virus"), caption, name="positivity")
    elif measure == ATTACK_RATE:
        shares = {name: (100 * fit[name] / fit["sampled"]).round(1) for name in ("observed", "simulated")}
        table = fit[["week_start", "age_group", "virus", "sampled"]].assign(**shares)
        report.table(words.titled(table), "Attack rates since the first day, in per cent")
    else:
        prefix = "" if measure == "cases" else f"{measure}_"
        caption = (
            f"{_CIRCLES} Both are summed over the {len(fit):,} observed cells of week, age group and virus."
        )
        report.figure(weekly_by(fit, None), caption, name=f"{prefix}fit")
        for by in "age_group", "virus":
            if fit[by].nunique() > 1:
                caption = "Each panel has its own scale, and the nMAE of its own cells."
                report.figure(weekly_by(fit, by), caption, name=prefix + by)


def _add_parameters(report: Report, result: Calibration) -> None:
    report.section("Parameters")
    report.terms(words.parameter_meanings(result.estimates()["parameter"]))
    report.table(overview(result), "The best fit")
    if held := held_parameters(result):
        report.text(f"Held, not fitted: {words.parameter_list(held)}.")
    if not result.posterior:
        report.text("These are one best fit. Other sets may fit almost as well: --posterior shows which.")


def _add_search(report: Report, result: Calibration) -> None:
    trials, loss = result.trials(), LOSS_TITLES[result.inputs["loss"]]
    runs = trials[trials["stage"].isin(["search", "final"])].dropna(subset="loss")
    final, lowest = runs["stage"] == "final", runs["loss"] == runs["loss"].cummin()
    kind = (
        runs["agents"]
        .map("{:,} agents".format)
        .mask(lowest, "Lowest so far")
        .mask(final, "Winner, fresh seeds")
    )
    every = -(-len(runs) // MOST_TRIALS)
    table = pd.DataFrame({"Model run": runs["trial"], loss: runs["loss"], "Kind": kind})
    table = table[final | lowest | (runs["trial"] % every == 0)]
    caption = (
        "A small sample's noise adds to the loss, and a search also tries poor points to learn from them."
    )
    if every > 1:
        caption += f" One in {every} of the ordinary runs is drawn."
    report.section("The search")
    report.figure(
        charts.scatter(
            table,
            "Model run",
            loss,
            title="The loss of each model run",
            series="Kind",
            log=charts.differ_widely(table[loss]),
        ),
        caption,
        name="search",
    )
    if result.inputs["method"] in ("metropolis", "mcmc"):
        report.text("This chain is an optimiser. Its trials are not draws from a posterior.")
    if len(failed := trials[trials["error"] != ""]):
        counts = failed["error"].value_counts().head(10).rename("Trials").rename_axis("Error")
        report.table(counts.to_frame(), f"{len(failed):,} trials failed")
