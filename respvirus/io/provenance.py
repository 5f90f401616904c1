"""run.json: what was run, with which versions, how long it took, and which files it wrote."""

import dataclasses
import datetime
import json
import math
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path, PurePath
from typing import Any

FORMAT_VERSION = 1
RUN_JSON = "run.json"
_PACKAGES = ("respvirus", "mesa", "networkx", "numba", "numpy", "pandas", "scipy", "pgmpy", "altair")
_RESULT_FILES = "result_files"


class Stopwatch:
    """Wall-clock seconds by phase. A phase entered again adds to its total."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start


def write_run_json(folder: str | Path, command: str, details: Mapping[str, Any]) -> None:
    """Write run.json, with the keys of `details` at its top level."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    record = {"format_version": FORMAT_VERSION, "command": command, "versions": versions}
    if reserved := sorted(details.keys() & {*record, _RESULT_FILES}):
        raise ValueError(f"run.json reserves the keys {reserved}")
    _write(Path(folder), record | _plain(details))


def record_result_files(folder: Path, names: list[str]) -> None:
    """Add the run's files to its run.json, so that a later run can tell them from the user's."""
    _write(folder, _read(folder) | {_RESULT_FILES: names})


def command_of(folder: Path) -> str | None:
    """The command that wrote the results in `folder`; None if it has no run.json of ours."""
    try:
        return _read(folder)["command"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def result_files(folder: Path) -> list[str]:
    """The files in `folder` that its run.json lists as results; none if that file is not ours."""
    home = folder.resolve()
    try:
        listed = {home / name for name in _read(folder)[_RESULT_FILES]}
    except (OSError, ValueError, LookupError, TypeError):
        return []
    # A link or a path that leads elsewhere is nothing that a run wrote.
    ours = (file for file in listed if file.is_file() and file.resolve() == file and home in file.parents)
    return sorted(file.relative_to(home).as_posix() for file in ours)


def _read(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RUN_JSON).read_text(encoding="utf-8"))


def _write(folder: Path, record: Mapping[str, Any]) -> None:
    text = json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False)
    # A file name that is not UTF-8 holds lone surrogates, which this writes as JSON's own escapes.
    (folder / RUN_JSON).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _plain(value: Any) -> Any:
    """`value` in strict JSON's types, which have no NaN (null here) and no infinity (text here)."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None if math.isnan(value) else str(float(value))
        case datetime.date():
            return value.isoformat()
        case PurePath():
            return str(value)
        case Mapping():
            return {str(_plain(key)): _plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case set() | frozenset():
            return _plain(sorted(value))
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        # numpy would give its finest dates as integers.
        return _plain((value.astype(str) if value.dtype.kind == "M" else value).tolist())
    raise TypeError(f"run.json cannot hold a {type(value).__name__}")
