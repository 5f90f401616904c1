"""A whole forecast: check the inputs, get the ensemble, and condition it on the weeks seen."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from calibration.forecasting.analogues import analogues
from calibration.forecasting.conditioning import predict
from calibration.forecasting.ensemble import RUNS, ensemble, sampled, with_climate
from calibration.forecasting.members import Members
from calibration.forecasting.results import SIMULATOR, Forecast
from calibration.forecasting.seasons import Past, Until, read_seasons
from calibration.sources import Seasons, Source
from respvirus.config.definitions import Count, Definition, blaming
from respvirus.io import InputError
from respvirus.io.output import check_output
from respvirus.io.provenance import Stopwatch
from respvirus.scenario import Scenario

MOST_DAYS = 53 * 7
FAR = 3  # times; observations further from the members are named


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
    """The next four weeks and the peak of a season. `changes` replace the scenario's keys.

    `until` is the last week to use, as its number or a date in it. `past` names earlier seasons: years of
    the same observations, or a source for each.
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
    if not earlier:
        notes.append(
            "No past seasons were given. Without --past, this can be worse than repeating last week."
        )
    if unused := ["replicates"] * bool(scenario.asked_replicates) + ["outcomes"] * bool(scenario.outcomes):
        notes.append(f"The scenario's {' and '.join(unused)} have no part in a forecast.")

    stopwatch = Stopwatch()
    with stopwatch.phase("simulate"):
        reported, cached = ensemble(season.scenario, runs, workers, scheduler)
    with stopwatch.phase("condition"):
        samples, levels = predict(Members(reported, season).draw, season, earlier)
        parts = {SIMULATOR: samples}
        if earlier and scenario.introductions:
            notes.append(
                "Past seasons know nothing of the introductions, so they only correct the simulator."
            )
        elif earlier:
            parts |= analogues(season, earlier, samples)
    for group in season.groups:
        (target, _, virus), level = season.series[group[0]], levels[group[0]]
        if not 1 / FAR < level < FAR:
            times = float(f"{level:.2g}")
            notes.append(
                f"Far from the model: {target} ({virus}) at {times:,g} times its nearest seasons. The "
                "forecast follows the observed level, but takes its shape from a model that does not fit. "
                "Check the city's size, and calibrate to earlier seasons."
            )
    inputs: dict[str, Any] = {"runs": runs, "cached": cached, "until": until, "past_seasons": len(earlier)}
    inputs |= {"observed": season.observations.table.to_dict("list"), "seconds": stopwatch.seconds}
    result = Forecast(season, parts, notes, inputs)
    if out is not None:
        result.write(out, overwrite=overwrite)
    return result
