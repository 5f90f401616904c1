"""What must hold on every day of any run, whatever its viruses and whatever is done to it."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import respvirus as rv

SIZE, DAYS = 700, 24
CITY = rv.City.load().replace(size=SIZE, previous_season="none", start="2022-10-20")
seeded = settings(max_examples=15, deadline=None, derandomize=True, database=None)

virus = st.fixed_dictionaries(
    {
        "incubation": st.integers(1, 4) | st.just(rv.Period(mean=2, variance=1)),
        "illness": st.integers(1, 12) | st.just(rv.Period(mean=5, variance=4)),
        "resistance": st.integers(0, 5),
        "load": st.sampled_from([5.0, 0.0, 500.0]),
        "symptomatic": st.sampled_from([0.5, 0.0, 1.0]),
        "immunity_days": st.sampled_from([0, 5, 100, math.inf]),
        "importation_share": st.sampled_from([5.0, 0.0]),
    }
)
action = st.tuples(st.integers(0, DAYS - 1), st.sampled_from(["close", "modify", "infect", "change"]))
runs = st.tuples(st.lists(virus, min_size=1, max_size=10), st.lists(action, max_size=6), st.integers(0, 99))


def build(run, **options):
    viruses = [rv.Virus(name=f"V{i}", **constants) for i, constants in enumerate(run[0])]
    return rv.CityModel(city=CITY, viruses=viruses, days=DAYS, seed=run[2], **options)


def act(model, run):
    for kind in [kind for day, kind in [(0, "infect"), *run[1]] if day == model.day]:
        some = np.arange(model.day % 7, len(model.population), 7)
        if kind == "close":
            model.levers.close(np.arange(model.day % 2, model.population.groups.size, 2), 3)
        elif kind == "modify":
            model.levers.apply(rv.Modifier(susceptibility=2, isolation=0.5, attendance=0.7), some, days=6)
        elif kind == "infect":
            model.infect(some[model.is_free(some)], "V0")
        else:
            model.viruses["V0"].transmissibility = 3.0


@seeded
@given(runs, st.sampled_from(["fast", "mesa"]))
def test_every_event_could_have_happened_and_is_counted_once(run, engine):
    model = build(run, engine=engine)
    p, home = model.population, len(CITY.settings)
    everyone, had, away_until = np.arange(len(p)), set(), np.full(len(p), -1)
    infected = cases = 0
    for day in range(DAYS):
        free, carriers = model.is_free(everyone), model.engine.courses()
        carried = dict(zip(carriers["person"].tolist(), carriers["virus"].tolist(), strict=True))
        assert len(carried) == carriers.size == sum(model.carrying().values())
        assert not free[carriers["person"]].any()
        act(model, run)
        closed, is_open = model.levers.is_closed(), list(model.today.open.values())
        model.step()
        infections, _, _, absences = map(np.concatenate, zip(*model.events, strict=True))
        assert np.unique(infections["person"]).size == infections.size
        assert free[infections["person"]].all()
        for person, source, v, place in infections[["person", "source", "virus", "setting"]].tolist():
            if source >= 0:
                assert carried[source] == v and run[0][v]["load"] > 0
                assert (person, v) not in had or run[0][v]["immunity_days"] < math.inf
            if place == home:
                assert source in p.household_of(person)
            elif place < home:
                assert person in p.contacts_of(source) and is_open[place]
                assert not closed[p.group[[person, source]]].any()
                assert away_until[[person, source]].max() < day
            had.add((person, v))
        assert (absences["group"] == p.group[absences["person"]]).all()
        np.maximum.at(away_until, absences["person"], absences["last_day"])
        infected, cases = infected + infections.size, cases + absences["is_case"].sum()
    results = model.results()
    assert results.totals()[["infections", "cases"]].to_numpy().tolist() == [[infected, cases]]
    assert results.by_setting()["infections"].sum() == infected >= max(cases, 1)
    assert (results.absences()["days"] >= 0).all()


@seeded
@given(runs, st.integers(0, DAYS - 1), st.integers(2, 5))
def test_neither_threads_nor_saving_change_a_run(tmp_path_factory, run, saved_on, threads):
    plain, other, path = build(run), build(run, threads=threads), tmp_path_factory.mktemp("run") / "run.npz"
    for day in range(DAYS):
        if day == saved_on:
            other.save(path)
            other = rv.resume(path)
        for model in plain, other:
            act(model, run)
            model.step()
        assert np.array_equal(plain.isolated(), other.isolated())
    for table in "daily", "absences", "reproduction":
        assert getattr(plain.results(), table)().equals(getattr(other.results(), table)())
