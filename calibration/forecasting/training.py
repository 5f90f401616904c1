"""Training on simulated seasons. The general forecaster sees no real season, and is kept in the cache."""

import functools
import hashlib
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from calibration.forecasting.compartments import compartmental
from calibration.forecasting.features import WINDOW, Origins, Panel
from calibration.forecasting.forecaster import NEAR, Courses, Forecaster
from calibration.forecasting.surveillance import YEAR, Simulator, reported
from calibration.forecasting.trees import DEEP, SHALLOW, Examples, Trees
from respvirus.compute import cache
from respvirus.compute.fingerprint import code_digest
from respvirus.io.progress import progress

_log = logging.getLogger("respvirus.calibration")


class Effort(NamedTuple):
    """Of training."""

    systems: int = 6400  # of several seasons each
    rounds: int = 264  # of the near centre's trees; the others have shares of it


EFFORT = Effort()
BATCH = 400  # systems in memory at a time
SCENARIO_ROUNDS = 66
ORIGINS = 30  # in each system
_NEAR_STEPS = np.array([1, 2, 3, 4] * 3 + [NEAR])
_FAR_STEPS = np.rint(np.geomspace(NEAR + 1, WINDOW, 200)).astype(int)


@functools.cache
def general() -> Forecaster:
    """The forecaster for any series. The first call trains it, which takes under a minute."""

    def trained() -> dict[str, np.ndarray]:
        _log.info("Training the forecaster on simulated seasons. Later forecasts reuse it.")
        forecaster = train(compartmental, EFFORT)
        trees = {"near": forecaster.near.as_bytes(), "far": forecaster.far.as_bytes()}
        return trees | forecaster.courses._asdict()

    made_by = code_digest(__name__), lightgbm.__version__, np.__version__, EFFORT
    key = "forecaster-" + hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]
    arrays, _ = cached(key, trained, {"description": "the trained forecaster"})
    near, far = (Trees.from_bytes(arrays[name]) for name in ("near", "far"))
    return Forecaster(near, far, Courses(*(arrays[name] for name in Courses._fields)))


def train(simulator: Simulator, effort: Effort = EFFORT, seed: int = 0) -> Forecaster:
    """On the seasons of any simulator, as surveillance would report them."""
    rng = np.random.default_rng(seed)
    batches = max(effort.systems // BATCH, 4)
    near, far, courses = [], [], []
    for _ in progress(range(batches), "Simulating seasons", "batch"):
        whole, seen = _watched(simulator, effort.systems // batches, rng)
        near.append(_examples(seen, _origins(seen, ORIGINS, rng), _NEAR_STEPS, 2, rng))
        far.append(_examples(seen, _origins(seen, ORIGINS // 3, rng), _FAR_STEPS, 2, rng))
        courses.append(Courses.of(whole, _origins(whole, 2, rng, room=WINDOW)))
    trees, apart = [], max(batches // 6, 1)  # the errors are learned on systems that the centre has not seen
    for examples, settings, rounds in (
        (near, DEEP, effort.rounds),
        (far, DEEP | {"eta": 0.12, "num_leaves": 60}, effort.rounds // 4),
    ):
        centre = Trees().with_stage(Examples.joined(examples[apart:]), settings, rounds)
        trees.append(centre.with_errors(Examples.joined(examples[:apart]), effort.rounds // 8))
    return Forecaster(trees[0], trees[1], Courses(*map(np.concatenate, zip(*courses, strict=True))))


def specialised(forecaster: Forecaster, panel: Panel, rows: int) -> Forecaster:
    """With further trees, learned on about so many `rows` of one scenario's seasons, the panel's systems."""
    (count, series, weeks), rng = panel.counts.shape, np.random.default_rng(0)
    trees = []
    for learned, steps in (forecaster.near, _NEAR_STEPS), (forecaster.far, _FAR_STEPS):
        halves = []
        for half in np.array_split(np.arange(count), 2):
            size = rows // (2 * series)
            origins = Origins.of(panel, rng.choice(half, size), rng.integers(weeks - 1, size=size))
            halves.append(_examples(panel, origins, steps[steps < weeks], series, rng))
        if len(halves[0].change) and len(halves[1].change):
            centre = learned.with_stage(halves[0], SHALLOW | {"eta": 0.3}, SCENARIO_ROUNDS)
            learned = centre.with_errors(halves[1], SCENARIO_ROUNDS // 3)
        trees.append(learned)
    every = np.indices((count, weeks - 1)).reshape(2, -1)[:, :: max(count * weeks * series // 100_000, 1)]
    return replace(
        forecaster, near=trees[0], far=trees[1], courses=Courses.of(panel, Origins.of(panel, *every))
    )


def cached(
    key: str, make: Callable[[], dict[str, np.ndarray]], about: dict[str, Any]
) -> tuple[dict[str, np.ndarray], bool]:
    """The arrays that `make` gives, and whether they came from the cache."""
    if stored := cache.load(key):
        return stored, True
    arrays = make()
    try:
        cache.store(key, arrays, about)
    except OSError as error:
        _log.warning(
            "The next forecast will take as long, as %s cannot be written: %s", cache.folder(), error
        )
    return arrays, False


def _watched(simulator: Simulator, count: int, rng: np.random.Generator) -> tuple[Panel, Panel]:
    """Systems with all their counts; and as a user may have them, with fewer series and with gaps."""
    systems = simulator(count, rng)
    counts = reported(systems, rng)
    series = counts.shape[1]
    kept = rng.choice([1, 2, 4, 5, series], (count, 1, 1), p=[0.1, 0.05, 0.15, 0.15, 0.55])
    gaps = rng.random(counts.shape) < rng.choice([0, 0.05], (count, 1, 1), p=[0.85, 0.15])
    seen = np.where(gaps | (np.arange(series)[:, None] >= kept), np.nan, counts)
    syndrome = np.where(rng.random(count) < 0.3, np.nan, systems.syndrome)
    whole = Panel(counts[:, :4], systems.days, syndrome, systems.south, past=[])
    return whole, Panel(seen, systems.days, syndrome, systems.south)


def _origins(panel: Panel, each: int, rng: np.random.Generator, room: int = 1) -> Origins:
    """Moments at least `room` weeks from the end, most of them in winter."""
    count, series, length = panel.counts.shape
    systems = np.repeat(np.arange(count), each)
    size = len(systems)
    winter = WINDOW * rng.integers((length - room + 1) // WINDOW, size=size) + rng.integers(12, 34, size)
    weeks = np.where(rng.random(size) < 0.5, winter, rng.integers(length - room, size=size))
    origins = Origins.of(panel, systems, weeks)
    # The last week may yet be revised.
    origins.recent[:, :, 0] += rng.choice([0, 0.03, 0.06], (size, 1)) * rng.standard_normal((size, series))
    # Some series began with this season, or only weeks ago. Half of those come with past seasons.
    new = rng.random(size) < 0.35
    age = np.where(rng.random(size) < 0.8, panel.days[systems, weeks] % YEAR / 7, rng.integers(20, size=size))
    np.copyto(origins.recent, np.nan, where=(new[:, None] & (np.arange(WINDOW) > age[:, None]))[:, None])
    return origins._replace(remembers=~new | (rng.random(size) < 0.5))


def _examples(
    panel: Panel, origins: Origins, steps: np.ndarray, each: float, rng: np.random.Generator
) -> Examples:
    """About `each` series of each origin, as they are much alike, at one of the `steps`."""
    size = len(origins.weeks)
    chosen = rng.choice(steps, (size, 1, 1)) if len(steps) else np.array([WINDOW])
    return Examples.of(panel, origins, chosen).known(int(each * size), rng)
