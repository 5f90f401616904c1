"""What the page's controls edit: the keys of a scenario file.

The town is built from that file's text, so the download cannot differ from what was watched.
"""

import copy
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomli_w

from respvirus.city import City
from respvirus.config.definitions import read_toml
from respvirus.io import InputError
from respvirus.model import solved_transmissibility
from respvirus.parameters import OF_VIRUSES
from respvirus.processes.outcomes import BY_VIRUS
from respvirus.scenario import Scenario
from respvirus.viruses import BUILT_IN, Virus
from respvirus.viruses.catalogue import describe

USUAL_SIZE, LARGEST_SIZE = 2000, 20_000

type Key = Sequence[str | int]  # the way down to one value, such as ("parameters", "importation", "0-2")


@dataclass(frozen=True, eq=False)
class Plan:
    keys: Mapping[str, Any]  # with every virus on offer
    left_out: frozenset[str]  # viruses
    own_interventions: Mapping[str, Mapping[str, Any]]  # by type; they stay on offer once removed
    file: Path | None  # users' own modules are beside it
    notes: tuple[str, ...]  # how the town differs from that file

    @classmethod
    def load(cls, file: str | Path | None = None, size: int | None = None) -> "Plan":
        """A scenario, or the built-in Moscow, as a town of `size` people."""
        given = (whole := Scenario.of(file, engine="mesa", agents=None)).of_replicate(1)
        size = size or (given.city.people if given.city.people <= LARGEST_SIZE else USUAL_SIZE)
        keys = {key: value for key, value in given.describe().items() if value is not None}
        del keys["replicates"]
        keys["interventions"] = [  # TOML may be unable to hold a default
            {key: value for key, value in table.items() if key in {"type", *entry.model_fields_set}}
            for table, entry in zip(keys["interventions"], given.interventions, strict=True)
        ]
        moscow = City.load().model_dump(exclude_none=True)
        own = {key: value for key, value in keys["city"].items() if value != moscow.get(key)}
        keys["city"] = {"base": "moscow", **own, "size": size}
        keys["parameters"] = {k: v for k, v in keys["parameters"].items() if k not in OF_VIRUSES}
        keys["virus"] = {virus.name: _table(virus) for virus in given.new_viruses()}
        left_out = [name for name in BUILT_IN if name.casefold() not in map(str.casefold, keys["virus"])]
        keys["virus"] |= {name: _table(BUILT_IN[name]()) for name in left_out}
        own = {table["type"]: table for table in keys["interventions"] if ":" in table["type"]}
        plan = cls(keys, frozenset(left_out), own, given.file, _notes(whole, size))
        plan.scenario  # noqa: B018 - any fault is found now
        return plan

    def get(self, key: Key) -> Any:
        return _holder(self.keys, key)[key[-1]]

    def edited(self, key: Key, value: Any) -> "Plan":
        """With one value changed, or removed if it is None."""
        table = _holder(keys := copy.deepcopy(self.keys), key)
        table[key[-1]] = value
        if value is None:
            del table[key[-1]]
        return replace(self, keys=keys)

    def toggled(self, virus: str) -> "Plan":
        return replace(self, left_out=self.left_out ^ {virus})

    def is_left_out(self, virus: str) -> bool:
        return virus.casefold() in map(str.casefold, self.left_out)

    @cached_property
    def text(self) -> str:
        """The scenario file, without the viruses left out or their introductions and risks."""
        keys = copy.deepcopy(dict(self.keys))
        keys["virus"] = {name: table for name, table in keys["virus"].items() if name not in self.left_out}
        keys["introductions"] = [e for e in keys["introductions"] if not self.is_left_out(e["virus"])]
        risks = [keys["outcomes"][key] for key in BY_VIRUS] if "outcomes" in keys else []
        groups = [
            own for group in keys["risk_groups"].values() for own in group.values() if type(own) is dict
        ]
        for by_virus in [*risks, *groups, *(table["protects_against"] for table in keys["virus"].values())]:
            for name in list(filter(self.is_left_out, by_virus)):
                del by_virus[name]
        if not any(risks):
            keys.pop("outcomes", None)
        return tomli_w.dumps(keys)

    @cached_property
    def scenario(self) -> Scenario:
        size = self.keys["city"].get("size")
        if not (isinstance(size, int) and 1 <= size <= LARGEST_SIZE):
            raise InputError(
                f"size: a town has from 1 to {LARGEST_SIZE:,} people. Give a whole number in that range; "
                "`respvirus run` simulates larger places."
            )
        scenario = Scenario(**tomllib.loads(self.text), file=self.file)
        solved_transmissibility(scenario)  # so that one which is out of reach is refused with the edit
        return scenario

    @property
    def modules(self) -> list[str]:
        """The user's own, which the scenario file names but cannot hold."""
        scenario = self.scenario
        classes = [*scenario.classes, *map(type, scenario.viruses + scenario.interventions)]
        return sorted({cls.__module__ for cls in classes if not cls.__module__.startswith("respvirus.")})


def _holder(keys: Any, key: Key) -> Any:
    return reduce(getitem, key[:-1], keys)


def _table(virus: Virus) -> dict[str, Any]:
    """Its numbers, and the other constants that differ from its class's. TOML cannot hold all of those."""
    cls = type(virus)
    own, inherited = describe(virus), describe(cls())
    # As a variant's base, the short name would mean that virus as this file changes it.
    return {"base": virus.name if BUILT_IN.get(virus.name) is cls else own["base"]} | {
        key: value
        for key, value in own.items()
        if isinstance(value, int | float) or key == "protects_against" or value != inherited.get(key)
    }


def _notes(given: Scenario, size: int) -> tuple[str, ...]:
    written = (
        {key.casefold(): value for key, value in read_toml(given.file, may_be_empty=True).items()}
        if given.file
        else {}
    )
    notes = {
        "The key agents is not used: the town has one agent for each person.": "agents" in written,
        "The key replicates is not used: the town is the first replicate.": given.of_replicate(1).replicates
        > 1,
        "Of the draws of the parameters, the town has the first.": given.draws,
        "The key engine is not used: the town runs on the Mesa engine.": (
            written.get("engine", "mesa").casefold() != "mesa"
        ),
        f"Counts of people and doses are as written, not scaled from the city's {given.city.people:,}.": (
            size != given.city.people and (given.introductions or given.interventions)
        ),
    }
    return tuple(note for note, applies in notes.items() if applies)
