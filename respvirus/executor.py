"""Many runs side by side: in this process, in worker processes, or on a Dask cluster."""

import gc
import logging
import math
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import psutil

from respvirus.compute.cluster import POLL, Cluster, connected
from respvirus.compute.machine import cores
from respvirus.compute.pickling import pack
from respvirus.io import InputError

MOST_WORKERS = 1024
ATTEMPTS = 4  # at a task whose worker dies
BACKLOG, BACKLOG_MB = 1000, 100  # tasks that a cluster is given ahead of its workers, and their size
_LOST = "workers died again and again, most likely for want of memory. Use fewer workers, or fewer agents."
_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TQDM_DISABLE", "PYTHONUNBUFFERED"], "1"
)
_KEEPING = threading.RLock()  # a Dask worker may run tasks in several threads


@dataclass
class Worker:
    """What a task may use where it runs."""

    cores: int
    kept: dict[str, Any] = field(default_factory=dict)

    def keep[T](self, key: str, make: Callable[[], T]) -> T:
        """Make a large thing once. The last two that were used stay for later tasks."""
        with _KEEPING:
            self.kept[key] = self.kept.pop(key) if key in self.kept else make()
            for old in list(self.kept)[:-2]:
                del self.kept[old]
            return self.kept[key]

    def call[T, R](self, function: Callable[[T], R], item: T) -> R:
        token = WORKER.set(self)
        try:
            return function(item)
        finally:
            WORKER.reset(token)


WORKER: ContextVar[Worker | None] = ContextVar("worker", default=None)  # None outside a task


class Executor:
    """Runs tasks in this process. Its subclasses run them elsewhere, with the same results."""

    workers = 1

    def __init__(self) -> None:
        self._worker = WORKER.get() or Worker(cores())

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[int, R]]:
        """Each item's position and `function(item)`, in the order in which they finish.

        Only so many items are taken ahead of their results. A task's exception is raised here.
        """
        for index, item in enumerate(items):
            yield index, self._worker.call(function, item)


class _Pool(Executor):
    _longest_wait: float | None = None  # seconds, before it looks again whether there is room for tasks

    def _submit(self, function: bytes, item: bytes, index: int, tasks: int) -> Future[Any]:
        raise NotImplementedError

    def _has_room(self, tasks: int, size: int) -> bool:
        """For another task, beside so many unfinished ones of so many bytes in all."""
        return tasks < 2 * self.workers

    def _result(self, future: Future[Any]) -> bytes:
        return future.result()

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[int, R]]:
        packed, waiting = pack(function), enumerate(map(pack, items))
        tasks = len(items) if isinstance(items, Sized) else self.workers
        running: dict[Future[bytes], tuple[int, bytes, int]] = {}
        size = 0
        try:
            while True:
                while self._has_room(len(running), size) and (task := next(waiting, None)):
                    index, item = task
                    running[self._submit(packed, item, index, tasks)] = index, item, 1
                    size += len(packed) + len(item)
                if not running:
                    return
                for future in wait(running, self._longest_wait, FIRST_COMPLETED).done:
                    index, item, attempt = running.pop(future)
                    if not isinstance(future.exception(), BrokenExecutor):
                        size -= len(packed) + len(item)
                        yield index, pickle.loads(self._result(future))
                    elif attempt < ATTEMPTS:
                        running[self._submit(packed, item, index, tasks)] = index, item, attempt + 1
                    else:
                        raise InputError(_LOST)
        finally:
            self._abandon(running)

    def _abandon(self, futures: Iterable[Future[bytes]]) -> None:
        for future in futures:
            future.cancel()


class _Processes(_Pool):
    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pool: Any = None

    def _submit(self, function: bytes, item: bytes, index: int, tasks: int) -> Future[bytes]:
        from joblib.externals.loky import ProcessPoolExecutor

        if self._pool is None:
            level = logging.getLogger("respvirus").getEffectiveLevel()
            self._pool = ProcessPoolExecutor(
                self.workers, initializer=_serve, initargs=(os.getpid(), level), env=_ENVIRONMENT
            )
        try:
            return self._pool.submit(_perform, function, item, max(cores() // min(self.workers, tasks), 1))
        except BrokenExecutor:  # one death ends the whole pool
            self.close()
            return self._submit(function, item, index, tasks)

    def _abandon(self, futures: Iterable[Future[bytes]]) -> None:
        if futures:
            self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None


class _Dask(_Pool):
    _longest_wait = POLL

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @property
    def workers(self) -> int:  # type: ignore[override]
        return max(self._cluster.threads(), 1)

    def _has_room(self, tasks: int, size: int) -> bool:
        # New workers start on the scheduler's backlog, and an adaptive cluster sizes itself by it.
        return super()._has_room(tasks, size) or (tasks < BACKLOG and size < BACKLOG_MB * 10**6)

    def _submit(self, function: bytes, item: bytes, index: int, tasks: int) -> Future[Any]:
        return self._cluster.submit(_perform, function, item, 1, rank=index)

    def _result(self, future: Future[Any]) -> bytes:
        from distributed import KilledWorker

        try:
            return self._cluster.result(future)
        except KilledWorker:  # Dask has already tried the task on other workers
            raise InputError(_LOST) from None


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """That many local workers, by default one for each core, or the Dask cluster at `scheduler`."""
    if scheduler is not None:
        if workers is not None:
            raise InputError("workers: a cluster has its own. Give `workers` or `scheduler`, not both.")
        with connected(scheduler) as cluster:
            yield _Dask(cluster)
        return
    if workers is None:
        workers = 1 if WORKER.get() else cores()
    if check_workers(workers) == 1:
        yield Executor()
        return
    processes = _Processes(workers)
    try:
        yield processes
    finally:
        processes.close()


def check_workers(workers: int) -> int:
    if not (isinstance(workers, int) and 1 <= workers <= MOST_WORKERS):
        raise InputError(
            f"workers: {workers!r} is not allowed. Give a whole number from 1 to {MOST_WORKERS}."
        )
    return workers


_unpack_function = lru_cache(1)(pickle.loads)
_kept: dict[str, Any] = {}  # in a worker's process


def _perform(function: bytes, item: bytes, cores: int) -> bytes:
    return pack(Worker(cores, _kept).call(_unpack_function(function), pickle.loads(item)))


def _serve(parent: int, log_level: int) -> None:
    """Make this process a worker that ends with its parent, however that ends."""
    from joblib.externals.loky import process_executor
    from tqdm import tqdm

    def follow() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf  # it would take a larger city for a leak, and restart
    logging.basicConfig(format="%(message)s")
    logging.getLogger("respvirus").setLevel(log_level)
    gc.set_threshold(100_000)  # as the command does, for a quicker start
    tqdm.set_lock(threading.RLock())  # its own lock would outlive a killed worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=follow, daemon=True).start()
