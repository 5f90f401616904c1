"""The parts of a comparison's report that say what each variant is worth."""

import math
from collections.abc import Iterator

import pandas as pd

from respvirus.io import charts
from respvirus.io.report import Report, shown
from respvirus.reports import words
from respvirus.studies.comparison.effects import Comparison

_TITLES = {"parameter_set": "Parameter set", "scenario": "Variant", "measure": "Measure"}
_OF_MONEY = {
    "cost": "Added cost",
    "qalys_gained": "QALYs gained",
    "cost_per_qaly": "Cost for each QALY",
    "net_benefit": "Net benefit",
}
_OF_VACCINES = {
    "averted": "Averted, of its own viruses",
    "net_averted": "Averted, of all viruses",
    "number_needed": "Number needed to immunise",
}


def sentences(comparison: Comparison, variant: str, measure: str, parameter_set: str) -> Iterator[str]:
    """What one variant does to the viruses that it immunises against, and what it costs for each QALY."""

    def rows(table: pd.DataFrame) -> list[pd.Series]:
        is_own = table["scenario"].eq(variant) & (table.get("parameter_set", parameter_set) == parameter_set)
        return [row for _, row in table[is_own].iterrows()]

    for row in rows(comparison.immunisation()):
        if row["measure"] in (measure, "admissions") and not math.isnan(row["percent"]):
            viruses = words.listed([words.virus_name(name) for name in row["viruses"].split(", ")])
            yield (
                f"Of the {row['measure']} with {viruses}, it averts {_estimate(row, 'averted')}, or "
                f"{row['percent']:z.1f}%; over all viruses, {row['net_percent']:z.1f}%."
            )
    for row in rows(comparison.cost_effectiveness()) if comparison.economics else ():
        money = f"{'adds' if row['cost'] >= 0 else 'saves'} {shown(abs(row['cost']), 0)} in costs"
        health = f"{'gains' if row['qalys_gained'] >= 0 else 'loses'} {shown(abs(row['qalys_gained']))} QALYs"
        each = (
            f": {_estimate(row, 'cost_per_qaly')} for each"
            if min(row["cost"], row["qalys_gained"]) > 0
            else ""
        )
        yield f"It {money} and {health}{each}."


def tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """For readers, by title; only those that have rows."""
    found = {"Immunisation": _readable(comparison.immunisation(), _OF_VACCINES)}
    if comparison.economics:
        table = comparison.cost_effectiveness()
        readable = _readable(table, _OF_MONEY)
        readable.loc[(table["cost"] < 0) & (table["qalys_gained"] > 0), _OF_MONEY["cost_per_qaly"]] = (
            "saves money"
        )
        found["Cost-effectiveness"] = readable
    return {title: table for title, table in found.items() if len(table)}


def add_value(report: Report, comparison: Comparison) -> None:
    """A section on immunisation and one on cost-effectiveness, where there is any."""
    for title, table in tables(comparison).items():
        report.section(title)
        report.table(table, "Against the baseline, with 95% intervals")
        if title == "Immunisation":
            report.text(
                "The number needed is of people, to avert one such outcome of its own viruses within the run."
            )
    if economics := comparison.economics:
        report.text(
            f"Costs and QALYs are discounted by {100 * economics.discount_rate:g}% a year, and only those "
            "within the run count. The unit costs and QALY losses are taken as certain. A ratio has no "
            "interval where the QALYs gained could be nothing."
        )
        plane = comparison.cost_effectiveness().rename(columns=_TITLES | _OF_MONEY)
        x, y = _OF_MONEY["qalys_gained"], _OF_MONEY["cost"]
        chart = charts.scatter(
            plane[["Variant", x, y]], x, y, title="Cost against health", series="Variant", reference=0
        )
        report.figure(chart, "The baseline lies at zero on both.", name="cost_effectiveness")
        items = comparison.values().rename(columns=_TITLES | {"scenario": "Arm"})
        report.details(
            "What each arm costs and loses, by item",
            words.titled(items.assign(item=items["item"].map(words.plain))),
        )


def _readable(table: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    readable = table.filter(_TITLES).rename(columns=_TITLES)
    if "Measure" in readable:
        readable["Measure"] = readable["Measure"].map(words.plain)
    for name in (name for name in titles if name in table):
        readable[titles[name]] = [_estimate(row, name) for _, row in table.iterrows()]
    return readable


def _estimate(row: pd.Series, name: str) -> str:
    value, low, high = (
        shown(row[key], int(abs(row[name]) < 100)) for key in (name, f"{name}_low", f"{name}_high")
    )
    return f"{value} ({low} to {high})" if low else value
