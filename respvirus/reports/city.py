"""A city's check: its synthetic population drawn beside its inputs."""

import datetime as dt
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd

from respvirus.city.checks import origins
from respvirus.city.community import polymod
from respvirus.city.definition import City
from respvirus.config.ages import AGES, age_range, by_class, class_range
from respvirus.config.definitions import read_toml
from respvirus.io import charts
from respvirus.io.charts import Chart
from respvirus.io.output import output_folder
from respvirus.io.provenance import write_run_json
from respvirus.io.report import Report
from respvirus.population import Population, populate
from respvirus.population.contacts import contact_matrices
from respvirus.resources import check_memory
from respvirus.scenario import Scenario

SAMPLE = 500_000
_SYNTHETIC = "Synthetic people"
_PLACES = {"home": "at home", "school": "in education", "work": "at work", "other": "in the community"}


def check_city(path: Path | None, out: Path, agents: int | None, *, overwrite: bool) -> list[str]:
    """Write the report, and return its findings. `path` is a city or a scenario."""
    if path and _is_scenario(path):
        scenario = Scenario.load(path)
    else:
        scenario = Scenario(city=City.load(path or "moscow"))
    city = scenario.city
    scenario = scenario.replace(agents=agents or min(SAMPLE, scenario.sample_size))
    check_memory(scenario)
    people = populate(city, scenario.agents)
    summary = f"{city.name}: {city.people:,} people, from {city.start} for {scenario.days} days."
    warnings: list[str] = []
    wanted, built = city.age_sex.child_share(city.families.adult_age), city.households.child_share
    if abs(wanted - built) > 0.01:
        warnings.append(
            f"Children are {wanted:.1%} of the pyramid, but {built:.1%} of the households' people, and the "
            "households decide. To follow the pyramid, leave `households` out or correct it."
        )
    report = Report(f"The synthetic population of {city.name}", f"{len(people):,} agents")
    report.answer(f"{summary} {_agreement(city, people)}")
    for warning in *warnings, *scenario.unused:
        report.warning(warning)
    for sentence in origins(city):
        report.text(sentence)
    _add_figures(report, scenario, people)
    with output_folder(out, overwrite=overwrite) as staging:
        report.write(staging / "report.html")
        write_run_json(
            staging,
            "city",
            {"agents": len(people), "borrowed": city.borrowed, "scenario": scenario.describe()},
        )
    return [summary, *origins(city), *warnings]


def _is_scenario(path: Path) -> bool:
    """By most of its keys, so that a stray or misspelt one is refused as the right kind of file's."""
    keys = {key.casefold() for key in read_toml(path)} - {"name"}
    of_scenario, of_city = keys & set(signature(Scenario).parameters), keys & {"base", *City.model_fields}
    return "city" in keys or len(of_scenario) > len(of_city)


def _agreement(city: City, people: Population) -> str:
    given, built = _age_groups(city, people).T.to_numpy()
    gap = np.ceil(100 * np.abs(given - built).max()) / 100
    return f"Each age group's share of the synthetic people is within {gap:.2f} points of the pyramid's."


def _add_figures(report: Report, scenario: Scenario, people: Population) -> None:
    city = scenario.city
    report.section("People")
    report.figure(_ages(city, people), name="ages")
    report.table(_age_groups(city, people))
    report.figure(_households(city, people), name="households")
    if city.settings:
        report.section("Settings")
        caption = "Teachers and carers who stay at home come out of the workers."
        report.figure(_attendance(city, people), caption, name="attendance")
        report.table(_settings(city, people))
    report.section("Contacts")
    _add_contacts(report, scenario, people)
    report.section("Calendar and weather")
    dates = [scenario.date(day) for day in range(min(scenario.days, 3 * 366))]
    report.figure(_weather(city, dates), name="temperature")
    if city.settings:
        report.figure(_calendar(city, dates), name="calendar")


def _add_contacts(report: Report, scenario: Scenario, people: Population) -> None:
    city, ages = scenario.city, polymod().ages
    matrices = contact_matrices(city, people, ages, min(scenario.days, 365))
    if not scenario.parameters.has_community:
        matrices["other"][:] = 0
    report.text(
        "Mean contacts a day over all days, open or not, beside the diaries of the POLYMOD survey in eight "
        "European countries (Mossong and others, 2008). A row is a person's age, and a column their "
        "contact's. The survey counts visitors as contacts at home. Each contact also has its hours and its "
        "setting's weight, so these are not shares of transmission."
    )
    sizes, totals = [people.aged(age_range(label)).size for label in ages], {}
    for setting, where in _PLACES.items():
        sources = {"This city": matrices[setting], "POLYMOD": np.array(polymod(setting).contacts)}
        tables = {name: pd.DataFrame(own, ages, ages).stack() for name, own in sources.items()}
        table = pd.concat(tables, names=["Source", "Age", "Contact's age"]).rename("A day").reset_index()
        chart = charts.heatmap(
            table, "Contact's age", "Age", "A day", title=f"Contacts {where}", form="", panel="Source"
        )
        report.figure(chart, name=f"contacts_{setting}")
        totals[where.capitalize()] = {
            n: np.average(own.sum(axis=1), weights=sizes) for n, own in sources.items()
        }
    report.table(pd.DataFrame(totals).T.rename_axis("Where"), "Contacts a day, over this city's ages")


def _origin(city: City, key: str) -> str:
    """So that what was borrowed is never drawn as the user's own."""
    return f"Borrowed from {source}" if (source := city.borrowed.get(key)) else "Input"


def _beside(built: np.ndarray, given: np.ndarray, origin: str, x: str, y: str) -> pd.DataFrame:
    """Two rows of shares, which count from x = 0, as a tidy table of percentages."""
    shares = {_SYNTHETIC: pd.Series(built), origin: pd.Series(given)}
    return (100 * pd.concat(shares, names=["Source", x])).rename(y).reset_index()


def _ages(city: City, people: Population) -> Chart:
    counts, parts = city.age_sex.counts(), []
    for male, sex in enumerate(("Women", "Men")):
        built = np.bincount(people.age[people.male == male], minlength=AGES) / len(people)
        table = _beside(
            built, counts[male] / counts.sum(), _origin(city, "age_sex"), "Age", "% of all people"
        )
        parts.append(table[table["Age"] <= people.age.max() + 1].assign(Sex=sex))
    title = "Percentage of all people, by year of age"
    return charts.curves(
        pd.concat(parts),
        "Age",
        "% of all people",
        title=title,
        series="Source",
        panel="Sex",
        shared_scale=True,
    )


def _households(city: City, people: Population) -> Chart:
    sizes = np.array(city.households.size)
    given = np.bincount(sizes, sizes * np.array(city.households.households)) / city.households.people
    built = np.bincount(people.links["housemates"].astype(int) + 1) / len(people)
    table = _beside(built, given, _origin(city, "households"), "Household size", "% of all people")
    table = table[table["% of all people"] > 0].sort_values("Household size", kind="stable")
    table["Household size"] = table["Household size"].astype(str)
    title = "Percentage of all people, by the size of their household"
    return charts.estimates(table, "% of all people", "Household size", title=title, series="Source")


def _age_groups(city: City, people: Population) -> pd.DataFrame:
    counts = by_class(np.array([city.age_sex.counts().sum(axis=0), np.bincount(people.age, minlength=AGES)]))
    rows = {
        group: counts[:, class_range(group)].sum(axis=1) / counts.sum(axis=1) for group in city.age_groups
    }
    return 100 * pd.DataFrame(rows, [f"{_origin(city, 'age_sex')}, %", "Synthetic, %"]).T.rename_axis("Ages")


def _attendance(city: City, people: Population) -> Chart:
    counts, everyone, parts = city.age_sex.counts(), np.bincount(people.age, minlength=AGES), []
    for index, (name, setting) in enumerate(city.settings.items()):
        given = (setting.chances() * counts).sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
        built = np.bincount(people.age[(people.setting == index) & (people.teacher == 0)], minlength=AGES)
        origin = _origin(city, f"settings.{name}.attendance")
        table = _beside(built / np.maximum(everyone, 1), given, origin, "Age", "% who attend")
        ages = np.flatnonzero(given) if given.any() else np.array([0, 90])
        parts.append(table[table["Age"].between(ages[0] - 1, ages[-1] + 1)].assign(Setting=name))
    return charts.curves(
        pd.concat(parts),
        "Age",
        "% who attend",
        title="Percentage who attend each setting, by age",
        series="Source",
        panel="Setting",
        shared_scale=True,
        shared_x=False,
    )


def _settings(city: City, people: Population) -> pd.DataFrame:
    rows = {}
    for index, name in enumerate(city.settings):
        sizes = people.groups["size"][people.groups["setting"] == index]
        rows[name] = {
            "People in the city": round(np.mean(people.setting == index) * city.people),
            "Mean group": sizes.mean() if sizes.size else np.nan,
            "Largest group": sizes.max(initial=0),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Setting")


def _weather(city: City, dates: list[dt.date]) -> Chart:
    table = pd.DataFrame({"Date": pd.to_datetime(dates), "°C": [city.temperature.on(date) for date in dates]})
    table["Source"] = _origin(city, "temperature")
    return charts.curves(
        table, "Date", "°C", title="Daily mean temperature", series="Source", zero=False, height=180
    )


def _calendar(city: City, dates: list[dt.date]) -> Chart:
    def days_open(name: str) -> pd.DataFrame:
        weeks = [dates[first : first + 7] for first in range(0, max(len(dates) - 6, 1), 7)]
        counts = [sum(city.is_open(name, date) for date in week) for week in weeks]
        return pd.DataFrame(
            {
                "Setting": name,
                "Week beginning": pd.to_datetime([week[0] for week in weeks]),
                "Days open": counts,
            }
        ).assign(Source=_origin(city, f"settings.{name}.closed"))

    return charts.curves(
        pd.concat(map(days_open, city.settings)),
        "Week beginning",
        "Days open",
        title="Days on which each setting is open, each week",
        series="Source",
        panel="Setting",
        shared_scale=True,
        columns=2,
        height=90,
    )
