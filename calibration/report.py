"""report.html for a calibration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from calibration.losses import LOSS_TITLES, nmae
from calibration.results import Calibration
from respvirus.data import ALL
from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.reports.figures import date_ticks, grid
from respvirus.reports.run import add_inputs

MANY_WEEKS = 200  # more get wider panels and smaller dots


def build_report(result: Calibration) -> Report:
    epidemic, inputs, observed = result.epidemic, result.inputs, result.epidemic.observations.description
    trials, estimates, fit = result.trials(), result.estimates(), result.fit()
    title, bounded = LOSS_TITLES[inputs["loss"]], estimates[estimates["at_bound"] != ""]
    report = Report(
        f"Calibration of {epidemic.scenario.city.name}",
        f"Fitted to {observed} · method “{inputs['method']}” · seed {inputs['seed']}",
    )
    headline = {title: result.loss, "nMAE": f"{result.nmae:.3f}", "Model runs": len(trials)}
    report.headline(headline | {"Free parameters": len(estimates), "At a bound": len(bounded)})
    report.text(f"{describe_judgement(result)} nMAE is Σ |observed − simulated| / Σ observed.")
    if result.posterior:
        from calibration.posterior.report import add_posterior, verdict

        for line in verdict(result.posterior):
            report.text(line)
        add_posterior(report, result.posterior, result.final[0].run.point)
    with plots.style():
        tested = epidemic.observations.tests > 0
        if not tested.all():
            _add_cases(report, fit[~tested])
        if tested.any():
            report.section("Positivity")
            report.figure(
                weekly_by(fit[tested], "virus"),
                "Positives per 100 tests each week; the nMAE is that of the numbers of positives.",
            )
            report.text(describe_other_causes(result))
        report.section("The search")
        report.figure(
            _search(trials, title),
            "The loss of every model run. A small sample's noise adds to it, and a search also tries "
            "poor points to learn from them.",
        )
    if inputs["method"] in ("metropolis", "mcmc"):
        report.text("This chain is an optimiser. Its trials are not draws from a posterior.")
    if len(failed := trials[trials["error"] != ""]):
        counts = failed["error"].value_counts().head(10).rename("Trials").rename_axis("Error")
        report.table(counts.to_frame(), f"{len(failed):,} trials failed")
    report.section("Parameters")
    if len(bounded):
        report.table(_shown(bounded), "At a bound, to within 1% of the range")
        report.text("The range set these values, not the data. Widen it with --free if that is plausible.")
    report.details("All free parameters", _shown(estimates))
    if held := held_parameters(result):
        report.text(f"Held, not fitted: {', '.join(held)}.")
    if not result.posterior:
        report.text("These are one best fit. Other sets may fit almost as well: --posterior shows which.")
    add_inputs(report, epidemic.scenario.replace(parameters=result.parameters))
    return report


def _add_cases(report: Report, fit: pd.DataFrame) -> None:
    report.section("The best fit")
    cells = f"{len(fit):,} observed cells of week, age group and virus"
    report.figure(_total(fit), f"Reported cases each week, summed over the {cells}.")
    for by, name in ("age_group", "age"), ("virus", "virus"):
        if (fit[by] != ALL).any():
            report.section(f"By {name}")
            report.figure(
                weekly_by(fit, by),
                "Reported cases each week. Each panel has its own scale, and the nMAE of its own cells.",
            )


def describe_other_causes(result: Calibration) -> str:
    both = np.ndim(result.epidemic.observations.weights)
    return (
        f"Causes outside the model take {result.other_causes:.0%} of the tests."
        + " The overall nMAE is the mean of that of cases and that of positives." * both
    )


def describe_judgement(result: Calibration) -> str:
    agents, runs = result.epidemic.final_agents, len(result.final)
    size = "at full size" if agents == result.epidemic.scenario.city.people else f"with {agents:,} agents"
    which = "that of one run" if runs == 1 else f"the mean of {runs} runs"
    return f"This loss is {which} of the winner {size}, on seeds that the search never used."


def held_parameters(result: Calibration) -> list[str]:
    """Their names, or their kind alone where all of a kind were held."""
    free, held = result.epidemic.free.names, []
    for kind, values in result.parameters:
        if kind not in {name.kind for name in free}:
            held.append(kind)
        elif isinstance(values, dict):
            held += [f"{kind}.{of}" for of in values if (kind, of) not in free]
    return held


def _shown(estimates: pd.DataFrame) -> pd.DataFrame:
    numbers = {name: estimates[name].map("{:.4g}".format) for name in ("value", "low", "high")}
    return estimates.assign(**numbers).rename(columns=lambda name: name.replace("_", " ").capitalize())


def _total(fit: pd.DataFrame) -> Figure:
    figure, ((panel,),) = plots.new_figure(height=3.2)
    _draw(panel, fit, plots.colour(0), ticks=12)
    plots.legend(figure)
    return figure


def weekly_by(fit: pd.DataFrame, by: str) -> Figure:
    parts = fit.groupby(by, observed=True)
    columns = 2 if parts.ngroups <= (6 if by == "age_group" else 2) else 4
    if fit["week"].max() > MANY_WEEKS:
        columns //= 2
    figure, panels = grid(parts.ngroups, columns)
    for panel, (name, rows) in zip(panels, parts, strict=True):
        colour = plots.colour(int(rows["virus"].cat.codes.iloc[0]) if by == "virus" else 0)
        _draw(panel, rows, colour, ticks=14 // columns + 1)
        panel.set_title(name if by == "virus" else f"Ages {name}")
        if rows["observed"].any():
            error = nmae(rows["observed"].to_numpy(), rows["simulated"].to_numpy())
            panel.set_title(f"nMAE {error:.2f}", loc="right", fontweight="normal", fontsize=9)
    return figure


def _draw(panel: Axes, rows: pd.DataFrame, colour: str, *, ticks: int) -> None:
    weeks = rows.groupby("week_start").sum(numeric_only=True).asfreq("7D")  # a gap stays a gap
    if "tests" in weeks and weeks["tests"].any():
        weeks = weeks.div(weeks["tests"] / 100, axis=0)
    middles = weeks.index + pd.Timedelta(days=3)
    panel.plot(middles, weeks["simulated"], color=colour, marker=".", markersize=2, label="Fitted", zorder=3)
    panel.plot(
        middles,
        weeks["observed"],
        "o",
        color=plots.INK,
        alpha=0.7,
        markersize=2 if len(weeks) > MANY_WEEKS else ticks / 6 + 1.8,
        label="Observed",
    )
    panel.set_ylim(0, None)
    date_ticks(panel, ticks)


def _search(trials: pd.DataFrame, title: str) -> Figure:
    figure, ((panel,),) = plots.new_figure(height=3.6)
    search, final = (trials[trials["stage"] == stage] for stage in ("search", "final"))
    for i, (agents, rows) in enumerate(search.groupby("agents")):
        label, colour = f"{agents:,} agents", plots.colour((5, 2, 3)[i % 3])
        panel.plot(rows["trial"], rows["loss"], ".", color=colour, label=label, rasterized=len(search) > 3000)
    lowest = search["loss"].cummin().ffill()
    panel.plot(
        search["trial"], lowest, color=plots.INK, drawstyle="steps-post", linewidth=1.1, label="Lowest so far"
    )
    panel.plot(
        final["trial"], final["loss"], "D", color=plots.colour(1), markersize=6, label="Winner, fresh seeds"
    )
    panel.set(xlabel="Model runs", ylabel=title)
    log_losses(panel, trials["loss"].dropna())
    plots.legend(figure)
    return figure


def log_losses(panel: Axes, losses: Sequence[float]) -> None:
    """Use a logarithmic scale where the losses differ widely."""
    if 0 < 3 * np.min(losses) < np.max(losses):
        panel.set_yscale("log")
        panel.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if np.max(losses) < 300 * np.min(losses) else (1,))
        )
        panel.yaxis.set_major_formatter("{x:,.10g}")
        panel.minorticks_off()
