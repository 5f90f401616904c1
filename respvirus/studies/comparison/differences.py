"""Every way in which two scenarios' inputs differ."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from respvirus.config.definitions import in_words
from respvirus.parameters import OF_VIRUSES


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each key of two `Scenario.describe()`, with its two values as text."""
    old, new = dict(one), dict(other)
    for key, kind in ("interventions", "type"), ("introductions", "virus"):
        alone = _without(old[key], new[key]), _without(new[key], old[key])
        old[key], new[key] = (_by_kind(entries, kind) for entries in alone)
    for inputs in old, new:
        inputs["name"], inputs["order of settings"] = None, list(inputs["city"]["settings"])
        inputs["virus"] = {
            virus: {key: value for key, value in own.items() if key not in OF_VIRUSES}  # those are parameters
            for virus, own in inputs["virus"].items()
        }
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
    if old == new:
        return
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**old, **new}:
            yield from _walk(f"{key}.{name}".removeprefix("."), old.get(name), new.get(name))
    else:
        shown = in_words(new)
        if shown == in_words(old) and isinstance(new, list | tuple):
            shown += f", of which {sum(a != b for a, b in zip(old, new, strict=True)):,} differ"
        yield key, in_words(old), shown
