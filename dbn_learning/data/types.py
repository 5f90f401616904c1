"""Which type of variable each column is, where the user has not said."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from dbn_learning.data.columns import Bins, Values
from dbn_learning.data.variables import Variable
from respvirus.io import InputError

LOG_MARGIN = 0.05
"""The log-likelihood per value that a log scale must gain before it is chosen."""

MAX_COUNT = 1e7
"""Larger whole numbers, such as sums of money, are taken as measurements."""


def describe_columns(
    columns: Mapping[str, Values],
    order: np.ndarray,
    *,
    types: Mapping[str, str],
    bins: Mapping[str, Bins],
    offsets: Mapping[str, str],
    drivers: Collection[str],
) -> list[Variable]:
    """A variable for each column. `order` sorts the rows by sequence and time."""
    _check_options(types, bins, offsets)
    types = dict.fromkeys(offsets, "count") | dict(types)
    free = {name: values for name, values in columns.items() if name not in bins and name not in types}
    numeric = {name for name, kind in types.items() if kind != "categorical"} | set(offsets.values())
    numeric |= {name for name, values in free.items() if not values.complaint and values.too_many}
    if numeric:
        numeric |= {name for name, values in free.items() if name not in numeric and values.quantity}
    variables = []
    for name, values in columns.items():
        if name not in numeric:
            variables.append(values.categorical(bins.get(name), name in drivers))
            continue
        values.check(types.get(name, "positive" if name in offsets.values() else "continuous"))
        series = values.numbers[order]
        series = series[~np.isnan(series)]
        kind = types.get(name) or _numeric_type(series, values.whole, name in offsets.values())
        variable = Variable(
            name,
            (),
            None,
            name in drivers,
            kind,
        )
        if kind == "positive":
            variable = replace(variable, shift=_shift(series))
        if name in offsets:
            variable = _with_offset(variable, values, columns[offsets[name]], list(columns))
        variables.append(variable)
    return variables


def _check_options(types: Mapping[str, str], bins: Mapping[str, Bins], offsets: Mapping[str, str]) -> None:
    for name in bins:
        if types.get(name, "categorical") != "categorical" or name in (*offsets, *offsets.values()):
            raise InputError(f"'{name}' has `bins`, so it can have no numeric type and no part in `offsets`.")
    for name, offset in offsets.items():
        if types.get(name, "count") != "count":
            raise InputError(f"'{name}' has an offset, so its type must be count, not {types[name]}.")
        if offset in offsets:
            raise InputError(f"'{offset}' is an offset, so it cannot have one itself.")
        if types.get(offset, "count") not in ("count", "positive"):
            raise InputError(f"'{offset}' is an offset, so its type must be count or positive.")


def _numeric_type(series: np.ndarray, whole: bool, offset: bool) -> str:
    # Whole numbers that vary far less than a Poisson count are rounded measurements.
    if whole and series.max() <= MAX_COUNT and (series.min() == 0 or _noise(series) > series.mean() / 2):
        return "count"
    if offset:
        return "positive"
    if series.min() < 0:
        return "continuous"
    logs = np.log(series + _shift(series))
    gain = np.log(_noise(series) / _noise(logs)) / 2 - logs.mean()  # the last term is the Jacobian
    return "positive" if gain > LOG_MARGIN else "continuous"


def _noise(series: np.ndarray) -> float:
    """The variance that a line through the value before leaves."""
    centred = series - series.mean()
    before, after = centred[:-1], centred[1:]
    explained = (before @ after) / max(before @ before, 1e-300) * (before @ after)
    return max((after @ after - explained) / len(series), 1e-300)


def _shift(series: np.ndarray) -> float:
    """Half the smallest value above zero if there are zeros. Otherwise far less, as new data may."""
    above = series[series > 0]
    return float(above.min()) / (2 if len(above) < len(series) else 100) if len(above) else 1.0


def _with_offset(variable: Variable, counts: Values, offsets: Values, names: list[str]) -> Variable:
    check_offsets(counts, offsets)
    both = ~np.isnan(counts.numbers + offsets.numbers)
    if not offsets.numbers[both].any():
        raise InputError(f"No row has both '{counts.name}' and an offset '{offsets.name}' above 0.")
    # With one case added to the count, and this to the offset, a week with few tests has the usual rate.
    shift = np.sort(offsets.numbers[both]).sum() / (counts.numbers[both].sum() + 1)
    return replace(variable, offset=names.index(offsets.name), shift=float(shift))


def check_offsets(counts: Values, offsets: Values) -> None:
    """Refuse cases in a row whose offset is zero."""
    if (impossible := (counts.numbers > 0) & (offsets.numbers == 0)).any():
        raise InputError(
            f"{counts.locate(int(impossible.argmax()))}: the count is above 0, but its offset "
            f"'{offsets.name}' is 0. Correct one, or leave it blank."
        )
