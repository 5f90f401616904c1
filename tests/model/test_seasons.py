"""Immunity with a memory, drift and arrival, seasonality, the starting state, and the observation model."""

import datetime as dt
import logging
import math

import numpy as np
import pytest

import respvirus as rv
from respvirus.compute import cache
from respvirus.config.bases import BASES
from respvirus.initial import warm_up
from respvirus.parameters.unused import warn_once

GROUPS = ["0-2", "3-6", "7-14", "15+"]
SOUTH = {"monthly": [23, 23, 21, 18, 15, 13, 12, 13, 16, 18, 20, 22]}
OWN_SUMMARY = rv.City.load().observed.model_dump() | {"people": 9e6}
RISK, IMMUNE, BUSY = 0.004, 150, 10  # a day; mean days of immunity; days from infection to recovery


class Background(rv.Virus):
    """It is only imported, so its settled state is known."""

    incubation, illness, resistance, load, symptomatic = 2, 7, 0, 0.0, 1.0
    waning, immunity_days, importation_share = "sudden", IMMUNE, 1.0


def settled(**changes):
    parameters = {"importation": dict.fromkeys(GROUPS, RISK), "warm_up_years": 3}
    city = {"size": 40_000, "summer_importation": 1} | changes.pop("city", {})
    return rv.CityModel(**{"city": city, "viruses": [Background], "parameters": parameters} | changes)


@pytest.fixture(autouse=True)
def _small_warm_up(monkeypatch):
    monkeypatch.setattr(warm_up, "FEWEST_AGENTS", 1000)


def expose_everyone(model, step):
    model.today.arrivals["X"] = model.city.people
    caught = step(model)[0]["person"]
    model.run_for(3)
    return caught


def test_each_of_three_infections_lowers_the_risk_for_life(quiet, clockwork, step, engine):
    model = quiet([clockwork(incubation=1, illness=1, lasting_protection=0.4)], engine, size=4000)
    past, exposed, caught = np.zeros(4000, int), np.zeros(9), np.zeros(9)
    for _ in range(9):
        people = expose_everyone(model, step)
        exposed += np.bincount(past, minlength=9)
        caught += np.bincount(past[people], minlength=9)
        past[people] += 1
    assert caught[:5] / exposed[:5] == pytest.approx([1, 0.6, 0.36, 0.216, 0.216], abs=0.025)
    assert (model.people.past_infections("X") == np.minimum(past, 3)).all()


def test_sudden_immunity_is_full_for_a_gamma_time(quiet, clockwork, step, engine):
    model = quiet([clockwork(incubation=1, illness=1, waning="sudden", immunity_days=30)], engine, size=2000)
    model.infect(np.arange(2000), "X")
    model.run_for(3 + 29)
    immune = model.people.immune("X")
    assert immune.mean() == pytest.approx(math.exp(-3) * (1 + 3 + 4.5), abs=0.035)  # P(Γ(3, 10) ≥ 30)
    assert set(expose_everyone(model, step)) == set(np.flatnonzero(~immune))


@pytest.mark.parametrize(("start", "weather"), [("2022-07-20", {}), ("2022-01-20", {"temperature": SOUTH})])
def test_drift_ends_a_share_of_immunities_on_a_seasons_first_day(quiet, clockwork, engine, start, weather):
    virus = clockwork(immunity_days=math.inf, drift=0.3)
    model = quiet([virus], engine, size=2000, city={"start": start, **weather})
    model.infect(np.arange(2000), "X")
    model.run_for(12)
    assert model.today.date.day == 1 and model.people.immune("X").all()
    model.run_for(3)
    assert model.people.immune("X").mean() == pytest.approx(0.7, abs=0.035)


@pytest.mark.parametrize(("peak", "weather"), [("2022-11-09", {}), ("2023-05-12", {"temperature": SOUTH})])
def test_importation_peaks_on_the_day_of_arrival(quiet, clockwork, peak, weather):
    virus = clockwork(incubation=0, illness=0, importation_share=1.0, arrival=100, arrival_spread=15)
    parameters = {"importation": dict.fromkeys(GROUPS, 0.05)}
    model = quiet([virus], city={"summer_importation": 1, **weather}, parameters=parameters)
    model.run_for(365)
    days = np.repeat(range(365), model.results().daily([])["infections"].astype(int))
    assert days.size == pytest.approx(6000 * 0.05 * 15 * math.sqrt(2 * math.pi), rel=0.04)
    assert days.mean() == pytest.approx((dt.date.fromisoformat(peak) - model.city.start).days, abs=0.6)
    assert days.std() == pytest.approx(15, abs=0.5)


def test_the_season_is_relative_to_the_citys_own_mean_so_a_warm_city_runs(quiet, clockwork):
    virus = clockwork(seasonality="exponential", temperature=-2.0, seasonal_lag=0.5)
    model = quiet([virus], size=10, city={"temperature": {"monthly": [30] * 12}})
    home = model.city.setting_codes.home
    assert model._describe_today().force[0, home] == pytest.approx(1)
    model.today.degrees, model.today.earlier_degrees = 30 + 13.3, 30 - 26.6
    assert model._describe_today().force[0, home] == pytest.approx(math.exp(-2 * 0.5 - 0.5))
    rv.Scenario(city={"name": "Tropics", "temperature": {"monthly": [29] * 12}})


def test_the_first_day_is_the_settled_state(engine):
    model = settled(engine=engine, city={"size": 40_000 if engine == "fast" else 5000})
    people, adults, cycle = model.people, model.aged("15+"), 1 / RISK + BUSY - 1 + IMMUNE - 0.5
    assert people.immune("Background")[adults].mean() == pytest.approx(IMMUNE / cycle, abs=0.03)
    assert people.infected[adults].mean() == pytest.approx((BUSY - 1) / cycle, abs=0.008)
    assert people.immune("Background")[model.aged("0-1m")].mean() < 0.3


def test_the_first_days_and_the_first_year_are_like_later_ones():
    model = settled(days=730)
    model.run_model()
    run = model.results().replicates[0]
    for measure in "infections", "illnesses", "cases":
        daily = run.count(measure, ["day"])
        assert daily[:3] == pytest.approx([daily.mean()] * 3, rel=0.4)
        assert daily[:365].sum() == pytest.approx(daily[365:].sum(), rel=0.03)
    lost = run.lost[:, 0, 0, 0]  # by workers, through illness
    assert lost[0] == pytest.approx(lost[7:300:7].mean(), rel=0.3)


def test_a_virus_that_never_arrives_changes_no_starting_state():
    novel = Background(name="Novel", importation_share=0.0, lasting_protection=0.5, drift=0.5)
    alone, beside = settled(), settled(viruses=[novel, Background])
    for model in alone, beside:
        model.run_for(30)
    assert not beside.people.immune("Novel").any()
    assert (alone.people.immune("Background") == beside.people.immune("Background")).all()


def test_a_warm_up_over_a_leap_day_still_drifts():
    virus = Background(immunity_days=math.inf, drift=1.0)
    model = settled(viruses=[virus], city={"size": 2000, "start": "2023-08-02"})
    assert model.people.immune("Background").mean() < 0.02


def test_the_starting_state_is_cached_by_all_that_shapes_it(monkeypatch, tmp_path):
    monkeypatch.setenv("RESPVIRUS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "p.toml").write_text("warm_up_years = 1")
    settle, runs = warm_up._settle, []
    monkeypatch.setattr(warm_up, "_settle", lambda *arguments: runs.append(1) or settle(*arguments))

    def start(**changes):
        warm_up._recent.clear()
        return settled(city={"size": 2000}, parameters=tmp_path / "p.toml", **changes).state.immunity

    first = start()
    assert (start(interventions=[rv.Warming(degrees=3)]) == first).all() and (start(seed=1) != first).any()
    assert len(runs) == len(cache.entries()) == 1
    start(viruses=[Background(immunity_days=20)])
    assert len(runs) == 2


def reported(**parameters):
    """A thousand people of each of two viruses fall ill on 13 February, ten days before a holiday."""
    viruses = [Background(name=name, importation_share=0.0) for name in "AB"]
    parameters = {"reporting": dict.fromkeys(GROUPS, 0.2), "reporting_odds": {"B": 4}} | parameters
    city = {"size": 2000, "start": "2023-01-31", "previous_season": "none"}
    model = rv.CityModel(city=city, viruses=viruses, parameters=parameters | {"ageing": False}, days=70)
    model.run_for(10)
    model.infect(np.arange(1000), "A")
    model.infect(np.arange(1000, 2000), "B")
    model.run_for(7)
    recent = model.recent("reported", 3)
    model.run_model()
    daily = model.results().daily("virus").pivot(index="day", columns="virus", values="reported").to_numpy()
    assert recent == pytest.approx(daily[14:17].sum())
    return daily


def test_an_illness_is_reported_by_its_odds_after_a_delay_and_less_on_holidays():
    at_once = reported(reporting_delay=0, holiday_reporting=1)
    assert at_once[13].tolist() == at_once.sum(axis=0).tolist() == pytest.approx([200, 500])
    late = reported(reporting_delay=5, holiday_reporting=1)
    assert late.sum(axis=0) == pytest.approx([200, 500]) and not late[:13].any()
    assert np.average(range(70), weights=late[:, 0]) == pytest.approx(13 + 5, abs=0.05)
    halved = reported(reporting_delay=5, holiday_reporting=0.5)
    assert np.flatnonzero(halved[:, 0] != late[:, 0]).tolist() == [23, 36]  # no Sunday counts
    assert halved[23] == pytest.approx(late[23] / 2)
    with pytest.raises(rv.InputError, match=r"reporting\.0-2: 1\.5 is not the chance"):
        rv.Scenario(parameters={"reporting": {"0-2": 1.5}})


def test_each_base_keeps_its_own_duration(monkeypatch):
    monkeypatch.setitem(BASES["abm-ari"], "duration", 0.9)
    assert rv.Parameters.load("abm-ari").duration == rv.Parameters().replace(base="abm-ari").duration == 0.9
    assert rv.Parameters(base="abm-ari", duration=0.3).duration == 0.3 != rv.Parameters().duration


def test_a_base_leaves_a_subclasss_own_constants_alone():
    mild = type("Mild", (rv.FluA,), {"name": "FluA", "symptomatic": 0.1})
    (virus,) = rv.Scenario(viruses=[mild], parameters="abm-ari").new_viruses()
    assert (virus.symptom_chance(30), virus.waning) == (0.1, "gradual")


def test_influenza_without_a_day_of_arrival_is_described_so():
    described = rv.Scenario(viruses=[rv.FluA(arrival=None)]).describe()
    assert rv.Scenario(**described).new_viruses()[0].arrival is None


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"parameters": "abm-ari", "city": {"community": {"variation": 0.5}}}, "`community` has no effect"),
        ({"city": {"community": {"in_district": 0.9}}}, "no districts"),
        ({"city": {"observed": OWN_SUMMARY}}, "comes from a warm-up"),
        ({"viruses": [Background], "parameters": {"relative_susceptibility": {"15+": 2}}}, "has its own"),
        ({"viruses": [Background(arrival_spread=5)]}, "without `arrival`"),
        ({"viruses": [Background(arrival=5, importation_share=0)]}, "without `importation_share`"),
        ({"viruses": [Background(maternal_days=5)]}, "without `maternal_protection`"),
    ],
)
def test_an_input_without_effect_is_named(keys, words, caplog):
    warn_once.cache_clear()
    with caplog.at_level(logging.WARNING, "respvirus"):
        assert not rv.Scenario(virus={"H3": {"base": "FluA"}}).unused
        (sentence,) = rv.Scenario(**keys).replace(days=9).unused
    assert words in sentence and caplog.messages == [sentence]
