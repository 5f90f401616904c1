"""The built-in parameters are fits to Moscow. The reporting factors of abm-ari stay there."""

import pytest

import respvirus as rv
from calibration.losses import nmae
from calibration.observations import Observations
from respvirus.config.bases import BASES

ONES = dict.fromkeys(BASES["abm-ari"]["reporting"], 1)


@pytest.mark.parametrize("base", BASES)
def test_each_base_stands_in_one_file(base):
    assert rv.Scenario(parameters=base).resolved_parameters().model_dump() == BASES[base]
    assert BASES[base]["reporting"] != ONES


@pytest.mark.parametrize(
    "changes",
    [
        {"agents": 5000},
        {"city": {"size": 5000}},
        {"city": {"holidays": ["Sunday"], "age_groups": ["0-17", "18+"]}},
        {"parameters": {"base": "abm-ari", "duration": 0.2}},
    ],
)
def test_moscow_keeps_its_reporting(changes):
    assert rv.Scenario(**{"parameters": "abm-ari"} | changes).reporting == BASES["abm-ari"]["reporting"]


@pytest.mark.parametrize(
    "changes",
    [
        {"city": {"name": "Tver", "size": 5000}},
        {"city": {"households": {"size": [3], "children": [1], "households": [900]}}},
        {"city": {"age_sex": {"age": ["0-79"], "male": [1], "female": [1]}}},
        {"parameters": {name: values for name, values in BASES["abm-ari"].items() if name != "reporting"}},
    ],
)
def test_another_city_or_set_has_none(changes):
    assert rv.Scenario(parameters="abm-ari").replace(**changes).reporting == ONES


def test_a_parameter_file_that_leaves_reporting_out_has_none(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "abm-ari"\nduration = 0.2')
    parameters = rv.Parameters.load(tmp_path / "mine.toml")
    assert rv.Scenario(parameters=parameters).reporting == ONES
    assert rv.Scenario(parameters=parameters.replace(duration=0.3)).reporting == ONES


def test_a_viruss_own_constant_wins_over_the_default():
    class Milder(rv.FluA):
        name = "FluA"
        susceptibility = 6.5

    parameters = rv.Scenario(viruses=[Milder, "RV"], virus={"RV": {"temperature": 0.5}}).resolved_parameters()
    assert parameters.susceptibility == {"FluA": 6.5, "RV": BASES["default"]["susceptibility"]["RV"]}
    assert parameters.temperature == {"FluA": BASES["default"]["temperature"]["FluA"], "RV": 0.5}


@pytest.mark.slow
def test_the_papers_model_fits_moscow(shared):
    results = rv.run(parameters="abm-ari", agents=3_000_000)
    observed = Observations.load(shared / "moscow" / "mean_season_1997_2002.csv", results.scenario)
    assert nmae(observed.values, results.weekly()["reported"].to_numpy()) < 0.35
