"""Signs of life during long work. They show only if the `respvirus` logger's INFO level is on."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_MOMENT = 1.0  # seconds
_log = logging.getLogger(__name__)


def progress[T](iterable: Iterable[T], description: str, unit: str) -> Iterable[T]:
    """`iterable`, with a bar on standard error once it has lasted over a moment."""
    from tqdm import tqdm

    options: dict[str, Any] = {"disable": True}
    if _log.isEnabledFor(logging.INFO):
        # A log file keeps every redrawing, so it gets few.
        options = {"delay": _MOMENT, "mininterval": 0.1 if sys.stderr.isatty() else 10.0, "leave": False}
    return tqdm(iterable, desc=description, unit=unit, **options)


@contextmanager
def announce_compilation(what: str) -> Iterator[None]:
    """Log once that `what` is being compiled, if numba compiles in this block and has no cached copy."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                _log.info("Compiling %s. Later runs reuse the result.", what)

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def printing_the_log() -> Iterator[None]:
    """For a command: show the library's notes, warnings and progress bars on standard error."""
    logger, handler = logging.getLogger("respvirus"), _AboveTheBars()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # another library may have given the root logger a handler
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)
