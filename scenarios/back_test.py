"""Forecasts of whole seasons, week by week, from a model that saw only earlier ones.

python scenarios/back_test.py [--germany DOWNLOADS | --usa ILINet.csv] [--every WEEKS] [--out DIR]

By default they are Moscow's 2001 and 2002. --training scores the earlier seasons instead, each with the
others as its past. The fit and the method saw those.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import respvirus as rv
from calibration import Forecast, calibrate, forecast, moscow_season
from calibration.forecasting.ensemble import with_climate
from calibration.forecasting.results import SIMULATOR
from calibration.forecasting.scores import (
    HORIZON,
    LEVELS,
    covers,
    flat_baseline,
    seasonal_baseline,
    weighted_interval_score,
)
from respvirus.cli import execute
from respvirus.commands import options
from respvirus.config.ages import age_range
from respvirus.config.definitions import read_toml
from respvirus.data import Source
from respvirus.data.formats import RATE_PER
from respvirus.io import charts
from respvirus.io.output import claim_for_command, output_folder
from respvirus.io.progress import progress
from respvirus.io.provenance import write_run_json
from respvirus.io.report import Report
from respvirus.io.tables import write_table

FLAT, FORECAST, ALONE = "flat", "forecast", "forecast without past seasons"
MOSCOW_PAST, GERMAN_PAST, AMERICAN_PAST = range(1995, 2001), range(2013, 2019), range(2011, 2017)
PEAKS = ["peak size", "peak week"]


def all_causes(year: int) -> pd.DataFrame:
    """Cases by week, with a column for each age group. The split by virus is only assumed."""
    return moscow_season(year).pivot_table("cases", "week", "age_group", "sum", sort=False).round()


def tidy(season: pd.DataFrame) -> pd.DataFrame:
    return (
        season.melt(var_name="age_group", value_name="cases", ignore_index=False)
        .reset_index()
        .assign(virus="all")
    )


class Study(NamedTuple):
    scenario: rv.Scenario  # fitted to the mean of `past`
    past: dict[int, pd.DataFrame]
    tested: dict[int, pd.DataFrame]
    first_week: int = 1  # from which to forecast


def fitted(scenario: rv.Scenario, mean: pd.DataFrame, **search: Any) -> rv.Scenario:
    fit = calibrate(scenario, observed=mean, reporting=True, final_agents=scenario.agents, **search)
    return scenario.replace(parameters=fit.parameters)


def moscow(agents: int, **search: Any) -> Study:
    """The built-in parameters and starting state saw every season, so both are replaced."""
    past, tested = MOSCOW_PAST, (2001, 2002)
    mean = moscow_season(past)
    scenario = fitted(
        rv.Scenario(city={"previous_season": mean}, parameters="abm-ari", agents=agents), mean, **search
    )
    seasons = [{year: all_causes(year) for year in years} for years in (past, tested)]
    return Study(scenario, seasons[0], seasons[1])


def germany(downloads: Path, **search: Any) -> Study:
    return abroad(*german_cases(downloads), GERMAN_PAST, (2022, 2023, 2024), **search)


def german_cases(downloads: Path) -> tuple[rv.City, pd.DataFrame]:
    """National rates, as cases among Berlin's people."""
    keys = read_toml(Path(__file__).with_name("berlin.toml")) | {"start": "2013-08-05"}
    city = rv.City.load(keys | {"previous_season": "none"}, folder=downloads)
    file, people = downloads / "ARE-Konsultationsinzidenz.tsv", city.people_by_age().sum(axis=0)
    rates = by_age("value", file=file, format="rki-are", region="Bundesweit")
    shares = pd.Series({ages: people[age_range(ages)].sum() / RATE_PER for ages in city.age_groups})
    return city, rates[shares.index] * shares


def usa(file: Path, **search: Any) -> Study:
    """A smaller Moscow stands in for the providers' patients."""
    cases = american_cases(file)
    ages = {"age_groups": list(cases), "parameter_age_groups": list(cases)}
    city = rv.City.load({"base": "moscow", "size": 2_000_000, "previous_season": "none", **ages})
    return abroad(city, cases, AMERICAN_PAST, (2017, 2018, 2022, 2023, 2024), **search)


def american_cases(file: Path) -> pd.DataFrame:
    """Visits for influenza-like illness to 2,000 providers."""
    visits, panel = (by_age(column, file=file, format="cdc-ilinet") for column in ("value", "panel"))
    return (visits / panel * 2000)[["0-4", "5-24", "25-49", "50-64", "65+"]]


def by_age(column: str, **source: Any) -> pd.DataFrame:
    return Source(**source).read().pivot(index="week_start", columns="age_group", values=column)


def from_august(cases: pd.DataFrame, year: int) -> pd.DataFrame:
    season = cases.loc[f"{year}-08-01" : f"{year + 1}-08-07"].dropna()[:52]
    if len(season) < 52:
        raise rv.InputError(f"the file lacks weeks of the year from August {year}. Download all its seasons.")
    return season.set_axis(pd.RangeIndex(1, 53, name="week")).round()


def abroad(
    city: rv.City, cases: pd.DataFrame, past: Iterable[int], tested: Iterable[int], agents: int, **search: Any
) -> Study:
    """The model starts in August with nobody ill, so forecasts wait until October, as the hubs' do."""
    seasons = [{year: from_august(cases, year) for year in years} for years in (past, tested)]
    scenario = with_climate(rv.Scenario(city=city, parameters="abm-ari", days=364, agents=agents))[0]
    mean = tidy(pd.concat(seasons[0]).groupby("week").mean())
    start = scenario.resolved_parameters()
    return Study(fitted(scenario, mean, start=start, **search), seasons[0], seasons[1], 9)


def quantiles_of(result: Forecast, ages: pd.Index) -> np.ndarray:
    table = result.hubverse().fillna({"horizon": HORIZON + 1})
    kinds = dict(list(table.groupby("output_type")))
    values = kinds["quantile"].pivot(index=["output_type_id", "horizon"], columns="age_group", values="value")
    chances = kinds["pmf"].pivot(index="output_type_id", columns="age_group", values="value")[ages]
    weeks = 1 + (chances.cumsum().to_numpy() < LEVELS[:, None, None]).sum(axis=1, keepdims=True)
    return np.hstack([values[ages].to_numpy().reshape(len(LEVELS), HORIZON + 1, -1), weeks])


def predictions(
    scenario: rv.Scenario, seen: pd.DataFrame, past: list[pd.DataFrame], **keys: Any
) -> dict[str, np.ndarray]:
    """Each method's quantiles by horizon and age group, and after the last horizon those of the `PEAKS`."""
    values, earlier = seen.to_numpy(), np.array(past)
    whole = np.array([[*values, *own[len(seen) :]] for own in earlier])  # going on as each past season did
    peaks = np.stack([whole.max(axis=1), whole.argmax(axis=1) + 1], axis=1)
    peak = np.quantile(peaks, LEVELS, axis=0, method="weibull")
    baselines = {
        FLAT: [flat_baseline(values, earlier), peak * np.nan],
        "seasonal": [seasonal_baseline(values, earlier), peak],
        "seasonal, from the last week": [seasonal_baseline(values, earlier, anchored=True), peak * np.nan],
    }
    combined = forecast(scenario, observed=tidy(seen), past=list(map(tidy, past)), **keys)
    results = {FORECAST: combined, "its simulator's part": combined.only(SIMULATOR)}
    results[ALONE] = forecast(scenario, observed=tidy(seen), **keys)
    found = {name: quantiles_of(result, seen.columns) for name, result in results.items()}
    return found | {name: np.hstack(parts) for name, parts in baselines.items()}


def scored(season: pd.DataFrame, week: int, found: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each method, horizon and age group."""
    truth = np.vstack([season.reindex(range(week + 1, week + 1 + HORIZON)), season.max(), season.idxmax()])
    horizons = [*map(str, range(1, HORIZON + 1)), *PEAKS]
    cells = pd.MultiIndex.from_product([horizons, season.columns], names=["horizon", "age_group"])
    tables = {}
    for name, quantiles in found.items():
        columns = {"observed": truth, "wis": weighted_interval_score(quantiles, truth)}
        columns |= {f"cover_{width:.0%}": covers(quantiles, truth, width) for width in (0.5, 0.9)}
        columns |= dict(
            zip(["low", "median", "high"], quantiles[np.isin(LEVELS, [0.05, 0.5, 0.95])], strict=True)
        )
        tables[name] = pd.DataFrame({key: own.ravel() for key, own in columns.items()}, cells).dropna()
    return pd.concat(tables, names=["method"]).reset_index().assign(week=week)


def back_test(
    scenario: rv.Scenario,
    seasons: Mapping[int, pd.DataFrame],
    past: Mapping[int, pd.DataFrame],
    weeks: Iterable[int] = range(1, 52),
    **keys: Any,
) -> pd.DataFrame:
    """From those weeks of each season, with the later weeks cut off."""
    origins = [(year, week) for week in weeks for year in seasons]
    tables = []
    for year, week in progress(origins, "Back-testing", "week"):
        others = [season for other, season in past.items() if other != year]
        found = predictions(scenario, seasons[year].loc[:week], others, **keys)
        tables.append(scored(seasons[year], week, found).assign(season=year))
    return pd.concat(tables, ignore_index=True)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean score and coverage of the next four weeks, and of the peak's size and week."""
    weekly, parts = scores[~scores["horizon"].isin(PEAKS)], {}
    parts["all weeks"] = weekly
    for by in "season", "horizon", "age_group":
        parts |= {f"{by} {value}": own for value, own in weekly.groupby(by, sort=False)}
    parts |= {peak: scores[scores["horizon"] == peak] for peak in PEAKS}
    means = {
        k: own.groupby("method", sort=False)[["wis", "cover_50%", "cover_90%"]].mean()
        for k, own in parts.items()
    }
    table = pd.concat(means, names=["of"])
    table.insert(
        1, "to_flat", table["wis"] / table["wis"].xs(FLAT, level="method").reindex(table.index, level="of")
    )
    return table.round(3).reset_index()


def fans(scores: pd.DataFrame, title: str) -> charts.Chart:
    """What was forecast for each week, two weeks before it."""
    rows = scores[scores["horizon"] == "2"].sort_values(["age_group", "season", "week"])
    table = pd.DataFrame(
        {"Series": rows["season"].astype(str) + ", ages " + rows["age_group"], "Week": rows["week"] + 2}
    )
    table[["Cases", "5%", "95%", "Observed"]] = rows[["median", "low", "high", "observed"]]
    return charts.curves(
        table,
        "Week",
        "Cases",
        title=title,
        panel="Series",
        bands=[("5%", "95%")],
        points="Observed",
        columns=min(rows["season"].nunique(), 3),
    )


def _run(arguments: Namespace) -> None:
    out, again = arguments.out, arguments.resume or arguments.overwrite
    folder = out / ("training" if arguments.training else "scores")
    claim_for_command(folder, "back_test").check(overwrite=again)
    where = {"workers": arguments.workers, "scheduler": arguments.scheduler}
    search = {key: getattr(arguments, key) for key in ("agents", "budget", "resume", "overwrite")}
    search |= {"out": out / "fit", **where}
    if arguments.germany:
        place, study = "Germany", germany(arguments.germany, **search)
    elif arguments.usa:
        place, study = "the United States", usa(arguments.usa, **search)
    else:
        place, study = "Moscow", moscow(**search)
    scenario, past, seasons = study.scenario, study.past, study.past if arguments.training else study.tested
    scores = back_test(
        scenario, seasons, past, range(study.first_week, 52, arguments.every), runs=arguments.runs, **where
    )
    table = summary(scores)
    report = Report(f"Back-test on {place}", "Cases by age, one to four weeks ahead")
    report.table(table[table["of"] == "all weeks"].drop(columns="of"), "Weighted interval score and coverage")
    report.details("By season, horizon and age, and for the peak", table)
    for method in FORECAST, ALONE:
        caption = "Medians and 90% intervals two weeks ahead, and the observed cases."
        report.figure(fans(scores[scores["method"] == method], f"The {method}"), caption)
    with output_folder(folder, overwrite=again) as staging:
        write_table(scores, staging / "scores.csv")
        write_table(table, staging / "summary.csv")
        report.write(staging / "report.html")
        inputs = {"place": place, "training": [*past], "tested": [*seasons], "every": arguments.every}
        write_run_json(staging, "back_test", inputs)
    print(table.to_string(index=False, na_rep=""))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    places = parser.add_mutually_exclusive_group()
    places.add_argument("--germany", type=Path, metavar="DOWNLOADS", help="the folder that germany.py takes")
    places.add_argument("--usa", type=Path, metavar="FILE", help="FluView's national ILINet.csv")
    parser.add_argument("--out", type=Path, default=Path("back-test"), metavar="DIR")
    parser.add_argument("--budget", type=options.whole_number(2), default=200, metavar="RUNS")
    parser.add_argument("--agents", type=options.whole_number(1), default=100_000, metavar="N")
    parser.add_argument("--runs", type=options.whole_number(8), default=128, metavar="N")
    parser.add_argument("--every", type=options.whole_number(1), default=1, metavar="WEEKS")
    parser.add_argument("--training", action="store_true")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--overwrite", action="store_true")
    options.add_executor(parser)
    parser.set_defaults(run=_run)
    sys.exit(execute(parser.parse_args()))
