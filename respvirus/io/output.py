"""The one writer of output folders.

A command claims its folder before the long work, writes into a hidden staging folder, and publishes at the
end. So earlier results stay whole until the new ones are complete, and no two commands share a folder.
"""

import logging
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from respvirus.io import inputs, publishing
from respvirus.io.errors import InputError
from respvirus.io.provenance import RUN_JSON, command_of, record_result_files, result_files

UNFINISHED = ".respvirus-unfinished-"  # begins the name of whatever in a folder is not yet a result

_log = logging.getLogger(__name__)
_claims: ContextVar[tuple["Output", ...]] = ContextVar("claims", default=())
_until_command_ends: ContextVar[ExitStack] = ContextVar("until_command_ends")


class Output:
    """An output folder that this process has claimed. Get one from `claim`.

    Attributes:
        path: The folder, as the user named it.
        staging: An absolute path where any process may write results. `publish` moves them to `path`.
    """

    def __init__(self, path: Path, command: str | None) -> None:
        self.path, self._command, self._accepted = path, command, False
        self._folder = path.resolve()
        self._workspace = self._folder / f"{UNFINISHED}results"
        # A new name each time, since a killed command's remote workers may still be writing to the last.
        self.staging = self._workspace / uuid.uuid4().hex

    def check(self, *, overwrite: bool) -> None:
        """Refuse a folder that holds anything, unless `overwrite`. Files that arrive later do not count."""
        if self._accepted:
            return
        if not overwrite and any(not entry.name.startswith(UNFINISHED) for entry in self._folder.iterdir()):
            raise InputError(
                f"The folder '{self.path}' is not empty. Choose another --out, "
                "or add --overwrite to replace the results in it."
            )
        self._accepted = True
        if self._command:
            self._inputs_among_results()

    def publish(self, elsewhere: Mapping[str, Path] | None = None) -> None:
        """Replace the folder's results with the staged files: all of them, or none.

        Args:
            elsewhere: More results, by name, that lie outside `staging` but within the folder.
        """
        staged = (file for file in self.staging.rglob("*") if file.is_file())
        files = {file.relative_to(self.staging).as_posix(): file for file in staged}
        files |= {name: file.resolve() for name, file in (elsewhere or {}).items()}
        if RUN_JSON in files:
            record_result_files(self.staging, sorted(files))
        self._command = self._command or command_of(self.staging)
        spared = self._inputs_among_results()
        old = [name for name in result_files(self._folder) if name not in spared]
        for name, spare in publishing.publish(self._folder, self._workspace, old, files).items():
            what = "was an input" if name in spared else "was in the way of a result"
            _log.warning("%s %s, and is kept as %s.", self.path / name, what, spare.name)
        self.staging.mkdir(parents=True)

    def _inputs_among_results(self) -> list[str]:
        """A command may start from its own last results, as a refit does. Another's it must leave alone."""
        names = [name for name in result_files(self._folder) if inputs.was_read(self._folder / name)]
        if names and (maker := command_of(self._folder)) != self._command:
            raise InputError(
                f"{self.path / names[0]} is an input, and --overwrite would delete it with the other results "
                f"of `{maker}`. Choose another --out."
            )
        return names

    def _on_reading(self, path: Path) -> None:
        if self._accepted and self._command and path.resolve().is_relative_to(self._folder):
            self._inputs_among_results()


@contextmanager
def claim(path: str | Path, command: str | None = None) -> Iterator[Output]:
    """Hold a folder, so that no other command writes there. If it is new and stays empty, it is removed.

    Within the block, claiming the same folder again gives the same `Output`. So a `.write(path)` there
    publishes whatever else has been staged, together with its own files.

    Args:
        path: The folder, which need not exist.
        command: As run.json will name it. Given here, it lets an endangered input be refused at once.
    """
    folder = Path(path)
    if held := [output for output in _claims.get() if output._folder == folder.resolve()]:
        yield held[0]
        return
    with ExitStack() as release:
        output = Output(folder, command)
        try:
            _lock(folder, release)
            publishing.recover(output._folder, output._workspace)
            release.callback(publishing.tidy, output._workspace)
            output.staging.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None
        release.callback(_claims.reset, _claims.set((*_claims.get(), output)))
        release.enter_context(inputs.watching(output._on_reading))
        yield output


@contextmanager
def output_folder(path: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Claim `path`, yield its staging folder, and publish that if the block succeeds."""
    with claim(path) as output:
        output.check(overwrite=overwrite)
        yield output.staging
        output.publish()


def check_output(path: str | Path, *, overwrite: bool = False) -> None:
    """Refuse, before any long work, a folder that results could not or should not be written to."""
    with claim(path) as output:
        output.check(overwrite=overwrite)


@contextmanager
def running_command() -> Iterator[None]:
    """The life of one command: `claim_for_command` holds its folder until this block ends."""
    inputs.forget()
    with ExitStack() as stack:
        stack.callback(_until_command_ends.reset, _until_command_ends.set(stack))
        yield


def claim_for_command(out: Path | None, command: str, *, overwrite: bool = False) -> Output:
    """Claim `--out`, or else the first free of results, results-2, ..., until the command ends.

    Args:
        out: The folder that the user named, if any.
        command: As run.json will name it.
        overwrite: With no `out`, this takes `results` itself if the same command wrote that.
    """
    stack, default = _until_command_ends.get(), Path("results")
    if out is None and overwrite and command_of(default) == command:
        out = default
    elif out is None:
        out = _new_folder()
        stack.callback(publishing.remove_if_empty, out.absolute())
        if overwrite and out != default:
            _log.warning(
                "'%s' holds no results of `%s`, so it is kept. These go to '%s'.", default, command, out
            )
    return stack.enter_context(claim(out, command))


def _new_folder() -> Path:
    """Making a folder succeeds for only one of two commands that try at once."""
    numbers = count(2)
    folder = Path("results")
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = Path(f"results-{next(numbers)}")
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None
        else:
            return folder


def _lock(folder: Path, release: ExitStack) -> None:
    """The system frees this lock when its process ends, however that ends."""
    from filelock import FileLock, Timeout

    for parent in reversed((folder, *folder.parents)):
        if not parent.exists(follow_symlinks=False):
            release.callback(publishing.remove_if_empty, parent.absolute())
        elif not parent.is_dir():
            raise InputError(f"{parent} is a file, and results need a folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    file = folder.absolute() / f"{UNFINISHED}lock"
    try:
        release.enter_context(FileLock(file).acquire(timeout=0))
    except Timeout:
        raise InputError(
            f"{folder}: another command is writing here. Wait, or choose another --out."
        ) from None

    @release.callback
    def remove() -> None:
        with suppress(OSError):
            file.unlink()
