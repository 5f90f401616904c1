"""The community on each engine, against an expectation that uses none of the product's rules or tables."""

import copy
import math

import numpy as np
import pytest
from scipy import stats

import respvirus as rv
from respvirus.compute.keys import uniforms
from respvirus.engines.agents.engine import MesaEngine
from respvirus.state.people import unpack_counts

BANDS, SURVEY = [5, 40], np.array([[4.0, 1.0, 0.5], [2.0, 6.0, 1.0], [0.2, 3.0, 2.0]])  # not symmetric
IN_DISTRICT, VARIATION, DISPERSION, WEIGHT, MIXING = 0.7, 0.8, 0.5, 0.6, 0.3
LASTING, MATERNAL, MATERNAL_DAYS, OLD = 0.4, 0.9, 200, 0.3
LOADS = (0.25, 2.0)  # the second often takes a contact's chance to 1
ONLY_COMMUNITY = {"contact_weight": {"home": 0, "community": WEIGHT}}


class Flat(rv.Virus):
    incubation, illness, symptomatic, immunity_days, resistance = 1, 6, 0.5, 0, 0

    def shedding(self, day, incubation, illness, symptomatic):
        return 1.0


@pytest.fixture(scope="module")
def prevalent(quiet):
    """A district of families and one mostly of adults, with two viruses that most people have had."""
    households = {
        "district": ["Young", "Old", "Old"],
        "size": [5, 2, 2],
        "children": [3, 0, 1],
        "households": [5, 6, 1],
    }
    matrix = {"ages": ["0-4", "5-39", "40+"], "contacts": SURVEY.tolist()}
    community = {"matrix": matrix, "in_district": IN_DISTRICT, "variation": VARIATION}
    viruses = [
        Flat(
            name="A",
            load=LOADS[0],
            lasting_protection=LASTING,
            relative_susceptibility={"0-39": 1, "40+": OLD},
        ),
        Flat(name="B", load=LOADS[1], dispersion=DISPERSION, maternal_protection=MATERNAL),
    ]
    viruses[1].maternal_days = MATERNAL_DAYS
    city = {"households": households, "community": community}
    model = quiet(viruses, size=3000, attendance={}, city=city, parameters=ONLY_COMMUNITY)
    for _ in range(30):
        model.today.open["community"] = False
        model.today.arrivals.update({"A": 150, "B": 25})
        model.step()
    model.levers.apply(rv.Modifier(mixing=MIXING), np.arange(0, len(model.population), 3))
    model.levers.refresh()
    return model


def capped(force, dispersion):
    """E[min(1, force × infectiousness × (1 − exp(−δ × hours)))]."""
    shares = (np.arange(300) + 0.5) / 300
    factors = -np.expm1(-0.2 * stats.gamma(1.8, scale=1.7).ppf(shares))
    if dispersion:
        factors = np.outer(factors, stats.gamma(dispersion, scale=1 / dispersion).ppf(shares)).ravel()
    values, index = np.unique(force, return_inverse=True)
    return np.array([np.minimum(value * factors, 1).mean() for value in values])[index]


def expected_infections(model):
    """By virus and person."""
    p, people, everyone = model.population, model.people, np.arange(len(model.population))
    band, district = np.digitize(p.age, BANDS), p.district_of(everyone)
    rates = SURVEY / np.bincount(band)
    rates = (rates + rates.T) / 2
    # Who is sociable, who is how many months old and who had what are inputs here.
    levels = model.mixing.sociability
    going = levels[(uniforms(everyone.astype(np.int32), model.mixing.key) * levels.size).astype(int)]
    assert (going.mean(), going.std()) == pytest.approx((1, VARIATION), rel=0.06)
    going *= np.where(everyone % 3 == 0, MIXING, 1)
    months, past = model.state.records["age_class"], unpack_counts(model.state.infections, 2)[:, 0]
    assert set(past) == {0, 1, 2, 3}
    from_the_mother = np.where(p.age < 2, MATERNAL * np.exp(-(months + 0.5) * 365 / 12 / MATERNAL_DAYS), 0)
    taking = [(1 - LASTING) ** past * np.where(p.age < 40, 1, OLD), 1 - from_the_mother]

    cohorts = np.array([np.bincount(p.age[district == d], minlength=120) for d in (0, 1)])[:, p.age]
    nearby = np.where(cohorts > 0, (district == [[0], [1]]) * cohorts.sum(axis=0) / np.maximum(cohorts, 1), 1)
    reach = 1 - IN_DISTRICT + IN_DISTRICT * nearby  # by the source's district, and the target
    hazards = []
    for v, dispersion in enumerate((None, DISPERSION)):
        sources = np.flatnonzero((people.virus == v) & ~people.isolated)
        meetings = going[sources] @ (rates[band[sources]][:, band] * reach[district[sources]]) * going
        hazards.append(meetings * capped(WEIGHT * LOADS[v] * taking[v], dispersion) * ~people.infected)
    total = np.sum(hazards, axis=0)
    return hazards / np.maximum(total, 1e-300) * -np.expm1(-total)


def repeat(model, engine, times):
    """Infections by virus and person, over so many trials of one day."""
    model, rng = copy.deepcopy(model), np.random.default_rng(0)
    day, courses, state = model._describe_today(), model.engine.courses(), copy.deepcopy(model.state)
    runner = MesaEngine(model) if engine == "mesa" else model.engine
    counts = np.zeros((2, len(model.population)))
    for seed in range(times):
        for own, saved in zip(model.state, state, strict=True):
            own[:] = saved
        runner.read_people(courses, model.day)
        if engine == "fast":  # new contacts, and new superspreaders
            runner.daily_seed, runner.rules.viruses["course_key"] = seed, rng.integers(2**63, size=2)
        infections = runner.step(day)[0].infections
        assert (infections["setting"] == model.city.setting_codes.community).all()
        np.add.at(counts, (infections["virus"], infections["person"]), 1)
    return counts


@pytest.mark.parametrize(
    ("engine", "times"), [("fast", 1000), pytest.param("mesa", 100, marks=pytest.mark.slow)]
)
def test_infections_by_virus_district_age_and_protection(prevalent, engine, times):
    expected, observed = times * expected_infections(prevalent), repeat(prevalent, engine, times)
    p, everyone = prevalent.population, np.arange(len(prevalent.population))
    for groups in (
        p.district_of(everyone) * 4 + np.digitize(p.age, [1, *BANDS]),
        prevalent.people.past_infections("A"),
        everyone % 3,
    ):
        for own, theirs in zip(observed, expected, strict=True):
            own, theirs = np.bincount(groups, own), np.bincount(groups, theirs)
            # Superspreaders add to the variance of a count, here by about half.
            assert (np.abs(own - theirs) <= 5 * np.sqrt(theirs) + 0.01 * theirs).all(), (own, theirs)
    assert observed.sum(axis=1) == pytest.approx(
        expected.sum(axis=1), rel=0.015 if engine == "fast" else 0.06
    )


@pytest.mark.parametrize("dispersion", [None, 0.3])
def test_offspring_are_poisson_or_negative_binomial(quiet, step, engine, dispersion):
    virus = Flat(name="X", load=0.05, incubation=1, illness=0, symptomatic=0, dispersion=dispersion)
    city = {"community": {"matrix": {"ages": ["0+"], "contacts": [[80]]}}}
    model = quiet([virus], engine, size=12_000, attendance={}, city=city, parameters=ONLY_COMMUNITY)
    model.infect(np.arange(0, 12_000, 12), "X")
    model.step()
    offspring = np.bincount(step(model)[0]["source"] // 12, minlength=1000)
    mean = offspring.mean()
    assert mean == pytest.approx(0.9, rel=0.2)
    none = (1 + mean / dispersion) ** -dispersion if dispersion else math.exp(-mean)
    assert np.mean(offspring == 0) == pytest.approx(none, abs=0.045)  # 0.66 against 0.41


def test_the_community_is_a_setting_for_interventions_and_results(quiet, engine):
    def infections(*interventions):
        keys = {"attendance": {}, "parameters": ONLY_COMMUNITY, "interventions": interventions}
        model = quiet([Flat(name="X", load=0.04)], engine, size=6000, **keys)
        model.infect(np.arange(0, 6000, 3), "X")
        model.run_for(2)
        return model.results().by_setting().set_index("setting")["infections"]["community"]

    usual = infections()
    assert usual > 50 and infections(rv.Closure(setting="community")) == 0
    assert infections(rv.ReducedTransmission(setting="community", reduction=0.8)) < 0.45 * usual
    with pytest.raises(rv.InputError, match="no community"):
        rv.Scenario(parameters="abm-ari", interventions=[rv.Closure(setting="community")])
