"""The records that only the fast engine keeps."""

import numpy as np

# A carrier is someone infected, with or without symptoms.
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
        ("age_class", np.uint8),
        ("setting", np.uint8),
        ("position", np.uint8),
        ("housemates", np.uint8),
        ("lowest_ig_at_home", np.uint8),
        ("lowest_ig_in_group", np.uint8),
        ("youngest_at_home", np.uint8),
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
        ("setting", np.uint8),
    ],
    align=True,
)
