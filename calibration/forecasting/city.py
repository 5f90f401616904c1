"""A city's forecast: check the inputs, simulate the scenario, and carry the observed weeks forward."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from calibration.forecasting.ensemble import RUNS, ensemble, sampled, with_climate
from calibration.forecasting.members import members
from calibration.forecasting.parts import forecast_parts, shares
from calibration.forecasting.results import Forecast
from calibration.forecasting.seasons import Past, Until, read_seasons
from calibration.sources import Seasons, Source
from respvirus.config.definitions import Count, Definition, blaming
from respvirus.io import InputError
from respvirus.io.output import check_output
from respvirus.io.provenance import Stopwatch
from respvirus.scenario import Scenario

MOST_DAYS = 53 * 7


class _Limits(Definition):
    runs: Annotated[Count, Field(ge=8, le=2000)]


def forecast(
    scenario: Scenario | str | Path | None = None,
    *,
    observed: Source,
    seasons: Seasons = None,
    until: Until = None,
    past: Past = None,
    runs: int = RUNS,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Forecast:
    """The next four weeks and the peak of a city's season, by age and virus.

    Args:
        scenario: one season of the city, or its file. By default, the built-in Moscow.
        observed: the weeks so far, as `calibrate` takes them.
        seasons: which of Moscow's to forecast, where `observed` is "moscow".
        until: the last week to use, as its number or a date in it.
        past: earlier seasons, as years of the same observations or a source for each.
        runs: of the scenario, from 8 to 2,000.
        out: a folder for forecast.csv, report.html and run.json.
        overwrite: whether those replace earlier results in it.
        workers: the runs at a time.
        scheduler: the address of a Dask cluster to run on.
        changes: these replace the scenario's keys.
    """
    with blaming():
        _Limits.model_validate({"runs": runs})
    if "replicates" in changes:
        raise InputError("replicates: a forecast's ensemble has `runs`. Give that instead.")
    if out is not None:
        check_output(out, overwrite=overwrite)
    elif overwrite:
        raise InputError("`overwrite` needs a folder. Give `out`.")
    scenario = Scenario.of(scenario, **changes)
    with blaming(scenario.file, "days"):
        if scenario.days > MOST_DAYS:
            raise ValueError(
                f"a forecast is of one season. Give at most {MOST_DAYS}, from that season's `start`."
            )
    scenario, weather = with_climate(sampled(scenario))
    season, earlier, notes = read_seasons(scenario, observed, seasons, until, past)
    notes += weather
    given = {"replicates": scenario.asked_replicates, "outcomes": scenario.outcomes}
    if unused := [key for key, value in given.items() if value]:
        notes.append(f"The scenario's {' and '.join(unused)} have no part in a forecast.")

    stopwatch = Stopwatch()
    with stopwatch.phase("simulate"):
        reported, cached = ensemble(season.scenario, runs, workers, scheduler)
    with stopwatch.phase("forecast"):
        parts, warnings = forecast_parts(season, earlier, members(reported, season))
    if earlier and scenario.introductions:
        notes.append("Past seasons know nothing of the introductions, and are not used.")
    inputs: dict[str, Any] = {"runs": runs, "cached": cached, "until": until, "past_seasons": len(earlier)}
    inputs |= {"observed": season.observations.table.to_dict("list"), "seconds": stopwatch.seconds}
    if scenario.draws and scenario.draws.caution:
        warnings = [*warnings, scenario.draws.caution]
    result = Forecast(season, parts, shares(list(parts), len(earlier)), warnings, notes, inputs)
    if out is not None:
        result.write(out, overwrite=overwrite)
    return result
