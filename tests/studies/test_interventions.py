import datetime as dt
from collections import Counter

import numpy as np
import pytest

import respvirus as rv
from respvirus.interventions import BUILT_IN
from respvirus.state.levers import ATTENDANCE

ENGINES = ["fast", "mesa"]
FLU = {"FluA": {"infection": 0.9}}
AT_FULL_STRENGTH = {
    "school_closure": {"threshold": 0.0},
    "closure": {"setting": "work"},
    "vaccination": {"coverage": 1.0, "efficacy": FLU},
    "reduced_transmission": {"setting": "home", "reduction": 1.0},
    "remote_work": {"share": 1.0},
    "better_isolation": {"factor": 10},
    "warming": {"degrees": 40},
    "testing": {"screening": 1.0, "delay": 0},
    "isolation": {"share": 1.0, "at_home": 1.0},
    "household_quarantine": {"share": 1.0, "of": "symptomatic"},
    "contact_tracing": {"share": 1.0, "of": "symptomatic"},
    "treatment": {"share": 1.0, "transmission": {"RV": 1.0}},
    "importation_control": {"reduction": 1.0},
}
AT_ZERO = [
    rv.SchoolClosure(threshold=1.0),
    rv.SchoolClosure(threshold=0.0, days=0),
    rv.Closure(setting="school", start="2022-09-11", end="2022-09-11"),  # a Sunday
    rv.Vaccination(coverage=0.0, efficacy=FLU),
    rv.Vaccination(coverage=1.0, efficacy={"FluA": {}}, half_life=10, end="2022-09-15"),
    rv.Vaccination(coverage=1.0, efficacy={"FluA": {}}, mode="all_or_nothing"),
    rv.ReducedTransmission(setting="school", reduction=0.0),
    rv.RemoteWork(share=0.0),
    rv.RemoteWork(share=1.0, time=0.0),
    rv.BetterIsolation(factor=1),
    rv.Warming(degrees=0),
    rv.Warming(degrees=9, trigger={"measure": "cases", "above": 1e9}),
    rv.Testing(symptomatic=0.0),
    rv.Testing(symptomatic=0.5, screening=0.1, adherence=0.0),
    rv.Isolation(share=0.0),
    rv.HouseholdQuarantine(share=1.0, days=0),
    rv.ContactTracing(share=0.0),
    rv.Treatment(share=1.0, transmission={"RV": 0.0}),
    rv.ImportationControl(reduction=0.0),
    rv.BirthDose(coverage=0.0, efficacy=FLU),
    rv.MaternalVaccination(coverage=1.0, efficacy={"FluA": {}}),
]


def on(engine, town):
    smaller = {"city": town.city.replace(size=1000), "days": 28} if engine == "mesa" else {}
    return town.replace(engine=engine, **smaller)


@pytest.mark.parametrize("engine", ENGINES)
def test_interventions_of_zero_strength_change_nothing(engine, town, same):
    assert {type(entry) for entry in AT_ZERO} == set(BUILT_IN.values())
    plain = on(engine, town).replace(parameters=town.parameters.replace(ageing=True))
    same(rv.run(plain), rv.run(plain, interventions=AT_ZERO), but=("spent", "items"))


@pytest.mark.parametrize("engine", ENGINES)
def test_arms_are_identical_until_one_acts(engine, town):
    plain, first = on(engine, town), 16
    baseline = rv.run(plain).replicates[0]
    for kind in AT_FULL_STRENGTH:
        entry = {"type": kind, "start": plain.date(first), **AT_FULL_STRENGTH[kind]}
        arm = rv.run(plain, interventions=[entry]).replicates[0]
        for name in "counts", "by_place", "lost":
            assert np.array_equal(getattr(arm, name)[:first], getattr(baseline, name)[:first]), kind
        assert not np.array_equal(arm.counts[first : first + 7], baseline.counts[first : first + 7]), kind


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind, place", [("closure", 0), ("remote_work", 0), ("reduced_transmission", 4)])
def test_a_place_is_silent_between_the_dates_and_only_then(engine, town, kind, place):
    entry = {"type": kind, "start": town.date(15), "end": town.date(20), **AT_FULL_STRENGTH[kind]}
    infections = rv.run(on(engine, town), interventions=[entry]).replicates[0].by_place.sum(axis=1)
    assert not infections[15:21, place].any()
    assert infections[:15, place].any() and infections[21:, place].any()
    assert np.delete(infections[15:21, :5], place, axis=1).any()


def test_warming_is_a_warmer_city(town, same):
    cold, warm = (town.city.replace(temperature={"monthly": [degrees] * 12}) for degrees in (1, 4))
    same(
        rv.run(town, city=warm),
        rv.run(town, city=cold, interventions=[rv.Warming(degrees=n) for n in (1, 2)]),
    )


def test_remote_work_keeps_its_share_at_home_and_loses_no_days(town):
    model = rv.CityModel(town, interventions=[rv.RemoteWork(share=0.3, time=0.4)])
    model.step()
    attendance = model.levers.factors[model.levers.profile, 0, ATTENDANCE]
    workers = model.population.setting == 0
    assert (attendance[~workers] == 1).all()
    assert np.count_nonzero(attendance == 0.6) == pytest.approx(0.3 * workers.sum(), abs=1)
    assert model.results().costs()["work_days_lost"].item() == 0


def test_better_isolation_reaches_only_its_ages(town):
    model = rv.CityModel(town, interventions=[rv.BetterIsolation(factor=0, ages="15+")])
    model.run_for(town.days)
    assert model.recent("cases", town.days, age_group="15+") == 0 < model.recent("cases", town.days)


def closures_by_the_book(units, threshold, days, day, isolated, until):
    """MODEL.md section 5, unit by unit. A unit is a class's number, or a tuple of its parts."""

    def size(unit):
        return sum(map(size, unit)) if isinstance(unit, tuple) else units[unit]

    def close(unit):
        until[unit] = day + days
        for part in unit if isinstance(unit, tuple) else ():
            close(part)

    def absent(unit):
        was_open = until.get(unit, -1) < day
        count = sum(map(absent, unit)) if isinstance(unit, tuple) else isolated[unit]
        if was_open and count / size(unit) > threshold:
            close(unit)
        return size(unit) if until.get(unit, -1) > day else count * was_open

    return absent


@pytest.mark.parametrize("engine, threshold", [("fast", 0.1), ("fast", 0.2), ("mesa", 0.1)])
def test_school_closure_follows_the_specification(engine, threshold, town):
    town = (
        town.replace(city=town.city.replace(size=25_000), days=70) if engine == "fast" else on(engine, town)
    )
    model = rv.CityModel(town, interventions=[rv.SchoolClosure(threshold=threshold, days=4)])
    if engine == "mesa":  # a small town's one school would close whole only by chance
        model.infect(model.population.setting == 1, "FluA")
    people, schools = model.population, {}
    classes = np.flatnonzero(people.groups["setting"] == 1).tolist()
    for c in classes:
        row = people.groups[c]
        schools.setdefault(row["institution"], {}).setdefault(row["grade"], []).append(c)
    schools = [tuple(map(tuple, grades.values())) for grades in schools.values()]
    sizes, until, home_until, whole = {c: people.groups["size"][c] for c in classes}, {}, {}, 0
    for day in range(town.days):
        model.step()
        assert [c for c in classes if model.levers.closed_until[c] >= day] == [
            c for c in classes if until.get(c, -1) >= day
        ]
        assert model.results().replicates[0].spent.sum() == whole
        isolated = Counter(
            people.group[p] for p, last in home_until.items() if last >= day and not people.teacher[p]
        )
        for school in schools:
            closures_by_the_book(sizes, threshold, 4, day, isolated, until)(school)
            whole += until.get(school) == day + 4
        for *_, absences in model.events:
            home_until |= {a["person"]: a["last_day"] for a in absences if a["is_case"]}
    assert whole > 0


def test_no_reactive_closure_outlasts_the_end(town):
    lost = (
        rv.run(town, interventions=[rv.SchoolClosure(threshold=0.0, days=30, end=town.date(24))])
        .replicates[0]
        .lost
    )
    assert lost[24, 1, 0, 2] > 0 == lost[25:, :, :, 2].sum()


def test_days_lost_are_those_counted_person_by_person(town):
    city = town.city.replace(size=12_000, previous_season="observed")
    closures = [
        rv.SchoolClosure(threshold=0.2),
        rv.Closure(setting="work", start="2022-10-01", end="2022-10-04"),
    ]
    model = rv.CityModel(town, city=city, interventions=closures)
    people, expected = model.population, np.zeros((5, 2, 3))
    until = np.full((2, len(people)), -1)  # of illness and of care
    overlaps = 0
    for day in range(town.days):
        for *_, absences in model.events:
            np.maximum.at(until, (1 - absences["is_case"], absences["person"]), absences["last_day"])
        model.step()
        due = np.array([*(city.is_open(name, town.date(day)) for name in city.settings), False])[
            people.setting
        ]
        closed = (model.levers.closed_until[people.group] >= day) | (
            (people.setting == 0) & (26 <= day <= 29)
        )
        cause = np.select([closed, until[0] >= day, until[1] >= day], [2, 0, 1], -1)
        lost = due & (cause >= 0)
        np.add.at(expected, (people.setting[lost], people.teacher[lost].astype(int), cause[lost]), 1)
        overlaps += (until >= day).all(axis=0).sum()
    assert overlaps and expected[1, 1, 2] and expected[0, 0].all()
    assert model.results().absences()["days"].tolist() == expected[:4].ravel().tolist()
    costs = model.results().costs().iloc[0]
    assert costs["school_days_lost"] == expected[1:, 0, ::2].sum()
    assert costs["work_days_lost"] == expected[0, :, ::2].sum() + expected[1:, 1, ::2].sum()
    assert costs["carer_days_lost"] == expected[:, :, 1].sum()


class Quarantine(rv.Intervention):
    """Once cases pass a level, each new case's household stays at home."""

    cases: float

    def act(self, model):
        if model.recent("cases", days=7) > self.cases:
            self.memory.setdefault("since", model.today.date)
        if "since" in self.memory:
            ill = [a["person"] for *_, absences in model.events for a in absences if a["is_case"]]
            people = sorted({p for person in ill for p in model.population.household_of(int(person))})
            model.levers.apply(rv.Modifier(attendance=0), people, days=10)
            model.spend("notices", len(people))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_users_intervention_reads_counts_and_pulls_levers(engine, town):
    town = on(engine, town).replace(days=28)
    entry = Quarantine(cases=town.city.size / 500)
    baseline, arm = rv.run(town), rv.run(town, interventions=[entry], replicates=2)
    weekly = baseline.daily(by=())["cases"].rolling(7, min_periods=1).sum()
    first = int(np.argmax(weekly > entry.cases)) + 1
    notices = arm.replicates[0].spent[:, 0]
    assert not notices[:first].any() and notices[first]
    assert np.array_equal(arm.replicates[0].counts[:first], baseline.replicates[0].counts[:first])
    assert not np.array_equal(arm.replicates[0].counts, baseline.replicates[0].counts)
    assert arm.costs()["notices"][0] == notices.sum()
    assert entry.memory == {}  # each run had its own


def test_a_modifier_waits_and_lasts_as_told(town):
    model = rv.CityModel(town)
    handle = model.levers.apply(rv.Modifier(symptoms=0.5), [1, 2], delay=2, days=[1, 3])
    model.levers.apply(handle, [3], days=2)
    seen = []
    for _ in range(6):
        model.step()
        seen.append(np.flatnonzero(model.levers.factors[model.levers.profile, 0, 2] == 0.5).tolist())
    assert seen == [[3], [3], [1, 2], [2], [2], []]


def test_the_list_may_change_between_steps(town, same):
    def entries(**dates):
        return [rv.RemoteWork(share=0.5, **dates), rv.BetterIsolation(factor=2, **dates)]

    model = rv.CityModel(town)
    for day in range(town.days):
        model.interventions[:] = entries() if 10 <= day <= 30 else []  # equal ones go on undisturbed
        model.step()
    same(model.results(), rv.run(town, interventions=entries(start=town.date(10), end=town.date(30))))
    model.interventions.append({"type": "closure", "setting": "shool"})
    with pytest.raises(rv.InputError, match="Did you mean 'school'"):
        model.step()


def test_recent_counts_are_those_of_the_results(town):
    model = rv.CityModel(town, agents=2000, parameters=town.parameters.replace(reporting={"7-14": 3}))
    assert model.recent() == 0
    model.run_for(30)
    table = model.results().daily().query("day > 23 and virus == 'RV' and age_group == '7-14'")
    for measure in "infections", "cases", "reported":
        assert (
            0 < model.recent(measure, 7, virus="rv", age_group="7-14") == pytest.approx(table[measure].sum())
        )


def test_settings_cannot_change_during_a_run(town):
    class Forgetful(rv.Intervention):
        def act(self, model):
            self.seen = True

    with pytest.raises(rv.InputError, match=r"self\.memory"):
        rv.run(town, interventions=[Forgetful()])


@pytest.mark.parametrize(
    "table, message",
    [
        ("degrees = 2", "give one `type`"),
        ('type = "warmng"', "Did you mean 'warming'"),
        ('type = "warming"\ndegree = 2', "Did you mean 'degrees'"),
        ('type = "school_closure"\nthreshold = 10', "school_closure: threshold: 10 is not allowed"),
        ('type = "school_closure"\nthreshold = 0.1\nsetting = "work"', "setting with classes"),
        ('type = "closure"\nsetting = "work"\nstart = 2021-01-01', "outside the run"),
        ('type = "closure"\nsetting = "work"\nend = 2021-01-01', "outside the run"),
        ('type = "closure"\nsetting = "work"\nstart = 2022-10-02\nend = 2022-10-01', "before the start"),
        ('type = "vaccination"\ncoverage = 0.5\nefficacy.Flu.infection = 0.5', "unknown virus 'Flu'"),
        (
            'type = "vaccination"\ncoverage = {"0-9" = 0.5, "5+" = 0.1}\nefficacy.RV.infection = 0.5',
            "overlap",
        ),
        ('type = "vaccination"\ncoverage = 0.5\nefficacy.RV.symptoms = 0.5', "symptoms_if_infected"),
        ('type = "absent_module:Thing"', "cannot import"),
        ('type = "respvirus.interventions:Intervention"', "does nothing"),
    ],
)
def test_a_fault_names_its_file_and_cure(tmp_path, table, message):
    (path := tmp_path / "s.toml").write_text(f"[[interventions]]\n{table}\n")
    with pytest.raises(rv.InputError, match=message) as error:
        rv.Scenario.load(path)
    assert str(error.value).startswith(f"{path}: interventions: ")


def test_too_many_interventions_are_refused(town):
    with pytest.raises(rv.InputError, match="interventions: there are 10,001, and the limit is"):
        town.replace(interventions=[rv.Warming(degrees=0)] * 10_001)


def test_toml_and_python_define_the_same(tmp_path):
    (path := tmp_path / "s.toml").write_text(
        '[[interventions]]\nType = "Vaccination"\nstart = 2022-10-01\nmode = "Leaky"\n'
        'coverage = { "2 – 17" = 1 }\nefficacy.FluA.infection = 0.9\n'
    )
    scenario = rv.Scenario.load(path)
    assert scenario.interventions == (
        rv.Vaccination(start=dt.date(2022, 10, 1), coverage={"2-17": 1.0}, efficacy=FLU),
    )
    assert (
        rv.Scenario(interventions=scenario.describe()["interventions"]).interventions
        == scenario.interventions
    )
