"""The figures of a run's report. Call them inside `plots.style()`."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from respvirus.io import plots
from respvirus.io.plots import INK
from respvirus.parameters.draws import FEWEST, central_interval
from respvirus.results import Results

SMALLEST_COHORT = 10
LONG = 4 * 366  # days, past which a panel needs the page's whole width


def total(results: Results) -> Figure:
    figure, ((panel,),) = plots.new_figure(height=3.4)
    shade_school_holidays(panel, results)
    _draw_weeks(panel, results, results.weekly(by=()), "reported", plots.colour(0))
    _draw_observed(panel, results, None, None)
    _finish(panel, results)
    plots.legend(figure)
    return figure


def weekly_by(results: Results, by: str) -> Figure:
    names = results.labels[by]
    figure, panels = _curves_grid(results, len(names), 2 if by == "age_group" and len(names) <= 4 else 4)
    for i, (panel, (name, table)) in enumerate(zip(panels, results.weekly(by).groupby(by), strict=True)):
        _draw_weeks(panel, results, table, "reported", plots.colour(i if by == "virus" else 0))
        _draw_observed(panel, results, *((None, name) if by == "virus" else (name, None)))
        panel.set_title(name if by == "virus" else f"Ages {name}")
        _finish(panel, results)
    return figure


def reproduction(results: Results) -> Figure:
    table = results.reproduction(weekly=True)
    enough = table["infections"] >= SMALLEST_COHORT * results.people_per_agent
    table["shown"] = table["reproduction_number"].where(enough)
    figure, panels = _curves_grid(results, len(results.labels["virus"]), 4)
    lines = table.groupby(["virus", "week_start"])["shown"].mean()
    top = 1.1 * np.nanmax([1.0, lines.max(), table["shown"].quantile(0.999)])  # bands may leave the panel
    for i, (panel, name) in enumerate(zip(panels, results.labels["virus"], strict=True)):
        panel.axhline(1, color=INK, linewidth=0.7)
        _draw_weeks(panel, results, table[table["virus"] == name], "shown", plots.colour(i))
        panel.set(title=name, ylim=(0, top))
        _finish(panel, results)
    return figure


def districts(people: pd.Series, rates: pd.Series) -> Figure:
    """Against their size, since chance scatters small districts more."""
    figure, ((panel,),) = plots.new_figure(height=3.4)
    panel.plot(people.to_numpy(), rates.to_numpy(), "o", alpha=0.75)
    for name in rates.index if len(rates) <= 8 else dict.fromkeys([rates.idxmin(), rates.idxmax()]):
        left = people[name] > 0.8 * people.max()
        place = {"xytext": (-5 if left else 5, 0), "ha": "right" if left else "left", "va": "center"}
        panel.annotate(name, (people[name], rates[name]), textcoords="offset points", **place)
    panel.set(title="Infections per 100 people", xlabel="People", xlim=(0, 1.05 * people.max()))
    panel.set(ylim=(0, 1.15 * rates.max() or 1))
    panel.xaxis.set_major_formatter("{x:,.10g}")
    return figure


def settings(results: Results) -> Figure:
    counts = results.by_setting().groupby(["virus", "setting"])["infections"].sum().unstack()
    names, values = [*counts.index, "All"], np.vstack([counts, counts.sum()])
    shares = values / np.maximum(values.sum(axis=1, keepdims=True), 1e-9)
    figure, ((panel,),) = plots.new_figure(height=0.9 + 0.27 * len(names), gridspec_kw={"left": 0.13})
    for i, (setting, width) in enumerate(zip(counts.columns, shares.T, strict=True)):
        panel.barh(
            range(len(names)), width, left=shares[:, :i].sum(axis=1), color=plots.colour(i), label=setting
        )
    panel.set_yticks(range(len(names)), names)
    panel.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.grid(False)
    plots.legend(figure)
    return figure


def has_interval(results: Results) -> bool:
    """Whether bands hold the central 95% of the runs. Their range would widen with their number."""
    return (results.drawn or len(results.replicates)) >= FEWEST


def has_observations(results: Results) -> bool:
    return _observed(results, None, None) is not None


def _observed(results: Results, age_group: str | None, virus: str | None) -> np.ndarray | None:
    """Weekly cases by month, of one age group or all, and of one virus or all that the run has."""
    city = results.scenario.city
    if city.observed is None:
        return None
    cases = [row for group, row in city.observed.cases.items() if age_group in (None, group)]
    wanted = [virus] if virus else results.labels["virus"]
    parts = [row for name, row in city.observed.percentages.items() if name in wanted]
    if not (cases and parts):
        return None
    share = np.sum(parts, axis=0) / np.maximum(np.sum(list(city.observed.percentages.values()), axis=0), 1e-9)
    return np.sum(cases, axis=0) * share * city.people / city.observed.people


def _draw_observed(panel: Axes, results: Results, age_group: str | None, virus: str | None) -> None:
    dates = [date for date in _dates(results) if date.day == 15]
    size = 2.5 if results.days > LONG else 4
    if dates and (monthly := _observed(results, age_group, virus)) is not None:
        values = monthly[[date.month - 1 for date in dates]]
        panel.plot(
            date2num(dates), values, "o", color=INK, mfc="white", ms=size, clip_on=False, label="Observed"
        )


def _draw_weeks(panel: Axes, results: Results, table: pd.DataFrame, column: str, colour: str) -> None:
    """The replicates' mean, and their range or their central 95%, at the middle of each week."""
    weeks = table.groupby("week_start")[column].agg(["mean", "min", "max"])
    if has_interval(results):
        runs = table.pivot(index="week_start", columns="replicate", values=column)
        low, high = central_interval(runs, len(results.replicates))
        # Where some runs are blank, so is the interval, and the range of the others stays.
        weeks["min"], weeks["max"] = np.fmax(weeks["min"], low), np.fmin(weeks["max"], high)
    middles = date2num(weeks.index.to_numpy()) + 3
    if table["replicate"].nunique() > 1:
        panel.fill_between(middles, weeks["min"], weeks["max"], color=colour, alpha=0.22, linewidth=0)
    panel.plot(middles, weeks["mean"].to_numpy(), color=colour, label="Simulated")


def shade_school_holidays(panel: Axes, results: Results) -> None:
    city, dates = results.scenario.city, _dates(results)
    if "school" in city.settings and results.days <= 3 * 366:
        closed = [False, *(not city.is_open("school", date) for date in dates), False]
        spans = [(a, b) for a, b in np.flatnonzero(np.diff(closed)).reshape(-1, 2) if b - a >= 5]
        for i, span in enumerate(spans):
            label = None if i else "School holidays"
            panel.axvspan(*(date2num(dates[0]) + np.array(span)), color="#eef1f4", zorder=0, label=label)


def _dates(results: Results) -> list[dt.date]:
    return [results.scenario.date(day) for day in range(results.days)]


def grid(count: int, columns: int) -> tuple[Figure, Sequence[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, axes = plots.new_figure(
        rows, columns, height=0.2 + rows * (2.3 if max(columns, rows) <= 2 else 1.9)
    )
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def _curves_grid(results: Results, count: int, columns: int) -> tuple[Figure, Sequence[Axes]]:
    """A longer run gets wider panels."""
    return grid(count, min(columns, 1 if results.days > LONG else 2 if results.days > 550 else 4))


def _finish(panel: Axes, results: Results) -> None:
    panel.set(ylim=(0, None))
    date_axis(panel, results)


def date_axis(panel: Axes, results: Results) -> None:
    start = date2num(results.scenario.city.start)
    panel.set(xlim=(start, start + results.days))
    width = panel.get_position().width
    date_ticks(panel, 12 if width > 0.5 else 7 if width > 0.3 else 4)


def date_ticks(panel: Axes, ticks: int) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=ticks + 1)
    panel.xaxis.set_major_locator(locator)
    formatter = ConciseDateFormatter(locator, show_offset=False)
    if ticks <= 4 and np.ptp(panel.get_xlim()) <= 400:  # a year in January's place would read as "Oct 2023"
        formatter.zero_formats[1] = "%b"
    panel.xaxis.set_major_formatter(formatter)
