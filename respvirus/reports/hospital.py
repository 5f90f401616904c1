"""The parts of the reports that show severe illness, beds and risk groups."""

from collections.abc import Sequence

import pandas as pd

from respvirus.io import charts
from respvirus.io.report import Report, shown
from respvirus.recording.recent import BEDS
from respvirus.reports import words
from respvirus.results import Results

SEVERE_NOTE = (
    "Admissions and deaths follow from the risks that the scenario gives, each on its own date. "
    "A virus that was given no risks counts none. The hospital is empty on the first day, and is never full."
)
EXPECTED_NOTE = (
    "What is averted of them comes from the summed risks of those who fell ill, which vary much less than "
    "the counts."
)


def add_beds(report: Report, arms: Sequence[Results]) -> None:
    """A section on the beds of one run or of a comparison's arms, if anyone can be admitted."""
    outcomes = arms[0].scenario.outcomes
    if not (outcomes and outcomes.admission and arms[0].days):
        return
    measures = list(BEDS if outcomes.icu else BEDS[:1])
    runs = pd.concat([arm.occupancy().astype({"scenario": str}) for arm in arms])
    means = runs.groupby(["scenario", "date"], sort=False)[measures].mean().reset_index()
    report.section("Beds")
    for measure in measures:
        table, title = words.titled(means[["scenario", "date", measure]]), words.title(measure)
        series = "Scenario" if len(arms) > 1 else None
        chart = charts.curves(table, "Date", title, title=f"{title} occupied", series=series)
        report.figure(chart, "At the end of each day, in the mean over the replicates.", name=measure)
    peaks = runs.groupby(["scenario", "replicate"], sort=False)[measures].max()
    table = peaks.groupby("scenario", sort=False).mean().round().add_prefix("peak_")
    highest = means.loc[means.groupby("scenario", sort=False)["beds"].idxmax()]
    table["highest_on"] = [shown(row.date) if row.beds else "" for row in highest.itertuples()]
    report.table(words.titled(table), "The mean of each run's peak, and the date of the mean curve's")


def add_risk_groups(report: Report, arms: Sequence[Results]) -> None:
    """A section on the risk groups, in those arms that have any."""
    if tables := [arm.risk_groups().astype({"scenario": str}) for arm in arms if arm.scenario.risk_groups]:
        runs = (
            pd.concat(tables)
            .drop(columns="virus")
            .groupby(["scenario", "risk_group", "replicate"], sort=False)
        )
        totals = runs.sum().assign(people=runs["people"].first())
        report.section("Risk groups")
        report.table(words.titled(totals.groupby(["scenario", "risk_group"], sort=False).mean().round()))
