"""Weekly series of several viruses, from runs or from surveillance, with their drivers."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

import respvirus as rv
from respvirus.config.definitions import blaming, spelled
from respvirus.io import InputError
from respvirus.io.tables import Date, Number, Text, label_key, read_table
from scenarios.interactions.reading import from_files, from_results


@dataclass(frozen=True, eq=False)
class Series:
    """A sequence is a replicate or a region. NaN is a missing value."""

    values: np.ndarray  # [sequence, week, virus]
    sequences: Sequence[str]
    viruses: Sequence[str]
    start: dt.date | None
    unit: str = "Reported cases"
    drivers: Mapping[str, np.ndarray] = field(default_factory=dict)  # each [sequence, week]
    # One virus's wave lowers the others' shares, and more testing raises all their counts. So surveillance
    # is also taken the other way, as counts if `values` are shares and the reverse, and both must agree.
    recounted: np.ndarray | None = None
    places: bool = False  # whether the sequences differ in size and in how they count
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, results: rv.Results) -> "Series":
        """A run's reported cases, with its city's weather and school terms."""
        return cls(**from_results(results))

    @classmethod
    def read(cls, *files: str | Path, regions: Iterable[str] = (), **how: Any) -> "Series":
        """A run's weekly.csv, or files that `respvirus data show` reads; `how` holds its options."""
        return cls(**from_files(files, regions, **how))

    def with_drivers(self, file: str | Path) -> Self:
        """From daily or weekly rows of `date`, `temperature`, `school` and perhaps `region`."""
        if self.start is None:
            raise InputError(f"{file}: the series have no dates to match it to. Give them `week_start`.")
        kinds = {"temperature": Number(-90, 60, blank=True), "school": Number(0, 1, blank=True)}
        keys = {"region": Text(), "date": Date()}
        table = read_table(file, {**keys, **kinds}, optional=["region", *kinds], unique=[*keys])
        if not (names := [name for name in kinds if name in table]):
            raise InputError(f"{file} has no column 'temperature' or 'school'. Add one, or both.")
        table["week"] = (table["date"] - pd.Timestamp(self.start)).dt.days // 7
        means = []
        for sequence, values in zip(self.sequences, self.values, strict=True):
            own = table[table["region"].map(label_key) == label_key(sequence)] if "region" in table else table
            means.append(own.groupby("week")[names].mean().reindex(range(len(values))).to_numpy(float))
            for week, driver in np.argwhere(np.isnan(means[-1]) & np.isfinite(values).any(1)[:, None])[:1]:
                raise InputError(
                    f"{file} has no {names[driver]} for the week from {self.dates()[week]:%Y-%m-%d}"
                    + f" in the region '{sequence}'" * ("region" in table)
                    + ". Add it: every week with cases needs a row."
                )
        drivers = dict(zip(names, np.stack(means).transpose(2, 0, 1), strict=True))
        return replace(self, drivers={**self.drivers, **drivers})

    def dates(self) -> pd.DatetimeIndex:
        return pd.date_range(self.start, periods=self.values.shape[1], freq="7D")

    def take(self, chosen: Sequence[int] | np.ndarray) -> Self:
        """Some of the sequences, by position."""
        drivers = {name: values[chosen] for name, values in self.drivers.items()}
        return self._cut(chosen, sequences=[self.sequences[index] for index in chosen], drivers=drivers)

    def only(self, viruses: Iterable[str]) -> Self:
        """Fewer possible arcs take fewer seasons. Choose before you look at the results."""
        with blaming("viruses"):
            kept = sorted({self.viruses.index(spelled(name, self.viruses, "virus")) for name in viruses})
        return self._cut(np.s_[..., kept], viruses=[self.viruses[index] for index in kept])

    def mismatched(self, seed: int) -> Self:
        """Each virus from a different sequence, so that they share only the season and no arc is true."""
        count, weeks, viruses = self.values.shape
        if count < viruses:
            raise InputError(f"mismatching {viruses} viruses takes as many sequences, and there are {count}.")
        rng = np.random.default_rng(seed)
        offsets = rng.choice(count, viruses, replace=False)
        order = rng.permutation(count)[(np.arange(count)[:, None, None] + offsets) % count]
        mixed = self._cut((order, *np.ogrid[:weeks, :viruses]))
        return replace(self.take(order[:, 0, 0]), values=mixed.values, recounted=mixed.recounted)

    def _cut(self, index: Any, **changes: Any) -> Self:
        recounted = None if self.recounted is None else self.recounted[index]
        return replace(self, values=self.values[index], recounted=recounted, **changes)
