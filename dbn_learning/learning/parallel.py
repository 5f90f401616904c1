"""Independent blocks of work, side by side. Results never depend on how they were shared out."""

import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool

from joblib import Parallel, delayed, parallel_config

# Worker processes take a second or two to load numpy and the kernels.
WORTH_PROCESSES = 4.0  # seconds


def in_threads[T, R](work: Callable[[T], R], blocks: Sequence[T], threads: int) -> list[R]:
    """For work that is mostly in the kernels, which release Python's lock."""
    if threads == 1:
        return list(map(work, blocks))
    with ThreadPool(min(threads, len(blocks))) as pool:  # unlike an executor, it lets Ctrl-C through at once
        return pool.map(work, blocks, chunksize=1)


def in_processes[T, R](work: Callable[[T], R], blocks: Sequence[T], workers: int) -> Iterator[R]:
    """For work that is mostly in Python. It moves to processes once the rest looks long enough to pay."""
    start = time.perf_counter()
    for done, block in enumerate(blocks):
        left = len(blocks) - done
        seconds_left = (time.perf_counter() - start) / done * left if done else 0
        if min(workers, left) > 1 and seconds_left > WORTH_PROCESSES:
            with parallel_config("loky", inner_max_num_threads=1):
                pool = Parallel(min(workers, left), return_as="generator")
                results = pool(delayed(work)(block) for block in blocks[done:])
            yield from results
            return
        yield work(block)
