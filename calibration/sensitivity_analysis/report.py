"""report.html for a sensitivity analysis."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.polynomial.legendre import legvander

from calibration.sensitivity_analysis.results import METHODS, Sensitivity
from calibration.sensitivity_analysis.summary import (
    MEANING,
    cautions,
    describe_output,
    leader,
    readable,
    title,
)
from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.reports.figures import INK
from respvirus.reports.run import add_inputs

MOST_DRAWN = 40  # parameters
MOST_DOTS = 300
LISTED = 8
_PALE, _GREY = "#a9cfe8", "#c4cbd3"
_CAPTIONS = {
    "morris": "The mean size of each parameter's elementary effects, μ*, in the output's own units, with 95% "
    "intervals. The dashed line is what chance alone gives.",
    "sobol": "Sobol's indices, with 95% intervals. The last row stands apart: it is chance's share of all "
    "variance, its own and the parameters' together.",
}


def build_report(result: Sensitivity) -> Report:
    outputs, scenario = result.outputs, result.outputs.scenario
    report = Report(
        f"What moves the epidemic in {scenario.city.name}",
        f"{result.method.capitalize()}'s method · free parameters: {len(outputs.free.names):,} · "
        f"{len(result.history):,} runs of {scenario.days:,} days · seed {scenario.seed}",
    )
    leaders = {title(result, output): leader(result, output) for output in outputs.names}
    report.headline(
        {
            f"Leading parameter: {name[0].lower()}{name[1:]}": "none" if row is None else _spaced(row)
            for name, row in leaders.items()
        }
    )
    for note in MEANING[result.method], *cautions(result):
        report.text(note)
    with plots.style():
        report.section("All parameters")
        cut = f" The {MOST_DRAWN} most influential are drawn." * (len(outputs.free.names) > MOST_DRAWN)
        report.figure(_overview(result), _CAPTIONS[result.method] + cut)
        for output in outputs.names:
            report.section(title(result, output))
            if output == "loss" and outputs.observations:
                report.text(f"It is measured against {outputs.observations.description}.")
            report.text(describe_output(result, output))
            report.figure(
                _responses(result, output),
                "The output against its most influential parameters, while all the others vary too. Dots are "
                "some of the runs. The line is a parabola fitted to all, allowing for the other parameters.",
            )
            table = readable(result, output)
            report.table(table.head(LISTED))
            if len(table) > LISTED:
                report.details("The other parameters", table[LISTED:])
    report.section("Ranges")
    free = outputs.free
    ranges = {"Parameter": map(str, free.names), "From": map("{:g}".format, free.low)}
    ranges |= {"To": map("{:g}".format, free.high)}
    report.table(pd.DataFrame(ranges).assign(Scale=np.where(free.logarithmic, "logarithmic", "linear")))
    report.text("Any other parameter is held at the scenario's own value, below.")
    add_inputs(report, scenario, "The scenario's own inputs")
    return report


def _spaced(row: pd.Series) -> str:
    """So that a card can break it."""
    return row["parameter"].replace(".", " ", 1).replace("_", " ")


def _overview(result: Sensitivity) -> Figure:
    """A row for each parameter, the most influential on any output first, and a panel for each output."""
    key, outputs, table = METHODS[result.method].RANKED_BY, result.outputs.names, result.indices()
    relative = table[key] / table.groupby("output")[key].transform("max")
    names = (
        relative.groupby(table["parameter"], sort=False)
        .mean()
        .sort_values(ascending=False)
        .index[:MOST_DRAWN]
    )
    left = min(0.03 + 0.0068 * max(12, *map(len, names)), 0.4)
    figure, (panels,) = plots.new_figure(
        1, len(outputs), height=1.3 + 0.23 * len(names), sharey=True, gridspec_kw={"left": left}
    )
    places = np.append(np.arange(len(names)), len(names) + 0.5)
    for panel, output, (_, noise) in zip(panels, outputs, result.noise().iterrows(), strict=True):
        rows = table[table["output"] == output].set_index("parameter").loc[names]
        if result.method == "sobol":
            _bars(panel, places[:-1] - 0.2, rows, "total", _PALE, "Total", 0.4)
            _bars(panel, places[:-1] + 0.2, rows, "first", plots.colour(0), "First-order", 0.4)
            _bars(panel, places[-1:], noise, "share", _GREY, "Chance", 0.7)
            panel.set_xlabel("share of variance")
        else:
            above = rows["above_noise"].to_numpy()
            _bars(panel, places[:-1][above], rows[above], key, plots.colour(0), "Above the noise", 0.7)
            _bars(panel, places[:-1][~above], rows[~above], key, _PALE, "Not told from the noise", 0.7)
            _bars(panel, places[-1:], noise, key, _GREY, "Chance", 0.7)
            panel.axvline(noise[key], color=INK, linewidth=0.7, linestyle="--")
            panel.set_xlabel("μ*")
            panel.xaxis.set_major_formatter(_short)
        panel.set(title=title(result, output), ylim=(places[-1] + 0.8, -0.8), xlim=(0, None))
        panel.grid(False, axis="y")
        panel.grid(True, axis="x")
        panel.locator_params(axis="x", nbins=4)
    panels[0].set_yticks(places, [*names, "chance alone"])
    plots.legend(figure)
    return figure


def _bars(
    panel: Axes,
    places: np.ndarray,
    rows: pd.DataFrame | pd.Series,
    key: str,
    colour: str,
    label: str,
    height: float,
) -> None:
    if len(places):
        panel.barh(places, rows[key], height, color=colour, label=label)
        panel.hlines(places, rows[f"{key}_low"], rows[f"{key}_high"], color=INK, linewidth=0.8)


def _responses(result: Sensitivity, output: str) -> Figure:
    names = result.indices().query(f"output == '{output}'")["parameter"][:4]
    runs, problem = result.trials().dropna(subset=output), result.outputs.problem()
    columns = list(map(str, result.outputs.free.names))
    dots = runs.sample(min(MOST_DOTS, len(runs)), random_state=0)
    # All the parabolas are fitted together, or each would show the others' luck of the draw.
    terms = legvander(2 * problem.units(runs[columns].to_numpy()) - 1, 2)[..., 1:].reshape(len(runs), -1)
    mean, *rest = np.linalg.lstsq(np.column_stack([np.ones(len(runs)), terms]), runs[output])[0]
    units = np.linspace(0, 1, 30)
    lines = mean + legvander(2 * units - 1, 2)[:, 1:] @ np.reshape(rest, (-1, 2)).T
    points = problem.points(np.tile(units[:, None], len(columns)))
    figure, (panels,) = plots.new_figure(1, len(names), height=2.5, sharey=True)
    for panel, name in zip(panels, names, strict=True):
        index = columns.index(name)
        panel.plot(dots[name].to_numpy(), dots[output].to_numpy(), ".", color=_PALE)
        panel.plot(points[:, index], lines[:, index], color=plots.colour(0))
        panel.set(xlabel=name, xscale="log" if result.outputs.free.logarithmic[index] else "linear")
        panel.set_xticks(ticks := points[[0, -1], index], map("{:g}".format, ticks))
        panel.minorticks_off()
        panel.margins(x=0.08)
    panels[0].yaxis.set_major_formatter(_short)
    panels[0].set_title(title(result, output))
    return figure


def _short(value: float, _: int | None) -> str:
    return EngFormatter(sep="")(value) if abs(value) >= 1000 else f"{value:g}"
