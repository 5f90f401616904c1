"""The model as a Mesa user drives it."""

import mesa
import numba
import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.compute import jit

TOWN = {"city": {"size": 2000}, "parameters": "abm-ari"}


def tables(results):
    return results.daily(["district", "age_group", "virus"]), results.by_setting(), results.reproduction()


def assert_same(one, other):
    for ours, theirs in zip(tables(one), tables(other), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_change_nothing(threads):
    violent = rv.RV(name="Violent", transmissibility=6, importation_share=0.1)
    scenario = rv.Scenario(agents=60_000, days=150, seed=5, viruses=["seasonal", violent])
    one = rv.run(scenario, threads=1)
    assert one.totals()["infections"][0] > 1e7
    assert_same(one, rv.run(scenario, threads=threads))


def test_a_seed_repeats_and_another_differs(engine):
    one, again, other = (rv.run(**TOWN, engine=engine, days=60, seed=seed) for seed in (1, 1, 2))
    assert_same(one, again)
    assert not one.daily().equals(other.daily())


def test_the_order_of_viruses_changes_nothing():
    one, other = (
        rv.run(agents=30_000, days=120, viruses=v) for v in (["RV", "RSV", "CoV"], ["CoV", "RV", "RSV"])
    )
    counts = [
        r.daily("virus").astype({"virus": str}).sort_values(["virus", "day"], ignore_index=True)
        for r in (one, other)
    ]
    pd.testing.assert_frame_equal(*counts)


def test_step_run_for_and_the_data_collector(engine):
    stepped, ran = (rv.CityModel(**TOWN, engine=engine, rng=3, days=40) for _ in range(2))
    assert isinstance(ran, mesa.Model)
    for _ in range(40):
        stepped.step()
    ran.run_for(40)
    assert ran.time == 40 and not ran.running
    assert_same(stepped.results(), ran.results())
    collected = ran.datacollector.get_model_vars_dataframe()
    assert collected["infections"].tolist() == ran.results().daily([])["infections"].tolist()
    assert collected["carriers"].iloc[-1] == ran.engine.courses().size > 0


def test_agent_reporters(engine):
    model = rv.CityModel(**TOWN, engine=engine)
    model.datacollector = mesa.DataCollector(
        agenttype_reporters={rv.Person: {"ill": lambda p: bool(p.course)}}
    )
    if engine == "fast":
        with pytest.raises(rv.InputError, match="no agents"):
            model.step()
    else:
        model.step()
        assert (
            model.datacollector.get_agenttype_vars_dataframe(rv.Person)["ill"].sum()
            == model.engine.courses().size
        )


def test_several_years_with_a_leap_day():
    weekly = rv.run(agents=100_000, days=3 * 365 + 1, parameters="abm-ari").weekly([])
    assert weekly["week"].tolist() == list(range(1, 157))
    assert str(weekly["week_start"].iloc[-1].date()) == "2025-07-21"
    for year in weekly["cases"].to_numpy().reshape(3, 52):
        assert year[12:34].mean() > 2 * year[:4].mean() > 0


@pytest.mark.parametrize(
    ("date", "closed"),
    [
        ("2022-09-05", ""),
        ("2022-09-10", "work kindergarten"),
        ("2022-09-11", "work school kindergarten college"),
        ("2022-11-07", "school"),
        ("2022-12-22", "college"),
        ("2023-01-09", "school college"),
        ("2023-01-11", ""),
        ("2023-02-10", "college"),
        ("2023-02-23", "work school kindergarten college"),
        ("2023-06-15", "school"),
        ("2023-06-11", "work school kindergarten college"),  # an exam day, but a Sunday
        ("2023-07-03", "school kindergarten college"),
    ],
)
def test_the_calendar(date, closed):
    today = rv.CityModel(city={"size": 10, "start": date}, parameters="abm-ari").today
    assert [name for name, is_open in today.open.items() if not is_open] == closed.split()


def test_monthly_means_stand_at_mid_month():
    city = rv.City.load()
    assert city.temperature.on(pd.Timestamp("2022-08-16").date()) == pytest.approx(17.0)
    assert city.temperature.on(pd.Timestamp("2023-01-30").date()) == pytest.approx(-6.5)  # no overshoot
    cases = city.last_season().by_virus(city.parameter_age_groups)
    assert sum(table[28, 3] for table in cases.values()) == pytest.approx(51_470, rel=0.005)
    assert cases["flua"][28, 3] == pytest.approx(0.62 * 51_470, rel=0.01)


def test_parameters_change_during_a_run(quiet, clockwork, step, engine):
    model = quiet(
        [clockwork(load=1.0, illness=30, shedding=lambda *_: 0.01)], engine, homes=(2, 0), attendance={}
    )
    model.infect(np.arange(0, 6000, 2), "X")
    step(model)
    assert 10 < step(model)[0].size < 50
    model.parameters = model.parameters.replace(duration=0)
    assert step(model)[0].size == 0
    model.parameters = model.parameters.replace(duration=100)
    model.viruses["X"].load = 200
    step(model)
    assert model.carrying() == {"X": 6000}
    with pytest.raises(rv.InputError, match=r"susceptibility.*'Y'"):
        model.parameters = model.parameters.replace(duration=1, susceptibility={"Y": 1})
    assert model.parameters.duration == 100


def test_a_change_of_nothing_changes_nothing(engine):
    plain, touched = (rv.CityModel(**TOWN, engine=engine) for _ in range(2))
    plain.run_for(80)
    touched.run_for(40)
    touched.viruses["RV"].temperature += 0
    touched.run_for(40)
    assert_same(plain.results(), touched.results())


def test_only_the_free_can_be_infected(quiet, clockwork, engine):
    model = quiet([clockwork()], engine, size=50)
    model.infect([3], "x")
    model.step()
    with pytest.raises(rv.InputError, match="person 3"):
        model.infect([2, 3], "X")
    with pytest.raises(rv.InputError, match="0 to 49"):
        model.infect([50], "X")


def test_the_kernels_logarithm():
    x = np.concatenate([1 - np.geomspace(1e-15, 1, 500)[:-1], np.geomspace(1e-300, 1, 500)[:-1]])
    log = numba.njit(lambda value: jit.log(value))
    assert [log(value) for value in x] == pytest.approx(np.log(x), rel=1e-11, abs=0)
