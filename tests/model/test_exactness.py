"""One day from a state of high prevalence, on each engine, against the exact expectation.

The expectation is worked out here from the model's description, with none of the product's rules or tables.
"""

import copy
import itertools

import numpy as np
import pytest
from scipy import stats

import respvirus as rv
from respvirus.engines.agents.engine import MesaEngine
from respvirus.state.immunity import ImmunityDates

WORK, SCHOOL, KINDERGARTEN, COLLEGE, HOME = range(5)
DURATION, SCALED_TEMPERATURE = 0.2, 7.2 / 26.6
SHARES = (np.arange(500) + 0.5) / 500
AT_HOME = [(4.5, 1.5), (5.8, 2.0), (6.5, 2.2), (9, 3), (12, 4)]
ELSEWHERE = [(1.81, 1.7), (1.78, 1.95), (2.5, 1.6), (2.0, 1.07), (1.2, 1.07)]  # the last is a lecture
# β, γ, r, and the load at ages 0-2, 3-15 and 16+
CONSTANTS = {"FluA": (2.0, -0.6, 60.0, (3.53, 2.63, 1.8)), "RSV": (4.0, -0.2, 40.0, (6.0, 4.5, 3.0))}
CROSS_PROTECTION = 0.6  # of FluA against RSV
# The fast engine bounds chances by the ages present, so one virus favours the young and one the old.
BY_AGE = ({"0-9": 1.5, "10+": 0.6}, {"0-9": 0.6, "10+": 1.2})


def normal(mean, sd, low, high):
    return stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)


def chance(force, hours):
    """E[min(1, force × (1 − exp(−δ × hours)))]."""
    grid = np.concatenate([[0], np.geomspace(1e-3, 1e4, 2000)])
    means = np.minimum(np.outer(grid, -np.expm1(-DURATION * hours.ppf(SHARES))), 1).mean(axis=1)
    return np.interp(force, grid, means)


def expected_infections(model, open_settings, levers):
    p, day, engine = model.population, model.day, model.engine
    carriers, everyone = engine.courses(), np.arange(len(p))
    d, incubation, illness = day - carriers["infected_on"], carriers["incubation"], carriers["illness"]
    person, ill, isolated = carriers["person"], carriers["symptomatic"] > 0, carriers["isolated"] > 0
    beta, gamma, _, loads = (np.array(column) for column in zip(*CONSTANTS.values(), strict=True))

    load = loads[carriers["virus"], np.digitize(p.age[person], [3, 16])]
    rising = np.where(incubation == 1, load / 24, load / 12 * (d - 1) / np.maximum(incubation - 1, 1))
    falling = load / 6 * (incubation + illness - d) / (illness - 1) * np.where(ill, 1, 0.5)
    shedding = np.where(d <= incubation, rising, falling) * levers["infectiousness"][person]

    k = day - model.state.immunity.astype(float) + 1
    length = np.transpose(  # each one's own; tests/model/test_courses.py checks their distribution
        [
            ImmunityDates(virus, model.seed).ends(everyone, dates) - dates
            for virus, dates in zip(model.viruses.values(), model.state.immunity.T, strict=True)
        ]
    )
    immunity = np.where(k <= length, (k - 1) / (length - 1), 1)
    immunity[:, 1] *= 1 - CROSS_PROTECTION * (1 - immunity[:, 0])
    taking = 2 / (1 + np.exp(beta * p.ig[:, None] / 255)) * immunity * (1 + gamma * SCALED_TEMPERATURE)
    taking *= np.transpose([np.where(p.age < 10, *own.values()) for own in BY_AGE])
    taking *= (model.state.records["free_on"] <= day)[:, None] * levers["susceptibility"][:, None]

    first = everyone - p.links["position"]
    adult_at_home = np.bincount(first, (p.age >= 18) & (p.setting == HOME))[first] > 0
    cared_for = ill & (d >= incubation + 2) & (isolated | (p.setting[person] == HOME))
    cared_for &= (p.age[person] < 12) & ~adult_at_home[person]
    goes = np.isin(p.setting, open_settings) * levers["attendance"] * ~np.isin(p.group, levers["closed"])
    goes[person[isolated]] = goes[first[person[cared_for]]] = 0
    stays = np.where((p.setting == COLLEGE) & ~p.teacher, 1 - 0.33, 1)

    pairs = [(c, t, HOME) for c, s in enumerate(person) for t in p.household_of(s) if t != s]
    pairs += [(c, t, p.setting[s]) for c, s in enumerate(person) for t in p.contacts_of(s).tolist()]
    c, target, place = np.array(pairs).T
    source = person[c]
    force = shedding[c] * taking[target, carriers["virus"][c]] * model.viruses["FluA"].transmissibility
    force *= levers["transmission"][place]
    rows = np.arange(force.size)
    at_home = np.array([chance(force, normal(*hours, 0, 24)) for hours in AT_HOME])
    elsewhere = np.array([chance(force, stats.gamma(shape, scale=scale)) for shape, scale in ELSEWHERE])
    lecture = p.group[source] != p.group[target]
    away = np.where(lecture, 0.25 * elsewhere[4], elsewhere[place, rows]) * goes[source] * stays[source]

    expected = np.zeros(5)
    for weight, where, attends in [
        (1 - goes, HOME, 0),
        (goes * (1 - stays), p.setting[target], 0),
        (goes * stays, p.setting[target], 1),
    ]:  # the target's own day is the same for all its contacts
        home = goes[source] * at_home[np.minimum(where, p.setting[source]), rows]
        home += (1 - goes[source]) * at_home[where, rows]
        each = np.where(place == HOME, home, away * attends)
        # An exposure takes hold with chance E[1 / (1 + others)] = ∫ Π(1 − p t) dt over the others.
        nodes, weights = np.polynomial.legendre.leggauss(16)
        for t, w in zip((nodes + 1) / 2, weights / 2, strict=True):
            spared = np.log1p(-each * t)
            others = np.exp(np.bincount(target, spared, len(p))[target] - spared)
            expected += np.bincount(place, w * weight[target] * each * others, 5)
    return expected


def prevalent(quiet, days, transmissibility, use_levers):
    """Two viruses, carried by a fifth of a young city, with every setting well attended."""
    viruses = [
        cls(susceptibility=b, temperature=g, immunity_days=r, transmissibility=0.1)
        for cls, (b, g, r, _) in zip((rv.FluA, rv.RSV), CONSTANTS.values(), strict=True)
    ]
    for virus, factors in zip(viruses, BY_AGE, strict=True):
        virus.relative_susceptibility = factors
    viruses[0].protects_against = {"RSV": CROSS_PROTECTION}
    model = quiet(
        viruses,
        size=9000,
        homes=(4, 2),
        attendance={
            "kindergarten": {"1-7": 0.9},
            "school": {"8-14": 1},
            "college": {"15-36": 0.9},
            "work": {"37+": 0.9},
        },
        city={"start": "2022-09-05"},
    )
    for _ in range(days):
        model.today.arrivals.update({"FluA": 200, "RSV": 130})
        model.step()
    for virus in model.viruses.values():
        virus.transmissibility = transmissibility
    model.engine.update_rules()

    rng, n = np.random.default_rng(1), len(model.population)
    levers = {"susceptibility": np.ones(n), "infectiousness": np.ones(n), "attendance": np.ones(n)}
    levers |= {"closed": [], "transmission": np.ones(5)}
    if use_levers:
        for effect, value in (
            ("susceptibility", 0.3),
            ("susceptibility", 1.8),
            ("infectiousness", 2.0),
            ("attendance", 0.5),
        ):
            people = rng.random(n) < 0.4
            model.levers.apply(rv.Modifier(**{effect: value}), people)
            levers[effect][people] *= value
        levers["closed"] = np.arange(0, model.population.groups.size, 5)
        levers["transmission"] = np.array([1, 0.7, 0.6, 1.5, 0.1])  # which also evens out the counts
        model.levers.close(levers["closed"], 3)
    model.levers.refresh()
    model.today.transmission.update(zip(model.today.transmission, levers["transmission"], strict=True))
    return model, levers


def repeat_fast(model, day):
    engine = model.engine
    state = engine.people.records.copy(), engine.people.immunity.copy(), engine.blocks[0].carriers.copy()
    block = engine.blocks[0]
    for seed in itertools.count():
        engine.daily_seed = seed
        yield engine.step(day)
        engine.people.records[:], engine.people.immunity[:], block.room[: state[2].size] = state
        block.count = state[2].size


def repeat_mesa(model, day):
    courses = model.engine.courses()
    engine = MesaEngine(model)
    engine.read_people(courses, model.day)
    state = [(p, dict(vars(p))) for p in engine.people]
    while True:
        for person, attributes in state:
            vars(person).update(attributes, exposures=[], immunities=dict(attributes["immunities"]))
            person.course = attributes["course"] and copy.copy(attributes["course"])
        yield engine.step(day)


@pytest.mark.parametrize(
    ("engine", "days", "transmissibility", "use_levers", "enough"),
    [
        ("fast", 37, 1, False, 100_000),
        ("fast", 40, 1, False, 100_000),  # a Saturday
        ("fast", 37, 2, True, 100_000),
        ("fast", 37, 12, True, 100_000),  # many chances reach 1
        pytest.param("mesa", 37, 12, True, 20_000, marks=pytest.mark.slow),
        pytest.param("mesa", 37, 2, True, 20_000, marks=pytest.mark.slow),
    ],
)
def test_infections_by_setting(quiet, engine, days, transmissibility, use_levers, enough):
    model, levers = prevalent(quiet, days, transmissibility, use_levers)
    saturday = model.today.date.weekday() == 5
    expected = expected_infections(model, [SCHOOL, COLLEGE] if saturday else range(4), levers)
    assert sum(model.carrying().values()) > 0.1 * len(model.population)
    assert np.count_nonzero(expected) == (3 if saturday else 5)

    days = (repeat_fast if engine == "fast" else repeat_mesa)(model, model._describe_today())
    repeats = int(enough / expected[expected > 0].min())
    observed = sum(np.bincount(next(days)[0].infections["setting"], minlength=5) for _ in range(repeats))
    # About three standard errors or more, and as far again from a bias of 4%.
    assert observed == pytest.approx(repeats * expected, rel=0.02 if engine == "mesa" else 0.012)


def test_a_bias_of_4_percent_would_show(quiet):
    model, levers = prevalent(quiet, 37, 2, True)
    expected = expected_infections(model, range(4), levers)
    day = model._describe_today()
    days = repeat_fast(model, day._replace(force=1.04 * day.force))
    repeats = int(20_000 / expected.min())
    observed = sum(np.bincount(next(days)[0].infections["setting"], minlength=5) for _ in range(repeats))
    assert (observed > 1.02 * repeats * expected).sum() >= 4
