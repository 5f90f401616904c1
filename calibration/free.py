"""Which parameters a fit may move, and how far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from calibration.observations import Observations
from calibration.ranges import AUTHORS, EVIDENCE, REPORTING_CHANCES, REPORTING_FACTORS
from respvirus.config.ages import regrouped
from respvirus.config.bases import DEFAULT, PAPER
from respvirus.config.definitions import blaming, located, read_toml, respelled, spelled
from respvirus.parameters import OF_VIRUSES, Parameters
from respvirus.parameters.draws import nested
from respvirus.parameters.values import SCALARS
from respvirus.scenario import Scenario

BY_RATIO = (
    "duration", "immunity_days", "importation", "reporting", "infectivity", "importation_share",
    "relative_susceptibility", "contact_weight", "reporting_odds", "laboratory_weight",
)  # fmt: skip
OF_SURVEILLANCE = ("reporting", "reporting_odds", "laboratory_weight")  # they weigh a run's counts afterwards
NOT_NUMBERS = ("base", "ageing", "warm_up_years")
NEAR_BOUND = 0.01  # of a range

type Ranges = str | Path | Mapping[str, Any] | None
type Start = Parameters | str | Path | Mapping[str, Any] | None


class Name(NamedTuple):
    kind: str
    of: str = ""  # a virus, an age group or a setting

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
        cls,
        scenario: Scenario,
        free: Ranges,
        start: Start,
        *,
        reporting: bool,
        observations: Observations | None,
    ) -> "FreeParameters":
        """By default the usual ranges of the scenario's base, for the viruses that any observations hold."""
        observed = observations.viruses if observations else {virus.name for virus in scenario.viruses}
        scenario.refuse_draws("the parameters that are not free need one value each")
        with blaming("start"):
            first = start if isinstance(start, Parameters) else Parameters.load(start or {})
        parameters, given = scenario.parameters, first.model_dump(exclude_unset=True)
        is_default = parameters.rules == DEFAULT
        file = located(free) if isinstance(free, str | Path) else None
        usual = {"base": "evidence" if is_default else "authors"}
        with blaming(file or "free"):
            table: Any = read_toml(file) if file else usual if free is None else free
            table = respelled(table, Parameters.model_fields, "key")
            base = spelled(table.pop("base"), ["authors", "evidence"], "base") if "base" in table else None
        if not is_default and (
            base or first.file
        ):  # Moscow's factors belong to the set that is being replaced
            ones = dict.fromkeys(scenario.reporting, 1.0)
            parameters = parameters.replace(reporting=ones | parameters.reporting)
        with blaming("start", first.file):
            scenario = scenario.replace(parameters=parameters.replace(**given))
        with blaming(file or "free"):
            ranges = _usual(AUTHORS if base == "authors" else EVIDENCE, scenario, observed) if base else {}
            ranges |= _given(table, scenario)
        # Of the usual ones, those that nothing observed depends on are left out.
        idle: tuple[str, ...] = (
            () if observations and observations.tests.any() else OF_SURVEILLANCE[2 if observations else 1 :]
        )
        if scenario.last_season.any():  # its cases are read through these odds, which must therefore stay
            idle = (*idle, "reporting_odds")
        ranges = {name: pair for name, pair in ranges.items() if name.kind not in idle or name.kind in table}
        if reporting or (
            base == "evidence" and observations
        ):  # no two surveillance systems report the same share
            ranges |= {name: pair for name, pair in _reporting(scenario).items() if name not in ranges}
        if not ranges:
            with blaming(file or "free"):
                raise ValueError("no parameter is free. Give one a range, such as duration = [0.1, 1].")
        low, high = np.array(list(ranges.values())).T
        with blaming("start", first.file):
            # The default model is too sensitive to be found from the middle of its ranges.
            is_started = start is not None or is_default
            point = _start(ranges, scenario.resolved_parameters(), given) if is_started else None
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


def with_rules_of(start: Start, scenario: Scenario) -> Scenario:
    """A start that was fitted under the paper's rules, or that names a base, brings that base with it."""
    with blaming("start"):
        first = start if isinstance(start, Parameters) else Parameters.load(start or {})
    if scenario.draws or first.rules == scenario.parameters.rules or not (first.base or first.rules == PAPER):
        return scenario
    return scenario.replace(parameters=scenario.parameters.replace(base=first.rules))


def _value(parameters: Parameters, name: Name) -> float:
    return getattr(parameters, name.kind).get(name.of, math.nan) if name.of else parameters.value(name.kind)


def _members(kind: str, scenario: Scenario) -> tuple[list[str], str]:
    """Those that a kind of parameter has a value for, and what they are."""
    if kind in OF_VIRUSES:
        return [virus.name for virus in scenario.viruses], "virus"
    if kind in ("importation", "reporting"):
        return list(scenario.reporting), "age group"
    named = scenario.replace(parameters=scenario.parameters.replace(**{kind: {}})).resolved_parameters()
    return list(getattr(named, kind)), "setting" if kind == "contact_weight" else "age range"


def _usual(
    table: Mapping[str, Any], scenario: Scenario, observed: set[str]
) -> dict[Name, tuple[float, float]]:
    ranges = {}
    for kind, entry in table.items():
        if kind in SCALARS:
            ranges[Name(kind)] = entry
            continue
        entry = regrouped(entry, scenario.reporting) if kind == "importation" else entry
        for of in _members(kind, scenario)[0]:
            if of in entry and (of in observed or kind not in OF_VIRUSES):
                ranges[Name(kind, of)] = entry[of][0], entry[of][1]
    return ranges


def _given(table: Mapping[str, Any], scenario: Scenario) -> dict[Name, tuple[float, float]]:
    entries = {}
    for kind, entry in table.items():
        if kind in NOT_NUMBERS:
            raise ValueError(f"{kind} chooses the rules, so it has no range. Set it in the parameters.")
        if kind in SCALARS:
            entries[Name(kind)] = entry
            continue
        members, what = _members(kind, scenario)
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
        if scenario.parameters.reports_illnesses:
            odds = np.array([virus.reporting_odds for virus in scenario.new_viruses()])
            needed = chances.max(axis=1) * scenario.parameters.reporting_chance(factor, odds)
            least = min(
                float(f"{1.01 * scenario.parameters.reporting_chance(needed, 1 / odds).max():.3g}"), factor
            )
            low, high = min(REPORTING_CHANCES[0], factor), max(REPORTING_CHANCES[1], factor)
        else:
            low, high = min(REPORTING_FACTORS[0], factor / 3), max(REPORTING_FACTORS[1], 3 * factor)
        ranges[Name("reporting", group)] = max(low, least), high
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
