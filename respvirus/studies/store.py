"""Finished runs on disk, each under a digest of all that it depends on."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from respvirus.compute.fingerprint import code_digest, users_code
from respvirus.io.archive import read_archive, write_archive
from respvirus.recording.replicate import Replicate
from respvirus.scenario import Scenario

KIND = "finished run"
FOLDER = "runs"
SUFFIX = ".run.npz"


def digest(scenario: Scenario, *others: Any) -> str:
    """It leaves out the number of replicates, so that more can be added."""
    code = scenario_code(scenario)
    text = json.dumps([scenario.describe() | {"replicates": None}, code, others], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def scenario_code(scenario: Scenario) -> dict[str, str]:
    """Digests of the code that a run of this scenario executes: the model's, and the user's own classes."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    own = users_code([*scenario.classes, *map(type, (*scenario.viruses, *scenario.interventions))])
    return {"respvirus": f"{code_digest('respvirus.model')} with {libraries}", **own}


class Store:
    def __init__(self, out: Path) -> None:
        self._folder = out.absolute() / FOLDER

    def names(self) -> set[str]:
        return {file.name.removesuffix(SUFFIX) for file in self._folder.glob(f"*{SUFFIX}")}

    def write(self, name: str, replicate: Replicate, seconds: dict[str, float]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_archive(self._path(name), KIND, {"seconds": seconds}, replicate.arrays(), compress=True)

    def seconds(self, name: str) -> dict[str, float]:
        with read_archive(self._path(name), KIND) as (about, _):
            return about["seconds"]

    def remove(self, names: Iterable[str]) -> None:
        for file in [*map(self._path, names), *self._folder.glob(f".*{SUFFIX}.*.unfinished")]:
            file.unlink()
        with suppress(OSError):
            self._folder.rmdir()  # if nothing is left

    def read(self, name: str) -> Replicate:
        with read_archive(self._path(name), KIND) as (_, arrays):
            return Replicate.from_arrays(arrays)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}{SUFFIX}"


class Stored(Sequence[Replicate]):
    """Replicates that are read when they are needed."""

    def __init__(self, store: Store, names: Sequence[str]) -> None:
        self._store, self._names = store, names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(self._store.read, self._names[index]))
        return self._store.read(self._names[index])
