"""Every public name has a docstring that names each of its parameters, and a place in the reference."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import calibration
import dbn_learning
import respvirus

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
OURS = ("respvirus.", "calibration.", "dbn_learning.")
OBVIOUS = {"self", "cls", "model", "type"}  # `type` only tells the kinds of distribution apart in a file


def public(*packages):
    return {f"{p.__name__}.{name}": getattr(p, name) for p in packages for name in p.__all__}


def parameters(value):
    if inspect.isclass(value):
        if hasattr(value, "model_fields"):
            return value.model_fields
        if issubclass(value, Exception) or ("__init__" not in vars(value) and not issubclass(value, tuple)):
            return []  # its parent's docstring has them
    return inspect.signature(value).parameters


def members(kind):
    """The methods and properties that it has from this project's classes, with their inherited docstrings."""
    for name in dir(kind):
        member = getattr(kind, name, None) if name[0] != "_" else None
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if inspect.isroutine(function) and (getattr(function, "__module__", None) or "").startswith(OURS):
            yield name, function, inspect.getdoc(member)


def gaps(name, value):
    for title, function, text in [
        ("", value, value.__doc__),
        *(members(value) if inspect.isclass(value) else ()),
    ]:
        if not text:
            yield f"{name} {title}: no docstring"
            continue
        for parameter in parameters(function):
            named = re.search(rf"`{parameter}[`.]|^\s+\**{parameter}:", text, re.MULTILINE)
            if not (named or parameter in OBVIOUS or parameter[0] == "_"):
                yield f"{name} {title}: says nothing of `{parameter}`"


@pytest.mark.parametrize(
    "package", [respvirus, calibration, dbn_learning], ids=lambda package: package.__name__
)
def test_docstrings_name_every_parameter(package):
    assert [gap for name, value in public(package).items() for gap in gaps(name, value)] == []


def test_a_gap_is_noticed():
    class Masks(respvirus.Intervention):
        """Worn for some days."""

        days: int

    assert list(gaps("Masks", Masks)) == ["Masks : says nothing of `days`"]
    assert list(gaps("f", lambda: 0)) == ["f : no docstring"]


def test_the_reference_lists_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in REFERENCE.glob("*.md"))
    listed = re.findall(r"^\.\. auto\w+:: (\S+)", text, re.MULTILINE)
    assert public(respvirus, calibration, dbn_learning).keys() - set(listed) == set()
