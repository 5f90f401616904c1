"""Where observations come from: Moscow's tables, a tidy table, or agencies' files and their formats."""

import datetime as dt
import math
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import Field

from calibration.moscow import moscow_season, parse_seasons
from respvirus import data
from respvirus.city import City
from respvirus.config.definitions import Definition, Positive, blaming, located, read_toml
from respvirus.data.formats import IN_HOSPITAL
from respvirus.io import InputError
from respvirus.scenario import Scenario
from respvirus.viruses import BUILT_IN

POOLS = {"influenza": ("FluA", "FluB")}
BY_MARGINS = ", by age and by virus"
ASSUMED_TESTS = 1000  # a week, where only percent positive is known
LABORATORY_SEASONS = 2  # behind Moscow's split by virus, which weighs less than more seasons of cases
MOST_SEASONS = 4  # that are simulated for a mean season

type Source = Records | str | Path | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
type Seasons = str | int | Iterable[int] | None
type _Cell = tuple[Any, str, str]  # a week, an age group, and a virus in lower case


class _File(data.Source):
    people: Positive | None = None  # whom its counts of cases arose among; the city's unless given
    tests: Positive | None = None  # in a usual week, where it gives only percent positive


class _Listing(Definition):
    source: tuple[_File, ...] = Field(min_length=1)
    pools: dict[str, tuple[str, ...]] = {}


class Records(NamedTuple):
    """One source's rows, as `data.Source.read` gives them."""

    name: str  # for messages
    description: str
    table: pd.DataFrame
    tidy: bool = True  # its names are typed by the user, so an unknown one is a mistake
    seasons: int = 1  # the simulated seasons whose mean it is compared with
    positives_weight: float = 1.0  # in nMAE, against that of each other measure
    tests_are_cases: bool = False  # its positives are all the cases, shared out among the viruses


def is_moscow(source: Source) -> bool:
    """Whether a `source` names Moscow's own tables."""
    return isinstance(source, str) and source.casefold() == "moscow"


def read(
    source: Source, scenario: Scenario, seasons: Seasons, *, assume_tests: bool = False
) -> tuple[list[Records], dict[str, Any]]:
    """The records, and the viruses that each pooled name stands for. Percent positive becomes positives.

    Args:
        source: "moscow", a tidy file or table, or a list of files: its TOML file, or its keys.
        scenario: It has the city that counts are scaled to.
        seasons: The years of "moscow".
        assume_tests: Take `ASSUMED_TESTS` for a percent positive that has none, and do not refuse it.
    """
    if isinstance(source, Records):
        return [source], POOLS
    if is_moscow(source):
        return [_moscow(scenario, seasons)], POOLS
    if seasons is not None:
        raise InputError(
            "seasons: only the source moscow has seasons to choose from. Leave them out: "
            "the city's `start` and the scenario's `days` choose a file's weeks."
        )
    if isinstance(source, pd.DataFrame):
        return _as_positives([_frame(source)], POOLS, assume_tests), POOLS
    listing, path = source, None
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml":
        listing = read_toml(path := located(source))
    elif isinstance(source, str | Path):
        listing = {"file": source}
    if not isinstance(listing, Mapping):
        listing = {"source": listing}
    elif "file" in listing:
        listing = {"source": [listing]}
    with blaming(path or "observed"):
        checked = _Listing.model_validate(listing, context=path and path.parent)
    pools = POOLS | checked.pools
    return _as_positives([_file(file, scenario.city) for file in checked.source], pools, assume_tests), pools


def _file(file: _File, city: City) -> Records:
    table = file.read("surveillance")
    if file.people:
        if not (counts := table["measure"].isin(["cases", *IN_HOSPITAL]).to_numpy()).any():
            raise InputError(f"{file.file}: `people` scales counts of cases, and it has none. Leave it out.")
        table.loc[counts, "value"] *= city.people / file.people
    about = [*filter(None, [file.region]), *table.attrs["notes"]]
    if file.tests:
        shares = table[table["measure"] == "positivity"]
        if shares.empty or (table["measure"] == "tests").any():
            raise InputError(f"{file.file}: `tests` is for percent positive with no tests. Leave it out.")
        table = pd.concat([table, shares.assign(measure="tests", value=file.tests)])
        about.append(f"taking {file.tests:g} tests a week")
    return Records(str(file.file), _described(file.file.name, about), table, not file.format)


def _described(name: str, about: Collection[str]) -> str:
    return f"{name} ({', '.join(about)})" if about else name


def _as_positives(
    records: list[Records], pools: Mapping[str, Sequence[str]], assume_tests: bool
) -> list[Records]:
    """A percentage says nothing of how sure it is, so it is fitted as positives among its week's tests."""
    if not any((source.table["measure"] == "positivity").any() for source in records):
        return records
    counts: dict[str, dict[_Cell, float]] = {"tests": {}, "positives": {}}
    for source in records:
        for measure, known in counts.items():
            rows = source.table[source.table["measure"] == measure]
            known.update(zip(_cells(rows), rows["value"], strict=True))
    smallest_first = sorted(pools, key=lambda pool: len(pools[pool]))

    def tests_of(week: Any, ages: str, virus: str) -> float:
        holders = [pool.casefold() for pool in smallest_first if virus in map(str.casefold, pools[pool])]
        found = (counts["tests"].get((week, ages, name)) for name in [virus, *holders, data.ALL])
        return next((tests for tests in found if tests is not None), math.nan)

    def converted(source: Records) -> Records:
        is_share = source.table["measure"] == "positivity"
        shares = source.table[is_share]
        shares = shares.loc[[cell not in counts["positives"] for cell in _cells(shares)]]  # a count is exact
        tests = [tests_of(*cell) for cell in _cells(shares)]
        shares = shares.assign(tests=tests)
        untested = shares.groupby(["virus", "age_group"])["tests"].transform("count") == 0
        description, assumed = (
            source.description,
            shares[untested].assign(measure="tests", value=ASSUMED_TESTS),
        )
        if untested.any():
            if not assume_tests:
                virus, ages = assumed[["virus", "age_group"]].iloc[0]
                raise InputError(
                    f"{source.name} has percent positive for {virus} at ages {ages}, but no tests, which "
                    "tell how sure it is. Add the tests, or list the file as a [[source]] with "
                    "`tests`, their number in a usual week."
                )
            description += f", taking {ASSUMED_TESTS:,} tests a week where it has none"
        positives = shares["value"] * shares["tests"].mask(untested, ASSUMED_TESTS) / 100
        shares = shares.assign(measure="positives", value=positives)
        if lacking := shares["value"].isna().sum():
            description += f", without {lacking:,} percentages that have no tests"
        table = pd.concat([source.table[~is_share], shares.dropna(subset="value"), assumed])
        table = table.drop(columns="tests")
        return source._replace(description=description, table=table)

    return list(map(converted, records))


def _cells(table: pd.DataFrame) -> list[_Cell]:
    weeks = table["week_start" if "week_start" in table else "week"]
    return list(zip(weeks, table["age_group"], table["virus"].str.casefold(), strict=True))


def _frame(frame: pd.DataFrame) -> Records:
    name = "the observed table"
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "observed.csv"), index=False)  # so that the same checks apply
        try:
            table = data.Source(file=path).read()
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    return Records(name, _described(name, table.attrs["notes"]), table)


def _moscow(scenario: Scenario, seasons: Seasons) -> Records:
    city, moscow, years = scenario.city, City.load(), parse_seasons(seasons)
    if city.age_groups != moscow.age_groups or abs((city.start - dt.date(city.start.year, 8, 1)).days) > 6:
        raise InputError(
            f"Moscow's seasons begin on 1 August, with the ages {', '.join(moscow.age_groups)}. "
            "Give the city that `start` and those `age_groups`, or fit it to a file of your own."
        )
    table = moscow_season(years)
    table["cases"] *= city.people / moscow.people
    span = f"{years[0]}-{years[-1]}" if len(years) == years[-1] - years[0] + 1 > 1 else str(years)[1:-1]
    scaled = "" if city.people == moscow.people else f", scaled to {city.people:,} people"
    description = f"Moscow's {'mean season' if len(years) > 1 else 'season'} of {span}{scaled}"
    table = table.rename(columns={"cases": "value"}).assign(measure="cases")
    # Cases by age are of all causes, so fewer viruses can only be fitted to their assumed shares.
    if scenario.parameters.reports_illnesses and {*BUILT_IN} <= {virus.name for virus in scenario.viruses}:
        # A season's strength depends on the last one's, so one simulated season is no mean season.
        is_typical = scenario.settles and not (scenario.interventions or scenario.introductions)
        simulated = min(len(years), MOST_SEASONS) if is_typical else 1
        weight = min(LABORATORY_SEASONS / len(years), 1)
        margins = Records("moscow", description + BY_MARGINS, _margins(table), tests_are_cases=True)
        return margins._replace(seasons=simulated, positives_weight=weight)
    return Records("moscow", description, table)


def moscows_seasons_in_turn(scenario: Scenario, seasons: Seasons) -> Records:
    """Moscow's cases by age in these `seasons`, one after another from the `scenario`'s first day.

    The split by virus is left out: it is the same for every season, and would give each the same influenza.
    """
    years, tables = parse_seasons(seasons), []
    if not {*BUILT_IN} <= {virus.name for virus in scenario.viruses}:
        raise InputError(
            "each_season: Moscow's cases are of all causes, so the scenario needs all seven viruses."
        )
    for number, year in enumerate(years):
        table = _moscow(scenario, year).table.query("measure == 'cases'")
        table = table.groupby(["week", "age_group", "measure"], as_index=False, sort=False)["value"].sum()
        tables.append(table.assign(week=table["week"] + round(number * 365.25 / 7), virus=data.ALL))
    description = f"Moscow's seasons of {', '.join(map(str, years))} in turn, by age"
    return Records("moscow", description, pd.concat(tables, ignore_index=True))


def _margins(table: pd.DataFrame) -> pd.DataFrame:
    """What was observed: cases by age, and the laboratories' shares. The paper gives those to every age."""

    def total(measure: str, *by: str) -> pd.DataFrame:
        sums = table.groupby(["week", *by], as_index=False, sort=False)["value"].sum()
        return sums.assign(measure=measure)

    parts = total("cases", "age_group"), total("positives", "virus"), total("tests")
    return pd.concat(parts, ignore_index=True).fillna({"age_group": data.ALL, "virus": data.ALL})
