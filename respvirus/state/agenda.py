"""What is planned for later days: a dict from each day to arrays of rows, each with a person first.

It is made of plain containers, so that an intervention's memory can hold it.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from respvirus.state.moves import Moves

type Agenda = dict[int, list[np.ndarray]]


def by_day(days: Any, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each of these days with its rows. `days` is one number, or one for each row."""
    if not np.ndim(days):
        return [(int(days), rows)] if len(rows) else []
    order = np.argsort(days.astype(np.uint16), kind="stable")
    days, rows = days[order], rows.take(order, axis=0)
    starts = np.flatnonzero(np.diff(days, prepend=-1)).tolist()
    return [(int(days[start]), rows[start:stop]) for start, stop in pairwise([*starts, days.size])]


def plan(agenda: Agenda, days: Any, rows: np.ndarray) -> None:
    """Enter rows for one day, or each for its own."""
    for day, part in by_day(days, rows):
        agenda.setdefault(day, []).append(part)


def take(agenda: Agenda, day: int, columns: int) -> np.ndarray:
    """Remove a day's rows, and return them."""
    return np.concatenate([np.zeros((0, columns), np.int32), *agenda.pop(day, [])])


def renumber(agenda: Agenda, moves: Moves) -> None:
    """Give its people their new numbers."""
    for day, parts in agenda.items():
        agenda[day] = [moves.follow_rows(np.concatenate(parts))]
