"""A table of observations as sequences of values on an even grid of time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dbn_learning.choices import TYPES, choose
from dbn_learning.data.columns import Bins, Values
from dbn_learning.data.timeline import Step, Time, advance, count_steps, find_step, measure, parse_times, show
from dbn_learning.data.types import check_offsets, describe_columns
from dbn_learning.data.variables import Variable, blank, is_missing
from respvirus.io import InputError, suggest
from respvirus.io.tables import Notation, Text, header_key, read_table

type Data = pd.DataFrame | str | Path

MAX_CELLS = 10**9
"""The most slices × variables × (lags + 1); an eighth of it if any variable is numeric."""

PLAIN_NOTATION = Notation(decimal_marks=set, separator=",")
"""That of numbers which reach us as text in a DataFrame."""


@dataclass(frozen=True)
class Sequences:
    """The sequences one after another, with a row for every slice. Those in a gap are all missing."""

    variables: tuple[Variable, ...]
    values: np.ndarray
    """[row, variable]"""
    slices: np.ndarray
    """Each row's position in its sequence, from 0."""
    labels: np.ndarray
    first_times: np.ndarray
    step: Step

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's sequence."""
        return np.cumsum(self.slices == 0) - 1

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each sequence's first row, and then the number of rows."""
        return np.append(np.flatnonzero(self.slices == 0), len(self.slices))

    @cached_property
    def observed(self) -> np.ndarray:
        """Whether each row has any value."""
        return ~is_missing(self.values).all(1)

    def windows(self, lags: int) -> list[np.ndarray]:
        """For each of the first `lags` slices, then for the rest, the rows with no gap in their window."""
        whole = self.observed.copy()
        for lag in range(1, lags + 1):
            whole[lag:] &= self.observed[:-lag] | (self.slices[lag:] < lag)
        networks = np.minimum(self.slices, lags)
        return [np.flatnonzero(whole & (networks == network)) for network in range(lags + 1)]

    @property
    def numeric(self) -> bool:
        """Whether any variable is numeric."""
        return self.values.dtype.kind == "f"

    def clock(self, origin: float) -> np.ndarray:
        """Each row's time, in slices since `origin`, which is a time as `measure` gives it."""
        return ((measure(self.first_times, self.step.unit) - origin) / self.step.size)[
            self.owners
        ] + self.slices

    def times(self, owners: np.ndarray, slices: np.ndarray) -> np.ndarray:
        return advance(self.first_times[owners], slices, self.step)


def window_columns(values: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    """The windows that end at `rows`, as [column, window]. Column `lag * variables + v` is v, `lag` back."""
    columns = np.empty((lags + 1, values.shape[1], len(rows)), values.dtype)
    for lag in range(lags + 1):
        values.T.take(rows - lag, 1, columns[lag], "wrap")  # the default mode would copy the result
    return columns.reshape((lags + 1) * values.shape[1], len(rows))


def find_name(name: object, names: Collection[str], role: str) -> str:
    """The one of `names` that is meant by `name`."""
    if str(name) in names:
        return str(name)
    if len(matches := [known for known in names if header_key(known) == header_key(str(name))]) == 1:
        return matches[0]
    raise InputError(f"There is no column '{name}' for {role}. {suggest(str(name), names)}")


def learnable(
    data: Data,
    *,
    ignore: Iterable[str] = (),
    drivers: Iterable[str] = (),
    bins: int | Mapping[str, Bins] | None = None,
    types: Mapping[str, str] | None = None,
    offsets: Mapping[str, str] | None = None,
    step: float | None = None,
) -> Sequences:
    """Sequences whose variables, states and step are found from `data`."""
    table = _Table(data)
    ignored = {find_name(name, table.columns, "`ignore`") for name in ignore}
    names = sorted(table.columns.keys() - ignored, key=lambda name: (name.casefold(), name))
    if not names:
        raise InputError("The data have no variables. Give a column for each, beside `sequence` and `time`.")
    columns = {name: table.values(name) for name in names}
    for name in (name for name, values in columns.items() if not values.size):
        raise InputError(f"The column '{name}' has no values. Remove it, or name it in `ignore`.")

    def by_column[T](option: Mapping[str, T] | None, role: str) -> dict[str, T]:
        return {find_name(name, names, role): value for name, value in (option or {}).items()}

    kinds = {name: choose("type", kind, TYPES) for name, kind in by_column(types, "`types`").items()}
    offsets = {
        name: find_name(of, names, "`offsets`") for name, of in by_column(offsets, "`offsets`").items()
    }
    if isinstance(bins, int):
        spoken_for = {*kinds, *offsets, *offsets.values()}
        binned = [n for n, v in columns.items() if not v.complaint and v.size > bins and n not in spoken_for]
    variables = describe_columns(
        columns,
        table.order,
        types=kinds,
        bins=dict.fromkeys(binned, bins) if isinstance(bins, int) else by_column(bins, "`bins`"),
        offsets=offsets,
        drivers={find_name(name, names, "`drivers`") for name in drivers},
    )
    if isinstance(bins, int) and not binned:
        raise InputError(f"`bins` is {bins}, but no numeric column has more values than that. Leave it out.")
    return table.lay_out(variables, list(columns.values()), find_step(table.times, table.follows, step))


def conforming(data: Data, variables: Sequence[Variable], step: Step) -> Sequences:
    """Sequences of a model's variables. Where the model's times were dates, numbers count slices."""
    table = _Table(data)
    columns = [table.values(find_name(v.name, table.columns, "the model's variable")) for v in variables]
    for variable, values in zip(variables, columns, strict=True):
        if variable.offset is not None:
            check_offsets(values, columns[variable.offset])
    if table.times.dtype.kind != "M" and step.unit != "number":
        step = Step(1.0, "number")
    elif table.times.dtype.kind == "M" and step.unit == "number":
        raise InputError("The column 'time' holds dates, but the model was learned with numbers there.")
    return table.lay_out(variables, columns, step)


def _read(path: str | Path) -> tuple[pd.DataFrame, Notation]:
    frame = read_table(path, {"sequence": Text(), "time": Time()}, optional=["sequence"], others="text")
    return frame, frame.attrs.pop("notation")


class _Table:
    """The rows of a file or DataFrame, and their order by sequence and time."""

    def __init__(self, data: Data) -> None:
        if not isinstance(data, pd.DataFrame | str | Path):
            raise InputError(f"The data must be a DataFrame or a file's path, not a {type(data).__name__}.")
        frame, self.notation = (data, PLAIN_NOTATION) if isinstance(data, pd.DataFrame) else _read(data)
        self.file = "" if isinstance(data, pd.DataFrame) else str(data)
        if levels := [name for name in frame.index.names if header_key(str(name)) in ("sequence", "time")]:
            frame = frame.reset_index([name for name in levels if name not in frame])
        frame = frame.dropna(how="all")
        if frame.empty:
            raise InputError("The data have no rows.")
        self.columns: dict[str, pd.Series] = {}
        for title, column in frame.items():
            name = key if (key := header_key(str(title))) in ("sequence", "time") else str(title)
            if self.columns.setdefault(name, column) is not column:
                raise InputError(f"Two columns are named '{name}'. Rename or remove one.")
            if name in ("sequence", "time") and column.isna().any():
                raise InputError(
                    f"Row {column.isna().idxmax()} has no `{name}`. Fill it in, or remove the row."
                )
        times = self.columns.pop(find_name("time", self.columns, "the times"))
        owners, self.labels = self._rank(self.columns.pop("sequence", pd.Series(0, frame.index)))
        times = parse_times(times, self.notation)
        self.order = np.lexsort((times, owners))
        self.times, owners = times[self.order], owners[self.order]
        self.follows = owners[1:] == owners[:-1]
        if (repeated := self.follows & (self.times[1:] == self.times[:-1])).any():
            at = repeated.argmax()
            first, second = frame.index[self.order[at : at + 2]]
            raise InputError(
                f"Rows {first} and {second} are both at time {show(self.times[at])} of one sequence. "
                "Remove one, or tell the series apart in a column named `sequence`."
            )

    @staticmethod
    def _rank(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Each row's sequence, and their labels, in an order that is the same for numbers and their text."""
        owners, labels = pd.factorize(column)
        keys = np.array([str(label).casefold() for label in labels.tolist()])
        order = np.lexsort((keys, np.strings.str_len(keys)))
        return np.argsort(order)[owners], np.asarray(labels)[order]

    def values(self, name: str) -> Values:
        return Values.read(name, self.columns[name], self.notation, self.file)

    def lay_out(self, variables: Sequence[Variable], columns: list[Values], step: Step) -> Sequences:
        steps = count_steps(self.times, self.follows, step)
        size, numeric = 1 + steps.sum(), any(variable.numeric for variable in variables)
        if size * len(columns) > MAX_CELLS // (8 if numeric else 1) or size > max(
            10**6, 20 * len(self.times)
        ):
            at = steps.argmax()
            raise InputError(
                f"In steps of {step} the data span {size:,.0f} slices, too many to hold. The longest gap is "
                f"from {show(self.times[at])} to {show(self.times[at + 1])}. Correct the times, or start a "
                "new sequence after a long gap."
            )
        rows = np.append(0, np.cumsum(steps)).astype(np.int64)
        grid = blank((rows[-1] + 1, len(columns)), numeric)
        for target, variable, values in zip(grid.T, variables, columns, strict=True):
            target[rows] = values.encode(variable, floats=numeric)[self.order]
        first = np.append(True, ~self.follows)
        starts = np.zeros(len(grid), np.int64)
        starts[rows[first]] = rows[first]
        slices = np.arange(len(grid)) - np.maximum.accumulate(starts)
        return Sequences(tuple(variables), grid, slices, self.labels, self.times[first], step)
