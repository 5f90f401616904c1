"""Testing, tracing, treatment, triggers and immunisation, where the answer is known."""

import datetime as dt

import numpy as np
import pytest

import respvirus as rv

SIZES = {"fast": 30_000, "mesa": 1500}
GROUPS = ["0-2", "3-6", "7-14", "15+"]
PERFECT = {"symptomatic": 1.0, "sensitivity": 1.0, "delay": 0}


class Ill(rv.Virus):
    """Whoever is infected on day 0 is ill on days 3 to 8, and infects nobody."""

    incubation, illness, load, symptomatic, immunity_days = 2, 6, 0.0, 1.0, np.inf


class Early(Ill):
    """It spreads from the day before its symptoms."""

    incubation, load = 4, 1.0

    def shedding(self, day, incubation, illness, symptomatic):
        return 2.0 * (day >= incubation)


def scenario(engine="fast", size=None, **keys):
    city = {"size": size or SIZES[engine], "previous_season": "none", "start": "2022-09-05"}
    usual = {"city": city, "viruses": [Ill], "parameters": {"base": "abm-ari"}, "days": 12}
    return rv.Scenario(engine=engine, **usual | keys)


def infected(setup, people=None):
    """The finished model, in which these people, or all, were infected on day 0."""
    model = rv.CityModel(setup)
    model.infect(np.flatnonzero(model.people.alive) if people is None else people, setup.viruses[0].name)
    model.run_model()
    return model


def spent(model, item):
    return model.history.spent(item, model.day)


def outcomes(risk=0.4, wait=3):
    return {
        "per": "symptomatic",
        "admission": {"Ill": risk},
        "to_admission": {"Ill": wait},
        "stay": {"Ill": 2},
    }


def assert_binomial(count, trials, chance):
    assert abs(count - trials * chance) <= 4 * np.sqrt(trials * chance * (1 - chance)) + 1e-9


@pytest.mark.parametrize("engine", SIZES)
def test_tests_follow_their_chance_sensitivity_and_delay(engine):
    entry = rv.Testing(symptomatic=0.5, sensitivity={0: 1.0, 4: 0.2}, delay=2, adherence=0.5)
    model = infected(scenario(engine, interventions=[entry]))
    people, tests, positives = len(model.population), spent(model, "tests"), spent(model, "positive_tests")
    assert not tests[:3].any() and not tests[9:].any() and not positives[:5].any()
    for day in range(4):
        assert_binomial(tests[3 + day], people, 0.5 ** (day + 1))
        assert_binomial(positives[5 + day], tests[3 + day], 1 - 0.2 * day)
    assert_binomial(spent(model, "isolations").sum(), positives.sum(), 0.5)


def test_capacity_counts_the_citys_tests_and_symptoms_come_first():
    entry = rv.Testing(symptomatic=0.5, screening=0.1, capacity=2000, sensitivity=0.0)
    model = infected(scenario(agents=15_000, interventions=[entry]))
    assert spent(model, "tests") * model.people_per_agent == pytest.approx([2000] * 12, abs=3)
    model = infected(scenario(interventions=[entry.replace(sensitivity={-1: 0.0, 0: 1.0}, delay=0)]))
    assert spent(model, "positive_tests")[2:4] == pytest.approx([0, 2000], abs=1)


@pytest.mark.parametrize("engine", SIZES)
def test_screening_finds_those_without_symptoms_once(engine):
    entry = rv.Testing(screening=0.2, sensitivity=0.5, setting="work", delay=0)
    model = infected(scenario(engine, viruses=[Ill(symptomatic=0.0)], interventions=[entry]))
    workers = np.count_nonzero(model.population.setting == 0)
    assert spent(model, "tests") == pytest.approx([0.2 * workers] * 12)
    assert_binomial(spent(model, "positive_tests").sum(), workers, 1 - 0.9**8)
    assert model.results().absences().query("cause == 'isolation' and days > 0")["setting"].tolist() == [
        "work"
    ]


def test_a_test_for_another_virus_gives_only_false_positives():
    keys = {"viruses": ["other"], "specificity": 0.9, "delay": 0}
    setup = scenario(viruses=[Ill, Ill(name="Other")], interventions=[rv.Testing(symptomatic=1.0, **keys)])
    assert_binomial(spent(infected(setup), "positive_tests").sum(), SIZES["fast"], 0.1)
    setup = setup.replace(days=1, interventions=[rv.Testing(screening=0.1, **keys)])
    assert_binomial(spent(infected(setup, []), "positive_tests").sum(), SIZES["fast"], 0.01)


@pytest.mark.parametrize("engine", SIZES)
def test_perfect_instant_tracing_stops_a_chain(engine):
    def generations(*others):
        entries = [*others, rv.Testing(**PERFECT, at_home=1.0)]  # listed last, and yet its results come first
        model = rv.CityModel(scenario(engine, 1500, viruses=[Early], interventions=entries))
        model.infect(first := np.flatnonzero(model.population.setting == 0)[::40], "Early")
        generation = dict.fromkeys(first.tolist(), 0)
        for _ in range(14):
            model.step()
            for new in (new for part in model.events for new in part.infections if new["source"] >= 0):
                generation[new["person"]] = generation[new["source"]] + 1
        return np.bincount(list(generation.values()), minlength=3)

    assert generations()[2] > 20
    traced = generations(rv.ContactTracing(share=1.0, delay=0, at_home=1.0))
    assert traced[1] > 20 and not traced[2:].any()


@pytest.mark.parametrize("engine", SIZES)
def test_orders_reach_the_household_or_the_contacts_for_their_days(engine):
    setup = scenario(engine, days=6)
    people = rv.CityModel(setup).population
    cases, everyone = np.arange(0, len(people), 50), np.arange(len(people))
    homes, contacts = set(people.household_of(cases)), set(people.contacts_of(cases))

    def confined(entry):
        model = infected(setup.replace(interventions=[entry]), cases)
        on = [set(everyone[model.levers.confinement.holds(everyone, day)]) for day in (7, 8)]
        assert not on[1] and np.flatnonzero(model.results().replicates[0].spent).tolist() == [4]
        return on[0]

    keys = {"of": "symptomatic", "delay": 1, "days": 4}
    assert confined(rv.Isolation(share=1.0, **keys)) == set(cases)
    assert confined(rv.HouseholdQuarantine(share=1.0, **keys)) == homes
    assert confined(rv.ContactTracing(share=1.0, household=False, **keys)) == contacts
    assert confined(rv.ContactTracing(share=1.0, **keys)) - set(cases) == (homes | contacts) - set(cases)
    some = confined(rv.ContactTracing(share=0.1, household=False, **keys))
    assert len(some) == pytest.approx(0.1 * people.contacts_of(cases).size, abs=4 * np.sqrt(len(some)))


def test_a_closed_setting_is_not_traced():
    entries = [rv.ContactTracing(share=1.0, of="symptomatic", household=False), rv.Closure(setting="work")]
    setup = scenario(interventions=entries)
    workers = np.flatnonzero(rv.CityModel(setup).population.setting == 0)[:100]
    assert spent(infected(setup.replace(interventions=entries[:1]), workers), "quarantines").any()
    assert not spent(infected(setup, workers), "quarantines").any()


@pytest.mark.parametrize("engine", SIZES)
@pytest.mark.parametrize("delay, averted", [(3, 0.5 * 0.8), (4, 0)])
def test_a_treatment_averts_its_efficacy_unless_it_comes_after_admission(engine, delay, averted):
    entry = rv.Treatment(share=0.5, efficacy={"Ill": 0.8}, delay=delay)
    model = infected(scenario(engine, outcomes=outcomes(), interventions=[entry]))
    people, treated = len(model.population), spent(model, "treatments").sum()
    assert_binomial(treated, people, 0.5)
    assert_binomial(model.recent("admissions", 12), people, 0.4 * (1 - averted))
    expected = model.results().outcomes((), expected=True)["admissions"].item()
    assert expected == pytest.approx(0.4 * (people - 2 * averted * treated))


def test_treatment_after_a_test_keeps_to_its_window_and_its_risk_group():
    entries = [rv.Testing(**PERFECT | {"symptomatic": 0.5})]
    entries += [
        rv.Treatment(of="positive", share=1.0, delay=0, within=1, efficacy={"Ill": 1.0}, group="frail")
    ]
    model = infected(
        scenario(outcomes=outcomes(), interventions=entries, risk_groups={"frail": {"prevalence": 0.3}})
    )
    assert_binomial(spent(model, "treatments").sum(), model.risk_groups["frail"].sum(), 0.75)


@pytest.mark.parametrize("engine", SIZES)
def test_a_trigger_sees_admissions_only_once_they_are_known(engine):
    def days_on(**trigger):
        entries = [rv.Closure(setting="work", trigger=trigger)]
        model = infected(scenario(engine, outcomes=outcomes(), interventions=entries, days=14))
        on = np.flatnonzero(spent(model, "days_triggered"))
        closed = np.flatnonzero(model.history.last("lost")[:, 0, 0, 2])
        assert closed.tolist() == [day for day in on if day % 7 < 5]
        return on.tolist()

    assert days_on(measure="admissions", above=0) == [7]  # they are admitted on day 6
    assert days_on(measure="beds", above=0, delay=2) == [9, 10]
    assert days_on(measure="beds", above=0.3 * SIZES[engine], below=1, days=2, at_least=1) == [8, 9]
    assert days_on(measure="admissions", above=0, at_least=3) == [7, 8, 9]


def test_a_trigger_pauses_a_campaign_and_lifts_a_modifier():
    trigger = {"measure": "beds", "above": 0}
    campaign = rv.Vaccination(coverage=0.5, efficacy={"Ill": {}}, doses_per_day=5000, trigger=trigger)
    entries = [campaign, rv.RemoteWork(share=1.0, trigger=trigger)]
    model = rv.CityModel(scenario(outcomes=outcomes(1.0), interventions=entries))
    for person in 0, 1:
        model.infect([person], "Ill")
        model.run_for(10)
        assert (model.levers.factors[model.levers.profile, 0, 5] == 1).all()
    doses = spent(model, "doses")
    assert np.flatnonzero(doses).tolist() == [7, 8, 17] and doses.sum() == pytest.approx(15_000, abs=1)


@pytest.mark.parametrize("engine", SIZES)
def test_a_trial_inside_the_model_recovers_the_efficacy(engine):
    """Amid contagion, with the vaccine given to a random half."""
    vaccine = rv.Vaccination(coverage=1.0, group="active", efficacy={"Early": {"infection": 0.6}})
    parameters = {"base": "abm-ari", "importation": dict.fromkeys(GROUPS, 0.01)}
    setup = scenario(engine, viruses=[Early(load=0.02, importation_share=1.0)], parameters=parameters)
    model = rv.CityModel(setup, risk_groups={"active": {"prevalence": 0.5}}, interventions=[vaccine])
    arm, at_risk, infections = model.risk_groups["active"].astype(int), np.zeros(2), np.zeros(2)
    for _ in range(30):
        at_risk += np.bincount(
            arm[model.people.alive & ~model.people.infected & ~model.people.immune("Early")]
        )
        model.step()
        infections += sum(np.bincount(arm[part.infections["person"]], minlength=2) for part in model.events)
    rates = infections / at_risk
    assert abs(np.log(rates[1] / rates[0] / 0.4)) < 4 * np.sqrt(np.sum(1 / infections))
    assert (
        model.results().by_setting().query("setting != 'unknown'")["infections"].sum()
        > 0.1 * infections.sum()
    )


def test_importation_control_is_a_lower_importation(town, same):
    halved = {ages: chance / 2 for ages, chance in town.parameters.importation.items()}
    lower = rv.run(town, parameters=town.parameters.replace(importation=halved))
    same(rv.run(town, interventions=[rv.ImportationControl(reduction=0.5)]), lower)


def protection(model):
    return 1 - model.levers.factors[model.levers.profile, 0, 0]


@pytest.mark.parametrize("mode", ["leaky", "all_or_nothing"])
def test_a_later_dose_replaces_the_one_before(mode):
    second = {"after": 4, "share": 0.5, "efficacy": {"Ill": {"infection": 0.9}}}
    entry = rv.Vaccination(
        coverage=0.8, efficacy={"Ill": {"infection": 0.5}}, later_doses=[second], delay=1, mode=mode
    )
    model, seen = rv.CityModel(scenario(interventions=[entry.replace(end="2022-09-05")])), []
    for _ in range(7):
        model.step()
        seen.append(protection(model).mean())
    assert seen == pytest.approx([0] + [0.4] * 4 + [0.8 * 0.7] * 2, abs=0.012)
    assert spent(model, "doses") / SIZES["fast"] == pytest.approx([0.8, 0, 0, 0, 0.4, 0, 0], abs=0.012)


@pytest.mark.parametrize("mode", ["leaky", "all_or_nothing"])
def test_a_yearly_campaign_renews_the_same_peoples_protection(mode):
    dates = {"start": "2022-10-01", "end": "2022-10-10", "years": 2}
    entry = rv.Vaccination(coverage=0.6, efficacy={"Ill": {"infection": 0.5}}, mode=mode, **dates)
    model = infected(scenario(size=5000, days=800, interventions=[entry]), [])
    assert np.flatnonzero(spent(model, "doses")).tolist() == [*range(26, 36), *range(391, 401)]
    assert protection(model).mean() == pytest.approx(0.3, abs=0.025)


def test_doses_by_date_come_from_a_file_beside_the_scenario(tmp_path):
    (tmp_path / "doses.csv").write_text("Roll-out\nDate;Doses\n13.09.2022;300\n\n06.09.2022;100\n")
    (tmp_path / "s.toml").write_text(
        'viruses = ["RV"]\ndays = 10\nagents = 2000\ncity = {size = 4000, start = 2022-09-05}\n'
        'parameters = "abm-ari"\n[[interventions]]\n'
        'type = "vaccination"\ncoverage = 0.2\nefficacy.RV.infection = 0.5\ndoses_by_date = "doses.csv"\n'
    )
    results = rv.run(tmp_path / "s.toml")
    assert results.replicates[0].spent[:, 0] * 2 == pytest.approx([0, 100, 0, 0, 0, 0, 0, 0, 300, 0], abs=3)
    (tmp_path / "doses.csv").write_text("date,doses\n2022-09-06,900\n")
    with pytest.raises(rv.InputError, match="there are 900, and `coverage` reaches only 800"):
        rv.Scenario.load(tmp_path / "s.toml")


def test_overlapping_campaigns_keep_no_more_profiles_than_people_need():
    keys = {"coverage": 0.5, "efficacy": {"Ill": {"infection": 0.1}}, "half_life": 30}
    entries = [rv.Vaccination(end=dt.date(2022, 9, 20) + dt.timedelta(n), **keys) for n in range(20)]
    model = infected(scenario(size=3000, days=40, interventions=entries), [])
    assert len(model.levers.factors) <= 1024 and np.count_nonzero(protection(model)) == 1500
    assert protection(model).max() == pytest.approx(1 - (1 - 0.1 * 0.5 ** (12 / 30)) ** 20, abs=0.12)


@pytest.mark.parametrize("engine", SIZES)
def test_babies_are_protected_by_their_birth_dates(engine):
    keys = {"coverage": 1.0, "start": "2022-09-15", "end": "2022-10-04"}
    entries = [
        rv.MaternalVaccination(
            efficacy={"Ill": {"infection": 0.5}}, days_before_birth=15, name="rsv", **keys
        ),
        rv.BirthDose(efficacy={"Ill": {"infection": 0.8}}, catch_up="0-5m", name="rsv", **keys),
    ]
    parameters = {"base": "abm-ari", "ageing": True}
    model = rv.CityModel(scenario(engine, 2 * SIZES[engine], parameters=parameters, interventions=entries))
    expected = np.zeros(len(model.population))
    for day in range(50):
        model.step()
        people, classes = model.birthdays
        expected[people[classes == 0]] = 0.8 if 10 <= day < 25 else 0.5 * (25 <= day < 45)
        if day == 10:
            expected[model.aged("0-5m")] = 0.8
    assert protection(model) == pytest.approx(expected) and len(set(expected)) == 3
    assert spent(model, "rsv_doses").sum() == np.count_nonzero(expected)


@pytest.mark.parametrize("day", [9, 365])
def test_saving_covers_every_response_and_threads_change_nothing(town, day, same, tmp_path):
    efficacy, trigger = {"RV": {"infection": 0.5}}, {"measure": "positive_tests", "above": 4, "at_least": 3}
    entries = [
        rv.Testing(symptomatic=0.3, screening=0.01, specificity=0.99, capacity=45, delay=2, at_home=0.5),
        rv.ContactTracing(share=0.3, days=3),
        rv.HouseholdQuarantine(share=0.5, trigger=trigger),
        rv.Treatment(share=0.5, efficacy={"RV": 0.5}, transmission={"RV": 0.3}),
        rv.RemoteWork(share=0.5, trigger=trigger),
        rv.BirthDose(coverage=0.8, efficacy=efficacy, duration=50),
        rv.Vaccination(
            coverage=0.5,
            efficacy=efficacy,
            doses_per_day=3,
            later_doses=[rv.Dose(after=20, efficacy=efficacy)],
        ),
    ]
    setup = town.replace(
        parameters=town.parameters.replace(ageing=True),
        outcomes={"per": "symptomatic", "admission": {"RV": 0.1}, "death": {"RV": 0.02}, "icu": {"RV": 0.5}},
        risk_groups={"frail": {"prevalence": {"65+": 0.2}, "susceptibility": 3, "severity": 2}},
        interventions=entries,
        days=day + 20,
    )
    model = rv.CityModel(setup, threads=1)
    model.run_for(day)
    model.save(tmp_path / "run.npz")
    resumed = rv.resume(tmp_path / "run.npz", threads=3)
    for each in model, resumed:
        each.run_model()
    same(model.results(), resumed.results())
    assert spent(model, "quarantines")[day:].any() and model.recent("admissions", 20)


@pytest.mark.parametrize(
    "entry, message",
    [
        ({"type": "contact_tracing", "share": 0.8}, "nobody is tested"),
        ({"type": "testing"}, "give the daily chance"),
        ({"type": "testing", "symptomatic": 0.5, "viruses": ["Il"]}, "Did you mean 'Ill'"),
        ({"type": "isolation", "share": 0.5, "group": "frail"}, "has no risk groups"),
        ({"type": "treatment", "share": 0.5, "efficacy": {"Ill": 0.5}}, "nobody is admitted"),
        ({"type": "birth_dose", "coverage": 0.5, "efficacy": {"Ill": {}}}, "nobody is born"),
        ({"type": "vaccination", "coverage": 0.5, "efficacy": {"Ill": {}}, "years": 2}, "`start` and `end`"),
        ({"type": "warming", "degrees": 1, "trigger": {"measure": "beds", "above": 1}}, "has no beds"),
        (
            {"type": "warming", "degrees": 1, "trigger": {"measure": "infections", "above": 1}},
            "nobody would know",
        ),
        (
            {"type": "warming", "degrees": 1, "trigger": {"measure": "cases", "above": 1, "below": 2}},
            "Lower it",
        ),
    ],
)
def test_faults_are_named(entry, message):
    with pytest.raises(rv.InputError, match=message):
        scenario(interventions=[entry])
