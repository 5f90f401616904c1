"""Vaccines and severe outcomes where the answer is known: a constant daily risk, and no contagion."""

import numpy as np
import pytest

import respvirus as rv

RISK, DAYS, ILL = 0.04, 30, 0.5
AT_ONCE = {"to_admission": {"Background": 0}, "stay": {"Background": 0}}
SIZES = {"fast": 60_000, "mesa": 3000}


class Background(rv.Virus):
    incubation, illness, load, symptomatic = 1, 2, 0.0, ILL
    immunity_days, importation_share = np.inf, 1.0


def exposed(engine="fast", **changes):
    return rv.Scenario(
        city={"size": SIZES[engine], "previous_season": "none", "summer_importation": 1},
        viruses=[Background],
        parameters={"base": "abm-ari", "importation": dict.fromkeys(["0-2", "3-6", "7-14", "15+"], RISK)},
        days=DAYS,
        engine=engine,
    ).replace(**changes)


def vaccine(coverage=1.0, efficacy=None, **settings):
    return rv.Vaccination(
        coverage=coverage, efficacy={"Background": efficacy or {"infection": 0.6}}, **settings
    )


def assert_binomial(count, trials, chance):
    assert abs(count - trials * chance) <= 4 * np.sqrt(trials * chance * (1 - chance))


def attack_rate(mode, protection):
    """Given the efficacy on each day."""
    if mode == "leaky":
        return 1 - np.prod(1 - RISK * (1 - protection))
    own = np.linspace(0, 1, 10_001)[:, None]  # immune on the days on which the efficacy is above it
    return 1 - np.mean((1 - RISK) ** (own >= protection).sum(axis=1))


@pytest.mark.parametrize("engine", SIZES)
@pytest.mark.parametrize(
    "mode, expected",
    [("leaky", 1 - (1 - 0.4 * RISK) ** DAYS), ("all_or_nothing", 0.4 * (1 - (1 - RISK) ** DAYS))],
)
def test_each_kind_of_vaccine_gives_its_attack_rate(engine, mode, expected):
    results = rv.run(exposed(engine, interventions=[vaccine(mode=mode)]))
    assert_binomial(results.totals()["infections"].item(), results.agents, expected)


@pytest.mark.parametrize("mode", ["leaky", "all_or_nothing"])
def test_protection_begins_after_its_delay_wanes_and_outlasts_the_campaign(mode):
    entry = vaccine(
        0.5, {"infection": 0.9}, mode=mode, delay=3, half_life=12, start="2022-08-03", end="2022-08-06"
    )
    results = rv.run(exposed(interventions=[entry]))
    since = [np.arange(DAYS) - dose - 3 for dose in range(2, 6)]
    vaccinated = np.mean([attack_rate(mode, 0.9 * 0.5 ** (days / 12) * (days >= 0)) for days in since])
    expected = (vaccinated + attack_rate(mode, np.zeros(DAYS))) / 2
    assert_binomial(results.totals()["infections"].item(), results.agents, expected)


@pytest.mark.parametrize("engine", SIZES)
@pytest.mark.parametrize("mode", ["leaky", "all_or_nothing"])
def test_the_three_efficacies_are_separate(engine, mode):
    entry = vaccine(efficacy={"symptoms_if_infected": 0.4, "severe_if_symptomatic": 0.7}, mode=mode)
    outcomes = {"per": "symptomatic", "admission": {"Background": 0.8}, **AT_ONCE}
    model, ill = rv.CityModel(exposed(engine, interventions=[entry], outcomes=outcomes)), 0
    for _ in range(DAYS):
        model.step()
        ill += sum(int(part.infections["symptomatic"].sum()) for part in model.events)
    infections = model.recent("infections", DAYS)
    model.parameters = model.parameters.replace(importation=dict.fromkeys(model.city.parameter_age_groups, 0))
    model.run_for(2)  # until the last are admitted
    assert_binomial(infections, len(model.population), 1 - (1 - RISK) ** DAYS)
    assert_binomial(ill, infections, ILL * 0.6)
    assert_binomial(model.recent("admissions", DAYS + 2), ill, 0.8 * 0.3)


def test_a_vaccine_protects_only_its_ages_and_viruses():
    entry = vaccine({"15+": 1.0}, {"infection": 1.0})
    results = rv.run(exposed(viruses=[Background, Background(name="Other")], interventions=[entry]))
    none = results.totals(["age_group", "virus"]).query("infections == 0")
    assert none[["age_group", "virus"]].to_numpy().tolist() == [["15+", "Background"]]


def test_doses_follow_coverage_and_roll_out_in_the_citys_people():
    def doses(**settings):
        results = rv.run(
            exposed(agents=20_000, interventions=[vaccine({"7-14": 0.5, "15+": 0.2}, **settings)])
        )
        people = results.people().set_index("age_group")["people"]
        daily = results.replicates[0].spent[:, 0] * results.people_per_agent
        assert results.costs()["doses"].item() == pytest.approx(daily.sum())
        return daily, 0.5 * people["7-14"] + 0.2 * people["15+"]

    daily, wanted = doses(start="2022-08-05", end="2022-08-14")
    assert daily == pytest.approx([0] * 4 + [wanted / 10] * 10 + [0] * 16, abs=7)
    assert daily.sum() == pytest.approx(wanted, abs=7)
    daily, _ = doses(doses_per_day=1000)
    assert daily == pytest.approx(np.clip(wanted - 1000 * np.arange(DAYS), 0, 1000), abs=13)
    daily, _ = doses(doses_per_day=1000, end="2022-08-03")
    assert daily.sum() == pytest.approx(3000, abs=7)


def test_higher_coverage_adds_people_and_two_roll_outs_keep_profiles_few():
    def vaccinated(*entries):
        model = rv.CityModel(exposed(interventions=entries))
        model.run_for(DAYS)
        return model.levers.profile > 0, len(model.levers.factors)

    (few, _), (many, _) = vaccinated(vaccine(0.2)), vaccinated(vaccine(0.4))
    assert many[few].all() and many.sum() > few.sum()
    _, profiles = vaccinated(*(vaccine(c, half_life=50, end="2022-08-30") for c in (0.5, 0.7)))
    assert profiles < 5 * DAYS


@pytest.mark.parametrize("per, share", [("infection", 1.0), ("symptomatic", ILL)])
def test_severe_outcomes_follow_their_risks_in_their_own_age_bands(per, share):
    outcomes = {
        "per": per,
        "admission": {"background": {"0-14": 0.1, "15-64": 0.02, "65+": 0.4}},
        "death": {"Background": {"0-64": 0.0, "65+": 0.1}},
        **AT_ONCE,
    }
    city = exposed().city.replace(age_groups=["0-14", "15-64", "65+"])
    results = rv.run(exposed(city=city, outcomes=outcomes))
    severe = results.outcomes("age_group")
    infections = (
        results.daily("age_group").query(f"day <= {DAYS - 2}").groupby("age_group")["infections"].sum()
    )
    assert severe["age_group"].tolist() == ["0-14", "15-64", "65+"]
    for measure, risks in ("admissions", (0.1, 0.02, 0.4)), ("deaths", (0, 0, 0.1)):
        for count, trials, risk in zip(severe[measure], infections, risks, strict=True):
            assert_binomial(count, trials, risk * share)
    weekly = results.outcomes(weekly=True)
    assert len(weekly) == 4 * 3 and (weekly["deaths"] <= weekly["admissions"]).all()


@pytest.mark.parametrize(
    "outcomes, message",
    [
        ({"death": {"Background": 0.1}}, "say what the risks are of"),
        ({"per": "infection"}, "give risks"),
        ({"per": "infection", "death": {"Background": {"65+": 0.1}}}, "age 0 is in no range"),
        ({"per": "infection", "death": {"Background": 0.6}}, "only 0.5 of infections have symptoms"),
        ({"per": "infection", "death": {"Backgrond": 0.1}}, "Did you mean 'Background'"),
    ],
)
def test_unclear_risks_are_refused(outcomes, message):
    with pytest.raises(rv.InputError, match=message):
        exposed(outcomes=outcomes)
