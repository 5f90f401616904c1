"""Ages as people write them ("7", "3-6", "15+", "0-5m"), and values that depend on age.

The census counts whole years. Everything else goes by age class: each of the first 24 months, then each year.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

AGES = 120  # whole years run from 0 to 119
MONTHLY = 24  # the classes that are single months
CLASSES = MONTHLY + AGES - 2

type ByAge[T] = T | dict[str, T]

_END = r"(\d+)(?:[.,]0)?\s*(m|mo|mos|months?|y|yrs?|years?)?"
_LABEL = re.compile(rf"\s*{_END}\s*(?:[-‐‑–—−]\s*{_END}|(\+))?\s*", re.IGNORECASE)


class Age(int):
    """Whole years, as a rule receives them. `months` is exact under age 2, and 12 × years from then on."""

    months: int
    age_class: int


def _age(age_class: int) -> Age:
    months = age_class if age_class < MONTHLY else 12 * (age_class - MONTHLY + 2)
    age = Age(months // 12)
    age.months, age.age_class = months, age_class
    return age


AGE_CLASSES = tuple(map(_age, range(CLASSES)))
YEARS_OF_CLASS = np.array(AGE_CLASSES, np.uint8)
FIRST_CLASS = np.searchsorted(YEARS_OF_CLASS, np.arange(AGES + 1))  # of each whole year, and the end
SHARE_OF_YEAR = 1 / np.diff(FIRST_CLASS)[YEARS_OF_CLASS]  # that each class takes
_MONTHS = [*(age.months for age in AGE_CLASSES), 12 * AGES]  # at which each class starts


@cache
def class_range(label: str) -> range:
    """The age classes that a label covers. Both ends are included, and "6-11m" has months at both."""
    if match := _LABEL.fullmatch(label):
        low, low_unit, high, high_unit, is_open = match.groups()
        low_step, high_step = (
            1 if (unit or "y")[0] in "mM" else 12 for unit in (low_unit or high_unit, high_unit)
        )
        start = int(low) * low_step
        stop = 12 * AGES if is_open else (int(high) + 1) * high_step if high else start + low_step
        if start < stop <= 12 * AGES:
            if start not in _MONTHS or stop not in _MONTHS:
                raise ValueError(f"'{label}' splits a year of age. Months are told apart only under age 2.")
            return range(_MONTHS.index(start), _MONTHS.index(stop))
    raise ValueError(
        f"'{label}' is not an age range. Write it like 7, 3-6, 15+ or 0-5m, with ages below {AGES}."
    )


def years_touched(label: str) -> range:
    """The whole years of which a label covers at least a month."""
    classes = class_range(label)
    return range(AGE_CLASSES[classes[0]], AGE_CLASSES[classes[-1]] + 1)


def age_range(label: str) -> range:
    """The whole years that a label covers."""
    years = years_touched(label)
    if class_range(label) != range(FIRST_CLASS[years.start], FIRST_CLASS[years.stop]):
        raise ValueError(f"'{label}' splits a year of age, and only whole years count here. Join its months.")
    return years


def label_of(classes: range) -> str:
    start, stop = _MONTHS[classes.start], _MONTHS[classes.stop]
    first = f"{start}m" if start % 12 else str(start // 12)
    if classes.stop == CLASSES:
        return f"{first}+"
    if stop % 12 or (start % 12 and stop <= MONTHLY):
        return f"{start}-{stop - 1}m" if stop > start + 1 else f"{start}m"
    return f"{first}-{stop // 12 - 1}" if stop > start + 12 else first


def tidy_label(label: str) -> str:
    return label_of(class_range(label))


def index_by_class(labels: Iterable[str], *, gaps: bool = False) -> np.ndarray:
    """For each age class, the position of the label that covers it; -1 in a gap, if gaps are allowed."""
    return _index_by_class(tuple(labels), gaps).copy()


@lru_cache(1024)
def _index_by_class(names: tuple[str, ...], gaps: bool) -> np.ndarray:
    index = np.full(CLASSES, -1)
    for position, label in enumerate(names):
        classes = class_range(label)
        if (other := index[classes].max()) >= 0:
            raise ValueError(f"the ages {names[other]} and {label} overlap. Give each age once.")
        index[classes] = position
    if not gaps and index.min() < 0:
        raise ValueError(
            f"age {first_age(index < 0)} is in no range. "
            "Cover every age, and end with an open range such as 65+."
        )
    return index


def first_age(by_class: np.ndarray) -> str:
    """The youngest age at which this is true, for a message: a whole year, or else a month."""
    first = int(by_class.argmax())
    year = range(*FIRST_CLASS[AGE_CLASSES[first] :][:2])
    return label_of(year if by_class[year].all() else range(first, first + 1))


def by_class(by_year: np.ndarray) -> np.ndarray:
    """Numbers of people by whole year, spread evenly over the year's classes, along the last axis."""
    return by_year[..., YEARS_OF_CLASS] * SHARE_OF_YEAR


def mean_by_year(values: np.ndarray) -> np.ndarray:
    """The mean of each whole year's classes, along the last axis."""
    first = values[
        ..., FIRST_CLASS[:-1]
    ]  # added apart, so that a year of equal months keeps their very value
    return first + np.add.reduceat(
        (values - first[..., YEARS_OF_CLASS]) * SHARE_OF_YEAR, FIRST_CLASS[:-1], axis=-1
    )


def at_age(value: ByAge[Any], age: int) -> Any:
    """Look up a constant that is either one value or a dict from age ranges to values."""
    if not isinstance(value, dict):
        return value
    age_class = age.age_class if isinstance(age, Age) else FIRST_CLASS[min(age, AGES)].item()
    for label, entry in value.items():
        if age_class in class_range(label):
            return entry
    raise ValueError(f"age {age} is in none of the ranges {', '.join(value)}")


def regrouped(values: Mapping[str, Any], labels: Iterable[str]) -> dict[str, Any]:
    """Values by age range, for other ranges: each takes the mean over its years of age."""
    table = mean_by_year(np.array(list(values.values()))[index_by_class(values)].T).T
    return {label: values.get(label, table[years_touched(label)].mean(axis=0).tolist()) for label in labels}
