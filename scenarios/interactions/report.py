"""A network's files, and its part of a report."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from respvirus.io import charts
from respvirus.io.charts import Chart
from respvirus.io.report import Report
from respvirus.io.tables import write_table
from respvirus.reports import words
from scenarios.interactions.network import FALSE_DISCOVERIES, SURE, Network
from scenarios.interactions.series import Series

MOST_PLACES = 4  # whose curves are drawn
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
    return f"{count}\n{_shown(found).to_string(index=False)}" if len(found) else count


def begin(subtitle: str, network: Network) -> Report:
    """The report's top: the arcs that were found, any warning, and how to read them."""
    report, tested = Report("Which viruses affect which?", subtitle), network.between_viruses
    found = [
        (" slows " if arc.z < 0 else " speeds up ").join(map(words.virus_name, (arc.parent, arc.child)))
        for arc in tested[tested["reported"]].itertuples()
    ]
    if found:
        report.answer(f"The data suggest that {words.listed(found)}.")
    else:
        report.answer("No arc between viruses is reported. That does not show that there is none.")
    for note in network.notes():
        report.warning(note)
    report.headline(
        {
            "Arcs between viruses": f"{tested['reported'].sum()} of {len(tested)}",
            "Seasons compared": network.seasons,
            "Drivers": ", ".join(network.series.drivers) or "none",
        }
    )
    report.text(READING)
    return report


def add_network(report: Report, network: Network) -> None:
    """Add the reported arcs, the evidence for every arc, and the series."""
    series, tested, arcs = network.series, network.between_viruses, network.arcs
    if tested["reported"].any():
        report.table(_shown(tested[tested["reported"]]), "Arcs between viruses")
    if tested["z"].any():
        report.figure(
            _matrix(network),
            "A row is the virus whose recent cases are counted, and a column the one whose growth follows. A "
            "negative score is slower growth. A strong arc that is not reported is explained by others, "
            "or is the weaker of two.",
            name="evidence",
        )
    report.figure(*_curves(series), name="series")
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


def _matrix(network: Network) -> Chart:
    arcs, order = network.between_viruses, list(network.series.viruses).index
    table = pd.DataFrame(
        {
            "From": arcs["parent"],
            "To": arcs["child"],
            "z-score": arcs["z"],
            "Reported": np.where(arcs["reported"], "yes", "no"),
        }
    )
    for end in "From", "To":  # as categories, so that rows and columns have one order
        table[end] = pd.Categorical.from_codes(
            table[end].map(order), list(map(words.virus_name, network.series.viruses))
        )
    return charts.heatmap(
        table,
        "To",
        "From",
        "z-score",
        title="The evidence for each arc, as a z-score",
        form=".1f",
        signed=True,
    )


def _curves(series: Series) -> tuple[Chart, str]:
    """The chart and its caption: a line for each place, or the replicates' median and range."""
    week = "Week beginning" if series.start else "Week"
    weeks = series.dates() if series.start else np.arange(series.values.shape[1]) + 1
    cells = pd.MultiIndex.from_product(
        [series.sequences, weeks, list(map(words.virus_name, series.viruses))], names=["Place", week, "Virus"]
    )
    table = pd.Series(series.values.ravel(), cells, name=series.unit).reset_index()
    look: dict[str, Any] = {"title": f"{series.unit} each week", "panel": "Virus", "columns": 2}
    if series.places or len(series.sequences) == 1:
        drawn = table[table["Place"].isin(series.sequences[:MOST_PLACES])]
        caption = f"The first {MOST_PLACES} places are drawn." if len(series.sequences) > MOST_PLACES else ""
        return charts.curves(
            drawn, week, series.unit, series="Place" if series.places else None, **look
        ), caption
    spread = table.groupby(["Virus", week], sort=False)[series.unit].agg(["median", "min", "max"])
    spread = spread.set_axis([series.unit, "Low", "High"], axis=1).reset_index()
    caption = f"The median and range of {len(series.sequences):,} replicates."
    return charts.curves(spread, week, series.unit, bands=[("Low", "High")], **look), caption
