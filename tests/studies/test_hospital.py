"""Severe illness, risk groups and days lost, where the answer is known."""

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.state.causes import CAUSES

SIZES = {"fast": 40_000, "mesa": 2500}
GROUPS = ["0-2", "3-6", "7-14", "15+"]


class Ill(rv.Virus):
    """Whoever is infected on the first day falls ill on the fourth, and infects nobody."""

    incubation, illness, load, symptomatic, immunity_days = 2, 6, 0.0, 1.0, np.inf


class Catching(Ill):
    load, importation_share, resistance = 1.0, 1.0, 0


def cohort(engine, days=40, **keys):
    """A town in which everyone is infected on the first day."""
    city = {"size": SIZES[engine], "previous_season": "none", "start": "2022-09-05"}
    keys = {"city": city, "viruses": [Ill], "parameters": {"base": "abm-ari"}, "days": days} | keys
    model = rv.CityModel(engine=engine, **keys)
    model.infect(np.flatnonzero(model.people.alive), "Ill")
    return model


def finish(model):
    model.run_model()
    return model.results()


def risks(admission=0.3, **keys):
    return {"per": "symptomatic", **{k: {"Ill": v} for k, v in {"admission": admission, **keys}.items()}}


def assert_binomial(count, trials, chance):
    assert abs(count - trials * chance) <= 4 * np.sqrt(trials * chance * (1 - chance))


@pytest.mark.parametrize("engine", SIZES)
def test_bed_days_are_admissions_times_the_mean_stay(engine):
    outcomes = risks(stay={"mean": 4.5, "variance": 4}, icu=0.25, icu_stay=3, death=0.1)
    results = finish(cohort(engine, days=50, outcomes=outcomes))
    total, beds = results.outcomes(()).iloc[0], results.occupancy()
    assert_binomial(total["admissions"], results.agents, 0.3)
    assert_binomial(total["deaths"], results.agents, 0.1)
    assert_binomial(total["icu_admissions"], total["admissions"], 0.25)
    assert beds["icu_beds"].sum() == 3 * total["icu_admissions"] and beds["beds"].iloc[-1] == 0
    stay = (beds["beds"] - beds["icu_beds"]).sum() / total["admissions"]
    assert stay == pytest.approx(4.5, abs=4 * 2.1 / np.sqrt(total["admissions"]))
    expected = results.outcomes((), expected=True).iloc[0, 2:].astype(float) / results.agents
    assert expected.tolist() == pytest.approx([0.3, 0.1, 0.075, 0.3 * (4.5 + 0.25 * 3), 1])


@pytest.mark.parametrize("engine", SIZES)
def test_each_stage_has_its_own_date_and_the_dead_leave(engine):
    outcomes = risks(1.0, death={"0-64": 0, "65+": 1}, icu=1.0, to_admission=4, stay=5, to_icu=1, icu_stay=2)
    model, seen = cohort(engine, days=20, outcomes=outcomes), []
    everyone, elderly = len(model.population), model.aged("65+").size
    for _ in range(20):
        model.step()
        seen.append([model.recent(m) for m in ("admissions", "icu_admissions", "deaths", "beds", "icu_beds")])
    days = [np.flatnonzero(column).tolist() for column in np.transpose(seen)]
    assert days == [[7], [8], [14], list(range(7, 14)), [8, 9]]
    assert np.max(seen, axis=0).tolist() == [everyone, everyone, elderly, everyone, everyone]
    assert model.people.alive.sum() == everyone - elderly and not model.aged("65+").size
    assert model.recent("beds", 4, delay=4) == everyone / 2
    lost = model.results().replicates[0].lost[:, 0, 0].sum(axis=1)
    assert (
        lost[8:12].tolist() == [np.count_nonzero(model.population.setting == 0)] * 4 and not lost[15:].any()
    )


@pytest.mark.parametrize("engine", SIZES)
def test_inpatients_meet_nobody(engine):
    outcomes = {"per": "symptomatic", "admission": {"Catching": 1.0}, "to_admission": {"Catching": 0}}
    outcomes["stay"] = {"Catching": 30}
    parameters = {"base": "abm-ari", "importation": dict.fromkeys(GROUPS, 0.01)}
    model = cohort("mesa", days=1).setup
    model = rv.CityModel(model, engine=engine, viruses=[Catching], parameters=parameters, outcomes=outcomes)
    intervals = []
    for _ in range(15):
        model.step()
        intervals += [i for part in model.events for i in part.infections["interval"].tolist()]
    assert max(intervals) == 3  # the first day of illness, on whose evening they are admitted


@pytest.mark.parametrize("engine", SIZES)
def test_severity_counts_until_admission(engine):
    model = cohort(engine, days=20, outcomes=risks(1.0, to_admission=3))
    model.step()
    model.levers.apply(rv.Modifier(severity=0), model.population.male)
    assert finish(model).outcomes(())["admissions"].item() == np.count_nonzero(~model.population.male)


@pytest.mark.parametrize("engine", SIZES)
def test_risks_go_by_past_infections(engine):
    outcomes = risks(0.5, by_infection=[1, 0.4, 0.1], to_admission=0, stay=0)
    virus = Ill(lasting_protection=0.1, resistance=0)
    model = cohort(engine, viruses=[virus], outcomes=outcomes, city={"size": 500, "previous_season": "none"})
    for _ in range(3):
        model.run_for(10)
        model.infect(np.arange(len(model.population)), "Ill")
    expected = finish(model).replicates[0].expected[3::10, 0].sum(axis=(1, 2)) / len(model.population)
    assert expected == pytest.approx([0.5, 0.2, 0.05, 0.05])


@pytest.mark.parametrize("engine", SIZES)
def test_risk_groups_have_their_prevalence_and_their_risks(engine):
    groups = {"frail": {"prevalence": {"65+": 0.4}, "severity": 3}, "men": {"symptoms": 0.5}}
    model = cohort(engine, outcomes=risks(0.2), risk_groups=groups, days=30)
    frail, elderly = model.risk_groups["Frail"], model.aged("65+")
    assert frail.sum() == frail[elderly].sum()
    assert_binomial(frail.sum(), elderly.size, 0.4)
    model.risk_groups.assign("men", men := model.population.male & ~frail)
    table = finish(model).risk_groups().set_index("risk_group")
    assert table["people"].tolist() == table["infections"].tolist() == [frail.sum(), men.sum()]
    assert_binomial(table["admissions"]["frail"], frail.sum(), 0.6)
    assert_binomial(table["illnesses"]["men"], men.sum(), 0.5)
    assert_binomial(table["admissions"]["men"], men.sum(), 0.1)


def test_a_search_of_their_own_gives_the_few_the_same_risks_as_a_modifier_does():
    """The same people are ten times as susceptible, in a risk group or through a plain modifier."""
    parameters = {"base": "default", "ageing": False, "importation": dict.fromkeys(GROUPS, 1e-3)}
    parameters |= {"duration": 0.1, "contact_weight": dict.fromkeys(["home", "work", "community"], 1)}
    town = cohort("fast").setup.replace(viruses=[Catching(load=0.1)], parameters=parameters, days=4)
    counts = np.zeros((2, 2, 7))
    for arm, replicate in np.ndindex(2, 8):
        model = rv.CityModel(town, replicate=replicate + 1, risk_groups={"few": {"susceptibility": 10}})
        few = np.arange(len(model.population)) % 13 == 0
        model.levers.apply(rv.Modifier(susceptibility=10), few) if arm else model.risk_groups.assign(
            "few", few
        )
        model.infect(np.flatnonzero(~few)[::3], "Catching")
        for _ in range(4):
            model.step()
            for new in (part.infections for part in model.events if model.day > 1):
                np.add.at(counts[arm], (few[new["person"]].astype(int), new["setting"]), 1)
    assert (counts[:, :, [0, 4, 5, 6]] > 100).all()
    assert (abs(counts[0] - counts[1]) <= 4 * np.sqrt(counts.sum(axis=0))).all()


def test_members_and_the_dead_keep_their_places_as_people_age(same, tmp_path):
    parameters = {"base": "abm-ari", "ageing": True}
    groups = {"frail": {"prevalence": {"0-5m": 0.5, "65+": 0.3}, "susceptibility": 2}}
    keys = {
        "parameters": parameters,
        "risk_groups": groups,
        "city": {"size": 20_000, "previous_season": "none"},
    }
    model = cohort("fast", days=400, outcomes=risks(0.2, death=0.2, stay=360), **keys)
    model.run_for(364)
    model.save(tmp_path / "run.npz")
    same(finish(model), finish(rv.resume(tmp_path / "run.npz", model.setup)))
    frail = model.risk_groups["frail"] & model.people.alive
    assert frail.sum() == frail[model.aged("0-5m")].sum() + frail[model.aged("65+")].sum()
    assert_binomial(frail[model.aged("65+")].sum(), model.aged("65+").size, 0.3)
    assert model.people.alive.sum() == pytest.approx(0.8 * 20_000, rel=0.02)


@pytest.mark.parametrize("engine", SIZES)
def test_days_lost_to_orders_and_modifiers_are_those_counted_person_by_person(engine, town):
    model = rv.CityModel(town, engine=engine, city=town.city.replace(size=1500), days=24)
    people, levers, rng = model.population, model.levers, np.random.default_rng(1)
    until = {cause: np.full(len(people), -1) for cause in CAUSES}
    expected, order = np.zeros((5, 2, len(CAUSES))), ["closure", "illness", "care", *CAUSES[3:]]
    handle = levers.apply(rv.Modifier(attendance=0), [])
    for day in range(24):
        for *_, absences in model.events:
            for a in absences:
                own = until["illness" if a["is_case"] else "care"]
                own[a["person"]] = max(own[a["person"]], a["last_day"])
        for cause in CAUSES[3:] if day > 8 else ():
            chosen, days = rng.integers(len(people), size=90), int(rng.integers(1, 8))
            if cause == "other":
                levers.apply(handle, chosen := chosen[until[cause][chosen] < day - 1], days=days)
            else:
                levers.confine(chosen, days, cause)
            until[cause][chosen] = np.maximum(until[cause][chosen], day + days - 1)
        levers.close(np.arange(day % 5, people.groups.size, 5), day % 2)
        until["closure"] = levers.closed_until[people.group]
        due = np.array([*map(model.today.open.get, model.city.settings), False])[people.setting]
        model.step()
        cause = np.select([until[name] >= day for name in order], list(map(CAUSES.index, order)), -1)
        lost = due & (cause >= 0)
        np.add.at(expected, (people.setting[lost], people.teacher[lost].astype(int), cause[lost]), 1)
        for new in (part.infections for part in model.events):
            out = new[(new["source"] >= 0) & (new["setting"] != 4)]
            assert (
                np.maximum(until["isolation"], until["quarantine"])[[out["person"], out["source"]]] < day
            ).all()
    assert model.results().absences()["days"].tolist() == expected[:4].ravel().tolist()
    assert expected[0, 0, 3:].all()


def test_a_share_of_attendance_loses_that_share_of_days():
    model = rv.CityModel(cohort("mesa").setup, engine="fast", days=5)
    workers = model.population.setting == 0
    model.levers.apply(rv.Modifier(attendance=0.7), workers)
    assert finish(model).costs()["work_days_lost"].item() == pytest.approx(5 * 0.3 * workers.sum(), abs=2)


def test_a_comparison_writes_beds_and_averts_expected_deaths(town, tmp_path):
    outcomes = {"per": "symptomatic", "admission": {"RV": 0.1}, "icu": {"RV": 0.3}, "death": {"RV": 1e-6}}
    vaccine = rv.Vaccination(coverage=1.0, efficacy={"RV": {"severe_if_symptomatic": 0.5}})
    baseline = town.replace(outcomes=outcomes, risk_groups={"<b>": {"prevalence": 0.1}})
    comparison = rv.compare(
        baseline, {"interventions": [vaccine]}, replicates=3, workers=1, out=tmp_path / "out"
    )
    assert comparison.averted().set_index("measure")["percent"]["deaths"] == pytest.approx(50, abs=8)
    beds = pd.read_csv(tmp_path / "out/occupancy.csv")
    assert list(beds) == ["scenario", "replicate", "day", "date", "beds", "icu_beds"]
    peaks = beds.groupby(["scenario", "replicate"])["beds"].max().groupby("scenario").mean()
    assert (
        comparison.peak().set_index("measure").loc["beds", ["baseline", "variant"]].tolist() == peaks.tolist()
    )
    assert "Intensive care beds occupied" in (tmp_path / "out/report.html").read_text()
    assert len(pd.read_csv(tmp_path / "out/risk_groups.csv")) == 2 * 3 * 2


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"outcomes": risks(icu_stay=3)}, "icu_stay.Ill: that virus has no `icu`"),
        ({"outcomes": risks(stay={"mean": 3, "sd": 1})}, "unknown key 'sd'"),
        ({"outcomes": risks(stay={"0-4": 3})}, "stay.Ill: age 5 is in no range"),
        ({"outcomes": risks(by_infection=[1, 0.5])}, "lasting_protection"),
        ({"risk_groups": {"frail": {"severity": {"Il": 2}}}}, "frail: severity: unknown virus"),
        ({"risk_groups": {"frail": {"prevalence": 10}}}, "frail: prevalence"),
        ({"risk_groups": [{"prevalence": 0.1}]}, "write a table for each"),
    ],
)
def test_faults_are_named(keys, message):
    with pytest.raises(rv.InputError, match=message):
        cohort("fast", **keys)
