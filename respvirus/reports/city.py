"""A city's check: its synthetic population drawn beside its inputs."""

from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from respvirus.city.checks import origins
from respvirus.city.definition import City
from respvirus.config.ages import AGES, age_range
from respvirus.config.definitions import read_toml
from respvirus.io import plots
from respvirus.io.output import output_folder
from respvirus.io.provenance import write_run_json
from respvirus.io.report import Report
from respvirus.population import Population, populate
from respvirus.reports.figures import INK, grid
from respvirus.resources import check_memory
from respvirus.scenario import Scenario

SAMPLE = 500_000
_INPUT: dict[str, Any] = {"color": INK, "linewidth": 1.1, "label": "Input"}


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
    findings = [
        f"{city.name}: {city.people:,} people, from {city.start} for {scenario.days} days.",
        *origins(city),
    ]
    wanted, built = city.age_sex.child_share(city.families.adult_age), city.households.child_share
    if abs(wanted - built) > 0.01:
        findings.append(
            f"Children are {wanted:.1%} of the pyramid, but {built:.1%} of the households' people, and the "
            "households decide. To follow the pyramid, leave `households` out or correct it."
        )
    report = Report(f"The synthetic population of {city.name}", f"{len(people):,} agents")
    for finding in findings:
        report.text(finding)
    with plots.style():
        report.section("People")
        report.figure(
            _ages(city, people), "Per cent of all people, by year of age and by their household's size."
        )
        report.table(_age_groups(city, people))
        if city.settings:
            report.section("Settings")
            report.figure(
                _attendance(city, people),
                "Per cent who attend, by age. Teachers and carers who stay at home come out of the workers.",
            )
            report.table(_settings(city, people))
        report.section("Calendar and weather")
        report.figure(
            _year(scenario), "The daily mean temperature, and the days on which each setting is open."
        )
    with output_folder(out, overwrite=overwrite) as staging:
        report.write(staging / "report.html")
        write_run_json(
            staging,
            "city",
            {"agents": len(people), "borrowed": city.borrowed, "scenario": scenario.describe()},
        )
    return findings


def _is_scenario(path: Path) -> bool:
    """By most of its keys, so that a stray or misspelt one is refused as the right kind of file's."""
    keys = {key.casefold() for key in read_toml(path)} - {"name"}
    of_scenario, of_city = keys & set(signature(Scenario).parameters), keys & {"base", *City.model_fields}
    return "city" in keys or len(of_scenario) > len(of_city)


def _ages(city: City, people: Population) -> Figure:
    figure, ((pyramid, homes),) = plots.new_figure(1, 2, height=4)
    counts, oldest = city.age_sex.counts(), int(people.age.max()) + 2
    for male, (side, name) in enumerate(((1, "Women"), (-1, "Men"))):
        built = 100 * np.bincount(people.age[people.male == male], minlength=AGES) / len(people)
        shape: dict[str, Any] = {"edges": np.arange(AGES + 1), "orientation": "horizontal"}
        pyramid.stairs(
            side * built, **shape, fill=True, color=plots.colour(5 * (1 - male)), alpha=0.75, label=name
        )
        pyramid.stairs(
            side * 100 * counts[male] / counts.sum(), **shape, **_INPUT | {"label": "Input" * male}
        )
    pyramid.set(title="Age", ylim=(0, oldest))
    pyramid.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    sizes = np.array(city.households.size)
    given = np.bincount(sizes, sizes * np.array(city.households.households)) / city.households.people
    built = np.bincount(people.links["housemates"].astype(int) + 1) / len(people)
    homes.bar(range(1, built.size), 100 * built[1:], color=plots.colour(0), alpha=0.75)
    homes.plot(range(1, given.size), 100 * given[1:], "o", color=INK)
    homes.set(title="Household size")
    homes.xaxis.set_major_locator(MaxNLocator(integer=True))
    plots.legend(figure)
    return figure


def _age_groups(city: City, people: Population) -> pd.DataFrame:
    counts = city.age_sex.counts().sum(axis=0)
    rows = {
        group: (counts[ages].sum() / counts.sum(), people.aged(ages).size / len(people))
        for group, ages in zip(city.age_groups, map(age_range, city.age_groups), strict=True)
    }
    return 100 * pd.DataFrame(rows, ["Input, %", "Synthetic, %"]).T.rename_axis("Ages")


def _attendance(city: City, people: Population) -> Figure:
    figure, panels = grid(len(city.settings), 4)
    counts, everyone = city.age_sex.counts(), np.bincount(people.age, minlength=AGES)
    for index, (panel, (name, setting)) in enumerate(zip(panels, city.settings.items(), strict=True)):
        given = (setting.chances() * counts).sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
        built = np.bincount(people.age[(people.setting == index) & (people.teacher == 0)], minlength=AGES)
        panel.stairs(
            100 * built / np.maximum(everyone, 1),
            fill=True,
            color=plots.colour(0),
            alpha=0.75,
            label="Synthetic",
        )
        panel.stairs(100 * given, **_INPUT)
        ages = np.flatnonzero(given) if given.any() else np.array([0, 90])
        panel.set(title=name, xlim=(max(ages[0] - 2, 0), ages[-1] + 3), ylim=(0, 105))
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    plots.legend(figure)
    return figure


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


def _year(scenario: Scenario) -> Figure:
    city, dates = scenario.city, [scenario.date(day) for day in range(min(scenario.days, 3 * 366))]
    figure, ((weather,), (calendar,)) = plots.new_figure(
        2, 1, height=5, sharex=True, gridspec_kw={"left": 0.12}
    )
    weather.plot(dates, [city.temperature.on(date) for date in dates], color=plots.colour(1))
    weather.set(title="°C")
    for row, name in enumerate(city.settings):
        is_open = np.array([city.is_open(name, date) for date in dates])
        calendar.fill_between(
            dates, row - 0.35 * is_open, row + 0.35 * is_open, step="post", color=plots.colour(0), linewidth=0
        )
    calendar.set_yticks(range(len(city.settings)), list(city.settings))
    calendar.set(title="Open")
    calendar.invert_yaxis()
    calendar.grid(False)
    return figure
