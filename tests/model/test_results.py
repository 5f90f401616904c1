import errno
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.cli import main


@pytest.fixture(scope="module")
def results():
    households = {
        "district": ["North", "=1+1"],
        "size": [3, 2],
        "children": [1, 0],
        "households": [20_000, 20_000],
    }
    city = {"name": "<script>$x^$", "households": households, "age_groups": ["0-4", "5-64", "65+"]}
    return rv.run(
        city=city,
        agents=25_000,
        replicates=2,
        parameters={"base": "abm-ari", "reporting": {"0-2": 3, "3-6": 1, "7-14": 1, "15+": 1}},
    )


def test_weeks_are_sums_of_days(results):
    daily, weekly = results.daily(), results.weekly()
    assert len(weekly) == 2 * 52 * 3 * 7 and len(daily) == 2 * 365 * 3 * 7
    within = daily[daily["day"] <= 364].assign(week=(daily["day"] + 6) // 7)
    summed = within.groupby(["replicate", "week", "age_group", "virus"])[["infections", "cases"]].sum()
    assert summed.to_numpy().tolist() == weekly[["infections", "cases"]].to_numpy().tolist()
    assert str(weekly["week_start"].iloc[-1].date()) == "2023-07-24"


def test_every_split_adds_up(results):
    total = results.totals()["infections"].tolist()
    for table in results.totals("district"), results.daily(["virus", "district"]), results.by_setting():
        assert table.groupby("replicate")["infections"].sum().tolist() == total
    assert results.people("district")["people"].tolist() == pytest.approx([60_000, 40_000], rel=1e-3)
    north, south = results.totals(["district", "age_group"]).query("age_group == '0-4'")["infections"][:2]
    assert north > 0 == south  # no children live there


def test_reporting_follows_the_parameters_ages_and_not_the_results(results):
    fine = rv.run(results.scenario, city=results.scenario.city.replace(age_groups=["0-2", "3-4", "5+"]))
    cases = fine.totals("age_group")["cases"]
    assert results.totals("age_group")["reported"][0] == 3 * cases[0] + cases[1]


def test_reproduction_number_by_day_of_infection(quiet, clockwork, engine):
    """Each of 50 people infects the one housemate, on the course's third day."""
    virus = clockwork(load=1e6, immunity_days=np.inf, shedding=lambda day, *_: float(day == 3))
    model = quiet([virus], engine, size=200, homes=(2, 0), attendance={})
    model.infect(np.arange(0, 100, 2), "X")
    model.run_for(7)
    assert model.results().reproduction()["reproduction_number"].isna().all()
    model.step()
    table = model.results().reproduction()
    assert table.loc[0, ["infections", "reproduction_number", "generation_time"]].tolist() == [50, 1, 3]
    assert table["infections"][3] == 50 and np.isnan(table["reproduction_number"][3])
    model.run_for(3)
    assert model.results().reproduction()["reproduction_number"][3] == 0


def test_the_files(results, tmp_path):
    results.write(tmp_path)
    weekly = pd.read_csv(tmp_path / "weekly.csv")
    columns = "scenario replicate week week_start age_group virus infections cases reported"
    assert list(weekly) == columns.split() and weekly["week_start"][0] == "2022-08-01"
    assert weekly["cases"].tolist() == results.weekly()["cases"].tolist()
    assert not re.search(r"(^|,)\"?=1", (tmp_path / "districts.csv").read_text(), re.MULTILINE)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;$x^$" in page and page.count("<figure") >= 5
    assert "25,000 agents" in page

    record = json.loads((tmp_path / "run.json").read_text(encoding="utf-8"))
    assert record["format_version"] == 1 and record["agents"] == 25_000 and "numba" in record["versions"]
    assert {"population", "simulate"} <= set(record["seconds"])
    assert rv.run(rv.Scenario(**record["scenario"])).daily().equals(results.daily())


@pytest.mark.parametrize("days", [1, 8])
def test_a_short_run_has_a_report(tmp_path, days):
    rv.run(city={"size": 20}, days=days).write(tmp_path)
    assert len(pd.read_csv(tmp_path / "weekly.csv")) == days // 7 * 28
    assert "Transmission" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space"), 1)]
)
def test_earlier_results_survive(tmp_path, monkeypatch, capsys, fault, status):
    command = ["run", "--agents", "2000", "--days", "14", "--out", str(tmp_path / "out")]
    assert main(command) == 0
    assert "simulated as 2,000 agents" in capsys.readouterr().out
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main(command) == 2 and "--overwrite" in capsys.readouterr().err

    def fail(*_):
        raise fault

    monkeypatch.setattr("respvirus.io.report.Report.write", fail)
    assert main([*command, "--seed", "1", "--overwrite"]) == status
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_help_loads_nothing_heavy():
    code = "import sys, respvirus.cli\ntry: respvirus.cli.main(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "respvirus.commands.run" in loaded
    assert not {"mesa", "numba", "pandas", "numpy", "altair"} & set(loaded)
