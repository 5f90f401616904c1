"""Runs that commit 4036c0d saved on day 17 go on as they did there. Never write the files again."""

from pathlib import Path

import pandas as pd
import pytest

import respvirus as rv

SAVED = Path(__file__).with_name("stored") / "saved"


@pytest.mark.parametrize("name", ["interventions", "custom", "novel"])
def test_a_saved_run_goes_on_to_the_same_counts(name):
    assert rv.resume(SAVED / name / "day17.npz").day == 17
    results = rv.run(from_saved=SAVED / name / "day17.npz")
    tables = sorted((SAVED / name).glob("*.csv"))
    assert len(tables) >= 3
    for file in tables:
        expected = pd.read_csv(file, dtype=str)
        found = getattr(results, file.stem)()[expected.columns]
        assert found.to_csv(index=False).splitlines() == file.read_text().splitlines(), file.name
