"""What surveillance makes of simulated incidence: small counts, holidays, drift, revisions and gaps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

YEAR = 365.25


class Systems(NamedTuple):
    """Simulated surveillance systems, each a few series that are watched together for some years."""

    incidence: np.ndarray  # by system, series and week, in any unit
    days: np.ndarray  # by system and week: the week's last day, counted from the start of a season
    syndrome: np.ndarray  # whether each counts illness of all causes, and not one pathogen
    south: np.ndarray  # whether its seasons start on 1 February, and not on 1 August


type Simulator = Callable[[int, np.random.Generator], Systems]  # gives so many systems


def reported(systems: Systems, rng: np.random.Generator) -> np.ndarray:
    """Weekly counts by system, series and week, for systems of every size."""
    count, series, _ = systems.incidence.shape
    syndrome, each = systems.syndrome[:, None, None], (count, 1, 1)
    mean = np.exp(np.where(syndrome, rng.uniform(3, 11, each), rng.uniform(1.5, 6.5, each)))
    mean = mean * rng.lognormal(0, 0.9, (count, series, 1))
    expected = mean * systems.incidence / systems.incidence.mean(axis=2, keepdims=True)
    return counted(expected * np.exp(_holidays(systems, rng)), rng)


def counted(expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Overdispersed counts, whose reporting drifts. `expected` is by system, series and week."""
    count, series, weeks = expected.shape
    each, shared = (count, 1, 1), (count, 1, weeks)
    noise = rng.lognormal(np.log(0.045), 0.6, each) * rng.lognormal(0, 0.35, (count, series, 1))
    errors = rng.standard_normal(expected.shape, "f4") * np.where(rng.random(expected.shape) < 0.02, 4, 1)
    logs = noise * (errors + 1.3 * wander(expected.shape, 3, rng))
    logs += rng.uniform(0.005, 0.05, each) * rng.standard_normal(shared)
    logs += rng.uniform(0, 0.25, each) * wander(shared, 100, rng)
    # People come in clusters, such as families and care homes.
    cluster = rng.uniform(1, 2.2, each)
    return rng.poisson(rng.gamma(expected * np.exp(logs) / (cluster - 0.99), cluster - 0.99)).astype("f4")


def _holidays(systems: Systems, rng: np.random.Generator) -> np.ndarray:
    """Logarithms of factors that recur every year.

    Over New Year, practices that close see fewer people. Hospitals and emergency rooms see more, as families
    meet across generations. A system also has a few odd weeks of its own.
    """
    count, series, weeks = systems.incidence.shape
    each, middles = (count, 1, 1), systems.days[:, None] - 3
    closes = rng.random(each) < np.where(systems.syndrome, 0.65, 0.05)[:, None, None]
    size = np.where(closes, -rng.uniform(0.1, 0.8, each), rng.uniform(0.05, 0.5, each))
    size = (
        size * rng.lognormal(0, 0.25, (count, series, 1)) * np.exp(0.3 * wander((count, 1, weeks), 20, rng))
    )
    logs = (
        ~systems.south[:, None, None]
        * size
        * bump(middles, rng.normal(151, 2.5, each), rng.uniform(4, 7, each))
    )
    for _ in range(4):
        odd = rng.normal(-0.03, 0.08, each) * np.where(systems.syndrome, 1, 0.3)[:, None, None]
        logs += odd * bump(middles, rng.uniform(0, YEAR, each), rng.uniform(3, 8, each))
    return logs


def bump(days: np.ndarray, middle: np.ndarray | float, width: np.ndarray | float) -> np.ndarray:
    """A bell of height 1 round the same day of every year. `width` is its standard deviation in days."""
    return np.exp(-0.5 * (((days - middle + YEAR / 2) % YEAR - YEAR / 2) / width).astype("f4") ** 2)


def wander(shape: tuple[int, ...], memory: float, rng: np.random.Generator) -> np.ndarray:
    """Standard normal values that change slowly along the last axis, over about `memory` steps."""
    values, kept = rng.standard_normal((shape[-1], *shape[:-1]), "f4"), float(np.exp(-1 / memory))
    for step in range(1, len(values)):
        values[step] = kept * values[step - 1] + (1 - kept**2) ** 0.5 * values[step]
    return np.moveaxis(values, 0, -1)
