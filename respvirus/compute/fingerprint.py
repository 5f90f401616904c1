"""The one rule for what is stale: whatever code made is out of date once that code changes.

The code of a module is its own source, and that of every module of this project that it imports, directly or
not. So there is no list of files to keep. Kernels, populations, finished runs and trials all go by this rule.
"""

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

PACKAGES = ("respvirus", "calibration", "dbn_learning", "scenarios")
_ROOT = Path(sys.modules["respvirus"].__path__[0]).parent

# Parsing every file would add 0.2 s to each start. A test holds these patterns to a real parser's answer.
_FOR_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?:(?: .*)?\n)*", re.MULTILINE)
_IMPORT = re.compile(rf"from ((?:{'|'.join(PACKAGES)})[\w.]*) import (\([^)]*\)|.*)")


@cache
def code_digest(module: str) -> str:
    """A digest of one of this project's modules, given by name, and of all that it imports."""
    return _digest(_source(name) for name in sorted(imported_by(module)))


def imported_by(module: str) -> set[str]:
    """The module itself, and the project's modules that it imports, directly or not."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _imports(name)
    return found


def users_code(classes: Iterable[type]) -> dict[str, str]:
    """A digest for each of these classes and of their parents that is a user's own, by `module:Class`."""
    own = {parent for kind in classes for parent in kind.__mro__ if is_users(parent)}
    return dict(sorted((f"{k.__module__}:{k.__name__}", _digest(_definition(k, set()))) for k in own))


def is_users(value: type | FunctionType | ModuleType) -> bool:
    """Whether it comes from neither Python, nor an installed library, nor this project."""
    module = module_of(value)
    return module is None or is_users_module(module.__name__, getattr(module, "__file__", None))


def module_of(value: type | FunctionType | ModuleType) -> ModuleType | None:
    return value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)


@cache
def is_users_module(name: str, file: str | None) -> bool:
    if file is None or name.partition(".")[0] in PACKAGES:
        return name == "__main__"
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (installed or Path(file).is_relative_to(Path(os.__file__).parent))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]


def _file(module: str) -> Path | None:
    path = _ROOT.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def _source(module: str) -> str:
    if (file := _file(module)) is None:
        raise ModuleNotFoundError(f"this project has no module named {module}")
    return file.read_text(encoding="utf-8")


@cache
def _imports(module: str) -> list[str]:
    found = []
    for parent, listed in _IMPORT.findall(_FOR_TYPES_ONLY.sub("", _source(module))):
        is_package = _ROOT.joinpath(*parent.split(".")).is_dir()
        for name in re.findall(r"(?:^|[(,])\s*(\w+)", listed):
            found.append(f"{parent}.{name}" if is_package and _file(f"{parent}.{name}") else parent)
    return found


def _definition(value: Any, seen: set[int]) -> Iterator[str]:
    """A user's class as texts: its constants, its methods' bytecode, and the globals that those use.

    The file would not do. A notebook has none, and a script is edited to add `resume=True`.
    """
    value = getattr(value, "fget", None) or getattr(value, "__func__", value)  # properties, class methods
    value = inspect.unwrap(value) if callable(value) else value
    if not isinstance(value, type | FunctionType | ModuleType):
        yield from _data(value, seen)
    elif id(value) in seen or not is_users(value):
        yield value.__name__
    elif isinstance(value, FunctionType):
        seen.add(id(value))
        codes = [value.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            constants = [entry for entry in code.co_consts if not isinstance(entry, CodeType)]
            used = [value.__globals__[name] for name in code.co_names if name in value.__globals__]
            yield from _data([code.co_code, code.co_names, constants, used], seen)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        yield from _data([value.__defaults__, value.__kwdefaults__, cells], seen)
    else:
        seen.add(id(value))
        # Dunders that hold data are Python's and pydantic's, and include the class's line number.
        members = {k: v for k, v in vars(value).items() if isinstance(v, FunctionType) or k[:2] != "__"}
        yield from _data(members, seen)


def _data(value: Any, seen: set[int]) -> Iterator[str]:
    if hasattr(value, "to_numpy") or hasattr(value, "tolist"):  # a long array's repr leaves values out
        value = (value.to_numpy() if hasattr(value, "to_numpy") else value).tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _definition(part, seen)
    else:
        yield re.sub(r" at 0x\w+", "", repr(value))
