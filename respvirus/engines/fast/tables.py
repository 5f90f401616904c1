"""The plain-Python rules of the viruses and the city, tabulated for the kernels."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from respvirus.city import City
from respvirus.city.immunoglobulin import LEVELS
from respvirus.compute.keys import name_key
from respvirus.config.ages import AGE_CLASSES, CLASSES, FIRST_CLASS, MONTHLY, at_age
from respvirus.config.definitions import blaming, checked
from respvirus.config.distributions import gamma_levels
from respvirus.io import InputError
from respvirus.state.immunity import immunity_key, is_steady
from respvirus.state.people import MOST_COUNTED
from respvirus.viruses import Virus
from respvirus.viruses.base import SPREADING_LEVELS
from respvirus.viruses.catalogue import protectors_of
from respvirus.viruses.checks import TAIL
from respvirus.viruses.periods import Periods, PeriodTabulator

WANING_STEPS = 2048
HOURS_STEPS = 2048
NO_CURVE = 0  # a shedding curve is tabulated when its course is first drawn

OF_VIRUS = np.dtype(
    [
        ("course_key", np.uint64),
        ("immunity_key", np.uint64),
        ("resistance", np.int32),  # a distribution in Periods
        ("immunity", np.int32),
        ("longest_immunity", np.int32),
        ("protectors", np.int32),  # viruses that protect against this one, itself among them
        ("is_steady", np.int64),  # its immunity: see state/immunity.py
        ("lasting", np.float64, MOST_COUNTED + 1),  # by past infections
    ]
)
AT_AGE = np.dtype(
    [
        ("load", np.float64),
        ("age_factor", np.float64),
        ("maternal", np.float64),
        ("symptomatic", np.float64),
        ("incubation", np.int32),
        ("illness", np.int32),
    ]
)
PROTECTOR = np.dtype([("virus", np.int64), ("strength", np.float64)])


class Rules(NamedTuple):
    """The viruses' and the city's rules, as tables that the kernels read."""

    viruses: np.ndarray
    by_age: np.ndarray  # by virus and age
    susceptibility: np.ndarray  # by virus and level of ig
    ceiling: np.ndarray  # the highest susceptibility at that level or above, at any age
    age_shares: np.ndarray  # by virus and age class: the age factor, as a share of its highest
    from_age: np.ndarray  # by virus and whole years: the highest of those at that age or above
    spreading: np.ndarray  # equally likely factors on an infection's load, by virus; none if unused
    waning: np.ndarray  # by virus and share of the immunity period
    protectors: np.ndarray
    courses: np.ndarray  # day 0's index in `shedding`, by virus, symptoms, incubation and illness
    longest: np.ndarray  # the incubation and the illness that they have room for, by virus
    shedding: np.ndarray  # the curves of the courses drawn so far, end to end
    isolation: np.ndarray  # by age and day of illness
    periods: Periods


def tabulate(viruses: Sequence[Virus], city: City, seed: int, carriers: np.ndarray) -> Rules:
    """The tables also have room for the courses of `carriers`, whatever rules those were drawn under."""
    periods = PeriodTabulator()
    of_virus, by_age = np.zeros(len(viruses), OF_VIRUS), np.zeros((len(viruses), CLASSES), AT_AGE)
    protectors = np.zeros((len(viruses), len(viruses)), PROTECTOR)
    ages = AGE_CLASSES
    for v, virus in enumerate(viruses):
        by_age[v]["load"] = [virus.viral_load(age) for age in ages]
        by_age[v]["age_factor"] = [virus.age_factor(age) for age in ages]
        by_age[v]["maternal"] = [virus.maternal_factor(c) if c < MONTHLY else 1 for c in range(CLASSES)]
        by_age[v]["symptomatic"] = [virus.symptom_chance(age) for age in ages]
        by_age[v]["incubation"] = [periods.add(virus.incubation_period(age), rounded=True) for age in ages]
        by_age[v]["illness"] = [periods.add(virus.illness_period(age), rounded=True) for age in ages]
        protecting = protectors_of(virus, viruses)
        protectors[v, : len(protecting)] = protecting
        immunity = periods.add(virus.immunity_period(), rounded=False)
        of_virus[v] = (
            name_key(seed, "course", virus.name),
            immunity_key(seed, virus),
            periods.add(virus.resistance_period(), rounded=False),
            immunity,
            periods.longest(np.array(immunity)),
            len(protecting),
            is_steady(virus),
            list(map(virus.lasting_factor, range(MOST_COUNTED + 1))),
        )

    spreading = np.array(
        [np.resize(gamma_levels(v.dispersion, SPREADING_LEVELS), SPREADING_LEVELS) for v in viruses]
    )
    levels, elapsed = (np.linspace(0, 1, points).tolist() for points in (LEVELS, WANING_STEPS + 1))
    susceptibility = np.array(
        [[virus.susceptibility_factor(ig) for ig in levels] for virus in viruses], float
    )
    highest = by_age["age_factor"].max(axis=1, keepdims=True, initial=1e-300)
    age_shares = by_age["age_factor"] / highest
    waning = np.array([[virus.immunity_factor(x) for x in [*elapsed, 1.0]] for virus in viruses], float)

    longest = [
        [max(periods.longest(by_age[v][name]), carriers[name].max(initial=0)) for v in range(len(viruses))]
        for name in ("incubation", "illness")
    ]
    chances = [at_age(city.isolation, age) for age in ages]
    isolation = np.array([np.pad(row, (0, max(map(len, chances)) - len(row))) for row in chances], float)
    return Rules(
        of_virus,
        by_age,
        susceptibility,
        _highest_from(susceptibility) * highest,
        age_shares,
        _highest_from(age_shares).take(FIRST_CLASS[:-1], axis=1),
        spreading if (spreading != 1).any() else np.zeros((0, SPREADING_LEVELS)),
        waning,
        protectors,
        np.zeros((len(viruses), 2, *np.max(longest, axis=1).astype(int) + 1), np.int32),  # all NO_CURVE
        np.array(longest, np.int64),
        np.zeros(NO_CURVE + 2, np.float32),  # so that no curve's day 0 is at NO_CURVE
        isolation,
        periods.finish(),
    )


def _highest_from(rows: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(rows[:, ::-1], axis=1)[:, ::-1]


def with_curves(viruses: Sequence[Virus], rules: Rules, courses: tuple[np.ndarray, ...]) -> Rules:
    """The rules with a shedding curve for each of `courses`, which index `rules.courses`.

    Periods of 1,000 days allow two million courses, whose curves would take 8 GB, so only those that occur
    get one.
    """
    lacking = np.ravel_multi_index(courses, rules.courses.shape)[rules.courses[courses] == NO_CURVE]
    curves, size = [rules.shedding], rules.shedding.size
    new = np.unravel_index(np.unique(lacking), rules.courses.shape)
    starts = []
    for v, symptomatic, incubation, illness in np.transpose(new).tolist():
        is_usual = getattr(viruses[v].shedding, "__func__", None) is Virus.shedding
        curve = _usual_curve if is_usual else partial(_curve, viruses[v])
        curves.append(curve(incubation, illness, symptomatic > 0))
        starts.append(size - 1)  # a course starts on its day 1
        size += incubation + illness
    if size >= 2**31 - 2**16:
        raise InputError("the periods of incubation and illness vary too widely. Give them a `high` end.")
    rules.courses[new] = starts
    return rules._replace(shedding=np.concatenate(curves, dtype=np.float32)) if starts else rules


def _curve(virus: Virus, incubation: int, illness: int, symptomatic: bool) -> np.ndarray:
    days = range(1, incubation + illness + 1)
    with blaming(
        getattr(virus, "name", ""), f"shedding() with incubation {incubation} and illness {illness}"
    ):
        return np.array([checked(virus.shedding(day, incubation, illness, symptomatic)) for day in days])


_usual_curve = lru_cache(4096)(partial(_curve, Virus()))  # the rule that most viruses keep reads no constant


class Hours(NamedTuple):
    """By kind of contact: at home (by where either goes, or nowhere), group, lecture and community.

    With X = 1 − exp(−δ × hours) and A the other factors' product, a contact transmits with chance
    E[min(1, A X)] = A × E[min(1 / A, X)], so the hours need never be drawn.
    """

    capped_mean: np.ndarray  # E[min(s, X)], for s from 0 to `largest`
    largest: np.ndarray
    meeting: np.ndarray  # the chance that the two meet at all
    mean: np.ndarray  # meeting × E[X]


def tabulate_hours(city: City, duration: float) -> Hours:
    """The effect of each kind of contact's length, given the `duration` parameter δ per hour."""
    settings = city.settings.values()
    kinds = [
        *((setting.hours_at_home, 1.0) for setting in settings),
        (city.hours_at_home, 1.0),
        *((setting.hours, 1.0) for setting in settings),
        *((s.lectures.hours, s.lectures.chance) if s.lectures else (s.hours, 0.0) for s in settings),
        (city.community.hours, 1.0),
    ]
    capped_mean, largest = np.zeros((len(kinds), HOURS_STEPS + 2)), np.zeros(len(kinds))
    for kind, (hours, _) in enumerate(kinds if duration else []):
        # E[min(s, X)] is the integral of P(X > x) up to s, here by the midpoint rule.
        largest[kind] = -np.expm1(-duration * hours.ppf(1 - TAIL))
        step = largest[kind] / HOURS_STEPS
        beyond = 1 - hours.cdf(-np.log1p(-step * (np.arange(HOURS_STEPS) + 0.5)) / duration)
        capped_mean[kind, 1:] = step * np.cumsum(np.append(beyond, 0))
    meeting = np.array([chance for _, chance in kinds])
    return Hours(capped_mean, largest, meeting, meeting * capped_mean[:, -1])
