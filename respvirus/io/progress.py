"""Signs of life during long work, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_MOMENT = 1.0  # seconds


def progress[T](iterable: Iterable[T], description: str, unit: str) -> Iterable[T]:
    """`iterable`, with a bar once it has lasted over a moment."""
    # A log file keeps every redrawing, so it gets few.
    pause = 0.1 if sys.stderr.isatty() else 10.0
    return tqdm(iterable, desc=description, unit=unit, delay=_MOMENT, mininterval=pause, leave=False)


@contextmanager
def announce_compilation(what: str) -> Iterator[None]:
    """Say once that `what` is being compiled, if numba compiles in this block and has no cached copy."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                tqdm.write(f"Compiling {what}. Later runs reuse the result.", file=sys.stderr)

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
