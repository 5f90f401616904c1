"""Interventions at full size, against the authors' program."""

import pandas as pd
import pytest

import respvirus as rv

pytestmark = pytest.mark.slow
CELL = ["week", "age_group", "virus"]


def test_warming_agrees_with_the_authors_program(shared):
    weekly = rv.run(shared / "reference/a_warming.toml", replicates=3).weekly()
    table = pd.read_csv(shared / "reference/a_warming.expected.csv").set_index(CELL)
    table["ours"] = weekly.astype({"age_group": str, "virus": str}).groupby(CELL)["reported"].mean()
    assert (table["ours"] - table["cases"]).abs().sum(skipna=False) / table["cases"].sum() <= 0.09
    assert table["ours"].sum() == pytest.approx(table["cases"].sum(), rel=0.04)
    for by, tolerance in ("age_group", 0.07), ("virus", 0.15):
        totals = table.groupby(by).sum()
        assert totals["ours"].tolist() == pytest.approx(totals["cases"].tolist(), rel=tolerance)


def test_closure_averts_what_it_does_in_the_authors_program(shared):
    study = rv.compare(shared / "reference/a.toml", shared / "reference/a_closure.toml", replicates=1)
    cases = study.averted().set_index("measure").loc["cases"]
    assert cases["variant"] / cases["baseline"] == pytest.approx(0.72, abs=0.05)
