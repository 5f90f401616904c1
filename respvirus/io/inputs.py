"""Which files have been read as inputs, so that no result replaces one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_read: set[tuple[int, int, int]] = set()
_watchers: ContextVar[tuple[Callable[[Path], None], ...]] = ContextVar("watchers", default=())


def note_input(path: Path) -> None:
    """Every reader of users' files calls this. It raises if a claimed folder would lose the file."""
    if identity := _identity(path):
        _read.add(identity)
        for watcher in _watchers.get():
            watcher(path)


def was_read(path: Path) -> bool:
    """Whether this process has read the file as it is now, under any name or link."""
    return _identity(path) in _read


def forget() -> None:
    """Begin again, as a new command does."""
    _read.clear()


@contextmanager
def watching(watcher: Callable[[Path], None]) -> Iterator[None]:
    """Within the block, `watcher` is called with each file that is read."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def _identity(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):  # the reader says what is wrong with it
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns
