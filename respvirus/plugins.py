"""Users' own classes, named in a file as `module:Class`."""

import importlib
import importlib.util
import sys
from pathlib import Path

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
