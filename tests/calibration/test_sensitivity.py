import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibration
import respvirus as rv
from calibration.search import Outcome
from calibration.sensitivity_analysis import morris, sobol
from calibration.sensitivity_analysis.outputs import Outputs
from respvirus.cli import main
from respvirus.io.report import Report

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS := Path(__file__).parents[2] / "benchmarks")
    KNOWN = runpy.run_path(BENCHMARKS / "sensitivity.py")
FREE = {"duration": [0.1, 1.0], "temperature": {"RV": [-1.0, 0.0], "PIV": [-1.0, 0.0]}}


def noisy(function, units, share, seed):
    whole, parts = KNOWN["variances"](function)
    noise = np.sqrt(whole * share / (1 - share))
    return np.random.default_rng(seed + 100).normal(function(units), noise), parts / whole


def columns(table, end=""):
    return table[[f"first{end}", f"total{end}"]].to_numpy().T


def test_the_known_indices_are_the_published_ones():
    whole, parts = KNOWN["variances"](KNOWN["ishigami"])
    assert parts / whole == pytest.approx(np.array([[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]]), abs=1e-4)


@pytest.mark.parametrize(("name", "parameters"), [("ishigami", 3), ("g", 8)])
@pytest.mark.parametrize(("share", "samples", "error"), [(0, 128, 0.025), (0.2, 2048, 0.035)])
def test_sobols_indices_are_right_with_and_without_noise(
    name, parameters, share, samples, error, monkeypatch
):
    monkeypatch.setattr(sobol, "FOLDS", 2 if share else sobol.FOLDS)
    units = sobol.design(parameters, samples, 0)
    values, truth = noisy(KNOWN[name], units, share, 0)
    table, noise = sobol.indices(units, values)
    assert columns(table) == pytest.approx(truth, abs=error)
    assert noise["share"] == pytest.approx(share, abs=0.02)


def test_the_indices_are_right_where_no_polynomial_fits_and_the_noise_varies():
    units = sobol.design(3, 4096, 0)
    wave = np.sign(np.sin(40 * np.pi * units[..., 0]))  # its variance is 1, as is that of the second term
    values = np.random.default_rng(0).normal(wave + 12**0.5 * units[..., 1], 1.5 * units[..., 2])
    table, noise = sobol.indices(units, values)
    assert columns(table) == pytest.approx(np.array([[0.5, 0.5, 0]] * 2), abs=0.05)
    assert noise["share"] == pytest.approx(0.75 / 2.75, abs=0.02)


def test_sobols_intervals_cover():
    covered = []
    for seed in range(20):
        units = sobol.design(3, 64, seed)
        values, truth = noisy(KNOWN["ishigami"], units, 0.1, seed)
        table, _ = sobol.indices(units, values)
        covered.append((columns(table, "_low") <= truth) & (truth <= columns(table, "_high")))
        assert np.mean(columns(table, "_high") - columns(table, "_low")) < 0.3
    assert np.mean(covered) > 0.87


@pytest.mark.parametrize("method", [morris, sobol])
@pytest.mark.parametrize("spread", [0, 1])
def test_nothing_is_found_in_a_constant_or_in_noise(method, spread):
    units = method.design(3, 32, 0)
    table, _ = method.indices(units, np.random.default_rng(0).normal(5, spread, units.shape[:2]))
    assert not table["above_noise"].any()


def test_morriss_effects_and_those_of_noise_alone():
    units = morris.design(3, 400, 0)
    x, y, _ = np.moveaxis(units[..., :3], -1, 0)
    table, noise = morris.indices(units, -3 * x + 4 * (y - 0.5) ** 2)
    # The second moves from 0 to ⅔ or from ⅓ to 1, which changes its term by ∓8/9.
    assert table["mu_star"].tolist() == pytest.approx([3, 4 / 3, 0])
    assert (table["mu"][0], *table["sigma"]) == pytest.approx((-3, 0, 4 / 3, 0), abs=0.02)
    assert noise["mu_star"] == 0

    table, noise = morris.indices(units, np.random.default_rng(0).normal(-3 * x, 0.2))
    assert noise["mu_star_low"] < 0.2 * 2 / np.sqrt(np.pi) * 1.5 < noise["mu_star_high"]
    assert table["mu_star_low"][0] < 3 < table["mu_star_high"][0]
    assert table["above_noise"].tolist() == [True, False, False]


def test_the_outputs_are_those_of_a_run(town, cases):
    free = {"reporting": {"3-6": [0.5, 2]}}
    found = calibration.sensitivity(town, free=free, observed=cases, samples=16, agents=2000, workers=1)
    trial = found.trials().iloc[7]
    parameters = rv.Scenario.load(town).parameters.replace(reporting={"3-6": trial["reporting.3-6"].item()})
    scenario = rv.Scenario.load(town, agents=2000, seed=trial["seed"], parameters=parameters)
    weekly = rv.run(scenario).weekly(by=()).set_index("week")["cases"]
    cells = calibration.score(scenario, observed=cases)
    loss = (cells["observed"] - cells["simulated"]).abs().sum() / cells["observed"].sum()
    expected = [weekly.sum(), weekly.max(), weekly.idxmax(), loss]
    assert trial[["cases", "peak", "peak_week", "loss"]].tolist() == pytest.approx(expected)


@pytest.fixture
def made_up(monkeypatch):
    """A quick stand-in for the model. It lists its runs, and raises what `faults` holds for a trial."""

    def call(outputs, run):
        if run.seed % 10**7 in call.faults:
            raise call.faults[run.number]
        call.runs.append(run.number)
        duration, rv, _ = run.point
        return Outcome(0, notes={"cases": 2 * np.log10(duration) + rv, "peak": rv, "peak_week": 3})

    call.runs, call.faults = [], {}
    monkeypatch.setattr(Outputs, "__call__", call)
    return call


def test_the_command_says_what_it_needs_and_writes_the_indices(town, made_up, tmp_path, capsys):
    (tmp_path / "free.toml").write_text("duration = [0.1, 1]\ntemperature = [-1, 0]")
    options = f"--method Sobol --samples 32 --workers 1 --free {tmp_path}/free.toml --out {tmp_path}/out"
    assert main(["sensitivity", str(town), *options.split()]) == 0
    printed = capsys.readouterr()
    assert "needs 192 runs" in printed.err and "will take about" in printed.err
    assert (
        "The loss is left out" in printed.out
        and "It is the week from 17 Oct 2022 in every run" in printed.out
    )
    table = pd.read_csv(tmp_path / "out/indices.csv").query("output == 'cases'")
    assert table["parameter"].tolist() == ["duration", "temperature.RV", "temperature.PIV"]
    assert table["total"].tolist() == pytest.approx([0.8, 0.2, 0], abs=1e-3)
    assert json.loads((tmp_path / "out/run.json").read_text())["runs"] == 192
    assert "chance alone" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("method", ["morris", "sobol"])
def test_resuming_makes_only_the_missing_runs_and_can_add_samples(
    method, town, made_up, tmp_path, monkeypatch
):
    monkeypatch.setattr("calibration.sensitivity_analysis.report.build_report", lambda _: Report(""))
    monkeypatch.setattr("calibration.sensitivity_analysis.analysis._seconds_each", lambda *_: 1)
    given = {"method": method, "free": FREE, "workers": 1}
    made_up.faults[31] = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        calibration.sensitivity(town, samples=16, out=tmp_path, **given)
    made_up.faults.clear()
    resumed = calibration.sensitivity(town, samples=20, out=tmp_path, resume=True, **given)
    assert made_up.runs == resumed.trials()["trial"].tolist()
    pd.testing.assert_frame_equal(
        resumed.indices(), calibration.sensitivity(town, samples=20, **given).indices()
    )
    with pytest.raises(rv.InputError, match="cannot resume: seed"):
        calibration.sensitivity(town, seed=1, out=tmp_path, resume=True, **given)


def test_a_few_failures_are_left_out_and_named_and_many_stop_the_work(town, made_up):
    made_up.faults[12] = ValueError("no good")
    found = calibration.sensitivity(town, free=FREE, samples=20, workers=1)
    assert found.indices()["mu_star"][:3].tolist() == pytest.approx([2, 1, 0])
    assert "1 of the 20 samples are left out" in str(found) and "no good" in str(found)
    made_up.faults |= dict.fromkeys([22, 32], ValueError("no good"))
    made_up.runs.clear()
    with pytest.raises(rv.InputError, match="over 10% of the samples"):
        calibration.sensitivity(town, free=FREE, samples=20, workers=1)
    assert max(made_up.runs) == 31


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "fast"}, "method"),
        ({"samples": 3}, "samples: 3"),
        ({"samples": 10**9}, "the limit is"),
        ({"loss": "normal"}, "Give --observed"),
        ({"days": 7}, "two weeks"),
        ({"resume": True}, "need a folder"),
        ({"parameters": pd.DataFrame({"duration": [0.1, 0.2]})}, "In place of these draws"),
    ],
)
def test_bad_input_is_refused_before_any_run(given, message, town, made_up):
    with pytest.raises(rv.InputError, match=message):
        calibration.sensitivity(town, **given)
    assert not made_up.runs
