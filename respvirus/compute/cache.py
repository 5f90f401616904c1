"""Large populations and forecast ensembles, kept on disk and mapped into memory for processes to share."""

import json
import mmap
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

PREFIX = "population-"  # nothing else in the folder is ever touched


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int  # in bytes
    about: dict[str, Any]  # empty for what a killed process left unfinished


def folder() -> Path:
    return Path(os.environ.get("RESPVIRUS_CACHE") or platformdirs.user_cache_dir("respvirus"))


def load(key: str) -> dict[str, np.ndarray] | None:
    """None if the entry is absent or has lost part of a file."""
    path = folder() / (PREFIX + key)
    try:
        names = json.loads((path / "about.json").read_bytes())["arrays"]
        return {name: _mapped(path / f"{name}.npy") for name in names}
    except (OSError, ValueError, EOFError):
        return None


def _mapped(file: Path) -> np.ndarray:
    array = np.load(file, mmap_mode="r")
    with suppress(AttributeError, OSError):  # Linux only. Reads are scattered, so small pages are slow.
        array.base.madvise(mmap.MADV_HUGEPAGE)
    return np.asarray(array)


def store(key: str, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    """Write under another name and then rename, so that an entry is either whole or absent."""
    folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PREFIX, suffix=".unfinished", dir=folder()) as scratch:
        staged, path = Path(scratch, "entry"), folder() / (PREFIX + key)
        staged.mkdir()
        for name, array in arrays.items():
            with (staged / f"{name}.npy").open("wb") as file:
                np.save(file, array)
                file.flush()
                os.fsync(file.fileno())
        (staged / "about.json").write_text(json.dumps({**about, "arrays": list(arrays)}))
        if path.exists() and load(key) is None:
            shutil.rmtree(path)
        try:
            staged.rename(path)
        except OSError:
            if not path.exists():  # or else another process has just stored the same
                raise


def entries() -> list[Entry]:
    found = []
    for path in sorted(folder().glob(PREFIX + "?" * 8 + "*/")):
        about = {}
        with suppress(OSError, ValueError):
            about = json.loads((path / "about.json").read_bytes())
        if about or path.suffix == ".unfinished":
            found.append(Entry(path, sum(file.stat().st_size for file in path.rglob("*.npy")), about))
    return found


def clear() -> list[Entry]:
    """Remove every entry, and return what was removed."""
    removed = entries()
    for entry in removed:
        shutil.rmtree(entry.path)
    return removed
