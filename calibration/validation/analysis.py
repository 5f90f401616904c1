"""Runs a scenario for four seasons, and measures each quantity of the evidence."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibration.anniversaries import first_days
from calibration.losses import nmae
from calibration.moscow import moscow_season
from calibration.validation.classes import CaughtInClass
from calibration.validation.evidence import evidence_table
from calibration.validation.people import Cohort
from calibration.validation.summaries import counting_bands, quantities, summarise
from respvirus.city import City
from respvirus.city.strata import strata
from respvirus.io import InputError
from respvirus.io.output import output_folder
from respvirus.io.progress import progress
from respvirus.io.provenance import write_run_json
from respvirus.io.reporters import Reported, reporter
from respvirus.io.tables import write_table
from respvirus.model import CityModel
from respvirus.parameters.origin import origin_of
from respvirus.recording.replicate import Replicate, in_weeks
from respvirus.scenario import Scenario
from respvirus.viruses import BUILT_IN

SEASONS = 4
WEEKS = 52


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Reported):
    """A scenario beside the published evidence.

    Attributes:
        scenario: As it was run.
        table: A row for each quantity that the scenario's viruses and city allow: its value, the accepted
            range, whether it holds, the source, and whether the parameters' fit used it.
        curves: For Moscow, the mean season beside its surveillance, by week and by age group or virus.
    """

    scenario: Scenario
    table: pd.DataFrame
    curves: pd.DataFrame | None
    report_kind = "validate"

    def __repr__(self) -> str:
        return f"<validation: {self.table['holds'].sum()} of {len(self.table)} quantities hold>"

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write validation.csv, report.html and run.json in `folder`, over earlier results if `overwrite`."""
        with output_folder(folder, overwrite=overwrite) as staging:
            write_table(self.table, staging / "validation.csv")
            reporter("validate").build_report(self).write(staging / "report.html")
            write_run_json(staging, "validate", {"scenario": self.scenario.describe()})


def validate(
    scenario: Scenario | str | Path | None = None, *, threads: int | None = None, **changes: Any
) -> Validation:
    """Put a scenario beside published evidence, as the mean of four seasons.

    Args:
        scenario: A scenario or its file; by default, the built-in Moscow. The evidence is for a city with no
            vaccination. Its `days` and `replicates` give way to one run of four years.
        threads: For the fast engine; by default as many as help.
        changes: Replace the scenario's keys, such as `parameters` and `agents`.
    """
    given = Scenario.of(scenario, **changes)
    given.refuse_draws("the evidence is compared with one run")
    starts = first_days(given.city.start, SEASONS + 1)
    scenario = counting_bands(given.replace(days=starts[-1], replicates=1))
    cohort = Cohort(model := CityModel(scenario, threads=threads))
    model.processes["in class"] = in_class = CaughtInClass(model)
    for _ in progress(range(scenario.days), "Simulating", "day"):
        cohort.step()
    run, values = model.results().replicates[0], cohort.quantities()
    model.close()

    of_counts = quantities(summarise(run, scenario, in_class.shares, cohort.illnesses)[None], scenario)
    # Where holidays were tried on copies of the model, that figure takes the place of the count's.
    values = {key: own.item() for key, own in of_counts.items()} | values
    observation, groups = scenario.observation, strata(scenario.city).result_group
    reported = observation.reported(run.count(observation.measure, ["day", "virus", "stratum"]))
    by_group = np.eye(groups.max() + 1)[groups]
    illnesses = cohort.illnesses @ by_group
    if (illnesses > 0).any():
        values["reported"] = 100 * np.max(
            (reported.sum(axis=0) @ by_group)[illnesses > 0] / illnesses[illnesses > 0]
        )
    seasons = np.array([in_weeks(reported[first:][: 7 * WEEKS]) for first in starts[:-1]]) @ by_group
    if (curves := _beside_moscow(scenario, run, seasons)) is not None:
        errors = curves.groupby("margin")[["observed", "simulated", "first_season"]]
        values |= {
            margin: float(nmae(own["observed"].to_numpy(), own["simulated"].to_numpy()))
            for margin, own in errors
        }
        by_age = errors.get_group("by age")
        values["first season"] = float(nmae(by_age["observed"].to_numpy(), by_age["first_season"].to_numpy()))

    origin, table = origin_of(given), evidence_table(values)
    used = [*of_counts] if origin.with_priors else []
    used += ["by age", "by virus", "first season"] if origin.to_moscows_seasons else []
    return Validation(
        scenario, table.assign(used_in_fit=table.index.isin(used)).reset_index(drop=True), curves
    )


def _beside_moscow(scenario: Scenario, run: Replicate, seasons: np.ndarray) -> pd.DataFrame | None:
    """`seasons` holds reported cases by season, week, virus and age group, in agents."""
    city, moscow, names = scenario.city, City.load(), [virus.name for virus in scenario.viruses]
    is_alike = (
        city.age_groups == moscow.age_groups and min(day := city.day_of_season(city.start), 365 - day) < 7
    )
    if not (city.is_moscow and is_alike and {*names} == {*BUILT_IN}):
        return None
    try:
        observed = moscow_season()
    except InputError as error:
        logging.getLogger(__name__).warning("Moscow's surveillance is left out: %s", error)
        return None
    seasons = seasons * moscow.people / run.agents
    tested = seasons.sum(axis=3) * scenario.observation.laboratory_weights
    by_virus = tested * (seasons.sum(axis=(2, 3)) / np.maximum(tested.sum(axis=2), 1e-300))[..., None]
    tables = []
    for margin, key, labels, counts in [
        ("by age", "age_group", city.age_groups, seasons.sum(axis=2)),
        ("by virus", "virus", names, by_virus),
    ]:
        cells = pd.MultiIndex.from_product([range(1, WEEKS + 1), labels], names=["week", "series"])
        columns = {
            "margin": margin,
            "observed": observed.groupby(["week", key])["cases"].sum().reindex(cells).to_numpy(),
            "simulated": counts.mean(axis=0).ravel(),
            "first_season": counts[0].ravel(),
        }
        tables.append(pd.DataFrame(columns, cells).reset_index())
    return pd.concat(tables, ignore_index=True)
