"""From one target's series to its paths: first reports are corrected, and rates are read as counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from calibration.forecasting.features import OFFSET, WINDOW, Panel, season_start
from calibration.forecasting.forecaster import Forecaster
from calibration.forecasting.hubs.target_data import WEEK, Observed

REVISED_WEEKS = 3  # the latest, which are corrected
VERSION_WEEKS = 15  # versions that are older say little of today's reporting
PRIOR_VERSIONS = 3  # the weight of all series' revisions in one's own
MOST_REVISION = 0.3  # as a logarithm; a larger one is an accident
SOUTHERN = 0.3  # the logarithm by which June to August must exceed December to February


@dataclass(frozen=True, eq=False)
class Projection:
    """One target's series, and the ways in which they may go."""

    observed: Observed
    weeks: pd.DatetimeIndex  # their last days, from a year before the round to a year after it
    paths: np.ndarray  # by sample, series and week, in the target's units
    season: pd.Timestamp  # the day on which the present one began
    revision: float  # the mean share by which the last week was raised, for revisions to come

    @property
    def last_week(self) -> pd.Timestamp:
        """The last that the round may use."""
        return self.observed.values.index[-1]


def project(observed: Observed, forecaster: Forecaster) -> Projection:
    """Forecast all the series together."""
    values = observed.values
    units = pd.Series(1.0, values.columns) if observed.target.is_count else _one_case(values)
    counts = values / units
    revisions = _revisions(observed, units)
    counts = ((counts + OFFSET) * np.exp(revisions.reindex_like(counts).fillna(0)) - OFFSET).clip(lower=0)
    weeks, south = (
        pd.date_range(values.index[0], periods=len(values) + WINDOW, freq="7D"),
        _is_southern(counts),
    )
    panel = Panel.of(counts.reindex(weeks).to_numpy().T, weeks[0].date(), south=south)
    season = pd.Timestamp(season_start(values.index[-1].date(), south))
    # A past season counts if its winter was seen.
    seasons = int((counts.loc[:season].notna().any(axis=1).sum() + 12) // WINDOW)
    shown = min(len(weeks), 2 * WINDOW + 1)
    paths = forecaster.taught_by([panel], seasons).paths(panel, shown) * units.to_numpy()[:, None]
    revision = counts.iloc[-1].sum() / max((values / units).iloc[-1].sum(), 1e-9) - 1 if len(revisions) else 0
    return Projection(observed, weeks[-shown:], paths, season, float(revision))


def _one_case(rates: pd.DataFrame) -> pd.Series:
    """For each series, the rate that one case would make if its noise were that of a count.

    The square root of a Poisson count has a variance of 1/4, so its second difference has one of 3/2.
    """
    roughness = np.sqrt(rates[-2 * WINDOW :]).diff().diff().abs().mean()
    units = (roughness**2 * np.pi / 2 / 1.5 / 2).fillna(
        rates.mean() / 200
    )  # half, as counts are overdispersed
    return units.clip(lower=rates.max() / 1e5).replace(0, rates.max().max() / 1e3 or 1e-6)


def _revisions(observed: Observed, units: pd.Series) -> pd.DataFrame:
    """By week and series: the logarithm of the factor by which such young values have lately been revised."""
    if observed.versions is None:
        return pd.DataFrame(dtype=float)
    values, rows = observed.values, observed.versions
    rows = rows[rows["date"] > values.index[-1] - (VERSION_WEEKS + REVISED_WEEKS) * WEEK]
    known, ages = values * np.nan, [[] for _ in range(REVISED_WEEKS)]  # type: ignore[var-annotated]
    last = values.last_valid_index()
    for _, version in rows.groupby("as_of"):  # which may hold all values, or only those that changed
        known = (
            version.pivot(index="date", columns=values.columns.names, values="value")
            .reindex_like(values)
            .fillna(known)
        )
        newest = known.last_valid_index()
        if newest is not None and last - VERSION_WEEKS * WEEK <= newest < last:
            ratios = np.log((values / units + OFFSET) / (known / units + OFFSET)).loc[:newest]
            for age, own in zip(ages, ratios.to_numpy()[::-1], strict=False):
                age.append(own.clip(-MOST_REVISION, MOST_REVISION))
    expected = {}
    for weeks, own in enumerate(ages):
        if own:
            seen = pd.DataFrame(own, columns=values.columns)
            shared = seen.mean().mean()
            expected[last - weeks * WEEK] = (seen.sum() + PRIOR_VERSIONS * shared) / (
                seen.count() + PRIOR_VERSIONS
            )
    return pd.DataFrame(expected, dtype=float).T


def _is_southern(counts: pd.DataFrame) -> bool:
    logs = np.log(counts + OFFSET)
    months = logs.groupby(logs.index.month).mean().reindex(range(1, 13))
    return bool((months.loc[[6, 7, 8]].mean() - months.loc[[12, 1, 2]].mean()).mean() > SOUTHERN)
