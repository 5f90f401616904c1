"""Years of epidemics from a compartmental model, fast enough to give the trees thousands of seasons.

A simulated system is a few places, or a city's age groups, watched for `YEARS`. It counts one pathogen, or a
syndrome, where the epidemics stand on the other causes of illness. What recurs in a system, such as its
holidays and the size of its epidemics, is drawn once. Its strains are drawn for each season.
"""

import numpy as np
from scipy.special import expit

from calibration.forecasting.surveillance import YEAR, Systems, bump, wander

YEARS, PLACES, STRAINS = 5, 8, 3
STEPS = 2  # in a week, so that a step is about one generation of infections


def compartmental(count: int, rng: np.random.Generator) -> Systems:
    """`count` systems, as the weekly incidence in each of their places."""
    days = (rng.uniform(0, 7, (count, 1)) + 7 / STEPS * np.arange(52 * YEARS * STEPS)).astype("f4")
    syndrome, south = rng.random(count) < 0.5, rng.random(count) < 0.08
    # How far the places differ: a city's ages hardly do, a country's regions more, and countries most.
    apart = np.where(syndrome, rng.uniform(0.1, 1.0, count), rng.uniform(0.3, 1.3, count))[:, None, None]
    holidays = _holidays(days, south, rng)
    epidemics = _epidemics(days, holidays, apart, rng)
    peak = epidemics.reshape(count, PLACES, YEARS, -1).max(axis=3).mean(axis=(1, 2))[:, None, None]
    floor = np.where(syndrome, _log_uniform(rng, 0.15, 2.5, count), _log_uniform(rng, 0.002, 0.06, count))
    others = floor[:, None, None] * _other_causes(days, holidays, apart, syndrome, rng)
    incidence = (epidemics / peak + others).reshape(count, PLACES, -1, STEPS).mean(axis=3)
    return Systems(incidence, days[:, STEPS - 1 :: STEPS] + 7 / STEPS / 2, syndrome, south)


def _holidays(days: np.ndarray, south: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From 0 to about 1: how far schools and work are closed, at New Year and in a system's own breaks."""
    count = len(days)
    closed = ~south[:, None] * bump(days, rng.normal(153, 2, (count, 1)), rng.uniform(4, 7, (count, 1)))
    for usual in 85, 200, 245:  # days from 1 August: autumn, winter and spring
        share = rng.uniform(0, 0.7, (count, 1)) * (rng.random((count, 1)) < 0.6)
        closed += share * bump(days, rng.normal(usual, 9, (count, 1)), 4)
    return closed


def _epidemics(
    days: np.ndarray, holidays: np.ndarray, apart: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Susceptible, infected and recovered shares for each strain. Every summer renews the susceptible."""
    count, steps = days.shape
    each, strains, places = (count, 1, 1), (YEARS + 1, count, STRAINS, 1), (YEARS + 1, count, STRAINS, PLACES)
    # Logarithms of reproduction numbers: the first strain leads, and a later one makes a second wave.
    strength = rng.normal([[0.055], [0.01], [-0.01]], 0.035, strains) + rng.normal(0, 0.02, each)
    strength = strength + apart * rng.normal(0, 0.018, places)
    best_day = rng.normal([[160], [185], [205]], 20, strains) + rng.normal(0, 12, each)
    best_day = best_day + apart * (rng.normal(0, 9, places) + rng.normal(0, 7, (count, 1, PLACES)))
    forcing = rng.uniform(0.1, 0.24, each) * rng.lognormal(0, 0.2, strains)
    imported = 1e-5 * rng.lognormal(0, 0.8, each) * rng.lognormal(0, 0.8, strains)
    imported = imported * np.exp(apart * rng.normal(0, 0.5, places))
    severity = rng.lognormal(0, 0.35, strains) * np.exp(apart * rng.normal(0, 0.15, places))
    drift = rng.uniform(0.01, 0.045, each) * wander((count, 1, steps), 3 * STEPS, rng)
    drift = drift + apart * 0.03 * wander((count, PLACES, steps), 3 * STEPS, rng)
    drift -= rng.uniform(0.08, 0.35, each) * holidays[:, None]
    coupling, speed = _log_uniform(rng, 0.003, 0.05, each) / apart, rng.uniform(0.8, 1.7, each)
    # People differ in their contacts, so that an epidemic slows before many have had it.
    heterogeneity, rivalry = rng.uniform(1, 2.5, each), rng.uniform(0, 0.3, each)

    infected, immune = 5 * imported[0], np.zeros(places[1:])
    incidence = np.zeros((steps, count, PLACES), "f4")
    for step in range(steps):
        day, year = days[:, step, None, None], step // (52 * STEPS)
        season = forcing[year] * np.cos((2 * np.pi / YEAR * (day - best_day[year])).astype("f4"))
        depleted = (1 - rivalry) * immune + rivalry * immune.sum(axis=1, keepdims=True)
        growth = strength[year] + season + drift[:, None, :, step] - heterogeneity * depleted
        mixed = infected + coupling * (infected.mean(axis=2, keepdims=True) - infected)
        new = min(step % (52 * STEPS) / (10 * STEPS), 1)  # the season's strains take over in ten weeks
        infected = mixed * np.exp(speed * growth) + new * imported[year] + (1 - new) * imported[year - 1]
        immune = (immune + infected) * (0.8 if step % (52 * STEPS) >= 46 * STEPS else 0.995)
        incidence[step] = (infected * (new * severity[year] + (1 - new) * severity[year - 1])).sum(axis=1)
    return incidence.transpose(1, 2, 0)


def _other_causes(
    days: np.ndarray, holidays: np.ndarray, apart: np.ndarray, syndrome: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """About 1 in winter. They are low in the summer holidays, and rise when schools open."""
    count, steps = days.shape
    each, places, day = (count, 1, 1), (count, PLACES, 1), days[:, None]
    logs = rng.uniform(0.0, 0.55, each) * (np.cos(2 * np.pi / YEAR * (day - rng.normal(165, 20, each))) - 1)
    school = rng.uniform(0.1, 1.1, each) * rng.uniform(0.3, 1.3, places) * syndrome[:, None, None]
    opening = rng.normal(30, 9, each)
    ending = (day - opening) % YEAR - rng.uniform(235, 300, each)  # days since the winter's viruses faded
    summer = np.maximum(expit(ending / 14), expit((8 - (day - opening) % YEAR) / 4))
    logs = logs + school * (0.3 * bump(day, opening + 25, 14) - summer)
    logs -= 0.5 * school * np.roll(holidays, 1, axis=1)[:, None]
    logs += rng.uniform(0.03, 0.16, each) * wander((count, 1, steps), 10 * STEPS, rng)
    logs += 0.15 * apart * wander((count, PLACES, steps), 10 * STEPS, rng)
    return np.exp(logs + rng.normal(0, 0.4, places))


def _log_uniform(
    rng: np.random.Generator, low: float, high: float, size: int | tuple[int, ...]
) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
