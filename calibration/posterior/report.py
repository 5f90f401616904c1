"""What a posterior adds to a calibration's report, and to its printed summary."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr

from calibration.losses import nmae
from calibration.posterior.results import ENTANGLED, Posterior
from respvirus.data import ALL
from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.reports.figures import date_ticks, grid


def verdict(posterior: Posterior) -> list[str]:
    checks = posterior.checks()
    if posterior.reliable:
        return [f"The posterior passed all {len(checks)} of its checks."]
    return ["The posterior is UNRELIABLE: do not use its intervals or its draws."] + [
        f"{row.check}: {row.value:,.3g}, where it should be {_limit(row.least, row.most)}. {row.cure}"
        for row in checks[~checks["passed"]].itertuples()
    ]


def findings(posterior: Posterior) -> list[str]:
    lines = [f"The data cannot tell apart: {', '.join(group)}." for group in posterior.trade_offs()]
    if uninformed := posterior.uninformed():
        lines.append(f"The data say little about: {', '.join(uninformed)}.")
    return lines


def add_posterior(report: Report, posterior: Posterior, best: np.ndarray) -> None:
    intervals = posterior.intervals()
    with plots.style():
        report.section("The posterior")
        report.figure(
            _intervals(posterior, best),
            "Each parameter within its range, over which the prior is flat (in ratio for δ, immunity, "
            "importation and reporting). The numbers are the median and the 90% interval.",
        )
        for line in findings(posterior):
            report.text(line)
        if len(outside := intervals["parameter"][(best < intervals["low"]) | (best > intervals["high"])]):
            report.text(
                f"The best fit lies outside the interval of: {', '.join(outside)}. It minimises the loss, "
                "while the posterior weighs low weeks too, and favours broad regions over narrow ones. Where "
                "the two are far apart, the value depends on how the model's errors are weighed."
            )
        if len(intervals) > 1:
            report.figure(_correlations(posterior), "Rank correlations between the draws.")
            report.figure(
                _pairs(posterior),
                f"The draws of the most correlated pairs. Beyond ±{ENTANGLED}, two count as not told apart.",
            )
        numbers = {name: intervals[name].map("{:.4g}".format) for name in ("low", "median", "high")}
        report.details(
            "Intervals, their width against the prior's, and diagnostics", intervals.assign(**numbers)
        )
        _add_bands(report, posterior)
        _add_checks(report, posterior)


def _add_bands(report: Report, posterior: Posterior) -> None:
    report.section("Predictive bands")
    noise = posterior.density.noise
    report.text(
        "The dark band holds the model's own counts for 90% of the draws. The pale one adds counting, and "
        f"the model's error: typically {np.median(noise.discrepancy):.0%} of a large count, with a memory of "
        f"{noise.weeks:.1f} weeks."
    )
    for by in "", "age_group", "virus":
        bands = posterior.bands([by] if by else [])
        for measure, rows in bands.groupby(bands.get("measure", np.full(len(bands), "cases"))):
            if (by == "virus" or measure == "cases") and not (by and (rows[by] == ALL).all()):
                what = "Reported cases" if measure == "cases" else "Positives"
                report.figure(
                    _bands(rows, by), f"{what} each week{f', by {by}'.replace('_', ' ') * bool(by)}."
                )


def _add_checks(report: Report, posterior: Posterior) -> None:
    report.section("Checks")
    checks, (simulated, emulated) = posterior.checks(), posterior.fresh_counts
    shown = {
        "Check": checks["check"],
        "Value": checks["value"].map(lambda value: f"{value:,.0f}" if value >= 20 else f"{value:.3g}"),
        "Should be": list(map(_limit, checks["least"], checks["most"])),
        "Result": checks["cure"].mask(checks["passed"], "Passed"),
    }
    report.table(pd.DataFrame(shown))
    losses = [trial.outcome.notes["nmae"] for trial in posterior.fresh]
    report.text(
        f"{len(losses)} fresh runs, each at a draw, have a median nMAE of {np.median(losses):.2f}. Draws fit "
        "worse than the best fit, since they allow for error in the model that it has absorbed. The "
        f"emulator and the model's chance make {posterior.emulator_share:.0%} of the likelihood's variance; "
        "where that is most of it, a larger --budget or --agents narrows the intervals."
    )
    report.figure(
        _fresh(posterior),
        "The first of the fresh runs beside the emulator, which never saw them. Over all their cells its "
        f"nMAE is {nmae(simulated.ravel(), emulated.ravel()):.3f}, the runs' own chance included.",
    )


def _limit(least: float, most: float) -> str:
    return f"at least {least:g}" if least else f"at most {most:g}"


def _intervals(posterior: Posterior, best: np.ndarray) -> Figure:
    table, problem = posterior.intervals(), posterior.density.surrogate.problem
    rows, colour = np.arange(len(table)), plots.colour(0)
    figure, ((panel,),) = plots.new_figure(
        height=0.9 + 0.23 * len(table), gridspec_kw={"left": 0.18, "right": 0.74}
    )
    ends = np.quantile(ndtr(posterior.scores), [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    panel.hlines(rows, ends[0], ends[4], color=colour, linewidth=1.5, label="90%")
    panel.hlines(rows, ends[1], ends[3], color=colour, linewidth=5, label="50%")
    panel.plot(ends[2], rows, "|", color="white", markersize=5, markeredgewidth=1.5)
    panel.plot(problem.units(best), rows, "D", color=plots.colour(1), label="Best fit", clip_on=False)
    for row in table.itertuples():
        panel.text(1.03, row.Index, f"{row.median:.3g} ({row.low:.3g} to {row.high:.3g})", va="center")
    panel.set_yticks(rows, table["parameter"])
    panel.set_xticks([0, 1], ["Low end", "High end"])
    panel.set(xlim=(0, 1), ylim=(len(table) - 0.5, -0.5))
    plots.legend(figure)
    return figure


def _correlations(posterior: Posterior) -> Figure:
    table = posterior.correlations()
    height = 2.2 + min(0.17 * len(table), 7)
    figure, ((panel,),) = plots.new_figure(height=height, gridspec_kw={"left": 0.18, "bottom": 1.6 / height})
    image = panel.imshow(
        table.where(np.tri(len(table), k=-1, dtype=bool)), "RdBu_r", vmin=-1, vmax=1, interpolation="none"
    )
    panel.set_xticks(range(len(table)), table.index, rotation=90, fontsize=8)
    panel.set_yticks(range(len(table)), table.index, fontsize=8)
    panel.grid(visible=False)
    figure.colorbar(image, shrink=0.6).outline.set_visible(False)
    return figure


def _pairs(posterior: Posterior) -> Figure:
    table, draws = posterior.correlations(), posterior.draws().head(400)
    pairs = sorted(combinations(table, 2), key=lambda pair: -abs(table.at[pair]))[:3]
    figure, panels = plots.new_figure(1, len(pairs), height=2.9)
    for panel, (first, second) in zip(panels[0], pairs, strict=True):
        panel.plot(draws[first], draws[second], ".", color=plots.colour(0), alpha=0.4, markeredgewidth=0)
        panel.set(xlabel=first, ylabel=second, title=f"{table.at[first, second]:+.2f}")
    return figure


def _bands(rows: pd.DataFrame, by: str) -> Figure:
    parts = list(rows.groupby(by, observed=True)) if by else [("", rows)]
    columns = min(len(parts), 2 if len(parts) <= 6 else 4)
    figure, panels = grid(len(parts), columns)
    for panel, (name, part) in zip(panels, parts, strict=True):
        _draw_band(panel, part, plots.colour(int(part[by].cat.codes.iloc[0]) if by == "virus" else 0))
        panel.set_title(f"Ages {name}" if by == "age_group" else name)
        date_ticks(panel, 12 // columns + 1)
    if not by:
        plots.legend(figure)
    return figure


def _draw_band(panel: Axes, rows: pd.DataFrame, colour: str) -> None:
    weeks = rows.set_index("week_start").select_dtypes("number").asfreq("7D")  # a gap stays a gap
    middles = weeks.index + pd.Timedelta(days=3)
    for prefix, alpha, label in ("", 0.15, "With its error"), ("model_", 0.3, "The model"):
        ends = weeks[f"{prefix}low"], weeks[f"{prefix}high"]
        panel.fill_between(middles, *ends, color=colour, alpha=alpha, linewidth=0, label=label)
    panel.plot(middles, weeks["model_median"], color=colour, label="Median")
    panel.plot(middles, weeks["observed"], "o", color=plots.INK, alpha=0.7, markersize=2.8, label="Observed")
    panel.set_ylim(0, None)


def _fresh(posterior: Posterior) -> Figure:
    cells = posterior.density.epidemic.observations.cells()
    figure, ((panel,),) = plots.new_figure(height=3.2)
    for run, counts in enumerate(np.stack(posterior.fresh_counts, axis=1)[:4]):
        weeks = pd.DataFrame(counts.T).groupby(cells["week"]).sum()
        for column, (label, marks) in enumerate({"Run": "o", "Emulator": "-"}.items()):
            panel.plot(
                weeks[column], marks, color=plots.colour(run), markersize=3, label=None if run else label
            )
    panel.set(xlabel="Week", ylabel="Sum of the observed cells", ylim=(0, None))
    plots.legend(figure)
    return figure
