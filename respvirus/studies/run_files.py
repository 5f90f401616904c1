"""A study's store: runs/ has a file for each finished run, named by a digest of all that it depends on."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from respvirus.io import InputError
from respvirus.io.archive import read_archive, write_archive
from respvirus.io.publishing import remove_if_empty
from respvirus.recording.replicate import Replicate
from respvirus.studies.store import Store

KIND = "finished run"
FOLDER = "runs"
SUFFIX = ".run.npz"

_log = logging.getLogger(__name__)


class RunStore(Store):
    """Runs of other inputs have other names, so a new study is made beside the one that it will replace."""

    holds = "finished runs"
    commands = ("run", "compare")

    def has_runs(self) -> bool:
        """Whether runs/ holds any finished run."""
        return bool(self._names())

    def recall(self, names: set[str]) -> dict[str, dict[str, float]]:
        """Those of the study's runs that need not be made again, with the seconds that each took."""
        if not self.resume:
            return {}
        found = self._names()
        if found - names and not self.overwrite:
            raise InputError(
                f"The folder '{self.output.path}' holds {len(found - names):,} runs that are no part of this "
                "study: its inputs, its replicates or the code have changed. Restore them, or add "
                "--overwrite to drop those runs."
            )
        done = {}
        for name in sorted(found & names):
            try:
                with read_archive(self._path(name), KIND) as (about, arrays):
                    Replicate.from_arrays(dict(arrays))  # reading an array verifies its checksum
                    done[name] = about["seconds"]
            except InputError:
                _log.warning("%s is damaged, and that run is made again.", self._path(name))
        _log.info(f"Resuming: {len(done):,} of {len(names):,} runs are done.")
        return done

    def add(self, name: str, replicate: Replicate, seconds: dict[str, float]) -> None:
        """Keep a finished run."""
        (self.folder / FOLDER).mkdir(exist_ok=True)
        write_archive(self._path(name), KIND, {"seconds": seconds}, replicate.arrays(), compress=True)

    def replicates(self, names: Iterable[str]) -> "StoredRuns":
        """These runs, each read when it is needed."""
        return StoredRuns(list(map(self._path, names)))

    def keep_only(self, names: set[str]) -> None:
        """Delete every other run, and what a kill left half written."""
        half_written = (self.folder / FOLDER).glob(f".*{SUFFIX}.*.unfinished")
        for file in [*map(self._path, self._names() - names), *half_written]:
            file.unlink()
        remove_if_empty(self.folder / FOLDER)

    def _names(self) -> set[str]:
        return {file.name.removesuffix(SUFFIX) for file in (self.folder / FOLDER).glob(f"*{SUFFIX}")}

    def _path(self, name: str) -> Path:
        return self.folder / FOLDER / f"{name}{SUFFIX}"


class StoredRuns(Sequence[Replicate]):
    """Replicates that are read from their files when they are needed."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(read_run, self._files[index]))
        return read_run(self._files[index])


def read_run(file: Path) -> Replicate:
    """The finished run that a file of runs/ holds."""
    with read_archive(file, KIND) as (_, arrays):
        return Replicate.from_arrays(arrays)
