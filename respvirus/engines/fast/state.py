"""All that changes during a fast run, as arrays. It holds dates, not counters."""

from typing import NamedTuple

import numpy as np

NEVER = -32_768

PERSON = np.dtype(
    [
        ("free_on", np.int16),  # the first day as neither carrier nor resistant
        ("home_until", np.int16),  # the last day of isolation or of carer's leave
        ("group", np.int32),
        ("profile", np.int32),  # see Levers
        ("age", np.uint8),
        ("ig", np.uint8),
        ("setting", np.uint8),
        ("teacher", np.uint8),
    ]
)

# Enough of the person is repeated here for the daily sweep to read nothing else.
CARRIER = np.dtype(
    [
        ("person", np.int32),
        ("curve", np.int32),  # shedding[curve + day] is that day's
        ("first_contact", np.uint32),
        ("degree", np.uint16),  # 0 once isolated
        ("infected_on", np.int16),
        ("next_event", np.int16),  # the next day that ends with a decision, or ends the course
        ("incubation", np.int16),
        ("illness", np.int16),
        ("virus", np.uint8),
        ("age", np.uint8),
        ("setting", np.uint8),
        ("position", np.uint8),
        ("housemates", np.uint8),
        ("lowest_ig_at_home", np.uint8),
        ("lowest_ig_in_group", np.uint8),
        ("symptomatic", np.uint8),
        ("isolated", np.uint8),
        ("needs_carer", np.uint8),  # until the leave has begun
    ]
)

# A contact that transmits, unless another wins the same person that day.
EXPOSURE = np.dtype(
    [
        ("rank", np.uint64),  # random; the highest wins
        ("person", np.int32),
        ("source", np.int32),
        ("interval", np.int16),
        ("virus", np.uint8),
        ("place", np.uint8),
    ],
    align=True,
)


class People(NamedTuple):
    """Two views of one buffer, so that one read from memory brings both."""

    records: np.ndarray
    immune_from: np.ndarray  # by person and virus; written at infection, so ahead of time for a carrier


def allocate_people(count: int, viruses: int) -> People:
    width = -(-(PERSON.itemsize + 2 * viruses) // 32) * 32
    buffer = np.empty(count * width + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return People(
        np.ndarray(count, PERSON, buffer, start, (width,)),
        np.ndarray((count, viruses), np.int16, buffer, start + PERSON.itemsize, (width, 2)),
    )
