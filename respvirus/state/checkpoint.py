"""A run's state as a file. Each part exports its own state, and this module knows nobody's fields."""

import datetime as dt
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from respvirus.io import InputError
from respvirus.io.archive import write_archive

KIND = "saved run"
VERSION = 2  # studies/migrations.py brings older files up to it
_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "dict": dict}


def check_saving(engine: str, path: Path, *, overwrite: bool) -> None:
    """Refuse, before any long work, a run that could not be saved to `path`. Makes its folder."""
    if engine != "fast":
        raise InputError('only the fast engine can save a run. Use engine = "fast".')
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to save as.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_checkpoint(path: Path, about: Mapping[str, Any], state: Mapping[str, Any]) -> None:
    """Write a saved run. `about` is what can be read without the arrays, such as the scenario."""
    arrays: dict[str, np.ndarray] = {}
    header = {"id": uuid.uuid4().hex, **about, "state": encoded(state, arrays)}
    write_archive(path, KIND, header, arrays, compress=False, version=VERSION)


def encoded(value: Any, arrays: dict[str, np.ndarray], name: str = "state") -> Any:
    """As JSON that names each container's kind. Arrays are added to `arrays`, named by where they lie."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := f"{name}.{len(arrays)}" if name in arrays else name] = value
        return {"array": name}
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) is dt.date:
        return {"date": value.isoformat()}
    if type(value) is dict:
        inner = {key: f"{name}.{key}" if str(key).isidentifier() else name for key in value}
        return {"dict": [encoded(pair, arrays, inner[pair[0]]) for pair in value.items()]}
    if type(value) in _CONTAINERS.values():
        return {type(value).__name__: [encoded(part, arrays, name) for part in value]}
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"a {type(value).__name__} cannot be saved. Keep numbers, text, dates and arrays in it.")


def decoded(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `encoded` was given, from its JSON and the file's arrays."""
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](decoded(part, arrays) for part in content)
    return arrays[content] if kind == "array" else dt.date.fromisoformat(content)
