"""The two parts of a city's forecast. Both are the general forecaster, taught something more.

One learns from the past seasons, if there are any, and takes from the scenario only the effect of its
interventions. The other learns from the scenario's own runs.
"""

import datetime as dt
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from calibration.forecasting.features import OFFSET, WINDOW, Panel
from calibration.forecasting.forecaster import SAMPLES, Forecaster
from calibration.forecasting.results import SIMULATOR
from calibration.forecasting.seasons import Season
from calibration.forecasting.surveillance import counted
from calibration.forecasting.training import general, specialised
from respvirus.data import ALL

ROWS = 30_000  # that the scenario's trees learn from, shared among the groups of series
FAR = 3  # times; observations further from the scenario's runs get a warning
FEW = 20  # counts, too few to tell a level by
# The members that are most like the last weeks tell the interventions' effect.
LIKE_WEEKS, LIKE_SHARE = 6, 0.15


def shares(parts: Sequence[str], past: int) -> dict[str, float]:
    """Of each part in the forecast. The scenario's runs count for less, the more `past` seasons there are."""
    simulator = 1 / (4 + past) if len(parts) > 1 else 1
    return {name: simulator if name == SIMULATOR else 1 - simulator for name in parts}


def forecast_parts(
    season: Season, past: Sequence[Season], members: np.ndarray
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each part's paths of cases or positivity, by sample, week and series; and warnings.

    `members` are by arm, member, series and week.
    """
    seed, rows = season.scenario.seed, max(ROWS // len(season.groups), ROWS // 8)
    names = (
        [SIMULATOR] if season.scenario.introductions else [SIMULATOR, "past seasons" if past else "general"]
    )
    paths, warnings = np.zeros((len(names), SAMPLES, *season.counts.shape)), []
    for group in season.groups:
        # Positives are counted as if every week had the tests of the last.
        tests = season.tests[-1, group, None]
        panel, expected = _panel(season, group, tests), members[:, :, group] * tests
        seen = np.isfinite(panel.counts[0])
        level = (panel.counts[0][seen].sum() + FEW) / (expected[0][:, seen].sum(axis=1).mean() + FEW)
        if not 1 / FAR < level < FAR:
            target, _, virus = season.series[group[0]]
            warnings.append(
                f"Far from the model: {target} ({virus}) at {float(f'{level:.2g}'):,g} times its runs. The "
                "forecast follows the observed level, but takes some of its shape from a model that does not "
                "fit. Check the city's size, and calibrate to earlier seasons."
            )
            expected *= FAR ** np.round(np.log(level) / np.log(FAR))
        found = [_by_the_scenario(panel, expected[0], rows, seed)]
        if len(names) > 1:
            earlier = [_panel(own, group, tests).counts for own in past]
            found.append(_by_the_past(panel, earlier, _effect(panel, expected)))
        most = (
            tests
            if season.tested[group[0]]
            else max(season.scenario.city.people, 2 * np.nanmax(panel.counts))
        )
        paths[..., group] = (np.minimum(np.rint(found), most) / tests).swapaxes(2, 3)
    observed = season.counts / season.tests
    return dict(zip(names, np.where(np.isnan(observed), paths, observed), strict=True)), warnings


def _panel(season: Season, group: np.ndarray, tests: np.ndarray) -> Panel:
    first = season.start + dt.timedelta(int(season.offsets[group[0]]) + 6)
    counts = (season.counts / season.tests)[:, group].T * tests
    syndrome = season.series[group[0]].virus == ALL and not season.tested[group[0]]
    return Panel.of(counts, first, syndrome=float(syndrome), south=season.scenario.city.is_southern, past=[])


@dataclass(frozen=True)
class _Runs:
    """A scenario's seasons, which equal others that have the same digest."""

    digest: bytes
    panel: Panel = field(compare=False)


@lru_cache(32)  # forecasts of one season, week after week, learn from the same runs
def _learned(runs: _Runs, rows: int) -> Forecaster:
    return specialised(general(), runs.panel, rows)


def _by_the_scenario(panel: Panel, expected: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """The trees see the scenario's mean run where they would see past seasons."""
    count, mean, rng = len(expected), expected.mean(axis=0, keepdims=True), np.random.default_rng([seed, 1])
    counts = counted(expected * rng.lognormal(0, 0.5, (count, 1, 1)), rng)
    days, syndrome, south, means = (
        own.repeat(count, 0) for own in (panel.days, panel.syndrome, panel.south, mean)
    )
    digest = hashlib.sha256(b"".join(own.tobytes() for own in (counts, days, syndrome, south))).digest()
    runs = _Runs(digest, Panel(counts, days, syndrome, south, [means]))
    return _learned(runs, rows).paths(replace(panel, past=[mean]))


def _by_the_past(panel: Panel, past: list[np.ndarray], effect: np.ndarray) -> np.ndarray:
    """The trees know of no intervention, so its `effect` comes out of the weeks seen and into the paths."""
    past = [own.copy() for own in past if np.isfinite(own).any()]
    for own in past:  # after a year, a season goes on as it began
        np.copyto(beyond := own[:, :, WINDOW:], own[:, :, : beyond.shape[2]], where=np.isnan(beyond))
    history = [replace(panel, counts=own, past=past[:k] + past[k + 1 :]) for k, own in enumerate(past)]
    panel = replace(panel, counts=panel.counts / effect, past=past)
    return effect * general().taught_by(history or [panel], len(past)).paths(panel)


def _effect(panel: Panel, expected: np.ndarray) -> np.ndarray:
    """By series and week: the counts with the interventions over those without."""
    if len(expected) == 1:
        return np.ones(1)
    weeks = np.flatnonzero(np.isfinite(panel.counts[0]).any(axis=0))[-LIKE_WEEKS:]
    errors = np.log(expected[0][:, :, weeks] + OFFSET) - panel.logs[0][:, weeks]
    errors = np.ma.masked_invalid(errors)
    errors -= 0.8 * errors.mean(
        axis=2, keepdims=True
    )  # a level says less of what is to come than a trend does
    distances = (errors**2).mean(axis=(1, 2)).filled()
    weights = softmax(-distances / (np.quantile(distances - distances.min(), LIKE_SHARE) + 1e-9))
    changed, unchanged = np.tensordot(expected, weights, (1, 0))
    few = 0.01 * unchanged.mean(axis=1, keepdims=True) + 1e-9  # a ratio of less would be noise
    return (changed + few) / (unchanged + few)
