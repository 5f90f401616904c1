"""Birthdays. They follow from each person's rank in `by_age`, so they take no memory and need no search.

A person of rank r is r × STRIDE mod 365 days past a birthday on the first day of a census year.
"""

import numpy as np

from respvirus.compute.jit import kernel
from respvirus.config.ages import AGE_CLASSES, FIRST_CLASS, MONTHLY
from respvirus.population.arrays import Population

YEAR = 365
STRIDE = 226  # near 365 ÷ the golden ratio, so that even a few people's birthdays are spread evenly
_INVERSE = pow(STRIDE, -1, YEAR)
CLASS_STARTS = np.array([-(-age.months * YEAR // 12) for age in AGE_CLASSES])  # in days of age


def days_old(population: Population) -> np.ndarray:
    """Each person's age in days on the first day of a census year. It is negative for the unborn."""
    days = np.empty(len(population), np.int32)
    _fill_days(population.by_age, _cohort_starts(population), days)
    return days


def infants(population: Population) -> tuple[np.ndarray, np.ndarray]:
    """The living whose class is a month on the first day of a census year, and those classes."""
    ranks = np.arange(population.age_starts[0], population.age_starts[MONTHLY // 12])
    people = population.by_age[ranks]
    return people, class_at(YEAR * population.age[people].astype(np.int64) + ranks * STRIDE % YEAR)


def class_at(days: np.ndarray) -> np.ndarray:
    """The age class at these ages in days."""
    return np.maximum(np.searchsorted(CLASS_STARTS, days, side="right") - 1, 0)


def classes_at_census(population: Population) -> np.ndarray:
    """Each person's age class on the first day of a census year."""
    classes = FIRST_CLASS.astype(np.uint8)[population.age]
    people, own = infants(population)
    classes[people] = own
    return classes


def entering_classes(population: Population, day: int) -> tuple[np.ndarray, np.ndarray]:
    """Those who enter a new age class on this day of a census year, and their classes. Class 0 is a birth."""
    room = len(population) // YEAR + MONTHLY * int(np.diff(population.age_starts[:3]).max() // YEAR + 1) + 256
    people, classes = np.empty(room, np.int32), np.empty(room, np.uint8)
    count = _find(day, population.by_age, _cohort_starts(population), CLASS_STARTS, people, classes)
    return people[:count], classes[:count]


def _cohort_starts(population: Population) -> np.ndarray:
    """In `by_age`: of the unborn, and then of each year of age."""
    return np.append(0, population.age_starts)


@kernel
def _fill_days(by_age: np.ndarray, cohort_starts: np.ndarray, days: np.ndarray) -> None:
    for cohort in range(cohort_starts.size - 1):
        for rank in range(cohort_starts[cohort], cohort_starts[cohort + 1]):
            days[by_age[rank]] = YEAR * (cohort - 1) + rank * STRIDE % YEAR


@kernel
def _find(
    day: int,
    by_age: np.ndarray,
    cohort_starts: np.ndarray,
    class_starts: np.ndarray,
    people: np.ndarray,
    classes: np.ndarray,
) -> int:
    count = 0
    for age_class in range(class_starts.size):
        cohort, past_birthday = divmod(class_starts[age_class] - day + YEAR, YEAR)
        first = cohort_starts[cohort]
        for rank in range(first + (past_birthday * _INVERSE - first) % YEAR, cohort_starts[cohort + 1], YEAR):
            people[count], classes[count] = by_age[rank], age_class
            count += 1
    return count
