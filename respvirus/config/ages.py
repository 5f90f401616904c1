"""Age ranges as people write them ("7", "3-6", "15+"), and values that depend on age."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

AGES = 120  # every table by age covers 0 to 119

type ByAge[T] = T | dict[str, T]


@cache
def age_range(label: str) -> range:
    """The whole years that a label covers; both ends are included."""
    match = re.fullmatch(r"\s*(\d+)(?:[.,]0)?\s*(?:[-‐‑–—−]\s*(\d+)|(\+))?\s*", label)
    if match:
        first = int(match[1])
        last = AGES - 1 if match[3] else int(match[2] or first)
        if first <= last < AGES:
            return range(first, last + 1)
    raise ValueError(f"'{label}' is not an age range. Write it like 7, 3-6 or 15+, with ages below {AGES}.")


def tidy_label(label: str) -> str:
    ages = age_range(label)
    if ages.stop == AGES:
        return f"{ages[0]}+"
    return f"{ages[0]}-{ages[-1]}" if len(ages) > 1 else str(ages[0])


def index_by_age(labels: Iterable[str], *, gaps: bool = False) -> np.ndarray:
    """For each age, the position of the label that covers it; -1 in a gap, if gaps are allowed."""
    return _index_by_age(tuple(labels), gaps).copy()


@lru_cache(1024)
def _index_by_age(names: tuple[str, ...], gaps: bool) -> np.ndarray:
    index = np.full(AGES, -1)
    for position, label in enumerate(names):
        ages = age_range(label)
        if (other := index[ages].max()) >= 0:
            raise ValueError(f"the ages {names[other]} and {label} overlap. Give each age once.")
        index[ages] = position
    if not gaps and index.min() < 0:
        raise ValueError(
            f"age {index.argmin()} is in no range. Cover every age, and end with an open range such as 65+."
        )
    return index


def at_age(value: ByAge[Any], age: int) -> Any:
    """Look up a constant that is either one value or a dict from age ranges to values."""
    if not isinstance(value, dict):
        return value
    for label, entry in value.items():
        if age in age_range(label):
            return entry
    raise ValueError(f"age {age} is in none of the ranges {', '.join(value)}")


def regrouped(values: Mapping[str, Any], labels: Iterable[str]) -> dict[str, Any]:
    """Values by age range, for other ranges: each takes the mean over its years of age."""
    by_age = np.array(list(values.values()))[index_by_age(values)]
    return {label: values.get(label, by_age[age_range(label)].mean(axis=0).tolist()) for label in labels}
