"""Every kind of file that commit 4036c0d stored opens whole. Never write the files again."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from calibration.journal import read_journal
from respvirus.cli import main
from respvirus.io.output import output_folder
from respvirus.studies.run_files import read_run

STORED = Path(__file__).with_name("stored")
SCENARIO = STORED / "scenario.toml"
AS_IT_WAS = {"parameters": "abm-ari", "replicates": 2, "workers": 1}  # it relied on the defaults


def assert_same_table(found, file):
    expected = pd.read_csv(file)
    found = found[expected.columns].astype({"week_start": str, "age_group": str, "virus": str})
    assert expected["infections"].sum() > 0
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_categorical=False, atol=1e-4)


def contains(whole, part):
    """Whether all that `part` says is in `whole`, which may have gained keys."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    return whole == part


def test_a_scenario_gives_the_same_counts():
    assert_same_table(rv.run(SCENARIO, **AS_IT_WAS).weekly(), STORED / "study/weekly.csv")


def test_the_towns_download_holds_the_same_scenario():
    """Its counts need not repeat: the Mesa engine promises those only within one release."""
    results = rv.run(STORED / "town/town.toml")
    described = json.loads(json.dumps(results.scenario.describe(), default=str))
    watched = json.loads((STORED / "town/run.json").read_text())["scenario"]
    assert contains(described, watched | {"days": 21})  # the day of the download
    assert results.days == 21 and results.totals()["infections"].item() > 0


def test_best_toml_gives_every_value():
    file = STORED / "fit/best.toml"
    parameters = rv.Scenario.of(SCENARIO, parameters=file).resolved_parameters()
    assert contains(parameters.model_dump(), tomllib.loads(file.read_text()))


def test_posterior_csv_gives_whole_draws():
    file = STORED / "fit/posterior.csv"
    stored = pd.read_csv(file)
    used = rv.run(SCENARIO, parameters=file, replicates=3, days=7, workers=1).draws()
    assert len(stored.merge(used[stored.columns])) >= len(used) == 3


def test_finished_runs_hold_their_counts():
    files = sorted(STORED.glob("study/runs/*"))
    results = rv.run(SCENARIO, **AS_IT_WAS)
    for file in files:
        with np.load(file) as raw:
            arrays = read_run(file).arrays()
            for name in set(raw) - {"about"}:  # an array may have gained columns, such as causes of absence
                assert np.array_equal(arrays[name][tuple(map(slice, raw[name].shape))], raw[name]), name
    stored = replace(results, replicates=list(map(read_run, files)))
    assert_same_table(stored.weekly(), STORED / "study/weekly.csv")


@pytest.mark.parametrize(("folder", "runs", "note"), [("fit", 60, "nmae"), ("sensitivity", 80, "cases")])
def test_a_journal_holds_its_trials(folder, runs, note):
    inputs, trials = read_journal(STORED / folder)
    table = pd.read_csv(STORED / folder / "trials.csv")
    assert [trial.run.number for trial in trials] == list(range(1, runs + 1))
    assert [trial.outcome.notes[note] for trial in trials] == pytest.approx(table[note].tolist())
    points = np.array([trial.run.point for trial in trials])
    assert points == pytest.approx(table[list(inputs["free"])].to_numpy(), rel=1e-5)
    assert all((trial.outcome.outputs is not None) == (folder == "fit") for trial in trials)


@pytest.mark.parametrize(
    ("folder", "line", "reason"),
    [
        ("study", "run --replicates 2 --parameters abm-ari", "the code have changed"),
        ("sensitivity", "sensitivity --method sobol --samples 16 --free free.toml", "cannot resume"),
    ],
)
def test_runs_of_the_older_code_are_neither_mixed_with_new_ones_nor_lost(
    folder, line, reason, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(STORED / folder, tmp_path / folder)
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    monkeypatch.chdir(STORED)
    assert main([*line.split(), "scenario.toml", "--workers=1", f"--out={out}", "--resume"]) == 2
    assert reason in capsys.readouterr().err
    assert {file: file.read_bytes() for file in out.rglob("*.*")} == before


@pytest.mark.parametrize("folder", ["study", "fit", "sensitivity", "network"])
def test_run_json_still_tells_results_from_the_users_files(folder, tmp_path):
    out = shutil.copytree(STORED / folder, tmp_path / folder)
    (out / "notes.txt").touch()
    with output_folder(out, overwrite=True):
        pass
    assert {file.name for file in out.iterdir()} - {"runs", "score.txt"} == {"notes.txt"}


def test_run_json_holds_a_scenario_that_runs_again():
    described = json.loads((STORED / "study/run.json").read_text())["scenario"]
    results = rv.run(rv.Scenario(**described), workers=1)
    assert_same_table(results.weekly(), STORED / "study/weekly.csv")


def test_model_json_gives_the_same_likelihood():
    from dbn_learning import DynamicNetwork

    score = DynamicNetwork.load(STORED / "network/model.json").score(STORED / "series.csv")
    assert score == pytest.approx(float((STORED / "network/score.txt").read_text()))
