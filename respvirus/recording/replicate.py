"""What one run leaves behind: counts of agents, in plain arrays whose axes have names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from respvirus.processes.risk_groups import OF_RISK_GROUPS
from respvirus.state.causes import CAUSES

MEASURES = ("infections", "cases", "illnesses")  # a run of the paper's model counts only the first two
INFECTIONS, CASES, ILLNESSES = range(3)
AXES = ("day", "district", "virus", "stratum")  # of one measure's counts
EARLY_SHARE, LATE_SHARE = 0.003, 0.03


def summed(counts: np.ndarray, measure: str, by: Sequence[str]) -> np.ndarray:
    """One measure of a run's counts, along the axes that `by` names and in that order."""
    kept = [AXES.index(name) for name in by]
    return np.einsum(counts[:, MEASURES.index(measure)], range(len(AXES)), kept, dtype=np.int64)


def in_weeks(daily: np.ndarray, *, all_days: bool = False) -> np.ndarray:
    """Sums over whole weeks, along the first axis. With `all_days`, any days left make a last, short week."""
    weeks = len(daily) // 7
    sums = daily[: 7 * weeks].reshape(weeks, 7, *daily.shape[1:]).sum(1)
    if all_days and len(daily) % 7:
        return np.concatenate([sums, daily[7 * weeks :].sum(0, keepdims=True)])
    return sums


def completed(arrays: Mapping[str, Any]) -> Mapping[str, Any]:
    """The first release's counts, with the arrays that it lacked. Its outcomes stand for their risks."""
    if "beds" in arrays:
        return arrays
    severe, lost = arrays["severe"], arrays["lost"]
    days, outcomes, viruses, _ = severe.shape
    return {
        **arrays,
        "lost": np.pad(lost, [(0, 0)] * 3 + [(0, len(CAUSES) - lost.shape[3])]),
        "expected": np.pad(severe.astype(float), [(0, 0), (0, 2 if outcomes else 0), (0, 0), (0, 0)]),
        "beds": np.zeros((days, 2 if outcomes else 0, viruses), np.int32),
        "by_risk_group": np.zeros((days, len(OF_RISK_GROUPS), 0, viruses), np.int32),
        "risk_group_sizes": np.zeros(0, np.int64),
    }


@dataclass(frozen=True)
class Replicate:
    """One run's counts, in agents. `Results` scales them to the city's people."""

    number: int
    agents: int
    people_by_stratum: np.ndarray  # by district and stratum
    counts: np.ndarray  # by day, measure, district, virus and stratum
    by_place: np.ndarray  # infections, by day, virus and setting
    secondary: np.ndarray  # infections caused by those infected each day, by virus
    intervals: np.ndarray  # the sum of their generation times
    unfinished: np.ndarray  # whether any of those infected that day is still infected, by virus
    degrees: np.ndarray
    lost: np.ndarray  # days, by day, setting, role and cause
    severe: np.ndarray  # by day, outcome, virus and the outcomes' age band
    expected: np.ndarray  # the same as sums of risks, with bed-days and illnesses as two more outcomes
    beds: np.ndarray  # occupied at midnight: by day, all or in intensive care, and virus
    by_risk_group: np.ndarray  # by day, measure, risk group and virus
    risk_group_sizes: np.ndarray
    spent: np.ndarray  # by day and item
    items: np.ndarray  # the names of what interventions spent, such as doses
    isolation_changed: bool  # then its cases are not those of other runs

    def count(self, measure: str, by: Sequence[str] = ()) -> np.ndarray:
        """Agents, by any of day, district, virus and stratum."""
        return summed(self.counts, measure, by)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every field as an array, by name, for a file."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The replicate that `arrays` came from."""
        arrays = completed(arrays)
        values = {field.name: arrays[field.name] for field in fields(cls)}
        return cls(**{name: value if value.ndim else value.item() for name, value in values.items()})  # type: ignore[arg-type]

    def early_counts(self, virus: int) -> tuple[int, int] | None:
        """Secondary infections, and the infections that caused them, in a virus's early phase.

        It begins one generation time after the virus's arrival, when those infected are typical. It ends
        after four generations, or four weeks if that is longer, or once EARLY_SHARE of people have been
        infected, or a generation before LATE_SHARE have. If that leaves no day, it begins on the day after
        the arrival. None until it is over.
        """
        infections = self.count("infections", ["virus", "day"])[virus]
        if not infections.any():
            return None
        first, days = int(np.argmax(infections > 0)), np.arange(infections.size)
        few = (days >= first) & (np.cumsum(infections) - infections <= EARLY_SHARE * self.agents)
        start = few & (days < first + 14)
        generation = self.intervals[start, virus].sum() / max(self.secondary[start, virus].sum(), 1)
        early = few & (days < first + max(28, 4 * generation))
        # The fastest viruses use up the susceptible while those infected early are still infectious.
        a_generation_on = np.minimum(days + round(generation), days[-1])
        early &= np.cumsum(infections)[a_generation_on] <= LATE_SHARE * self.agents
        if early[-1] or self.unfinished[early, virus].any():
            return None
        typical = early & (days >= first + generation)
        early = typical if typical.any() else early & (days > first)
        return int(self.secondary[early, virus].sum()), int(infections[early].sum())
