"""Every way in which two scenarios' inputs differ."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from respvirus.definitions import in_words
from respvirus.parameters import OF_VIRUSES
from respvirus.scenario import Scenario


def differences(one: Scenario, other: Scenario) -> Iterator[tuple[str, str, str]]:
    """Each key, with its two values as text."""
    old, new = one.describe(), other.describe()
    for key, kind in ("interventions", "type"), ("introductions", "virus"):
        alone = _without(old[key], new[key]), _without(new[key], old[key])
        old[key], new[key] = (_by_kind(entries, kind) for entries in alone)
    for inputs in old, new:
        inputs["name"], inputs["order of settings"] = None, list(inputs["city"]["settings"])
        for constants in inputs["virus"].values():
            for name in OF_VIRUSES:  # they are among the parameters
                constants.pop(name, None)
    return _walk("", old, new)


def _without(entries: list[Any], others: list[Any]) -> list[Any]:
    left = list(entries)
    for entry in others:
        if entry in left:
            left.remove(entry)
    return left


def _by_kind(entries: list[dict[str, Any]], kind: str) -> dict[str, Any]:
    seen: Counter[str] = Counter()
    named = {}
    for entry in entries:
        seen[name := entry[kind]] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = {
            k: v for k, v in entry.items() if k != kind
        }
    return named


def _walk(key: str, old: Any, new: Any) -> Iterator[tuple[str, str, str]]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**old, **new}:
            yield from _walk(f"{key}.{name}".removeprefix("."), old.get(name), new.get(name))
    elif old != new:
        shown = in_words(new)
        if shown == in_words(old) and isinstance(new, list | tuple):
            shown += f", of which {sum(a != b for a, b in zip(old, new, strict=True)):,} differ"
        yield key, in_words(old), shown
