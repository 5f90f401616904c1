"""The peaks of a weekly curve: one for each wave, and none while it is still rising."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from respvirus.io.report import shown

TROUGH = 0.5  # of the lower wave's height: how far the curve must fall between two waves
SMALLEST = 0.25  # of the highest week: lesser waves are left out
FALL = 0.1  # of its height: how far the curve must have fallen by the end for a wave to have peaked


class Wave(NamedTuple):
    """The highest week of a wave, and its count. It is no peak if the wave is only `rising` or `falling`."""

    week: pd.Timestamp
    size: float
    rising: bool
    falling: bool

    @property
    def peaked(self) -> bool:
        """Whether the run saw the curve both climb to this week and fall from it."""
        return not (self.rising or self.falling)

    @property
    def when(self) -> str:
        """The first day of the peak week, or why there is none."""
        if self.peaked:
            return shown(self.week)
        if self.rising and self.falling:
            return "none: no clear rise or fall"
        return "none: still rising at the end" if self.rising else "none: falling from the start"


def waves(weekly: pd.Series, unit: float = 1.0) -> list[Wave]:
    """The waves of counts that are indexed by the week's first day, in order of time.

    `unit` is what one simulated event adds to a count. A rise or fall within two standard deviations of
    Poisson noise is taken for chance.
    """
    counts = weekly.to_numpy(float)
    smooth = weekly.rolling(3, center=True, min_periods=1).mean().to_numpy()  # a holiday's dip is no trough
    found: list[int] = []
    for week in np.argsort(-counts, kind="stable").tolist():
        height = counts[week]
        if height <= 0 or height < SMALLEST * counts.max():
            break
        troughs = (smooth[min(week, other) : max(week, other) + 1].min() for other in found)
        if all(_below(trough, height, 1 - TROUGH, unit) for trough in troughs):
            found.append(week)
    return [
        Wave(
            weekly.index[week],
            counts[week],
            rising=not _below(counts[week:].min(), counts[week], FALL, unit),
            falling=not _below(counts[: week + 1].min(), counts[week], FALL, unit),
        )
        for week in sorted(found)
    ]


def _below(count: float, height: float, share: float, unit: float) -> bool:
    return height - count >= max(share * height, 2 * math.sqrt((height + count) * unit))
