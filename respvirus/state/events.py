"""What an engine is told about a day, and what it tells of it. Days count from 0."""

from typing import NamedTuple

import numpy as np

# A place is the position of a setting in the city's list; then come home, and an unknown source.
INFECTION = np.dtype(
    [
        ("person", np.int32),
        ("source", np.int32),  # -1 if unknown
        ("profile", np.int32),
        ("interval", np.int16),  # days since the source's own infection
        ("virus", np.uint8),
        ("place", np.uint8),
        ("age", np.uint8),
        ("symptomatic", np.uint8),
    ],
    align=True,
)

# Someone stays at home from tomorrow to `last_day`: as a case, or as a sick child's carer.
ABSENCE = np.dtype(
    [
        ("person", np.int32),
        ("group", np.int32),  # -1 for none
        ("last_day", np.int16),
        ("is_case", np.uint8),
        ("virus", np.uint8),
        ("age", np.uint8),
        ("setting", np.uint8),
        ("teacher", np.uint8),
    ],
    align=True,
)


class Day(NamedTuple):
    number: int
    open: np.ndarray  # by setting, then False for those who have none
    force: np.ndarray  # weather × transmissibility × the lever on transmission, by virus and place
    importation: np.ndarray  # by virus and parameter age group
    duration: float  # δ
    introduced: np.ndarray  # rows of person and virus


class Events(NamedTuple):
    """Part of a day's events, in no particular order."""

    infections: np.ndarray
    absences: np.ndarray
