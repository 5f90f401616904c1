"""Runs that commit 4036c0d saved on day 17 go on as they did there. Never write the files again."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import respvirus as rv

SAVED = Path(__file__).with_name("stored") / "saved"


def assert_as_stored(results, files):
    for file in files:
        expected = pd.read_csv(file, dtype=str)
        found = getattr(results, file.stem)()[expected.columns]
        assert found.to_csv(index=False).splitlines() == file.read_text().splitlines(), file.name


@pytest.mark.parametrize("name", ["custom", "novel"])
def test_a_saved_run_goes_on_to_the_same_counts(name):
    assert rv.resume(SAVED / name / "day17.npz").day == 17
    tables = sorted((SAVED / name).glob("*.csv"))
    assert len(tables) >= 3
    assert_as_stored(rv.run(from_saved=SAVED / name / "day17.npz"), tables)


def test_one_with_outcomes_goes_on_to_the_same_counts_but_for_its_hospital():
    """Then, admissions and deaths changed nobody's contacts."""
    model = rv.resume(SAVED / "interventions/day17.npz")
    del model.processes["hospital"]
    model.run_model()
    files = [SAVED / f"interventions/{table}.csv" for table in ("weekly", "costs", "absences")]
    assert_as_stored(rv.Results(model.setup, [replace(model.results().replicates[0], number=1)], {}), files)


def test_one_with_outcomes_keeps_those_that_it_had_counted_and_gains_beds():
    with np.load(SAVED / "interventions/day17.npz") as file:
        counted = file["history.severe"]
    results = rv.run(from_saved=SAVED / "interventions/day17.npz")
    assert counted.any() and np.array_equal(results.replicates[0].severe[:17], counted)
    beds = results.occupancy()["beds"]
    assert not beds[:18].any() and beds[18:].any()
