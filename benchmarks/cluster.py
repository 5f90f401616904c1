"""Times tasks that sleep on a Dask cluster whose workers join late, against one that has them from the start.

python benchmarks/cluster.py [TASKS SECONDS]

Three of the four workers are started when the first result arrives. Workers are threads of this process, on
loopback, so that the figure does not depend on how long a machine takes to start Python.
"""

import logging
import sys
import time

from distributed import LocalCluster

from respvirus.executor import open_executor

WORKERS = 4


def seconds(at_start, tasks, pause):
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    quiet = {"silence_logs": logging.CRITICAL, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=at_start, threads_per_worker=1, processes=False, **local, **quiet) as cluster:
        start = time.perf_counter()
        with open_executor(scheduler=cluster.scheduler_address) as executor:
            for done, _ in enumerate(executor.map(time.sleep, [pause] * tasks)):
                if done == 0:
                    cluster.scale(WORKERS)
            return time.perf_counter() - start


if __name__ == "__main__":
    work = (int(sys.argv[1]), float(sys.argv[2])) if sys.argv[1:] else (80, 0.5)
    whole, late = seconds(WORKERS, *work), seconds(1, *work)
    print(f"Four from the start: {whole:.1f} s. Three joining later: {late:.1f} s, {late / whole:.2f} times.")
