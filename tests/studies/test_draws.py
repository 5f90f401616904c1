import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibration
import respvirus as rv
from respvirus.cli import main
from respvirus.parameters.draws import central_interval, flat, nested
from respvirus.studies import batch

CLOSURE = {"name": "closure", "interventions": [rv.Closure(setting="school")]}


@pytest.fixture(scope="module")
def table(town):
    rng = np.random.default_rng(0)
    varied = {"duration": rng.uniform(0.05, 0.4, 60), "reporting.7-14": rng.uniform(0.5, 2, 60)}
    return pd.DataFrame(flat(town.parameters.model_dump()) | varied)


@pytest.fixture(scope="module")
def short(town):
    return town.replace(days=14, city=town.city.replace(size=2000))


@pytest.fixture(scope="module")
def study(short, table):
    return rv.compare(short, CLOSURE, parameter_sets={"best": short.parameters, "fit": table[:40]}, workers=1)


def test_each_replicate_is_the_run_of_its_own_draw():
    # Last season's cases and the reporting factors give the starting state.
    table = pd.DataFrame({"duration": [0.1, 0.3], "reporting.3-6": [0.7, 2.5], "draw": [7, 9]})
    table["importation.3-6"], table["base"] = 0.02, "abm-ari"
    scenario = rv.Scenario(city={"size": 3000}, days=14)
    results = rv.run(scenario, parameters=table, replicates=3)
    assert results.draws()["draw"].tolist() == results.describe()["draws"]["used"] == [7, 9, 7]
    assert results.describe()["scenario"]["parameters"]["duration"] == [0.1, 0.3, 0.1]
    for number, row in (2, 1), (3, 0):
        values = nested(table.drop(columns="draw").iloc[row].to_dict())
        values["reporting"] |= dict.fromkeys(["0-2", "7-14", "15+"], 1)
        model = rv.CityModel(scenario, parameters=values, replicate=number)
        model.run_model()
        weekly = results.weekly().query(f"replicate == {number}").reset_index(drop=True)
        pd.testing.assert_frame_equal(weekly, model.results().weekly(), check_dtype=False)
        assert weekly.query("age_group == '3-6'")["reported"].sum() > 0
    assert rv.CityModel(results.scenario, replicate=2).parameters.duration == 0.3


def test_the_interval_covers_another_draw_however_many_are_run():
    rng = np.random.default_rng(0)
    for count in 39, 100, 400:
        runs = rng.lognormal(size=(10_000, count + 1))
        low, high = central_interval(runs[:, 1:], count)
        assert np.mean((low < runs[:, 0]) & (runs[:, 0] < high)) == pytest.approx(0.95, abs=0.008)
    assert np.isnan(central_interval(runs[:, :38], 38)).all()


def test_a_study_gives_the_spread_over_draws_beside_that_of_chance(study):
    assert [len(arms[0].replicates) for arms in study.sets.values()] == [10, 40]
    base, own = (arm.totals()["infections"].to_numpy() for arm in study.sets["fit"])
    best, fit = study.averted().query("measure == 'infections'").itertuples()
    for ends, values in (
        ((fit.low, fit.high), base - own),
        ((fit.percent_low, fit.percent_high), 100 - 100 * own / base),
    ):
        assert ends == pytest.approx(np.quantile(values, [0.025, 0.975], method="weibull"))
    assert fit.high - fit.low > 3 * (best.high - best.low)
    assert study.draws().groupby("replicate")["duration"].nunique().eq(1).all()
    assert "best: chance alone" in str(study) and "fit: with the uncertainty" in str(study)


def test_too_few_draws_give_no_interval_and_say_so_first(short, table, caplog):
    study = rv.compare(short, CLOSURE, parameters=table, replicates=2)
    assert "--replicates 39" in caplog.text and "--replicates 39" in str(study)
    assert study.averted()[["low", "percent_high"]].isna().all(axis=None)


def test_a_sweep_or_a_variant_changes_one_parameter_in_every_draw(short, table):
    baseline = short.replace(parameters=table[:2])
    variant = {"parameters": baseline.draws.replace(susceptibility={"flua": 5})}
    for study in rv.compare(baseline, variant), rv.compare(baseline, sweep={"susceptibility.FluA": [5]}):
        assert study.draws()["susceptibility.FluA"].tolist() == [2, 2, 5, 5]
        assert study.draws()["duration"].tolist() == table["duration"][:2].tolist() * 2
        assert study.differences()["key"].tolist() == ["parameters.susceptibility.FluA"]
    with pytest.raises(rv.InputError, match="has one set and the baseline 2 draws"):
        rv.compare(baseline, {"parameters": {"duration": 0.2}})


def test_resuming_adds_draws_and_refuses_other_ones(short, table, tmp_path, same, monkeypatch):
    monkeypatch.setattr(rv.Results, "write", lambda *_, **__: None)
    rv.run(short, parameters=table, replicates=2, out=tmp_path)
    more = rv.run(short, parameters=table, replicates=3, out=tmp_path, resume=True)
    same(more, rv.run(short, parameters=table, replicates=3))
    table = table.assign(duration=table["duration"].where(table.index != 1, 0.2))
    with pytest.raises(rv.InputError, match="no part of this study"):
        rv.run(short, parameters=table, replicates=3, out=tmp_path, resume=True)


def test_what_needs_one_set_refuses_draws(short, table, tmp_path):
    rv.CityModel(short).save(tmp_path / "saved.npz")
    with pytest.raises(rv.InputError, match="its own past"):
        rv.run(from_saved=tmp_path / "saved.npz", parameters=table)
    observed = pd.DataFrame({"week": [1], "age_group": ["0-2"], "virus": ["RV"], "cases": [5]})
    with pytest.raises(rv.InputError, match="In place of these draws"):
        calibration.calibrate(short, observed=observed, parameters=table)


@pytest.mark.parametrize(
    "text",
    [
        "duration,immunity_days.X,importation.15+\n0.125,inf,1e-05\n0.25,40,2e-05\n",
        '"","duration","immunity_days.X","importation.15."\n"1",0.125,Inf,1e-05\n"2",0.25,40,2e-05\n',
        "\ufeffDraw; Duration;Immunity days.X;importation.15+\r\n1;0,125;inf;1E-05\r\n2;0,25;40;0,00002\r\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "draws.csv").write_text(text, encoding="utf-8")
    assert [draw.model_dump(exclude_unset=True) for draw in rv.Draws.load(tmp_path / "draws.csv")] == [
        {"duration": 0.125, "immunity_days": {"X": np.inf}, "importation": {"15+": 1e-5}},
        {"duration": 0.25, "immunity_days": {"X": 40}, "importation": {"15+": 2e-5}},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duration,weight\n0.1,1\n", "'weight' is no parameter"),
        ("duration\n0.1\n-1\n", "row 3: duration: -1.0"),
        ("duration,susceptibility.RV\n0.1,2\n0.1,\n", "row 3.*is blank"),
        ("susceptibility.Flua,susceptibility.FluC\n1,1\n", "FluC"),
        ("base,immunity_days.RV\nabm-ari,60\nabm-ari,inf\n", "highest of the draws: immunity_days.RV"),
        ("duration\n" + "\n".join(f"{n}e-3" for n in range(300)), "Shuffle the rows"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_before_any_run(text, message, short, tmp_path):
    (tmp_path / "draws.csv").write_text(text)
    with pytest.raises(rv.InputError, match=f"draws.csv.*{message}"):
        short.replace(parameters=tmp_path / "draws.csv")


def test_the_commands_take_draws(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    table[:2].to_csv("study/posterior.csv")
    Path("best.toml").write_text("duration = 0.2")
    town = 'days = 6\nviruses = ["RV"]\nparameters = "posterior.csv"\ncity = {size = 2000}'
    Path("study/town.toml").write_text(town)
    assert main(["run", "study/town.toml", "--out", "run"]) == 0
    assert "2 draws of the parameters in posterior.csv" in " ".join(capsys.readouterr().out.split())
    assert json.loads(Path("run/run.json").read_text())["draws"]["used"] == [1, 2]
    assert pd.read_csv("run/draws.csv")["duration"].tolist() == pytest.approx(table["duration"][:2].tolist())

    options = "study/town.toml --parameters best.toml study/posterior.csv --replicates 2 --out both"
    monkeypatch.setattr(sys, "argv", ["school_closure.py", *options.split()])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(Path(__file__).parents[2] / "scenarios/school_closure.py", run_name="__main__")
    assert "posterior: with the uncertainty of the parameters" in Path("both/report.html").read_text()
    assert len(pd.read_csv("both/draws.csv")) == 4 * 2


def test_the_arms_of_a_draw_go_to_a_worker_together(monkeypatch):
    sizes, in_turn = [], batch._in_turn
    monkeypatch.setattr(batch, "_in_turn", lambda run, tasks: sizes.append(len(tasks)) or in_turn(run, tasks))
    draws = pd.DataFrame({"duration": [0.15, 0.2], "warm_up_years": 1})
    town = rv.Scenario(city={"size": 2000}, viruses=["RV"], days=40, parameters=draws, replicates=2)
    study = rv.compare(town, CLOSURE, workers=1)
    assert sizes == [2, 2]
    alone = rv.run(town, interventions=CLOSURE["interventions"], workers=1)
    assert study.arms[1].totals()["infections"].tolist() == alone.totals()["infections"].tolist()
