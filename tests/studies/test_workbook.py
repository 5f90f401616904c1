"""results.xlsx holds every day, and its labels stay text."""

import datetime as dt

import openpyxl
import pandas as pd
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.data import Source
from respvirus.io.workbooks import write_workbook

SCENARIO = """
name = "=1+1"
viruses = ["RV"]
days = 17
parameters.importation."15+" = 0.02
outcomes = { per = "infection", death.RV = 0.1 }

[city]
size = 3000
previous_season = "none"
households = { district = ["1-2", "2-3"], size = [3, 2], children = [1, 0], households = [1, 1] }
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "town.toml").write_text(SCENARIO)
    return tmp_path / "town.toml"


def test_a_runs_workbook_adds_up_to_its_totals(file, tmp_path):
    results = rv.run(file, out=(out := tmp_path / "out"), xlsx=True, replicates=2, workers=1)
    sheets, total = pd.read_excel(out / "results.xlsx", None), results.totals()["infections"].sum()
    assert set(sheets) == {path.stem for path in out.glob("*.csv")}
    assert [sheets[name]["infections"].sum() for name in ("weekly", "districts")] == [total, total]
    assert sheets["outcomes"]["deaths"].sum() == pytest.approx(results.outcomes()["deaths"].sum())
    weeks = sheets["weekly"][["week", "days_in_week"]].drop_duplicates()
    assert weeks.to_numpy().tolist() == [[1, 7], [2, 7], [3, 3]]
    assert pd.read_csv(out / "weekly.csv")["infections"].sum() == results.weekly()["infections"].sum() < total

    row = openpyxl.load_workbook(out / "results.xlsx")["weekly"][3]
    cells = [(cell.value, cell.data_type) for cell in row]
    assert {("=1+1", "s"), ("3-6", "s"), (dt.datetime(2022, 8, 1), "d")} <= set(cells)
    with pytest.raises(rv.InputError, match="Give `out`"):
        rv.run(file, xlsx=True)


def test_a_short_week_is_not_read_back_as_an_observation(file, tmp_path):
    out = tmp_path / "out"
    assert main(["run", str(file), "--xlsx", "--out", str(out)]) == 0
    observed = Source(file=out / "results.xlsx", sheet="weekly").read()
    pd.testing.assert_frame_equal(observed, Source(file=out / "weekly.csv").read(), atol=1e-4)


def test_a_comparisons_workbook(file, tmp_path):
    variant = {"name": "warm", "interventions": [rv.Warming(degrees=2)]}
    study = rv.compare(file, variant, out=(out := tmp_path / "out"), xlsx=True, replicates=2, workers=1)
    sheets = pd.read_excel(out / "results.xlsx", None)
    assert set(sheets) == {path.stem for path in out.glob("*.csv")}
    assert sheets["weekly"]["cases"].sum() == sum(arm.totals()["cases"].sum() for arm in study.arms) > 0
    assert "3-6" in set(sheets["averted"]["age_group"])


def test_a_long_table_goes_on_in_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr("respvirus.io.workbooks.SHEET_ROWS", 4)
    parts = [{"t": pd.DataFrame({"n": numbers, "x": float("nan")})} for numbers in ([1, 2], [3, 4])]
    write_workbook(parts, tmp_path / "t.xlsx")
    sheets = pd.read_excel(tmp_path / "t.xlsx", None)
    assert {name: sheet["n"].tolist() for name, sheet in sheets.items()} == {"t": [1, 2, 3], "t 2": [4]}
    assert sheets["t"]["x"].isna().all()
