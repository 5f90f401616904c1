"""A forecast, as pandas tables and as hubverse model output."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calibration.forecasting.scores import BANDS, HORIZON, LEVELS
from calibration.forecasting.seasons import Season, Series
from respvirus.config.definitions import blaming, spelled
from respvirus.data import ALL
from respvirus.io.output import output_folder
from respvirus.io.provenance import write_run_json
from respvirus.io.reporters import Reported, reporter
from respvirus.io.tables import write_table

SERIES = list(Series._fields)
COLUMNS = ["reference_date", *SERIES, "horizon", "target_end_date", "output_type", "output_type_id", "value"]
SIMULATOR = "simulator"
MIXED = 2000  # paths, drawn from the parts by their shares


@dataclass(frozen=True, eq=False)
class Paths:
    """The ways in which one series may go."""

    series: Series
    offset: int  # the day of the run on which its first week starts
    observed: np.ndarray  # by week; NaN for none
    samples: np.ndarray  # by sample and week


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Reported):
    """A city's next four weeks and its season's peak, for each observed series and their totals.

    Attributes:
        season: What has been observed so far.
        parts: For each method that takes part, equally many samples by week and series.
        shares: Of each part in the forecast.
        warnings: Reasons to distrust it.
        notes: On what was used, and what was not.
        inputs: All that it depends on, as in run.json.
    """

    report_kind = "forecast"

    season: Season
    parts: Mapping[str, np.ndarray]
    shares: Mapping[str, float]
    warnings: list[str]
    notes: list[str]
    inputs: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<forecast of {len(self.paths)} series from week {self.week}>"

    def only(self, part: str) -> "Forecast":
        """The forecast of one `part`, such as "simulator", and not of all together."""
        with blaming():
            part = spelled(part, self.parts, "part of this forecast")
        return replace(self, parts={part: self.parts[part]}, shares={part: 1.0})

    @property
    def week(self) -> int:
        """The last that was observed."""
        return int(self.season.weeks_seen[-1]) + 1

    @property
    def reference_date(self) -> dt.date:
        """The last day that was observed."""
        return self.season.start + dt.timedelta(int(self.season.observations.days.max()) + 6)

    @cached_property
    def paths(self) -> list[Paths]:
        """The observed series, and the totals of cases that they add up to."""
        season = self.season
        drawn = [
            own.take(np.arange(round(MIXED * self.shares[name])), axis=0, mode="wrap")
            for name, own in self.parts.items()
        ]
        observed, samples = season.counts / season.tests, np.concatenate(drawn)
        paths = {
            series: Paths(series, int(season.offsets[s]), observed[:, s], samples[:, :, s])
            for s, series in enumerate(season.series)
        }
        for field, held in ("age_group", season.ages), ("virus", season.viruses):
            covers = {getattr(series, field): own for series, own in zip(season.series, held, strict=True)}
            parts: dict[Series, list[Paths]] = {}
            for series, own in paths.items():
                if series.target == "cases" and getattr(series, field) != ALL:
                    parts.setdefault(series._replace(**{field: ALL}), []).append(own)
            for total, some in parts.items():
                if len(some) > 1 and np.all(sum(covers[getattr(own.series, field)] for own in some) == 1):
                    paths[total] = _sum(total, some, paths.get(total))
        return list(paths.values())

    def weekly(self) -> pd.DataFrame:
        """A row for each series and week: what was observed, or else the median and two intervals.

        Weeks past `horizon` 4 are the scenario's outlook, from which the peak comes.
        """
        return self._weekly.copy()

    @cached_property
    def _weekly(self) -> pd.DataFrame:
        tables = []
        for own in self.paths:
            weeks = np.arange(self.season.weeks_seen[0], max(self._weeks(own), self.week + HORIZON))
            table = own.series._asdict() | {"week": weeks + 1, "week_start": self.week_starts(own, weeks)}
            table |= {"horizon": weeks + 1 - self.week, "observed": own.observed[weeks]}
            bands = np.where(np.isnan(own.observed), _quantiles(own.samples, [*BANDS.values()]), np.nan)
            tables.append(pd.DataFrame(table | dict(zip(BANDS, bands[:, weeks], strict=True))))
        return pd.concat(tables, ignore_index=True)

    def peaks(self) -> pd.DataFrame:
        """A row for each series: the highest week's value, the likeliest week, and the chance it is past."""
        return self._peaks.copy()

    @cached_property
    def _peaks(self) -> pd.DataFrame:
        rows = []
        for own in self.paths:
            sizes, weeks, chances = self.peak(own)
            row = own.series._asdict() | dict(zip(BANDS, _quantiles(sizes, [*BANDS.values()]), strict=True))
            best = chances.argmax()
            row |= {"week": weeks[best] + 1, "week_start": self.week_starts(own, weeks)[best]}
            rows.append(row | {"chance": chances[best], "chance_passed": chances[weeks < self.week].sum()})
        return pd.DataFrame(rows)

    def peak(self, own: Paths) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the peak of the series `own`: samples of its size, its weeks (from 0), and their chances."""
        weeks = np.arange(self.season.weeks_seen[0], max(self._weeks(own), self.week))
        sizes = own.samples[:, weeks].max(axis=1)
        highest = own.samples[:, weeks] == sizes[:, None]
        return sizes, weeks, (highest / highest.sum(axis=1, keepdims=True)).mean(axis=0)

    def hubverse(self) -> pd.DataFrame:
        """As in forecast.csv."""
        table = pd.DataFrame([row for own in self.paths for row in self._rows(own)], columns=COLUMNS[1:])
        return table.assign(reference_date=self.reference_date).astype({"horizon": "Int64"})[COLUMNS]

    def write(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write forecast.csv, report.html and run.json in `folder`, over earlier results if `overwrite`."""
        with output_folder(folder, overwrite=overwrite) as staging:
            write_table(self.hubverse().astype(object).fillna("NA"), staging / "forecast.csv")
            reporter(self.report_kind).build_report(self).write(staging / "report.html")
            scenario = self.season.scenario
            known = {
                "reference_date": self.reference_date,
                "warnings": self.warnings,
                "notes": self.notes,
                **self.inputs,
            }
            known |= {"parts": list(self.parts), "shares": self.shares}
            known |= {"seed": scenario.seed, "agents": scenario.sample_size, "scenario": scenario.describe()}
            write_run_json(staging, "forecast", known)

    def _rows(self, own: Paths) -> Iterator[tuple[Any, ...]]:
        (target, *tasks), ahead = own.series, self.week + np.arange(HORIZON)
        ends = (self.week_starts(own, ahead) + pd.Timedelta(days=6)).date
        for horizon, (end, values) in enumerate(
            zip(ends, _quantiles(own.samples[:, ahead]).T, strict=True), 1
        ):
            for level, value in zip(LEVELS, values, strict=True):
                yield target, *tasks, horizon, end, "quantile", level, value
        sizes, weeks, chances = self.peak(own)
        for level, value in zip(LEVELS, _quantiles(sizes), strict=True):
            yield f"peak {target}", *tasks, None, None, "quantile", level, value
        for end, chance in zip(self.week_starts(own, weeks) + pd.Timedelta(days=6), chances, strict=True):
            yield f"peak week {target}", *tasks, None, None, "pmf", f"{end:%Y-%m-%d}", round(chance, 12)

    def _weeks(self, own: Paths) -> int:
        """Of the season."""
        return (self.season.scenario.days - own.offset) // 7

    def week_starts(self, own: Paths, weeks: np.ndarray) -> pd.DatetimeIndex:
        """The first day of each of these `weeks` (from 0) of the series `own`."""
        return pd.Timestamp(self.season.start) + pd.to_timedelta(7 * weeks + own.offset, "D")


def _quantiles(samples: np.ndarray, levels: Any = LEVELS) -> np.ndarray:
    return np.quantile(samples, levels, axis=0, method="inverted_cdf")


def _sum(total: Series, parts: list[Paths], given: Paths | None) -> Paths:
    """A total may itself have been observed, in weeks that lack its parts."""
    observed, samples = (
        np.sum([getattr(own, key) for own in parts], axis=0) for key in ("observed", "samples")
    )
    if given:
        observed = np.where(np.isnan(given.observed), observed, given.observed)
    return Paths(total, parts[0].offset, observed, np.where(np.isnan(observed), samples, observed))
