"""What an engine tells of a day. Days count from 0, and each event takes effect from the next morning."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

INFECTION = np.dtype(
    [
        ("person", np.int32),
        ("source", np.int32),  # -1 for an importation
        ("profile", np.int32),  # the person's modifiers: see Levers
        ("interval", np.int16),  # days since the source's own infection
        ("incubation", np.int16),
        ("illness", np.int16),
        ("virus", np.uint8),
        ("setting", np.uint8),  # see City.setting_codes
        ("age", np.uint8),  # whole years
        ("age_class", np.uint8),
        ("symptomatic", np.uint8),
    ],
    align=True,
)

# The onset of symptoms, or a recovery.
TRANSITION = np.dtype([("person", np.int32), ("virus", np.uint8), ("age_class", np.uint8)], align=True)

# Someone stays at home from tomorrow to `last_day`: as a case, or as a sick child's carer.
ABSENCE = np.dtype(
    [
        ("person", np.int32),
        ("group", np.int32),  # -1 for none
        ("last_day", np.int16),
        ("is_case", np.uint8),
        ("virus", np.uint8),
        ("age", np.uint8),
        ("age_class", np.uint8),
        ("setting", np.uint8),
        ("teacher", np.uint8),
    ],
    align=True,
)


class Events(NamedTuple):
    """Part of a day's events, as arrays of records in no particular order."""

    infections: np.ndarray
    onsets: np.ndarray
    recoveries: np.ndarray
    absences: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        """The whole day's events, from the parts that its threads found."""
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


RECORD_TYPES = INFECTION, TRANSITION, TRANSITION, ABSENCE  # of the fields of Events
