"""Where observations come from: Moscow's tables, a tidy table, or agencies' files and their formats."""

import datetime as dt
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import Field

from calibration.moscow import moscow_season, parse_seasons
from respvirus import data
from respvirus.city import City
from respvirus.config.definitions import Definition, Positive, blaming, located, read_toml
from respvirus.io import InputError
from respvirus.scenario import Scenario

POOLS = {"influenza": ("FluA", "FluB")}

type Source = str | Path | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
type Seasons = str | int | Iterable[int] | None


class _File(data.Source):
    people: Positive | None = None  # whom its counts of cases arose among; the city's unless given


class _Listing(Definition):
    source: tuple[_File, ...] = Field(min_length=1)
    pools: dict[str, tuple[str, ...]] = {}


class Records(NamedTuple):
    """One source's rows, as `data.Source.read` gives them."""

    name: str  # for messages
    description: str
    table: pd.DataFrame
    tidy: bool = True  # its names are typed by the user, so an unknown one is a mistake


def is_moscow(source: Source) -> bool:
    return isinstance(source, str) and source.casefold() == "moscow"


def read(source: Source, scenario: Scenario, seasons: Seasons) -> tuple[list[Records], dict[str, Any]]:
    """The records, and the viruses that each pooled name stands for."""
    if is_moscow(source):
        return [_moscow(scenario, seasons)], POOLS
    if seasons is not None:
        raise InputError(
            "seasons: only the source moscow has seasons to choose from. Leave them out: "
            "the city's `start` and the scenario's `days` choose a file's weeks."
        )
    if isinstance(source, pd.DataFrame):
        return [_frame(source)], POOLS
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
    return [_file(file, scenario.city) for file in checked.source], POOLS | checked.pools


def _file(file: _File, city: City) -> Records:
    table = file.read("surveillance")
    if file.people:
        if not (counts := table["measure"] == "cases").any():
            raise InputError(f"{file.file}: `people` scales counts of cases, and it has none. Leave it out.")
        table.loc[counts, "value"] *= city.people / file.people
    about = list(filter(None, [file.region, *table.attrs["notes"]]))
    return Records(
        str(file.file), file.file.name + f" ({', '.join(about)})" * bool(about), table, not file.format
    )


def _frame(frame: pd.DataFrame) -> Records:
    name = "the observed table"
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "observed.csv"), index=False)  # so that the same checks apply
        try:
            return Records(name, name, data.Source(file=path).read())
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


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
    description = f"Moscow's {'mean ' * (len(years) > 1)}season of {span}{scaled}"
    return Records("moscow", description, table.rename(columns={"cases": "value"}).assign(measure="cases"))
