"""A network's files, and its part of a report."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.io.tables import write_table
from respvirus.reports.figures import grid
from scenarios.interactions.network import FALSE_DISCOVERIES, SURE, Network
from scenarios.interactions.series import Series

MOST_LINES = 30
READING = (
    "A negative arc from A to B says that B grows more slowly after months with more A than is usual for the "
    "time of year. Cross-protection does that, and so does anything else that keeps people with A from "
    "catching B. An arc is reported if the network has it, and if pairing A's seasons with B's other seasons "
    f"seldom gives one as strong (a false discovery rate of {FALSE_DISCOVERIES:.0%}). If that "
    "holds both ways, the stronger is reported, since the weaker may be its echo."
)


def write_tables(network: Network, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_table(network.arcs, folder / "arcs.csv")
    write_table(network.candidates, folder / "candidates.csv")
    write_table(network.sequences, folder / "sequences.csv")
    network.model.save(folder / "model.json")


def summary(network: Network) -> str:
    """The reported arcs between viruses, for a terminal."""
    tested = network.between_viruses
    found = tested[tested["reported"]]
    count = f"{len(found)} of {len(tested)} possible arcs between viruses are reported."
    return count + f"\n{_shown(found).to_string(index=False)}" * bool(len(found))


def begin(subtitle: str, network: Network) -> Report:
    report, tested = Report("Which viruses affect which?", subtitle), network.between_viruses
    report.headline(
        {
            "Arcs between viruses": f"{tested['reported'].sum()} of {len(tested)}",
            "Seasons compared": network.seasons,
            "Drivers": ", ".join(network.series.drivers) or "none",
        }
    )
    for paragraph in READING, *network.notes():
        report.text(paragraph)
    return report


def add_network(report: Report, network: Network) -> None:
    series, tested, arcs = network.series, network.between_viruses, network.arcs
    if tested["reported"].any():
        report.table(_shown(tested[tested["reported"]]), "Arcs between viruses")
    else:
        report.text("No arc between viruses is reported. That does not show that there is none.")
    with plots.style():
        if tested["z"].any():
            report.figure(
                _matrix(network),
                "The evidence for each arc, as a z-score. Reported arcs are framed, with their confidence: "
                "the share of bootstrap replicates whose network has them. A strong arc with no frame is "
                "explained by others, or is the weaker of two.",
            )
        lines = f" A line for each of {min(len(series.sequences), MOST_LINES)} replicates."
        several = len(series.sequences) > 1 and not series.places
        report.figure(_curves(series), f"{series.unit} each week.{lines * several}")
    report.details("Every possible arc between viruses", _shown(tested).assign(learned=tested["learned"]))
    if len(driven := arcs[arcs["p_value"].isna()]):
        report.details(
            f"Arcs from drivers, with a confidence of {SURE} or more",
            driven[["parent", "lag", "child", "sign", "confidence"]],
        )


def _shown(arcs: pd.DataFrame) -> pd.DataFrame:
    table = arcs[["parent", "child", "sign", "confidence", "z"]].dropna(axis=1, how="all")
    table["both ways"] = np.where(arcs["both_ways"], "perhaps", "")
    return table.assign(**{f"{kind}-value": arcs[f"{kind}_value"].map("{:.2g}".format) for kind in "pq"})


def _matrix(network: Network) -> Figure:
    names, arcs = list(network.series.viruses), network.between_viruses
    figure, ((axes,),) = plots.new_figure(height=1.3 + 0.42 * len(names), gridspec_kw={"left": 0.13})
    z = arcs.pivot(index="parent", columns="child", values="z").reindex(index=names, columns=names)
    edges = np.arange(len(names) + 1) - 0.5
    cells = axes.pcolormesh(edges, edges, z, cmap="RdBu_r", vmin=-7, vmax=7, edgecolors="white")
    for arc in arcs.itertuples():
        x, y, label = names.index(arc.child), names.index(arc.parent), f"{arc.z:z.1f}".replace("-", "−")
        if arc.reported:
            axes.add_patch(Rectangle((x - 0.47, y - 0.44), 0.94, 0.88, fill=False, linewidth=1.6))
            label += f"\n{arc.confidence:.0%}" * bool(np.isfinite(arc.confidence))
        ink, weight = "white" if abs(arc.z) > 4.2 else "black", "bold" if arc.reported else "normal"
        axes.text(x, y, label, ha="center", va="center", color=ink, weight=weight)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="… and the growth of", ylabel="Recent cases of …", ylim=(edges[-1], edges[0]))
    axes.grid(False)
    scale = figure.colorbar(cells, ticks=[-6, 0, 6], fraction=0.04, pad=0.02)
    scale.set_ticklabels(["slower", "as usual", "faster"])
    scale.outline.set_visible(False)
    return figure


def _curves(series: Series) -> Figure:
    figure, panels = grid(len(series.viruses), 4)
    weeks = series.dates() if series.start else np.arange(series.values.shape[1]) + 1
    for virus, panel in enumerate(panels):
        for line, label in enumerate(series.sequences[:MOST_LINES]):
            colour, alpha = (plots.colour(line), 0.8) if series.places else (plots.colour(virus), 0.5)
            panel.plot(weeks, series.values[line, :, virus], color=colour, lw=0.8, alpha=alpha, label=label)
        panel.set(title=series.viruses[virus], ylim=(0, None))
    if series.places:
        plots.legend(figure)
    return figure
