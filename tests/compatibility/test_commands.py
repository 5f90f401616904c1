"""The command lines and TOML examples in the manual of commit 4036c0d still work.

tests/test_docs.py runs that manual's Python. Here each line is as it stood, and what follows its `|` only
makes it smaller.
"""

import re
import runpy
import shutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import respvirus as rv
from respvirus import cli

HERE = Path(__file__).parent
SMALL = "--agents 2000 --days 14 --workers 1"
TWICE = f"{SMALL} --replicates 2"
WITHOUT_DATA = [
    f"run | {SMALL}",
    f"run --parameters fit/best.toml | {SMALL}",
    "init my-city |",
    "city my-city/city.toml | --agents 2000",
    f"run my-city/scenario.toml | {SMALL}",
    f"compare baseline.toml closure.toml --parameters fit/best.toml fit/posterior.csv | {TWICE}",
    f"compare baseline.toml closure.toml --parameters fit_a.toml fit_b.toml fit_c.toml | {TWICE}",
    f"run --parameters fit/posterior.csv | {TWICE}",
    f"compare baseline.toml closure.toml --parameters fit/posterior.csv | {TWICE}",
    f"compare baseline.toml closure.toml --sweep school_closure.threshold=0.1,0.2,0.3 | {TWICE}",
    f"compare baseline.toml --sweep susceptibility.FluA=2,2.5,3 | {TWICE}",
    "run baseline.toml --save december.npz --save-on 2022-12-01 |",
    "run --from december.npz --days 730 |",
    "compare baseline.toml closure.toml --from december.npz | --replicates 2 --workers 1",
    "dbn learn weekly.csv --bins 3 --driver temperature --lags 2 --bootstrap 100 --out network |",
    f"run vaccine.toml | {SMALL} --days 120",
    f"run village.toml | {SMALL} --agents 800",
    "cache list |",
    "cache clear |",
]
WITH_DATA = [
    "data show ILINet.csv --format cdc-ilinet |",
    "data show rates.csv --format ecdc-erviss --region Belgium --where indicator=ILIconsultationrate |",
    "data show ARE-Konsultationsinzidenz.tsv --format rki-are --region Bundesweit |",
    "city city.toml --out check | --agents 2000",
    "calibrate scenario.toml --observed observed.toml --reporting --budget 300 --agents 100000 --out fit "
    "| --budget 2 --agents 5000 --final-agents 5000 --workers 1",
    "run scenario.toml --parameters fit/best.toml --days 728 --out seasons | --agents 2000",
]
# These need a download, a server or minutes. Their own tests do the same work by other lines.
ONLY_PARSED = [
    "calibrate --observed moscow --reporting --out fit",
    "calibrate --observed moscow --reporting --posterior --out fit",
    "forecast --observed moscow --seasons 2000 --until 25 --past 1995-1999 --out week-25",
    "forecast scenario.toml --parameters fit/best.toml --observed observed.toml --past 2015-2018",
    "sensitivity s.toml --out DIR --method sobol --observed moscow",
    "run s.toml --out DIR --agents 9 --seed 1 --replicates 2 --days 9 --engine mesa --threads 1",
    "compare baseline.toml closure.toml --scheduler tcp://127.0.0.1:8786",
    "serve village.toml --size 500 --port 8765",
]


def toml_examples(page):
    return re.findall(r"(?ms)^```toml\n(.*?)^```", (HERE / "manual" / f"{page}.txt").read_text("utf-8"))


def write_examples(*pages):
    for page in pages:
        for text in toml_examples(page):
            if name := re.match(r"# (\S+\.toml)\n", text):
                Path(name[1]).write_text(text, "utf-8")


def run_all(lines, capsys):
    for line in lines:
        assert cli.main(line.replace("|", "").split()) == 0, (line, capsys.readouterr().err)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RESPVIRUS_CACHE", str(tmp_path / "cache"))
    for module in "respvirus.reports.run", "respvirus.reports.comparison", "calibration.report":
        monkeypatch.setattr(f"{module}.build_report", lambda _: SimpleNamespace(write=Path.touch))


@pytest.mark.slow
def test_lines_that_need_no_data(capsys, monkeypatch):
    write_examples("interventions", "town")
    shutil.copytree(HERE / "stored/fit", "fit")
    shutil.copy(HERE / "stored/series.csv", "weekly.csv")
    for name in "abc":
        shutil.copy("fit/best.toml", f"fit_{name}.toml")
    Path("baseline.toml").write_text(baseline := "agents = 2000\ndays = 140\n")
    closure = '[[interventions]]\ntype = "school_closure"\nthreshold = 0.2\n'
    Path("closure.toml").write_text(baseline + closure)
    run_all(WITHOUT_DATA, capsys)

    line = f"scenarios/school_closure.py --parameters fit/best.toml fit/posterior.csv {TWICE}"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(HERE.parents[1] / sys.argv[0]), run_name="__main__")


@pytest.mark.slow
def test_lines_that_read_agencies_files(shared, capsys):
    for file in shared.glob("surveillance/*/*"):
        Path(file.name.replace("2023-12-22_ILIARIRates", "rates")).symlink_to(file)
    assert cli.main(["init"]) == 0
    write_examples("your-city")
    run_all(WITH_DATA, capsys)


@pytest.mark.parametrize("line", ONLY_PARSED)
def test_other_lines_are_still_understood(line, monkeypatch):
    monkeypatch.setattr(cli, "execute", lambda arguments: arguments.run.__module__)
    assert "command" in cli.main(line.split())


def test_the_format_of_a_bulletin_reads_one(capsys):
    Path("bulletin.toml").write_text(toml_examples("files")[0], "utf-8")
    Path("bulletin.csv").write_text(
        'Week,Province,Ages,"ARI per 1,000",RSV A,RSV B,Laboratory\n2024-W05,North,under 5,12,3,4,sentinel\n'
    )
    run_all(["data show bulletin.csv --format bulletin.toml"], capsys)
    assert {"2024-01-29,0-4,all,rate,1200", "2024-01-29,0-4,RSV,positives,7"} <= set(
        capsys.readouterr().out.splitlines()
    )


def test_each_way_to_give_a_citys_table_is_accepted(shared):
    households = pd.DataFrame({"size": [1, 3], "children": [0, 1], "households": [400, 200]})
    households.to_csv("households.csv", index=False)
    households.to_excel("census.xlsx", sheet_name="Households", index=False)
    Path("12411-0006.csv").symlink_to(shared / "surveillance/germany/12411-0006.csv")
    moscow = rv.City.load()
    for line in toml_examples("cities")[1].splitlines():
        Path("city.toml").write_text(line)
        (key,) = tomllib.loads(line)
        assert getattr(rv.City.load("city.toml"), key) != getattr(moscow, key)
