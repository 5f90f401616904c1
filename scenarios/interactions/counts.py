"""The series as count nodes and their inputs, and a test of each arc against mismatched seasons.

A virus's inputs come from its own series alone, so nothing here can make independent viruses look linked.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import t as student

from dbn_learning import DBNLearner
from dbn_learning.model.regressions import CountNode
from respvirus.io import InputError
from scenarios.interactions.series import WEEKS_A_YEAR, Series

type Columns = dict[str, np.ndarray]  # each [sequence, week]

OWN_PAST = ("", " level", " depletion")
FEWEST_STEPS, FEWEST_SEASONS = 20, 5
NEGATIVE = 0.9  # the share of the test's level that goes to negative arcs, which cross-protection makes


def columns(series: Series, memory: float, tests: np.ndarray | None) -> Columns:
    """Each virus's counts, their offset and fading means of its rate, with half-lives in weeks."""
    table = {f"{name} recent": _fading(values, memory) for name, values in series.drivers.items()}
    for v, name in enumerate(series.viruses):
        cases, unit = series.values[..., v], _unit(series.values[..., v])
        offset = np.where(tests[..., v] > 0, tests[..., v], np.nan) if tests is not None else 0 * cases + 1
        if series.by_year:  # surveillance grows over the years, for all viruses at once
            offset = offset * np.exp(_trend(series.seasons(cases / offset)) * np.arange(cases.shape[1]))
        usual = np.ma.masked_invalid(cases / offset).mean(1 if series.places else None, keepdims=True)
        offset = offset * np.where(usual.filled(0) > 0, usual.data, np.nan)
        rate = cases / offset
        # A week that lacks this virus gets an offset of zero, and so says nothing of it.
        table[name] = np.where(np.isnan(rate), 0, np.round(cases / unit))
        table[f"{name} expected"] = np.where(np.isnan(rate), 0, offset / unit)
        table[f"{name} level"] = _fading(np.log((cases + unit) / (offset + unit)), 4)
        table[f"{name} depletion"], table[f"{name} recent"] = _fading(rate - 1, 3), _fading(rate - 1, memory)
    seen = np.isfinite(series.values).any(2)
    if np.count_nonzero(seen[:, 1:] & seen[:, :-1]) < FEWEST_STEPS:
        raise InputError(f"fewer than {FEWEST_STEPS} weeks follow another. Give series with fewer gaps.")
    return {name: np.where(seen, values, np.nan) for name, values in {**table, **series.drivers}.items()}


def tidy(table: Columns) -> pd.DataFrame:
    sequence, week = np.indices(next(iter(table.values())).shape).reshape(2, -1) + 1
    values = {name: column.ravel() for name, column in table.items()}
    return pd.DataFrame({"sequence": sequence, "time": week, **values}).dropna()


def learner(series: Series, table: Columns, required: list, optional: list, **options: Any) -> DBNLearner:
    """Count nodes that follow the season, their own past and the `required` arcs, fitted to `table`."""
    required = required + [(name + past, 1, name) for name in series.viruses for past in OWN_PAST]
    offsets, data = {name: f"{name} expected" for name in series.viruses}, tidy(table)
    return DBNLearner(
        types=dict.fromkeys(table.keys() - {*offsets, *offsets.values()}, "continuous"),
        offsets=offsets,
        drivers=[name for name in table if name not in series.viruses],
        required=required,
        forbidden=sorted(set(product(table, (0, 1), series.viruses)) - {*required, *optional}),
        season=min(WEEKS_A_YEAR, np.ptp(data["time"]) + 1),
        trend="linear",
        smooth=False,
        step=1,
        **options,
    ).fit(data)


def mismatch_test(series: Series, table: Columns, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A z-score and a p-value for each [parent, child].

    The score is Rao's, for adding the parent's recent cases to a child that has every driver. Slow changes
    in a virus make it too large by chance, so it is divided by its spread over mismatched seasons.
    """
    viruses, used = len(series.viruses), series.seasons_with_values
    z, spread = np.zeros((2, viruses, viruses))
    if (count := len(used)) < FEWEST_SEASONS:
        return z, np.ones(z.shape)
    weather = list(product(series.drivers, (0, 1), series.viruses))
    weather += product([f"{name} recent" for name in series.drivers], [1], series.viruses)
    model = learner(series, table, weather, [], method="fixed", threads=1).model_
    names, (sequences, weeks) = [variable.name for variable in model.variables], series.values.shape[:2]
    clock = np.tile(np.arange(weeks) + 1 - model.calendar.origin, sequences)
    calendar = model.calendar.terms(clock).reshape(-1, sequences, weeks)

    def cut(values: np.ndarray, lag: int = 0) -> np.ndarray:
        return series.seasons(values, lag)[used].ravel()

    rng, own = np.random.default_rng(seed), np.arange(count)
    pairings = rng.permuted(np.tile(own, (np.clip(10_000 // count, 200, 800), 1)), axis=1)
    pairings = np.vstack([own, pairings[(pairings != own).all(1)]])
    for c, child in enumerate(series.viruses):
        node = model.networks[-1][names.index(child)]
        assert isinstance(node, CountNode)
        inputs = [cut(table[names[column % len(names)]], column // len(names)) for column in node.inputs]
        terms = np.array([cut(term) for term in calendar])
        means = np.exp(node.predictor(inputs, terms)[:, 0])
        seen = cut(table[f"{child} expected"]) * cut(table[f"{child} expected"], 1) > 0
        weights = np.where(seen, np.sqrt(means / (1 + node.spread * means)), 0)
        residuals = np.nan_to_num((cut(table[child]) / means - 1) * weights)
        fitted = [seen, *terms, *(effect[:, 0] for effect in node.contributions(inputs))]
        axes = orth((np.nan_to_num(fitted) * weights).T)
        residuals -= axes @ (residuals @ axes)
        for p in set(range(viruses)) - {c}:
            recent = np.ma.masked_invalid(cut(table[f"{series.viruses[p]} recent"], 1).reshape(count, -1))
            unusual = (recent - recent.mean(0)).filled(0)[pairings].reshape(len(pairings), -1) * weights
            left = (unusual**2).sum(1) - ((unusual @ axes) ** 2).sum(1)
            scores = unusual @ residuals / np.sqrt(left.clip(0) + 1e-9)
            z[p, c], spread[p, c] = scores[0], scores[1:].var()
    # Few seasons leave each pair's spread uncertain, so it is pooled with that of all pairs.
    z /= np.sqrt((spread + spread.sum() / (viruses**2 - viruses)) / 2 + 1e-9)
    tail = student.sf(abs(z), (count - 1) * (count - 2) * min(2, viruses / 2))
    return z, np.minimum(tail / np.where(z < 0, NEGATIVE, 1 - NEGATIVE), 1)


def _unit(cases: np.ndarray) -> float:
    """The cases that count as one. Rates, and the reports of a sample of agents, are noisier than counts."""
    level = (cases[:, :-2] + cases[:, 1:-1] + cases[:, 2:]) / 3
    level, bends = level[level > 0], np.diff(cases, 2)[level > 0]
    quiet = np.argsort(level)[: 1 + len(level) // 4]  # in busy weeks the epidemic's own swings hide the noise
    # A Poisson count's median is 0.455. Half the unit that this gives keeps the rounding small.
    unit = np.median(bends[quiet] ** 2 / 6 / level[quiet]) / 0.455 / 2 if len(level) else 0
    return max(unit, np.nanmax(cases) / 1e6, 0 if np.nansum(cases % 1) else 1) or 1


def _trend(seasons: np.ndarray) -> float:
    """The growth from year to year, in logarithms a week."""
    values = np.ma.masked_invalid(seasons)
    ratios = (values.sum((1, 2)) / (0 * values + values.mean(0)).sum((1, 2))).filled(0)
    years = np.flatnonzero(ratios)
    return np.polyfit(years * WEEKS_A_YEAR, np.log(ratios[years]), 1)[0] if len(years) > 1 else 0


def _fading(values: np.ndarray, half_life: float) -> np.ndarray:
    return pd.DataFrame(values.T).ewm(halflife=half_life).mean().fillna(0).to_numpy().T
