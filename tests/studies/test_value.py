"""Costs, QALYs and numbers needed, where they can be worked out by hand."""

import json

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.studies.comparison.intervals import ratio

PEOPLE = 2000
SCENARIO = f"""
days = 400
viruses = []
parameters = "abm-ari"
city = {{ size = {PEOPLE}, previous_season = "none", start = 2022-01-01 }}
virus.Ill = {{ incubation = 2, illness = 3, load = 0.0, symptomatic = 1.0, immunity_days = 9 }}
virus.Other = {{ incubation = 2, illness = 3, load = 0.0, symptomatic = 1.0, immunity_days = 9 }}
introductions = [
    {{ virus = "Ill", date = 2022-12-29, people = {PEOPLE} }},
    {{ virus = "Other", date = 2022-06-01, people = {PEOPLE} }}
]
[outcomes]
per = "symptomatic"
admission = {{ Ill = 0.1, Other = 0.3 }}
death.Ill = {{ "0-64" = 1e-5, "65+" = 1e-5 }}
to_admission.Ill = 0
"""
VACCINE = """
[[interventions]]
type = "vaccination"
name = "jab"
coverage = 1.0
efficacy.Ill = {}
later_doses = [{ after = 1, efficacy.Ill.severe_if_symptomatic = 0.5 }]
"""
ECONOMICS = """
discount_rate = 0.25
threshold = 1000
costs = { Jab_doses = 30, admissions.Ill = 500 }
qalys = { deaths = { "0-64" = 20, "65+" = 20 }, admissions = 0.1 }
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"none": SCENARIO, "jab": SCENARIO + VACCINE, "prices": ECONOMICS}.items():
        (tmp_path / f"{name}.toml").write_text(text)


def test_the_command_gives_the_cost_for_each_qaly_and_the_number_needed(files, tmp_path, capsys):
    options = ["--economics", "prices.toml", "--replicates", "2", "--workers", "1", "--out", "out"]
    assert main(["compare", "none.toml", "jab.toml", *options]) == 0
    agents = json.loads((tmp_path / "out/run.json").read_text())["agents"]
    # The doses are given on days 0 and 1, and the admissions would come exactly a year after the start.
    cost = agents * (30 * (1 + 1.25 ** (-1 / 365)) - 0.05 * 500 / 1.25)
    gained = agents * (0.5e-5 * 20 + 0.05 * 0.1) / 1.25
    row = pd.read_csv("out/cost_effectiveness.csv").iloc[0]
    expected = [cost, gained, cost / gained, cost / gained, 1000 * gained - cost]
    found = row[["cost", "qalys_gained", "cost_per_qaly", "cost_per_qaly_high", "net_benefit"]].tolist()
    assert found == pytest.approx(expected, rel=1e-4)
    table = pd.read_csv("out/immunisation.csv").set_index("measure")
    assert table["number_needed"][["admissions", "deaths"]].tolist() == pytest.approx([20, 200_000], rel=1e-3)
    assert table.loc["admissions", ["percent", "net_percent"]].tolist() == pytest.approx([50, 12.5])
    assert np.isnan(table["number_needed"]["infections"])
    assert "or 50.0%; over all viruses, 12.5%." in (tmp_path / "out/report.html").read_text()
    assert "Cost for each QALY" in capsys.readouterr().out


@pytest.mark.parametrize(
    "economics, message",
    [
        ({"costs": {"dose": 1}}, "Did you mean 'doses'"),
        ({"costs": {"doses": {"65+": 1}}}, "not counted by age"),
        ({"qalys": {"deaths": {"0-17": 25, "18+": 10}}}, "Cut outcomes.age_groups"),
        ({"qalys": {"deaths": {"65+": 10}}}, "age 0 is in no range"),
        ({"qalys": {"deaths": {"Il": 10}}}, "unknown virus 'Il'"),
        ({"costs": {"doses": 1}, "discount_rate": 3}, "discount_rate"),
    ],
)
def test_unclear_prices_are_refused_before_any_run(files, economics, message):
    with pytest.raises(rv.InputError, match=message):
        rv.compare("none.toml", "jab.toml", economics=economics, replicates=100_000)


def test_a_ratios_interval_holds_the_truth_as_often_as_it_says():
    rng = np.random.default_rng(0)
    samples = rng.multivariate_normal([30, 10], [[25, -6], [-6, 9]], (2000, 8))
    _, low, high = np.transpose([ratio(*own.T, 0) for own in samples])
    assert np.mean((low < 3) & (high > 3)) == pytest.approx(0.95, abs=0.015)
    assert np.isnan(ratio(np.array([5.0, 6, 7]), np.array([3.0, -1, 1]), 0)).tolist() == [False, True, True]
