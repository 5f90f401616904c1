"""Small cases with a known answer, on both engines."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import respvirus as rv


def assert_binomial(observed, trials, chance):
    assert abs(observed - trials * chance) <= 4 * math.sqrt(trials * chance * (1 - chance))


def test_a_households_secondary_attack_rate(quiet, clockwork, step, engine):
    model = quiet(
        [clockwork(load=2.0, incubation=3, illness=4)], engine, size=16_000, homes=(2, 0), attendance={}
    )
    model.infect(np.arange(0, 16_000, 2), "X")
    step(model)
    hours = stats.truncnorm(-3, 3, 12, 4)
    duration = integrate.quad(lambda h: (1 - math.exp(-0.2 * h)) * hours.pdf(h), 0, 24)[0]
    spared = 8000
    for shedding in [0, 2 / 24, 2 / 12, 2 / 6, 2 / 9, 2 / 18, 0]:
        infected = step(model)[0].size
        assert_binomial(infected, spared, shedding * duration)
        spared -= infected
    assert spared < 4000


def test_periods_follow_the_restricted_erlang(quiet, step, engine):
    model = quiet([rv.FluA(transmissibility=0)], engine, size=12_000, homes=(2, 1), attendance={})
    model.infect(np.arange(12_000), "FluA")
    step(model)
    carriers = model.engine.courses()
    child = model.population.age[carriers["person"]] < 16
    for days, shape, scale, low, high in [
        (carriers["incubation"], 3, 0.67 / 1.4, 1, 7),
        (carriers["illness"][child], 19, 3.4 / 8, 2, 28),
        (carriers["illness"][~child], 11, 2.04 / 4.8, 2, 28),
    ]:
        chances = np.diff(stats.gamma(shape, scale=scale).cdf(np.clip(np.arange(high + 2) - 0.5, low, high)))
        counts = np.bincount(days, minlength=high + 1)
        assert days.min() >= low
        for count, share in zip(counts, chances / chances.sum(), strict=True):
            assert abs(count - days.size * share) <= 4 * math.sqrt(days.size * share) + 1
    adults = model.population.age[carriers["person"]] >= 18
    assert_binomial(carriers["symptomatic"][adults].sum(), adults.sum(), 0.57)


def test_resistance_follows_the_course(quiet, clockwork, step, engine):
    virus = clockwork(resistance=rv.Virus.resistance)
    model = quiet([virus], engine, size=5000, attendance={})
    everyone = np.arange(5000)
    model.infect(everyone, "X")
    model.run_for(7)
    assert model.carrying() == {"X": 5000}  # on day t + I + D
    step(model)
    assert model.carrying() == {"X": 0}
    resistance = stats.truncnorm(-2.5, 3, 6, 2)
    for days in range(13):
        assert_binomial(model.is_free(everyone).sum(), 5000, resistance.cdf(days + 1))
        step(model)


@pytest.mark.parametrize(("k", "factor"), [(1, 0.0), (6, 0.25), (20, 0.95), (21, 1.0), (30, 1.0)])
def test_immunity_wanes_in_a_line(quiet, clockwork, step, engine, k, factor):
    model = quiet([clockwork(immunity_days=21, name="X")], engine, size=3000, attendance={})
    model.viruses["X"].immunity_period = lambda: 21
    model.infect(np.arange(3000), "X")
    model.run_for(7 + k)
    model.today.arrivals["X"] = 3000
    assert_binomial(step(model)[0].size, 3000, factor)


@pytest.mark.parametrize("illness", [2, 5])
def test_cases_are_dated_the_day_before_isolation(quiet, clockwork, step, engine, illness):
    model = quiet([clockwork(illness=illness)], engine, size=12_000, homes=(2, 1), attendance={})
    model.infect(np.arange(12_000), "X")
    band = np.digitize(np.arange(120), [3, 8, 18])
    out = np.bincount(band[model.population.age])
    chances = np.array(
        [[0.406, 0.305, 0.204, 0.101], [0.669, 0.576, 0.499, 0.334], [0.45, 0.325, 0.376, 0.168]]
    )
    for d in range(8):
        absences = step(model)[1]
        cases = np.bincount(band[absences["age"]], minlength=4)
        today = chances[d - 2] if 2 <= d < 2 + min(illness, 3) else np.zeros(4)
        for count, people, chance in zip(cases, out, today, strict=True):
            assert_binomial(count, people, chance)
        assert (absences["last_day"] == 2 + illness).all()
        out -= cases
    assert model.results().totals()["cases"][0] == 12_000 - out.sum()


def test_nobody_without_symptoms_is_a_case(quiet, clockwork, engine):
    model = quiet([clockwork(symptomatic=0.0)], engine, size=500)
    model.infect(np.arange(500), "X")
    model.run_for(10)
    assert model.results().totals()[["infections", "cases"]].to_numpy().tolist() == [[500, 0]]


def test_carers_leave(quiet, clockwork, step, engine):
    """A mother at work infects colleagues with a second virus, except while she nurses her child."""
    ill = clockwork(name="Ill", illness=4)
    tracer = clockwork(name="Tracer", illness=30, symptomatic=0.0, load=1.0, shedding=lambda *_: 0.05)
    attendance = {"work": {"18+": 0.8}, "school": {"7-17": 0.5}}
    city = {"start": "2022-09-05", "holidays": [], "isolation": {"0+": [1.0]}}
    model = quiet([ill, tracer], engine, size=9000, homes=(3, 1), attendance=attendance, city=city)
    p = model.population
    children = np.arange(2, 9000, 3)
    works = p.setting == 0
    entitled = (
        children[(p.age[children] < 12) & (p.group[children - 2] >= 0) & (p.group[children - 1] >= 0)] - 2
    )
    model.infect(children, "Ill")
    model.infect(children - 2, "Tracer")
    for d in range(9):
        model.today.open["work"] = True
        infections, absences = step(model)
        carers = absences[absences["is_case"] == 0]
        assert sorted(carers["person"]) == (entitled.tolist() if d == 3 else [])  # from d = I + 2
        sources = infections["source"][infections["setting"] == 0]
        assert np.isin(sources, entitled).any() == (d >= 1 and not 4 <= d <= 6)
        assert (~np.isin(sources, entitled) & works[sources]).any() == (d >= 1)


@pytest.mark.parametrize(("start", "factor"), [("2022-08-31", 3), ("2022-09-01", 1)])
def test_an_unknown_source(quiet, step, engine, start, factor):
    importation = {"0-2": 0.7, "3-6": 0.35, "7-14": 0.14, "15+": 0.07}
    model = quiet(
        ["FluA", "RV"], engine, size=9000, homes=(3, 2), attendance={}, city={"start": start},
        parameters={"importation": importation},
    )  # fmt: skip
    infections = step(model)[0]
    for group, ages in zip(importation, [range(3), range(3, 7), range(7, 15), range(15, 120)], strict=True):
        either = 1 - (1 - factor * importation[group] / 7) ** 2
        for virus in 0, 1:
            count = np.sum(np.isin(infections["age"], ages) & (infections["virus"] == virus))
            assert_binomial(count, model.population.aged(ages).size, either / 2)


def test_the_first_day_comes_from_last_season(clockwork, engine):
    weeks = {52: 0.06, 51: 0.04, 30: 0.5}
    virus = clockwork(symptomatic=0.5, incubation=2, illness=8)
    virus.immunity_period = lambda: 201
    reported = 2 * 0.5 * (1 - (1 - 0.101) * (1 - 0.334) * (1 - 0.168)) * 10_000
    rows = [
        (w, g, "X", weeks.get(w, 0) * reported * (g == "15+")) for w in range(1, 53) for g in ("0-14", "15+")
    ]
    city = rv.City.load().replace(
        size=10_000,
        households={"size": [1], "children": [0], "households": [1]},
        parameter_age_groups=["0-14", "15+"],
        previous_season=dict(
            zip(["week", "age_group", "virus", "cases"], zip(*rows, strict=True), strict=True)
        ),
    )
    parameters = {"base": "abm-ari", "reporting": {"15+": 2}, "importation": {"0-14": 0, "15+": 0}}
    model = rv.CityModel(city=city, viruses=[virus], parameters=parameters, engine=engine)
    carriers = model.engine.courses()
    assert_binomial(carriers.size, 10_000, 0.1)
    for d in range(1, 11):
        on_that_day = carriers[carriers["infected_on"] == -d]
        assert_binomial(on_that_day.size, carriers.size, 0.1)
        isolated = 1 - np.prod([1 - 0.101, 1 - 0.334, 1 - 0.168][: max(d - 2, 0)])
        assert_binomial(on_that_day["isolated"].sum(), on_that_day.size, 0.5 * isolated)
    assert model.is_free(np.arange(10_000)).sum() == 10_000 - carriers.size  # nobody is resistant

    model.today.arrivals["X"] = 10_000
    model.step()
    left = 0.04 * (366 - 7 * 51 - 1) / 200 + 0.96 * (0.5 * (366 - 7 * 30 - 1) / 200 + 0.5)
    assert_binomial(model.results().totals()["infections"][0], 10_000 - carriers.size, left)


@pytest.mark.parametrize("period", [1000, stats.uniform(1, 999)])
def test_the_longest_periods_take_memory_only_for_the_courses_that_occur(quiet, clockwork, step, period):
    virus = clockwork(load=1e6, incubation=period, illness=period, shedding=lambda day, *_: float(day == 3))
    model = quiet([virus], size=200, homes=(2, 0), attendance={})
    model.infect(np.arange(0, 40, 2), "X")
    assert [step(model)[0].size for _ in range(5)] == [20, 0, 0, 20, 0]
    assert model.engine.rules.shedding.nbytes < 10**6
