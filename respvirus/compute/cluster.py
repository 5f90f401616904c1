"""A Dask cluster, whose workers may come and go as a queue or an adaptive cluster starts and stops them."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from respvirus.compute.extras import require_extra
from respvirus.compute.pickling import pack
from respvirus.io import InputError

PATIENCE = 15  # seconds, for a scheduler to answer
POLL = 1.0  # seconds between counts of the workers
REMINDER = 600  # seconds between warnings that there are none

_log = logging.getLogger(__name__)


class Cluster:
    """A connection to the scheduler at `address`. `connected` makes one."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._pool, self._call = client.get_executor(pure=False), _checked_call(version("respvirus"))
        self._threads, self._counted, self._warned = 0, -math.inf, -math.inf

    def threads(self) -> int:
        """How many tasks can run at once now. While that is 0, a warning is logged from time to time."""
        if (now := time.monotonic()) - self._counted >= POLL:
            self._counted = now
            with suppress(OSError):  # A lost scheduler shows in the tasks, which are cancelled.
                self._count(now)
        return self._threads

    def _count(self, now: float) -> None:
        if self._client.status != "running":
            return
        self._threads = sum(self._client.nthreads(callback_timeout=PATIENCE).values())
        if self._threads:
            self._warned = -math.inf
        elif now - self._warned >= REMINDER:
            self._warned = now
            _log.warning(
                "Waiting for workers: %s has none. Unless some are on their way, run `dask worker %s`.",
                self._address,
                self._address,
            )

    def submit(self, function: Callable[..., bytes], *arguments: Any, rank: int) -> Future[bytes | str]:
        """Queue a call; those of lower `rank` start first. Read the future with `result`."""
        import dask

        with dask.annotate(priority=-rank):
            return self._pool.submit(self._call, pack(function), *arguments)

    def result(self, future: Future[bytes | str]) -> bytes:
        """What a finished call returned. Raises InputError if its worker had another respvirus."""
        if isinstance(result := future.result(), str):
            raise InputError(
                f"scheduler: the worker {result} lacks respvirus {version('respvirus')}. Install it there."
            )
        return result


def _checked_call(needed: str) -> Callable[..., bytes | str]:
    # A worker may join at any time, so every task checks its own. An inner function is sent whole,
    # and so runs even where respvirus is absent.
    def run(function: bytes, *arguments: Any) -> bytes | str:
        import pickle
        from importlib import metadata

        from distributed import get_worker

        if next((found.version for found in metadata.distributions(name="respvirus")), None) != needed:
            return get_worker().address
        return pickle.loads(function)(*arguments)

    return run


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster whose scheduler is at `address`. It need have no workers yet."""
    require_extra("dask", "a cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"scheduler: cannot reach {address}: {error}. Give the address that `dask scheduler` prints."
        ) from None
    with client:
        try:
            yield Cluster(client, address)
        except CancelledError:
            raise InputError(f"scheduler: lost {address}. Start it again, and go on with --resume.") from None
