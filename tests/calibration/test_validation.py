"""The evidence is measured rightly, and holds a fit to it."""

import shutil

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from calibration import calibrate, validate
from calibration.moscow import tables_folder
from calibration.priors import Priors
from calibration.validation.evidence import EVIDENCE
from calibration.validation.summaries import SIZE, counting_bands, quantities, summarise
from respvirus.cli import main
from respvirus.parameters.origin import describe_origin

TOWN = {"name": "Tver", "size": 6000}
QUICK = {"warm_up_years": 1}


def test_the_summaries_agree_with_the_public_tables():
    groups = ["0", "1", "2-17", "18-64", "65+"]
    scenario = counting_bands(rv.Scenario(city=TOWN | {"age_groups": groups}, parameters=QUICK))
    results = rv.run(scenario)
    values = quantities(summarise(results.replicates[0], scenario, np.zeros(7))[None], scenario)
    infections = results.totals(["age_group", "virus"]).set_index(["virus", "age_group"])["infections"]
    people = results.people().set_index("age_group")["people"]
    assert values["RSV 0"].item() == pytest.approx(100 * infections["RSV", "0"] / people["0"])
    flu = infections["FluA"] + infections["FluB"]
    assert values["influenza 65+"].item() == pytest.approx(100 * flu["65+"] / people["65+"]) != 0
    settings = results.by_setting().query("virus in ['FluA', 'FluB']").groupby("setting")["infections"].sum()
    assert values["at home"].item() == pytest.approx(100 * settings["home"] / settings.sum(), rel=0.01)


def test_the_papers_model_fails_where_it_is_known_to(tmp_path, capsys):
    (tmp_path / "town.toml").write_text('city = { name = "Tver", size = 20000 }')
    arguments = ["validate", str(tmp_path / "town.toml"), "--parameters", "abm-ari"]
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out" / "validation.csv")
    assert list(table) == ["quantity", "value", "low", "high", "holds", "source", "used_in_fit"]
    rows = table.set_index("quantity")
    for key in "reinfected", "alone", "contacts 0-4", "elsewhere":
        assert not rows.loc[EVIDENCE[key].quantity, "holds"], key
    assert rows.loc[EVIDENCE["alone"].quantity, "value"] == pytest.approx(24, abs=4)
    assert rows.loc[EVIDENCE["influenza generation"].quantity, "holds"] and not table["used_in_fit"].any()
    assert "fitted to Moscow, not to Tver" in (tmp_path / "out" / "report.html").read_text()
    assert f"{table['holds'].sum()} of {len(table)} quantities" in capsys.readouterr().out


def test_a_prior_is_flat_inside_its_range_and_two_deviations_out_at_the_end():
    priors = Priors(counting_bands(rv.Scenario(viruses=["RV"])))
    assert priors.used == ["RV 0-1"]
    outputs = np.multiply.outer([3.0, 4.4, 2.4, 0.1], np.ones((1, SIZE))) * priors.scenario.city.people / 100
    *near, far = priors.residuals(outputs).ravel()
    assert near == pytest.approx([0, 2, -2]) and far < -10


def test_the_priors_keep_a_fit_plausible_unless_they_are_switched_off(tmp_path):
    """The data come from a rhinovirus that hardly spreads."""
    town = rv.Scenario(city=TOWN, viruses=["RV"], parameters=QUICK, days=91)
    observed = rv.run(town, parameters=QUICK | {"infectivity": {"RV": 0.3}}).weekly()
    free = {"infectivity": [0.3, 3], "reporting": [0.005, 0.9]}
    keys = {"observed": observed, "free": free, "budget": 2, "method": "hypercube", "workers": 1}
    start = {"infectivity": {"RV": 0.3}}
    held = calibrate(town, **keys, start=start, out=tmp_path)
    loose = calibrate(town, **keys, start=start, priors=False)
    assert loose.evidence().empty and loose.loss == pytest.approx(loose.nmae)
    assert not held.evidence()["holds"].any() and held.loss > held.nmae + 0.05
    fitted = town.replace(parameters=tmp_path / "best.toml")
    assert describe_origin(fitted) == "The parameters were fitted to Tver's surveillance."
    assert "fitted to Tver, not to Moscow" in describe_origin(fitted.replace(city="moscow"))
    assert "your own" in describe_origin(fitted.replace(parameters=fitted.parameters.replace(duration=0.3)))


def test_a_small_sample_is_named_as_biased(tmp_path, capsys):
    assert (
        main(["run", "--parameters", "abm-ari", "--agents", "2000", "--days", "7", "--out", str(tmp_path)])
        == 0
    )
    assert "more than 3%" in " ".join(capsys.readouterr().out.split())
    assert "more than 3%" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_the_defaults_agree_with_the_evidence(shared):
    shutil.copytree(shared / "moscow" / "published", tables_folder(), copy_function=shutil.copyfile)
    table = validate(agents=1_000_000).table
    assert len(table) == len(EVIDENCE)
    # docs/validation.md has the errors at full size. A sample's chance adds a little to each.
    assert table["holds"][:-3].all()
    assert (table["value"][-3:] < [0.14, 0.18, 0.17]).all()
