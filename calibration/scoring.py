"""A scenario beside observations, with nothing searched for."""

import datetime as dt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibration.observations import Observations
from calibration.sources import Source
from respvirus.io import InputError
from respvirus.model import CityModel
from respvirus.scenario import Scenario


def score(
    scenario: Scenario | str | Path | None = None,
    *,
    observed: Source,
    held_out_from: dt.date | str | None = None,
    **changes: Any,
) -> pd.DataFrame:
    """A row for each observed cell, with the mean of the scenario's replicates beside it.

    Args:
        scenario: A scenario or its file; by default, the built-in Moscow.
        observed: A table of cases, its file, a TOML list of files, or "moscow".
        held_out_from: Weeks that start on or after this date are marked, and take no part in the share of
            other causes.
        changes: Replace the scenario's keys.
    """
    if isinstance(held_out_from, str):
        try:
            held_out_from = dt.date.fromisoformat(held_out_from)
        except ValueError:
            raise InputError(
                f"held_out_from: '{held_out_from}' is not a date. Write it like 2024-02-01."
            ) from None
    observations = Observations.load(observed, Scenario.of(scenario, **changes))
    scenario, table = observations.scenario, observations.cells()
    held_out = (table["week_start"] >= pd.Timestamp(held_out_from or pd.Timestamp.max)).to_numpy()
    if observations.tests.any() and not observations.tests[~held_out].any():
        raise InputError(
            "held_out_from: no tests come before it, to fit the share of other causes. Move it on."
        )
    cases = [observations.simulate(CityModel(scenario, replicate=r + 1)) for r in range(scenario.replicates)]
    models = [scenario.of_replicate(r + 1).observation for r in range(scenario.replicates)]
    reported = observations.reported(np.array(cases), np.array([own.chances[:, None] for own in models]))
    laboratory = np.array([model.laboratory_weights for model in models])
    simulated = observations.counterparts(reported, ~held_out, laboratory)
    return table.assign(simulated=simulated.mean(axis=0), held_out=held_out)
