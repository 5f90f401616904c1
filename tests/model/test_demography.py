"""Births, birthdays and deaths, and what follows a person from one year to the next."""

import copy
import math

import numpy as np
import pytest

import respvirus as rv
from respvirus.state.levers import SUSCEPTIBILITY

AGEING = {"ageing": True}
VACCINE = {"efficacy": {"X": {"infection": 0.5}}}


class Seasonal(rv.Virus):
    """It spreads well, and has every kind of memory. Its load changes with each early month of age."""

    incubation, illness, symptomatic, importation_share = 2, rv.Period(7, 4), 0.6, 1.0
    load = {"0-2m": 9.0, "3-11m": 3.0, "1-14": 6.0, "15+": 2.0}
    waning, immunity_days, drift, lasting_protection, maternal_protection = "sudden", 60, 0.5, 0.1, 0.5
    dispersion = 1.0


@pytest.fixture
def town(quiet, clockwork):
    def make(engine="fast", size=None, **changes):
        size = size or (6000 if engine == "fast" else 700)
        return quiet([clockwork(immunity_days=math.inf)], engine, size=size, parameters=AGEING, **changes)

    return make


def ages(model, chosen=True):
    people = model.people
    return people.age[people.alive & chosen]


def protection(model):
    return model.levers.factors[model.levers.profile, 0, SUSCEPTIBILITY]


def test_in_a_year_everyone_has_one_birthday_and_as_many_die_as_are_born(town, engine):
    model = town(engine)
    first, census = model.people, model.population.age
    assert first.alive.sum() == model.city.people and (first.age == census).all()
    model.run_for(183)
    born = model.people.alive & ~first.alive
    assert born.sum() == pytest.approx((ages(model) == 0).sum() / 2, abs=4)
    assert set(model.aged("0-5m")) == set(np.flatnonzero(born))
    model.run_for(182)
    last = model.people
    born, died = last.alive & ~first.alive, first.alive & ~last.alive
    # Those whose birthday is the anniversary itself still have it before them.
    assert np.mean((last.age == census + 1)[first.alive]) > 0.995
    assert died.sum() == (census[first.alive] == 0).sum() == pytest.approx(born.sum(), abs=1)
    assert census[died].mean() > 60 and (last.age[born] == 0).all()
    mothers = np.flatnonzero(born) - model.population.links["position"][born]
    assert not model.population.male[mothers].any() and 18 <= census[mothers].mean() < 36


@pytest.mark.slow
def test_the_census_holds_for_twenty_years(town):
    model = town(size=4000)
    census = np.bincount(ages(model), minlength=120)
    for year in range(2023, 2043):
        while (model.today.date.year, model.today.date.month, model.today.date.day) != (year, 8, 2):
            model.step()
        assert np.abs(np.bincount(ages(model), minlength=120) - census).sum() <= 4  # that day's deaths
    model.run_for(180)
    assert ages(model).size == pytest.approx(4000, abs=15)


def test_immunity_and_an_infection_follow_the_person(town, engine):
    model = town(engine)
    model.infect(model.aged("5-9"), "X")
    model.run_for(363)
    model.infect((model.population.age // 10 == 3) & model.people.alive, "X")
    model.run_for(3)
    people = model.people
    assert (people.immune("X") == np.isin(people.age, range(6, 11))).all()
    assert (people.infected == (people.alive & np.isin(people.age, range(31, 41)))).all()
    model.run_for(5)
    assert not model.people.infected.any() and model.people.immune("X")[model.aged("32-40")].all()


def test_the_unborn_and_the_dead_catch_nothing(town, step, engine):
    model = town(engine)
    model.run_for(200)
    model.today.arrivals["X"] = model.city.people
    caught = step(model)[0]["person"]
    assert set(caught) == set(model.aged("0+")) and caught.size < len(model.population)


def test_a_dose_at_age_0_does_not_protect_later_babies(town, engine):
    model = town(engine, interventions=[rv.Vaccination(coverage={"0": 1}, end="2022-08-01", **VACCINE)])
    model.run_for(1)
    assert (protection(model)[model.aged("1-11m")] == 0.5).all()
    for age in (1, 2) if engine == "fast" else (1,):
        model.run_for(365 + (age == 2))
        assert np.mean(protection(model)[model.aged(str(age))] == 0.5) > 0.95
        assert np.mean(protection(model)[model.aged(f"0-{age - 1}")] == 1) > 0.95


def test_a_campaign_that_spans_the_turn_gives_everyone_one_dose(town):
    campaign = rv.Vaccination(coverage={"20-39": 1}, start="2023-07-20", end="2023-08-12", delay=5, **VACCINE)
    model = town(interventions=[campaign], days=400)
    model.run_for(390)
    assert (protection(model)[model.aged("22-39")] == 0.5).all()
    assert (protection(model)[np.append(model.aged("0-18"), model.aged("42+"))] == 1).all()
    assert model.results().costs()["doses"].item() == pytest.approx(model.aged("20-39").size, rel=0.03)


def test_ages_in_months_serve_groups_viruses_risks_and_isolation(quiet, clockwork, engine):
    groups = ["0-5m", "6-23m", "2+"]
    city = {"age_groups": groups, "isolation": {"0-5m": [0], "6-23m": [1], "2+": [0]}}
    virus = clockwork(symptomatic={"0-23m": 1, "2+": 0})
    model = quiet([virus], engine, size=2000, homes=(4, 3), city=city, parameters=AGEING)
    young, older = model.aged("0-5m"), model.aged("6-23m")
    assert 3 * young.size == pytest.approx(older.size, rel=0.25) and young.size > 20
    model.step()
    young, older = model.aged("0-4m"), model.aged("6-22m")
    model.infect(np.append(young, older), "X")
    model.run_for(10)
    totals = model.results().totals("age_group").set_index("age_group").loc[groups]
    assert totals["infections"].tolist() == [young.size, older.size, 0]
    assert totals["cases"].sum() == older.size


def test_importation_goes_by_the_month_of_age_on_the_day(quiet, clockwork, step, engine):
    groups = {"0-5m": 1.0, "6m+": 0.0}
    city = rv.City.load().replace(size=1000, previous_season="none", parameter_age_groups=list(groups))
    parameters = {"base": "abm-ari", "ageing": True, "importation": groups}
    virus = clockwork(importation_share=1.0, incubation=0, illness=0)
    model = rv.CityModel(city=city, viruses=[virus], parameters=parameters, engine=engine)
    model.run_for(100)
    assert set(step(model)[0]["person"]) == set(model.aged("0-5m")) != set()


@pytest.mark.parametrize("size", [1, 2, 7, 60])
def test_a_tiny_town_lives_through_the_turn_of_a_year(size):
    city = {"size": size, "previous_season": "none"}
    model = rv.CityModel(city=city, viruses=[Seasonal], engine="mesa" if size == 7 else "fast")
    model.run_for(366)
    assert model.people.alive.sum() == pytest.approx(model.population.living, abs=1)


@pytest.fixture(scope="module")
def eve():
    """A default run with districts and interventions, four days before its anniversary."""
    households = {"district": ["A", "B"], "size": [4, 2], "children": [2, 0], "households": [3, 2]}
    city = {"size": 6000, "households": households, "previous_season": "none"}
    city |= {"community": {"variation": 0.5}, "age_groups": ["0-2m", "3-11m", "1+"]}
    interventions = [
        rv.Vaccination(
            coverage={"0-17": 0.5},
            efficacy={"Seasonal": {"infection": 0.5}},
            start="2023-07-20",
            end="2023-08-10",
            delay=7,
        ),
        rv.RemoteWork(share=0.3),
        rv.BetterIsolation(factor=1.5, ages="6m-14"),
    ]
    importation = dict.fromkeys(["0-2", "3-6", "7-14", "15+"], 0.01)
    keys = {"viruses": [Seasonal], "parameters": {"importation": importation}, "days": 385}
    model = rv.CityModel(city=city, interventions=interventions, threads=1, **keys)
    model.run_for(361)
    return model


def finished(model):
    model.run_model()
    return model.results().replicates[0].arrays()


def test_neither_threads_nor_saving_nor_copying_change_a_run_across_the_turn(eve, tmp_path):
    twin = copy.deepcopy(eve)
    twin.save(tmp_path / "before.npz")
    twin.run_for(4)
    twin.save(tmp_path / "on.npz")
    twin.run_for(6)
    twin.save(tmp_path / "after.npz")
    others = [rv.resume(tmp_path / f"{day}.npz", eve.setup, threads=2) for day in ("before", "on", "after")]
    others += [copy.deepcopy(twin), rv.CityModel(eve.setup, threads=3)]
    expected = finished(twin)
    assert expected["counts"][365:].sum() > 1000
    for other in others:
        np.testing.assert_equal(finished(other), expected)

    branch = finished(rv.resume(tmp_path / "before.npz", eve.setup, replicate=2))["counts"]
    assert (branch[:361] == expected["counts"][:361]).all() and (branch != expected["counts"]).any()
