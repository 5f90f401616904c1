"""Viruses as a scenario names, changes and records them."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from respvirus.config.definitions import blaming, respelled, spelled
from respvirus.config.distributions import parse_distribution
from respvirus.config.plugins import class_reference, load_class
from respvirus.viruses.base import Period, Virus
from respvirus.viruses.checks import RULES
from respvirus.viruses.seasonal import BUILT_IN

type VirusLike = str | type[Virus] | Virus

SEASONAL = "seasonal"  # stands for the seven


def gather(listed: Sequence[VirusLike], folder: Path = Path()) -> list[Virus]:
    if isinstance(listed, str) or not isinstance(listed, Sequence):
        raise ValueError(f'give a list, such as ["{SEASONAL}", "my_module:MyVirus"].')
    entries = [BUILT_IN if isinstance(e, str) and e.casefold() == SEASONAL else [e] for e in listed]
    return [_instance(entry, folder) for group in entries for entry in group]


def _instance(entry: VirusLike, folder: Path) -> Virus:
    if isinstance(entry, str):
        entry = (
            load_class(entry, Virus, folder) if ":" in entry else BUILT_IN[spelled(entry, BUILT_IN, "virus")]
        )
    if isinstance(entry, type) and issubclass(entry, Virus):
        return entry()
    if not isinstance(entry, Virus):
        raise ValueError(f"{entry!r:.60} is not a virus. Give a name, module:Class or a subclass of Virus.")
    return copy.deepcopy(entry)


def define(viruses: list[Virus], name: str, table: Any, folder: Path) -> None:
    """Follow a scenario's `[virus.NAME]`: change the listed virus of that name, or else add one."""
    if not isinstance(table, Mapping):
        raise ValueError("give a table of constants.")
    listed = {virus.name.casefold(): virus for virus in viruses}
    base = next((value for key, value in table.items() if key.casefold() == "base"), None)
    if name.casefold() in listed:
        if base is not None:
            raise ValueError("this virus is listed already, so it takes no `base`. Remove one of them.")
        virus = listed[name.casefold()]
    else:
        with blaming("base"):
            virus = Virus() if base is None else _instance(listed.get(str(base).casefold(), base), folder)
        virus.name = name
        viruses.append(virus)
    for key, value in respelled(table, ["base", *_constants(virus)], "key").items():
        if key != "base":
            with blaming(key):
                setattr(virus, key, value if key == "protects_against" else _parsed(value))


def protectors_of(virus: Virus, viruses: Sequence[Virus]) -> list[tuple[int, float]]:
    """The position and strength of each virus whose immunity protects against this one, itself first."""
    return [(viruses.index(virus), 1.0)] + [
        (viruses.index(other), strength)
        for other in sorted(viruses, key=lambda other: other.name)
        for name, strength in other.protects_against.items()
        if name.casefold() == virus.name.casefold()
    ]


def _parsed(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if "type" in value:
        return parse_distribution(value)
    if any(key.isalpha() for key in value):
        moments = respelled(value, Period._fields, "key")
        if len(moments) < 2:
            raise ValueError("give both `mean` and `variance`.")
        return Period(**moments)
    return {ages: _parsed(entry) for ages, entry in value.items()}


def _constants(virus: Virus) -> list[str]:
    names = dict.fromkeys([*Virus.__annotations__, *dir(virus)])
    return [
        name
        for name in names
        if not name.startswith("_")
        and name not in (*RULES, "name", "revision")
        and not isinstance(getattr(type(virus), name, None), property)
        and not hasattr(getattr(virus, name, None), "__self__")  # a method
    ]


def describe(virus: Virus) -> dict[str, Any]:
    """The virus's class and constants, as `[virus.NAME]` takes them where TOML can hold them."""
    values = {name: getattr(virus, name, None) for name in _constants(virus)}
    given = {k: _plain(v) for k, v in values.items() if v is not None or getattr(type(virus), k, None)}
    return {"base": class_reference(type(virus))} | given


def _plain(value: Any) -> Any:
    if isinstance(value, Period):
        return value._asdict()
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if hasattr(value, "dist"):  # frozen, from scipy.stats
        return f"scipy.stats.{value.dist.name}(*{value.args}, **{value.kwds})"
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if isinstance(value, str | int | float | None) else repr(value)
