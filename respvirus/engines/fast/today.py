"""One day's conditions and random keys, as the kernels read them."""

from typing import NamedTuple

import numpy as np

from respvirus.compute.keys import Key


class Today(NamedTuple):
    """What changes from day to day. `Rules` holds what does not."""

    day: int
    home: int  # these three are codes of settings
    importation: int
    community: int
    is_mixing: bool  # whether anything transmits in the community
    open: np.ndarray
    skipping: np.ndarray  # by setting
    headroom: np.ndarray  # by virus and setting: the highest product of duration and modifiers; 0 if closed
    most: np.ndarray  # that times the day's force
    bounds: np.ndarray  # for a unit of shedding, by virus, setting and the contacts' lowest ig
    closed_until: np.ndarray  # by group; empty if none is closed, which saves a read from memory
    confined: np.ndarray  # see Confinement; empty too if unused
    changes_isolation: bool  # whether any modifier does
    factors: np.ndarray
    contact_key: Key
    attendance_key: Key
    course_key: Key
