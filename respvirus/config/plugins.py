"""Users' own classes, named in a file as `module:Class`."""

import importlib
import importlib.util
import sys
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from types import CodeType

from respvirus.io import suggest


def load_class[T](reference: str, base: type[T], folder: Path = Path()) -> type[T]:
    """The module is a file in `folder`, or else anything that Python can import."""
    name, _, attribute = reference.partition(":")
    name = name.removesuffix(".py")
    if not all(part.isidentifier() for part in [*name.split("."), attribute]):
        raise ValueError(f"'{reference}' does not name a class. Write module:Class.")
    beside = folder / f"{name}.py"
    sys.path.insert(0, str(folder.resolve()))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ValueError(
            f"cannot import {reference}: {error}. Put the module in {folder.resolve()}."
        ) from None
    finally:
        sys.path.remove(str(folder.resolve()))
    if beside.is_file() and not beside.samefile(getattr(module, "__file__", None) or folder):
        raise ValueError(f"another module named {name} is already loaded. Rename {beside}.")
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base)
    }
    if attribute not in classes:
        hint = suggest(attribute, classes) if classes else "Define it there."
        raise ValueError(f"{name} has no {base.__name__} named {attribute}. {hint}")
    return classes[attribute]


def class_reference(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def refuse_misnamed(own: object, known: Collection[str], synonyms: Mapping[str, str] | None = None) -> None:
    """Refuse a name in a user's class, or on its instance, that nothing reads and that looks like a slip."""
    unknown = [name for name in dir(own) if name not in known and not name.startswith("_")]
    for name in unknown:
        meant = (synonyms or {}).get(name.casefold()) or next(
            iter(get_close_matches(name, known, 1, 0.8)), None
        )
        if meant and not _is_used(own if isinstance(own, type) else type(own), name):
            raise ValueError(f"'{name}' has no effect. Did you mean '{meant}'? If not, rename it.")


def _is_used(cls: type, name: str) -> bool:
    """Whether one of the class's methods mentions the name."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    functions = (getattr(member, "fget", member) for member in members)
    code = [function.__code__ for function in functions if hasattr(function, "__code__")]
    for part in code:
        code += [inner for inner in part.co_consts if isinstance(inner, CodeType)]
    return any(name in part.co_names for part in code)
