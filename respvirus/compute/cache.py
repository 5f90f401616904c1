"""Large populations and forecast ensembles, kept on disk and mapped into memory for processes to share."""

import json
import logging
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

PREFIX = "population-"
# An entry's name ends in a digest. Nothing else in the folder is ever touched.
_OURS = re.compile(rf"{PREFIX}((\w+-)*[0-9a-f]{{12,}}|\w{{8}}\.unfinished)")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One cached item: its folder, its size in bytes, and what it holds, in words."""

    path: Path
    size: int
    description: str


def folder() -> Path:
    """RESPVIRUS_CACHE, or else the user's folder for caches."""
    return Path(os.environ.get("RESPVIRUS_CACHE") or platformdirs.user_cache_dir("respvirus"))


def load(key: str) -> dict[str, np.ndarray] | None:
    """The entry's arrays, read-only. None if it is absent or damaged, so that the caller makes it again."""
    path = folder() / (PREFIX + key)
    if not os.path.exists(path):  # noqa: PTH110  (pathlib's raises where the folder cannot be read)
        return None
    if (arrays := _verified(path, key)) is None:
        _log.warning("The cache's entry %s is damaged, and is made again.", path)
    return arrays


def store(key: str, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    """Keep the arrays under `key`, whole or not at all. `about` has `description`, or `city` and `agents`."""
    folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PREFIX, suffix=".unfinished", dir=folder()) as scratch:
        staged, path = Path(scratch, "entry"), folder() / (PREFIX + key)
        staged.mkdir()
        for name, array in arrays.items():
            with (staged / f"{name}.npy").open("wb") as file:
                np.save(file, array)
                file.flush()
                os.fsync(file.fileno())
        checked = {"arrays": list(arrays), "checksum": _checksum(staged, key, arrays)}
        (staged / "about.json").write_text(json.dumps({**about, **checked}))
        if path.exists() and _verified(path, key) is None:
            with suppress(FileNotFoundError):  # another process found the damage too
                path.rename(Path(scratch, "damaged"))
        try:
            staged.rename(path)
        except OSError:
            if not path.exists():  # or else another process has just stored the same
                raise


def entries() -> list[Entry]:
    """Every entry, the damaged and the unfinished ones too."""
    paths = sorted(path for path in folder().glob(f"{PREFIX}*/") if _OURS.fullmatch(path.name))
    return [Entry(p, sum(file.stat().st_size for file in p.rglob("*.npy")), _describe(p)) for p in paths]


def clear() -> list[Entry]:
    """Remove every entry, and return what was removed."""
    removed = entries()
    for entry in removed:
        shutil.rmtree(entry.path)
    return removed


def _verified(path: Path, key: str) -> dict[str, np.ndarray] | None:
    """Kernels index these arrays unchecked, so one wrong byte could give wrong counts or a crash."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        about = json.loads((path / "about.json").read_bytes())
        if about["checksum"] == _checksum(path, key, about["arrays"]):
            return {name: _mapped(path / f"{name}.npy") for name in about["arrays"]}
    return None


def _checksum(path: Path, key: str, names: Iterable[str]) -> str:
    digest = xxhash.xxh3_64(key.encode())
    for name in names:
        digest.update(f"{name}.npy".encode())
        with (
            (path / f"{name}.npy").open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            _ask_for_large_pages(data)
            digest.update(data)
    return digest.hexdigest()


def _mapped(file: Path) -> np.ndarray:
    array = np.load(file, mmap_mode="r")
    _ask_for_large_pages(array.base)
    return np.asarray(array)


def _ask_for_large_pages(mapping: mmap.mmap) -> None:
    with suppress(AttributeError, OSError):  # Linux only. Reads are scattered, so small pages are slow.
        mapping.madvise(mmap.MADV_HUGEPAGE)


def _describe(path: Path) -> str:
    try:
        about = json.loads((path / "about.json").read_bytes())
        runs = f", {about['runs']:,} runs for forecasts" if "runs" in about else ""
        return about.get("description") or f"{about['city']}, {about['agents']:,} agents{runs}"
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "unfinished" if path.suffix == ".unfinished" else "damaged"
