"""Which parameters a fit may move, and how far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from respvirus.config.ages import regrouped
from respvirus.config.bases import OF_VIRUSES_IN_PAPER
from respvirus.config.definitions import blaming, located, read_toml, respelled, spelled
from respvirus.parameters import OF_VIRUSES, Parameters
from respvirus.parameters.draws import nested
from respvirus.scenario import Scenario
from respvirus.viruses import BUILT_IN

AUTHORS: dict[str, Any] = {
    "duration": (0.1, 1.0),
    "susceptibility": dict.fromkeys(BUILT_IN, (1.0, 7.0)),
    "temperature": dict.fromkeys(BUILT_IN, (-1.0, -0.01)),
    "immunity_days": dict.fromkeys(BUILT_IN, (30.0, 365.0)),
    "importation": {"0-2": (8e-4, 1.2e-3), "3-6": (5e-4, 1e-3), "7-14": (2e-4, 5e-4), "15+": (5e-6, 1e-5)},
}
REPORTING = (0.1, 10.0)
BY_RATIO = ("duration", "immunity_days", "importation", "reporting")
NEAR_BOUND = 0.01  # of a range

type Ranges = str | Path | Mapping[str, Any] | None
type Start = Parameters | str | Path | Mapping[str, Any] | None


class Name(NamedTuple):
    kind: str
    of: str = ""  # a virus or an age group

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(frozen=True, eq=False)
class FreeParameters:
    names: list[Name]
    low: np.ndarray
    high: np.ndarray
    start: np.ndarray | None
    held: Parameters  # a point takes the place of the free ones

    @classmethod
    def choose(
        cls, scenario: Scenario, observed: set[str], free: Ranges, start: Start, *, reporting: bool
    ) -> "FreeParameters":
        """By default, the authors' ranges, for those of their viruses that were `observed`."""
        scenario.refuse_draws("the parameters that are not free need one value each")
        file = located(free) if isinstance(free, str | Path) else None
        table = read_toml(file) if file else {"base": "authors"} if free is None else free
        with blaming(file or "free"):
            table = respelled(table, ["base", *Parameters.model_fields], "key")  # type: ignore[arg-type]
            whole = "base" in table and bool(spelled(table.pop("base"), ["authors"], "base"))
            ranges = (_authors(scenario, observed) if whole else {}) | _given(table, scenario)
        with blaming("start"):
            first = start if isinstance(start, Parameters) else Parameters.load(start or {})
        parameters = scenario.parameters
        if whole or first.file:  # Moscow's default factors belong to the set that is being replaced
            ones = dict.fromkeys(scenario.reporting, 1.0)
            parameters = parameters.replace(reporting=ones | parameters.reporting)
        with blaming("start", first.file):
            given = first.model_dump(exclude_unset=True)
            scenario = scenario.replace(parameters=parameters.replace(**given))
        if reporting:
            ranges |= {name: pair for name, pair in _reporting(scenario).items() if name not in ranges}
        if not ranges:
            with blaming(file or "free"):
                raise ValueError("no parameter is free. Give one a range, such as duration = [0.1, 1].")
        low, high = np.array(list(ranges.values())).T
        with blaming("start", first.file):
            point = None if start is None else _start(ranges, scenario.resolved_parameters(), given)
        held = scenario.parameters.replace(reporting=dict(scenario.reporting))
        chosen = cls(list(ranges), low, high, point, held)
        with blaming(file or "free", "at the ends of the ranges"):
            for corner in low, high:
                scenario.replace(parameters=chosen.at(corner))
        return chosen

    @property
    def logarithmic(self) -> np.ndarray:
        return np.array([name.kind in BY_RATIO for name in self.names]) & (self.low > 0)

    def rounded(self, point: np.ndarray) -> list[float]:
        """As the model gets it, so that a short number in a file repeats a run exactly."""
        return np.clip([float(f"{value:.6g}") for value in point], self.low, self.high).tolist()

    def at(self, point: np.ndarray) -> Parameters:
        return self.held.replace(**nested(dict(zip(map(str, self.names), self.rounded(point), strict=True))))

    def bounds_reached(self, point: np.ndarray) -> list[str]:
        """For each parameter, "low", "high" or ""."""
        scaled = np.array([self.low, point, self.high])
        low, value, high = np.log(scaled, where=self.logarithmic, out=scaled)
        place = (value - low) / (high - low)
        return np.select([place <= NEAR_BOUND, place >= 1 - NEAR_BOUND], ["low", "high"], "").tolist()


def _value(parameters: Parameters, name: Name) -> float:
    values = getattr(parameters, name.kind)
    return values.get(name.of, math.nan) if name.of else values


def _members(kind: str, scenario: Scenario) -> list[str]:
    return [v.name for v in scenario.viruses] if kind in OF_VIRUSES else list(scenario.reporting)


def _authors(scenario: Scenario, observed: set[str]) -> dict[Name, tuple[float, float]]:
    ranges = {Name("duration"): AUTHORS["duration"]}
    for kind in OF_VIRUSES_IN_PAPER:
        for of in _members(kind, scenario):
            if of in AUTHORS[kind] and of in observed:
                ranges[Name(kind, of)] = AUTHORS[kind][of]
    for group, (low, high) in regrouped(AUTHORS["importation"], scenario.reporting).items():
        ranges[Name("importation", group)] = low, high
    return ranges


def _given(table: Mapping[str, Any], scenario: Scenario) -> dict[Name, tuple[float, float]]:
    entries = {}
    for kind, entry in table.items():
        if kind == "duration":
            entries[Name(kind)] = entry
            continue
        members, what = _members(kind, scenario), "virus" if kind in OF_VIRUSES else "age group"
        with blaming(kind):
            each = (
                respelled(entry, members, what)
                if isinstance(entry, Mapping)
                else dict.fromkeys(members, entry)
            )
        entries |= {Name(kind, of): pair for of, pair in each.items()}
    for name, pair in entries.items():
        match pair:
            case [int() | float() as low, int() | float() as high] if -math.inf < low < high < math.inf:
                entries[name] = float(low), float(high)
            case _:
                raise ValueError(f"{name}: {pair!r:.60} is not a range. Write [low, high], the lower first.")
    return entries


def _reporting(scenario: Scenario) -> dict[Name, tuple[float, float]]:
    """The usual range, widened where the scenario's own factor is near its ends or beyond."""
    ranges = {}
    for (group, factor), chances in zip(
        scenario.reporting.items(), scenario.last_season.swapaxes(0, 1), strict=True
    ):
        # Below this, last season's cases would take more infections than there are people.
        least = float(f"{1.01 * chances.max() * factor:.3g}")
        ranges[Name("reporting", group)] = (
            max(min(REPORTING[0], factor / 3), least),
            max(REPORTING[1], 3 * factor),
        )
    return ranges


def _start(
    ranges: Mapping[Name, tuple[float, float]], held: Parameters, given: Mapping[str, Any]
) -> np.ndarray:
    """What the start leaves out has the scenario's value, or the nearest in range."""
    point = []
    for name, (low, high) in ranges.items():
        value = _value(held, name)
        named = name.kind in given and (
            not name.of or name.of.casefold() in map(str.casefold, given[name.kind])
        )
        if named and not low <= value <= high:
            raise ValueError(
                f"{name}: {value:g} is outside its range, {low:g} to {high:g}. Change one of them."
            )
        point.append(np.clip(np.nan_to_num(value), low, high))
    return np.array(point)
