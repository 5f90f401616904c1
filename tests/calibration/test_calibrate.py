"""Whole calibrations of a small town, from Python and from the command."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from calibration import calibrate
from calibration.free import FreeParameters
from calibration.journal import TrialStore, read_journal
from calibration.losses import negative_binomial, nmae, normal
from respvirus.cli import main
from respvirus.viruses import BUILT_IN

FREE = {"susceptibility": [2, 7]}


@pytest.fixture
def fit(town, cases):
    usual = {"scenario": town, "observed": cases, "free": FREE, "budget": 8, "workers": 1}
    return lambda **given: calibrate(**usual | given)


@pytest.fixture
def no_report(monkeypatch):
    """It takes longer than these fits."""
    monkeypatch.setattr("calibration.report.build_report", lambda _: rv.io.report.Report(""))


def trials(folder):
    return pd.read_csv(folder / "trials.csv").drop(columns="seconds")


def test_known_parameters_and_reporting_are_recovered(fit, cases):
    observed = pd.read_csv(cases, dtype={"cases": float})
    observed.loc[observed["age_group"] == "7-14", "cases"] *= 2.5
    free = FREE | {"reporting": {"7-14": [0.5, 8]}}
    result = fit(observed=observed, free=free, budget=70)
    assert result.parameters.susceptibility == pytest.approx({"RV": 3.5, "PIV": 4.0}, abs=0.35)
    assert result.parameters.reporting == pytest.approx({"0-2": 1, "3-6": 1, "7-14": 2.5, "15+": 1}, rel=0.2)
    assert result.parameters.duration == 0.3


def test_the_command_announces_a_loss_that_a_run_of_best_toml_repeats(town, cases, tmp_path, capsys):
    (tmp_path / "free.toml").write_text("[susceptibility]\nrv = [4.5, 7]\n")
    out = tmp_path / "fit"
    arguments = f"--budget 24 --agents 10000 --reporting --workers 1 --free {tmp_path}/free.toml --out {out}"
    assert main(["calibrate", str(town), "--observed", str(cases), *arguments.split()]) == 0

    table = trials(out)
    search, final = table[:22], table[22:]
    assert table["trial"].tolist() == list(range(1, 25)) and table["seed"].is_unique
    assert set(search["agents"]) == {10_000} and set(final["agents"]) == {20_000}
    observed = pd.read_csv(cases)["cases"].to_numpy()
    runs = [rv.run(town, parameters=out / "best.toml", seed=seed).weekly() for seed in final["seed"]]
    loss = np.mean([nmae(observed, run["reported"].to_numpy()) for run in runs])
    assert json.loads((out / "run.json").read_text())["final_loss"] == pytest.approx(loss)
    assert f"nMAE {loss:.3f} after 24 model runs" in capsys.readouterr().out
    mean = np.mean([run["reported"] for run in runs], axis=0)
    assert pd.read_csv(out / "fit.csv")["simulated"].to_numpy() == pytest.approx(mean, abs=1e-3)
    page = (out / "report.html").read_text()
    assert all(
        part in page
        for part in (f"{loss:.3f}", "Ages 7-14", "Parainfluenza", "24 model runs", "Reporting, ages 15+")
    )


@pytest.mark.parametrize(
    ("given", "function"),
    [
        ({"method": "metropolis"}, normal),
        ({"loss": "negative_binomial", "dispersion": 2}, lambda *both: negative_binomial(*both, 2)),
    ],
)
def test_likelihoods(fit, given, function):
    result = fit(budget=3, **given)
    assert result.loss == pytest.approx(function(*result.fit()[["observed", "simulated"]].to_numpy().T))


def test_bounds_are_reported(fit):
    result = fit(
        free={"susceptibility": [3, 4]},
        start={"susceptibility": {"RV": 3.0, "PIV": 3.5}},
        budget=2,
        method="mcmc",
    )
    assert result.estimates()["at_bound"].tolist() == ["low", ""]


def test_observed_ages_may_cut_across_those_of_the_reporting_factors(fit, town):
    scenario = rv.Scenario.of(town)
    scenario = scenario.replace(city=scenario.city.replace(age_groups=["0-4", "5+"]))
    observed = rv.run(scenario).weekly()[["week_start", "age_group", "virus", "cases"]]
    result = fit(scenario=scenario, observed=observed, reporting=True, method="hypercube", budget=2)
    again = rv.run(scenario, parameters=result.parameters, seed=result.final[0].run.seed).weekly()
    assert result.fit()["simulated"].to_numpy() == pytest.approx(again["reported"].to_numpy())


class Brittle(rv.RV):
    def shedding(self, *course):
        if 4 < self.susceptibility < 6:
            raise RuntimeError("<b>no shedding</b>")
        return super().shedding(*course)


def test_a_users_own_virus_is_fitted_and_its_failures_recorded(fit, town, tmp_path):
    scenario = rv.Scenario.of(town, viruses=["RV", "PIV", Brittle(susceptibility=3.0)])
    free = {"susceptibility": {"Brittle": [2, 7]}}
    result = fit(scenario=scenario, free=free, method="hypercube", budget=6, out=tmp_path)
    table = trials(tmp_path)
    assert (table["error"].notna() == table["susceptibility.Brittle"].between(4, 6)).all()
    assert table["loss"].isna().sum() == 2
    assert result.parameters.susceptibility["Brittle"] == table["susceptibility.Brittle"].iloc[-1]
    assert "&lt;b&gt;no shedding" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("method", ["blocks", "mcmc"])
def test_resuming_reaches_the_result_of_an_unbroken_run(fit, tmp_path, monkeypatch, no_report, method):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    fit(out=whole, method=method, budget=11)
    added, add = [], TrialStore.add

    def add_until_interrupted(store, trial):
        add(store, trial)
        added.append(trial.run.number)
        if len(added) == 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrialStore, "add", add_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(out=broken, method=method, budget=11)
    assert trials(broken).equals(trials(whole)[:6])
    with (broken / "trials.jsonl").open("a") as journal:
        journal.write('{"number": 7, "poi')
    for _ in range(2):
        fit(out=broken, method=method, budget=11, resume=True)
    assert added == list(range(1, 12))
    assert trials(broken).equals(trials(whole))
    assert (broken / "best.toml").read_text() == (whole / "best.toml").read_text()
    assert sorted(file.name for file in broken.glob("[!.]*")) == sorted(
        json.loads((broken / "run.json").read_text())["result_files"]
    )


@pytest.mark.slow
def test_a_killed_command_resumes_with_other_workers(town, cases, tmp_path):
    command = [
        Path(sys.executable).with_name("respvirus"),
        "calibrate",
        town,
        "--observed",
        cases,
        "--budget=100",
    ]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    with subprocess.Popen([*command, "--out", broken, "--workers=2"]) as process:
        table = broken / "trials.csv"
        while process.poll() is None and not (table.exists() and table.read_text().count("\n") > 5):
            time.sleep(0.02)
        assert main(["calibrate", *map(str, command[2:]), f"--out={broken}", "--resume"]) == 2  # it is busy
        process.kill()
    assert not (broken / "best.toml").exists()
    for folder in broken, whole:
        assert main(["calibrate", *map(str, command[2:]), f"--out={folder}", "--resume", "--workers=1"]) == 0
    assert trials(broken).equals(trials(whole))


def test_a_folder_of_trials_is_kept_from_other_inputs(fit, town, cases, tmp_path, no_report):
    fit(out=tmp_path, budget=2)
    before = (tmp_path / "trials.jsonl").read_bytes()
    other = pd.read_csv(cases).assign(cases=lambda table: table["cases"] + 1)
    for given, message in [
        ({"resume": False}, "holds trials. Add --resume"),
        ({"budget": 3}, r"budget \(from 2 to 3\) has changed"),
        ({"seed": 1}, "seed"),
        ({"observed": other}, "observed.cases"),
        ({"free": {"susceptibility": [2, 6]}}, "free.susceptibility.RV"),
        ({"options": {"spread": 0.1}}, "options.spread"),
        ({"scenario": rv.Scenario.of(town, virus={"RV": {"load": 3}})}, "scenario.virus.RV.load"),
    ]:
        with pytest.raises(rv.InputError, match=message):
            fit(**{"out": tmp_path, "budget": 2, "resume": True} | given)
    assert (tmp_path / "trials.jsonl").read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    fit(out=tmp_path, budget=3, overwrite=True)
    assert len(trials(tmp_path)) == 3 and len(list(tmp_path.glob("[!.]*"))) == 7


def test_a_journal_of_format_1_opens(tmp_path):
    (tmp_path / "trials.jsonl").write_bytes(Path(__file__).with_name("trials_v1.jsonl").read_bytes())
    inputs, (good, failed) = read_journal(tmp_path)
    assert inputs == {"budget": 2}
    assert (good.loss, good.run.point.tolist(), good.outcome.outputs.tolist()) == (
        0.5,
        [1.5, -0.25],
        [[0, 12.5]],
    )
    assert (failed.loss, failed.error) == (np.inf, "ValueError: no")
    (tmp_path / "trials.jsonl").write_text('{"format_version": 2}\n')
    with pytest.raises(rv.InputError, match="later release"):
        read_journal(tmp_path)


def test_a_wrong_value_anywhere_in_the_journal_is_named_by_its_line(fit, tmp_path, no_report):
    fit(out=tmp_path, budget=4)
    file = tmp_path / "trials.jsonl"
    lines, best = file.read_text().splitlines(keepends=True), (tmp_path / "best.toml").read_text()
    record = json.loads(lines[2])
    wrong = [record | {key: value} for key in record for value in (None, ["x"], {"nmae": "x"})]
    wrong += [record | {key: "1"} for key in record.keys() - {"stage"}]
    wrong += [{k: v for k, v in record.items() if k != key} for key in record.keys() - {"stage"}]
    for damaged in *wrong, record | {"number": 1}, record | {"loss": np.nan}, [], 3:
        file.write_text("".join([*lines[:2], json.dumps(damaged) + "\n", *lines[3:]]))
        with pytest.raises(rv.InputError, match="damaged at line 3"):
            read_journal(tmp_path)
    file.write_text("".join(['{"format_version": "1", "inputs": []}\n', *lines[1:]]))
    with pytest.raises(rv.InputError, match="damaged at line 1"):
        fit(out=tmp_path, budget=4, resume=True)
    file.write_text("".join(lines[:2] + lines[3:]))  # as the message advises
    fit(out=tmp_path, budget=4, resume=True)
    assert (tmp_path / "best.toml").read_text() == best


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"free": {"suceptibility": [1, 2]}}, "Did you mean 'susceptibility'"),
        ({"free": {"susceptibility": {"FluA": [1, 2]}}}, "unknown virus 'FluA'"),
        ({"free": {"duration": [1, 0.1]}}, "duration: .* is not a range"),
        ({"free": {"duration": 0.3}}, "is not a range"),
        ({"free": {"immunity_days": [10, 100]}}, "immunity_days.RV: 10 days is outside"),
        ({"free": {"reporting": [1e-6, 1]}}, "more infections than there are people"),
        ({"free": {}}, "no parameter is free"),
        ({"start": {"susceptibility": {"rv": 1.0}}}, "start: susceptibility.RV: 1 is outside its range"),
        ({"method": "metropolis", "loss": "nmae"}, "needs a likelihood"),
        ({"dispersion": 3}, "only the negative-binomial"),
        ({"budget": 1}, "budget: 1 is not allowed"),
        ({"budget": 100_001}, "budget: 100,?001 is not allowed"),
        ({"replicates": 8}, "use it all"),
        ({"final_agents": 30_000}, "more than the city's"),
    ],
)
def test_bad_input_is_refused_before_any_work(fit, tmp_path, given, message):
    with pytest.raises(rv.InputError, match=message):
        fit(out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_a_budget_whose_curves_would_not_fit_in_memory_is_refused(fit, monkeypatch):
    monkeypatch.setattr("respvirus.compute.machine.free_memory", lambda: 1e9)
    seen = pd.DataFrame({"week": [1040], "age_group": "all", "virus": "all", "cases": 5})
    with pytest.raises(rv.InputError, match=r"curves of 20,000 runs would need about 2\.7 GB"):
        fit(observed=seen, days=7280, budget=20_000)


def test_a_cold_start_owes_nothing_to_the_default_parameters():
    free = FreeParameters.choose(
        rv.Scenario(parameters="abm-ari"), None, None, reporting=False, observations=None
    )
    values = free.at(free.low)
    assert len(free.names) == 26 and free.start is None
    assert values.susceptibility == dict.fromkeys(BUILT_IN, 1) and values.importation["15+"] == 5e-6
    assert set(values.reporting.values()) == {1}


def test_reporting_ranges_hold_the_scenarios_factors_and_suit_last_season():
    scenario = rv.Scenario(parameters={"base": "abm-ari", "reporting": {"0-2": 40.0, "15+": 0.03}})
    free = FreeParameters.choose(scenario, {}, None, reporting=True, observations=None)
    assert free.high[0] == 120 and 0.01 < free.low[3] < 0.03
    assert 0.98 < scenario.replace(parameters=free.at(free.low)).last_season[:, 3].max() <= 1


def test_the_default_models_ranges_suit_a_users_last_season():
    cases = rv.City.load().last_season().model_dump()
    scenario = rv.Scenario(city={"previous_season": cases})
    free = FreeParameters.choose(scenario, None, None, reporting=True, observations=None)
    assert 0.98 < scenario.replace(parameters=free.at(free.low)).last_season.max() <= 1


def test_a_partial_fit_holds_the_rest_as_the_scenario_has_it():
    scenario = rv.Scenario()
    free = FreeParameters.choose(scenario, {"duration": [0.1, 1]}, None, reporting=False, observations=None)
    fitted = scenario.replace(parameters=free.at(free.high)).resolved_parameters()
    assert fitted.model_dump() == scenario.resolved_parameters().model_dump() | {"duration": 1}


@pytest.mark.slow
def test_the_comparison_of_methods_runs(town, cases, tmp_path):
    script = Path(__file__).parents[2] / "scenarios" / "calibration_methods.py"
    options = [
        "--observed",
        cases,
        "--out",
        tmp_path,
        "--budget=6",
        "--seeds=1",
        "--agents=10000",
        "--workers=1",
    ]
    subprocess.run([sys.executable, script, town, *options], check=True)
    assert pd.read_csv(tmp_path / "runs.csv").groupby("method").size().tolist() == [6] * 6
    assert "CMA-ES" in (tmp_path / "report.html").read_text()
