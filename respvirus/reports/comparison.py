"""report.html for a comparison."""

import numpy as np
import pandas as pd
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.reports import figures
from respvirus.reports.comparison_summary import (
    SIDE_BY_SIDE,
    cautions,
    has_both_kinds,
    incurred,
    like_the_baseline,
    main_measure,
    measure_name,
    readable,
    side_by_side,
)
from respvirus.reports.run import SEVERE_NOTE, add_inputs, period
from respvirus.studies.comparison.effects import Comparison

MOST_DRAWN = 16  # variants in one figure, as the palette has colours


def build_report(comparison: Comparison) -> Report:
    baseline, measure = comparison.arms[0], main_measure(comparison)
    report = Report(
        f"Comparing scenarios in {baseline.scenario.city.name}",
        f"{period(baseline)} · against “{comparison.baseline}”",
    )
    averted = comparison.averted()
    drawn = any(comparison.drawn.values())
    leading = _main_set(comparison, averted) if sum(map(bool, comparison.drawn.values())) == 1 else averted
    arms = leading[leading["measure"] == measure].groupby("scenario", sort=False)
    if len(comparison.variants) <= 6:
        report.headline(
            {f"{measure.capitalize()} averted: {name}": _headline(own, drawn) for name, own in arms}
        )
    for note in cautions(comparison):
        report.text(note)
    with plots.style():
        report.section("Averted")
        report.figure(
            _effects(comparison, averted), "Percentage of the baseline averted, with 95% intervals."
        )
        if has_both_kinds(comparison):
            report.table(side_by_side(comparison), SIDE_BY_SIDE)
        report.table(_table(averted))
        if comparison.severe:
            report.text(SEVERE_NOTE)
        if baseline.days >= 7:
            _add_weeks(report, comparison, measure)
        for by, title in ("age_group", "By age"), ("virus", "By virus"):
            report.section(title)
            table = comparison.averted(by)
            for shown in measure, *comparison.severe[:1]:
                caption = f"{shown.capitalize()} averted, with 95% intervals.{_scope(comparison)}"
                rows = _main_set(comparison, table[table["measure"] == shown])
                report.figure(_bars(comparison, rows, by), caption)
            report.details(f"Every measure {title.lower()}", _table(table))
    report.section("Costs")
    report.table(_table(incurred(comparison)))
    report.text(
        "Only days on which a setting would be open count, and nobody loses one twice. School days are those "
        "of all pupils and students; work days include teachers'. Carers' days are those spent with a sick "
        "child: the model gives no leave for a closure, so it understates what one costs parents."
    )
    report.section("How the arms differ")
    report.table(comparison.differences().set_axis(["Arm", "Input", "In baseline", "In this arm"], axis=1))
    for name in like_the_baseline(comparison):
        report.text(f"“{name}” differs from the baseline in no input.")
    add_inputs(report, baseline.scenario, "The baseline's inputs")
    return report


def _table(table: pd.DataFrame) -> pd.DataFrame:
    """A cell may break before an interval, but not inside it."""
    return readable(table).replace(r"(?<=\d) to (?=[-+\d])", "\u00a0to\u00a0", regex=True)


def _headline(rows: pd.DataFrame, drawn: bool) -> str:
    """The percentage with its interval, or its range over the parameter sets."""
    if rows["percent"].isna().all():
        return "none to avert"
    if len(rows) > 1:
        return f"{rows['percent'].min():z.1f} to {rows['percent'].max():z.1f}%"
    percent, low, high = rows[["percent", "percent_low", "percent_high"]].iloc[0]
    interval = f" ({low:z.1f} to {high:z.1f})" if drawn else f" ± {percent - low:.1f}"
    return f"{percent:z.1f}%" + interval * bool(low <= high)


def _main_name(comparison: Comparison) -> str:
    """The first parameter set that is draws, or else the first."""
    return max(comparison.sets, key=lambda name: bool(comparison.drawn[name]))


def _main_set(comparison: Comparison, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["parameter_set"] == _main_name(comparison)] if "parameter_set" in table else table


def _scope(comparison: Comparison) -> str:
    sets = f" For the parameter set “{_main_name(comparison)}”." * (len(comparison.sets) > 1)
    return sets + f" The first {MOST_DRAWN} variants are drawn." * (len(comparison.variants) > MOST_DRAWN)


def _add_weeks(report: Report, comparison: Comparison, measure: str) -> None:
    report.section("Week by week")
    figure, ((top,), (bottom,)) = plots.new_figure(2, height=5.6)
    changes = _main_set(comparison, comparison.weekly_change(measure))
    for i, name in enumerate(comparison.variants[:MOST_DRAWN]):
        own = changes[changes["scenario"] == name]
        middles = date2num(own["week_start"].to_numpy()) + 3
        if not i:
            top.plot(
                middles, own["baseline"].to_numpy(), color=plots.INK, label=comparison.baseline, zorder=3
            )
        top.plot(middles, own["variant"].to_numpy(), color=plots.colour(i), label=name)
        bottom.plot(middles, own["change"].to_numpy(), color=plots.colour(i))
        bottom.fill_between(middles, own["low"], own["high"], color=plots.colour(i), alpha=0.22, linewidth=0)
    bottom.axhline(0, color=plots.INK, linewidth=0.7)
    top.set(title=f"{measure.capitalize()} each week", ylim=(0, None))
    bottom.set(title="Change from the baseline")
    bottom.yaxis.set_major_formatter("{x:z,.10g}")
    for panel in top, bottom:
        figures.shade_school_holidays(panel, comparison.arms[0])
        figures.date_axis(panel, comparison.arms[0])
    plots.legend(figure)
    report.figure(
        figure, "Means over the replicates, and the 95% interval of each change." + _scope(comparison)
    )
    report.table(_table(comparison.peak()), "Each run's highest week")


def _effects(comparison: Comparison, averted: pd.DataFrame) -> Figure:
    """A row for each variant, a panel for each measure, and a colour for each parameter set."""
    names, sets, measures = comparison.variants, list(comparison.sets), comparison.measures
    height = 0.95 + len(names) * min(0.2 + 0.12 * len(sets), 1)
    left = min(0.03 + 0.0072 * max(map(len, names)), 0.45)
    figure, (panels,) = plots.new_figure(
        1, len(measures), height=height, sharey=True, gridspec_kw={"left": left}
    )
    for panel, measure in zip(panels, measures, strict=True):
        rows = averted[averted["measure"] == measure]
        for i, name in enumerate(sets):
            own = rows[i * len(names) :][: len(names)]
            places = np.arange(len(names)) + 0.7 * ((i + 0.5) / len(sets) - 0.5)
            colour, label = (plots.colour(i), name) if len(sets) <= MOST_DRAWN else (plots.colour(0), None)
            panel.hlines(places, own["percent_low"], own["percent_high"], color=colour)
            panel.plot(own["percent"].to_numpy(), places, "o", color=colour, label=label)
        panel.axvline(0, color=plots.INK, linewidth=0.7)
        panel.set(title=measure_name(measure).capitalize(), xlabel="% averted", ylim=(len(names) - 0.5, -0.5))
        panel.margins(x=0.08)
        panel.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(range(len(names)), names)
    plots.legend(figure)
    return figure


def _bars(comparison: Comparison, table: pd.DataFrame, by: str) -> Figure:
    figure, ((panel,),) = plots.new_figure(height=2.8)
    names, labels = comparison.variants[:MOST_DRAWN], list(dict.fromkeys(table[by]))
    for i, name in enumerate(names):
        own = table[table["scenario"] == name]
        places = np.arange(len(labels)) + 0.8 * ((i + 0.5) / len(names) - 0.5)
        panel.bar(places, own["averted"], 0.74 / len(names), color=plots.colour(i), label=name)
        panel.vlines(places, own["low"], own["high"], color=plots.INK, linewidth=1)
    panel.axhline(0, color=plots.INK, linewidth=0.7)
    panel.yaxis.set_major_formatter("{x:z,.10g}")
    crowded = len(labels) * max(map(len, labels)) > 110
    panel.set_xticks(range(len(labels)), labels, rotation=30 * crowded, ha="right" if crowded else "center")
    plots.legend(figure)
    return figure
