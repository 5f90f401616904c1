"""report.html for one scenario."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from respvirus.city.checks import origins
from respvirus.config.definitions import in_words
from respvirus.io import plots
from respvirus.io.report import Report
from respvirus.parameters import OF_VIRUSES
from respvirus.parameters.draws import FEWEST, nested
from respvirus.processes.outcomes import SEVERE
from respvirus.reports import figures
from respvirus.results import COUNTS, Results
from respvirus.scenario import Scenario

SEVERE_NOTE = (
    "Admissions and deaths follow from the risks that the scenario gives, and are counted in the week of "
    "infection. A virus that was given no risks counts none. Those who die stay in the population."
)

DRAWS_NOTE = (
    "They hold the central 95% of the runs, and so cover the uncertainty of the parameters and the chance "
    "in one run, but not error in the model. More replicates make their ends surer, not closer."
)


def build_report(results: Results) -> Report:
    scenario, city = results.scenario, results.scenario.city
    report = Report(f"Respiratory viruses in {city.name}", f"{span_of(results)} · scenario “{scenario.name}”")
    totals, weekly = _mean(results.totals(), []).iloc[0], _mean(results.weekly(by=()), ["week_start"])
    headline = {
        "Infections": round(totals["infections"]),
        "Infections per person": f"{totals['infections'] / city.people:.2f}",
        "Cases": round(totals["cases"]),
    }
    if scenario.has_reporting_factors:
        headline["Reported cases"] = round(totals["reported"])
    if weekly["reported"].any():
        headline["Peak week begins"] = day_name(weekly["reported"].idxmax())
    report.headline(headline)
    report.text(describe_sample(results))
    if results.drawn:
        report.text(describe_draws(results))
    with plots.style():
        if len(weekly):
            _add_curves(report, results)
        _add_viruses(report, results)
        if len(results.labels["district"]) > 1:
            _add_districts(report, results)
    _add_burden(report, results)
    add_inputs(report, scenario)
    return report


def span_of(results: Results) -> str:
    scenario, saved = results.scenario, results.from_saved
    span = f"{day_name(scenario.city.start)} to {day_name(scenario.date(results.days - 1))}"
    return f"{span}, as saved until {day_name(scenario.date(saved['day']))}" if saved else span


def day_name(date: dt.date) -> str:
    return f"{date.day} {date:%b %Y}"


def describe_sample(results: Results) -> str:
    scenario, replicates = results.scenario, len(results.replicates)
    if results.people_per_agent == 1:
        who = f"Each of the {results.agents:,} people is an agent."
    else:
        who = (
            f"A sample of {results.agents:,} agents stands for the city's {scenario.city.people:,} people, "
            f"{results.people_per_agent:,.1f} each; every count is scaled to the city."
        )
    band = "central 95%" if figures.has_interval(results) else "range"
    runs = "one run" if replicates == 1 else f"the mean of {replicates} runs, with their {band} shaded"
    return (
        f"{who} Figures show {runs} (seed {scenario.seed}, {scenario.engine} engine). "
        "A case is someone who stays at home with symptoms."
    )


def describe_draws(results: Results) -> str:
    if results.drawn < FEWEST:
        return which_draws(results)
    spans = []
    for name in "infections", "cases", *["reported"] * results.scenario.has_reporting_factors:
        low, high = results.interval(name)
        spans.append(f"{low:,.0f} to {high:,.0f} {name.replace('reported', 'reported cases')}")
    return f"{which_draws(results)} The 95% intervals are {'; '.join(spans)}. {DRAWS_NOTE}"


def which_draws(results: Results) -> str:
    draws, runs = results.scenario.draws, len(results.replicates)
    assert draws is not None
    source = f"the {len(draws):,} draws of the parameters" + (f" in {draws.file.name}" if draws.file else "")
    if runs > len(draws):
        used = f"The {runs:,} replicates go through {source} more than once."
    else:
        used = f"Each replicate has its own draw: {f'the first {runs:,} of ' * (runs < len(draws))}{source}."
    return f"{used} {draws.too_few(runs)}".strip()


def _add_curves(report: Report, results: Results) -> None:
    observed, city = results.scenario.city.observed, results.scenario.city
    scaled = ", scaled to this city's size" if observed and observed.people != city.people else ""
    dots = f" Circles are observed monthly means ({observed.source}{scaled})." if observed else ""
    report.section("Reported cases each week")
    report.figure(figures.total(results), "All ages and viruses." + dots * figures.has_observations(results))
    if results.days >= 2 * 365:
        report.table(_by_year(results))
    report.section("By age")
    report.figure(
        figures.weekly_by(results, "age_group"), "Reported cases each week; each panel has its own scale."
    )
    report.table(_per_person(results, "age_group"))
    report.section("By virus")
    split = " The observed split by virus is that of laboratory detections." * figures.has_observations(
        results
    )
    report.figure(
        figures.weekly_by(results, "virus"), "Reported cases each week; each panel has its own scale." + split
    )


def _add_viruses(report: Report, results: Results) -> None:
    summary = results.viruses().drop(columns=["scenario", "replicate"]).groupby("virus").mean()
    table = _mean(results.totals("virus"), ["virus"]).round().join(summary.dropna(axis=1, how="all"))
    asked = pd.Series({v.name: v.reproduction_number for v in results.scenario.viruses}, dtype=float)
    if asked.notna().any():
        table["R0 asked for"] = asked
    names = {"generation_time": "generation time, days", "realised_r0": "R0 realised"}
    report.table(_titled(table.rename(columns=names)))
    if "realised_r0" in table:
        report.text(
            "R0 realised is the mean number infected by each person in a new virus's first weeks. "
            "Other viruses, immunity and interventions lower it."
        )
    report.section("Transmission")
    if results.days >= 7:
        report.figure(
            figures.reproduction(results),
            "Effective reproduction number: the mean number infected by each person infected in that week. "
            "A week is blank while any of its people is still a carrier, or if it has under "
            f"{figures.SMALLEST_COHORT} agents.",
        )
    report.figure(
        figures.settings(results), "Where infections happened. An unknown source includes introductions."
    )


def _add_districts(report: Report, results: Results) -> None:
    table = _per_person(results, "district")
    lived_in = table[table["People"] > 0]
    report.section("Districts")
    report.figure(
        figures.districts(lived_in["People"], lived_in["Infections per 100"]),
        "Each dot is a district of residence. Chance scatters the small ones more"
        + ", and a sample of agents adds to it" * (results.people_per_agent != 1)
        + ".",
    )
    report.details("Infections and cases by district", table)


def _add_burden(report: Report, results: Results) -> None:
    if outcomes := results.scenario.outcomes:
        report.section("Admissions and deaths")
        by_age, by_virus = (
            results.outcomes(by).groupby(by)[outcomes.measures].mean().round()
            for by in ("age_group", "virus")
        )
        for measure in outcomes.measures:  # a zero would say that a virus without risks is harmless
            given = {name.casefold() for name in getattr(outcomes, SEVERE[measure])}
            by_virus[measure] = by_virus[measure].where(by_virus.index.str.casefold().isin(given))
        report.table(_titled(by_age))
        report.table(_titled(by_virus.dropna(how="all")))
        report.text(SEVERE_NOTE)
    report.section("Costs")
    costs = results.costs().drop(columns=["scenario", "replicate"]).mean().round()
    report.table(_titled(costs[costs > 0].to_frame().T))
    lost = results.absences().groupby(["setting", "cause"])["days"].sum().unstack() / len(results.replicates)
    report.details("Days lost, by setting and cause", _titled(lost.round().rename(columns=str)))


def add_inputs(report: Report, scenario: Scenario, title: str = "Inputs") -> None:
    parameters = nested({name: _value(own) for name, own in scenario.parameter_values().items()})
    report.section(title)
    for sentence in origins(scenario.city):
        report.text(sentence)
    report.text(f"Duration δ = {parameters['duration']}. Every other input is in run.json.")
    if scenario.draws:
        span = "central 95%" if len(scenario.draws) >= FEWEST else "range"
        report.text(f"A parameter that differs by draw is given as its median, with the draws' {span}.")
    for index, names in ("virus", OF_VIRUSES), ("age_group", ("importation", "reporting")):
        shown = pd.DataFrame({name: parameters.get(name, {}) for name in names}).rename_axis(index)
        report.details(f"Parameters by {index.replace('_', ' ')}", _titled(shown))
    if scenario.introductions:
        report.table(_titled(pd.DataFrame(map(dict, scenario.introductions))), "Introductions")
    if scenario.interventions:
        entries = [(entry.pop("type"), in_words(entry)) for entry in scenario.describe()["interventions"]]
        report.table(pd.DataFrame(entries, columns=["Type", "Settings"]), "Interventions")


def _value(own: Any) -> str:
    if not isinstance(own, list):
        return f"{own:g}"
    # Nothing is interpolated, since immunity may be endless.
    tail = 0.025 * (len(own) >= FEWEST)
    return "{:.3g} ({:.3g} to {:.3g})".format(*np.quantile(own, [0.5, tail, 1 - tail], method="nearest"))


def _mean(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Over the replicates."""
    return table.groupby(by or np.zeros(len(table)))[list(COUNTS)].mean()


def _by_year(results: Results) -> pd.DataFrame:
    daily, start = _mean(results.daily(by=()), ["date"]), pd.Timestamp(results.scenario.city.start)
    firsts = [start + pd.DateOffset(years=years) for years in range(results.days // 365 + 1)]
    years = daily.groupby(pd.DatetimeIndex(firsts).searchsorted(daily.index, "right") - 1)
    table = years.sum().round().assign(days=years.size())
    table["infections per person"] = table["infections"] / results.scenario.city.people
    return _titled(table.rename(index=lambda year: day_name(firsts[year])).rename_axis("year from"))


def _per_person(results: Results, by: str) -> pd.DataFrame:
    table = results.people(by).set_index(by).join(_mean(results.totals(by), [by]))
    rates = {f"{name} per 100": 100 * table[name] / table["people"] for name in ("infections", "cases")}
    return _titled(table.round().assign(**rates))


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    def title(name: str) -> str:
        return name[0].upper() + name[1:].replace("_", " ")

    return table.rename(columns=title).rename_axis(title(str(table.index.name)) if table.index.name else None)
