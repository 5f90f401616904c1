"""report.html for a forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from calibration.forecasting.members import MEMBERS
from calibration.forecasting.results import SERIES, SIMULATOR, Forecast, Paths
from calibration.forecasting.seasons import HORIZON, Series
from respvirus.data import ALL
from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.reports.figures import INK, date_ticks, grid
from respvirus.reports.run import add_inputs


def build_report(result: Forecast) -> Report:
    scenario, main = result.season.scenario, _widest(result)
    weekly, peaks = result.weekly(), result.peaks()
    report = Report(
        f"Forecast for {scenario.city.name}",
        f"Observed to {result.reference_date}, week {result.week} of the season · seed {scenario.seed}",
    )
    ahead, peak = _of(weekly, main.series).set_index("horizon"), _of(peaks, main.series).iloc[0]
    report.headline(
        {
            "Next week": _number(ahead.at[1, "median"], main.series),
            f"In {HORIZON} weeks": _number(ahead.at[HORIZON, "median"], main.series),
            "Peak": _number(peak["median"], main.series),
            "Chance that it has passed": _chance(peak["chance_passed"]),
        }
    )
    report.text(" ".join(summary(result)))
    with plots.style():
        report.section("The next four weeks")
        figure, ((panel,),) = plots.new_figure(height=3.6)
        _fan(panel, _of(weekly, main.series), main.series, ticks=12)
        plots.legend(figure)
        report.figure(
            figure,
            "What is reported each week: the median, with the 50% and 90% intervals. The grey outlook, from "
            "which the peak comes, rests more on the model than the first four weeks do.",
        )
        if others := [own.series for own in result.paths if own is not main]:
            figure, panels = grid(len(others), 2 if len(others) <= 8 else 4)
            for panel, series in zip(panels, others, strict=True):
                _fan(panel, _of(weekly, series), series, ticks=7 if len(others) <= 8 else 4)
            report.figure(figure, "The other series. Each panel has its own scale.")
        report.table(_weeks_table(result, weekly), "Medians and 90% intervals, by the week's first day")
        report.section("The peak")
        report.figure(_peak_weeks(result, main), "The chance that each week is the season's highest.")
        report.table(_peaks_table(peaks), "The highest week, observed weeks included")
    report.section("How it was made")
    if SIMULATOR in result.parts:
        report.text(
            f"{result.inputs['runs']:,} seasons were simulated with {scenario.sample_size:,} agents each, "
            f"and recombined virus by virus into {MEMBERS:,} members. These are weighted by the observed "
            "weeks, and their error is carried forward."
        )
    if list(result.parts) != [SIMULATOR]:
        report.text(
            f"The forecast of all-cause cases has these parts, with equal weights: {', '.join(result.parts)}."
        )
    for note in result.notes:
        report.text(note)
    add_inputs(report, scenario)
    return report


def summary(result: Forecast) -> list[str]:
    """Sentences on the widest series."""
    series = _widest(result).series
    ahead, peak = _of(result.weekly(), series).set_index("horizon"), _of(result.peaks(), series).iloc[0]
    return [
        f"{_title(series)}, observed to {result.reference_date}, as medians with 90% intervals:",
        f"{_interval(ahead.loc[1], series)} next week, and {_interval(ahead.loc[HORIZON], series)} in "
        f"{HORIZON} weeks.",
        f"The peak is {_interval(peak, series)}. The chance that it has passed is "
        f"{_chance(peak['chance_passed'])}.",
    ]


def _widest(result: Forecast) -> Paths:
    return max(
        result.paths,
        key=lambda own: (own.series.target == "cases", own.series.count(ALL), np.nansum(own.observed)),
    )


def _of(table: pd.DataFrame, series: Series) -> pd.DataFrame:
    return table[(table[SERIES] == list(series)).all(axis=1)]


def _title(series: Series) -> str:
    virus = series.virus if series.virus.count("+") < 3 else "other viruses"
    parts = [virus] * (virus != ALL) + [f"ages {series.age_group}"] * (series.age_group != ALL)
    title = ", ".join(parts + ["positivity"] * (series.target == "positivity")) or "all cases"
    return title if title.startswith(series.virus) and series.virus != ALL else title.capitalize()


def _number(value: float, series: Series) -> str:
    return f"{value:.1%}" if series.target == "positivity" else f"{float(f'{value:.3g}'):,.0f}"


def _chance(value: float) -> str:
    return "under 1%" if value < 0.01 else "over 99%" if value > 0.99 else f"{value:.0%}"


def _interval(row: Any, series: Series) -> str:
    return "{} ({}–{})".format(*(_number(row[key], series) for key in ("median", "low_90", "high_90")))


def _fan(panel: Axes, table: pd.DataFrame, series: Series, *, ticks: int) -> None:
    middles, horizon = date2num(table["week_start"].to_numpy()) + 3, table["horizon"].to_numpy()
    bands = table.loc[:, "low_90":].mask(table["observed"].notna(), table["observed"], axis=0)
    for shown, colour, alpha, label in (
        (horizon >= HORIZON, "#8793a0", 0.16, "Outlook"),
        ((horizon >= 0) & (horizon <= HORIZON), plots.colour(1), 0.25, "Forecast"),
    ):
        x, rows = middles[shown], bands[shown]
        for width in "90", "50":
            low, high = rows[f"low_{width}"].to_numpy(float), rows[f"high_{width}"].to_numpy(float)
            panel.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0)
        panel.plot(x, rows["median"].to_numpy(float), color=colour, label=label)
    panel.plot(middles, table["observed"].to_numpy(), "o-", color=INK, ms=2.5, lw=0.8, label="Observed")
    panel.set(title=_title(series), ylim=(0, None))
    if series.target == "positivity":
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.xaxis_date()
    date_ticks(panel, ticks)


def _peak_weeks(result: Forecast, own: Paths) -> Figure:
    _, weeks, chances = result.peak(own)
    middles = date2num(result.season.scenario.city.start) + 7 * weeks + own.offset + 3
    figure, ((panel,),) = plots.new_figure(height=2.4)
    panel.bar(middles, chances, 6, color=[INK if week < result.week else plots.colour(1) for week in weeks])
    panel.axvline(date2num(result.reference_date) + 0.5, color=INK, linewidth=0.7, linestyle=":")
    panel.set(title=_title(own.series))
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    date_ticks(panel, 12)
    return figure


def _weeks_table(result: Forecast, weekly: pd.DataFrame) -> pd.DataFrame:
    ahead = weekly[weekly["horizon"].between(1, HORIZON)]
    rows = {
        _title(own.series): [_interval(row, own.series) for _, row in _of(ahead, own.series).iterrows()]
        for own in result.paths
    }
    dates = _of(ahead, _widest(result).series)["week_start"].dt.date
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(dates))


def _peaks_table(peaks: pd.DataFrame) -> pd.DataFrame:
    rows = {
        _title(series := Series(*row[SERIES])): {
            "Median (90% interval)": _interval(row, series),
            "Likeliest week": row["week_start"],
            "Its chance": _chance(row["chance"]),
            "Chance that it has passed": _chance(row["chance_passed"]),
        }
        for _, row in peaks.iterrows()
    }
    return pd.DataFrame.from_dict(rows, orient="index")
