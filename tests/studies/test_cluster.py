"""Workers come and go. They are threads of this process, and listen only on loopback."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from respvirus.executor import open_executor
from respvirus.io import InputError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr("respvirus.compute.cluster.POLL", 0.05)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        local_directory=tmp_path,
        silence_logs=logging.CRITICAL,
        scheduler_kwargs={"dashboard": False},
        **local,
    ) as cluster:
        yield cluster


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def results(cluster, function, items):
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        return dict(executor.map(function, items))


def meeting(folder, workers):
    """A task that leaves its worker's mark, and is slow until so many workers have left theirs."""
    folder.mkdir()

    def task(item):
        (folder / str(threading.get_ident())).touch()
        if len(list(folder.iterdir())) < workers:
            time.sleep(1)
        return item * item

    return task


def test_an_empty_cluster_is_waited_for_and_later_workers_get_work(cluster, tmp_path, caplog):
    marks = tmp_path / "marks"
    with ThreadPoolExecutor() as background:
        done = background.submit(results, cluster, meeting(marks, 4), range(40))
        wait_for(lambda: "Waiting for workers" in caplog.text and len(cluster.scheduler.tasks) == 40)
        cluster.scale(1)
        wait_for(lambda: any(marks.iterdir()))
        cluster.scale(4)
        assert done.result(60) == {item: item * item for item in range(40)}
    assert len(list(marks.iterdir())) == 4


def test_the_loss_of_the_last_worker_is_told_and_survived(cluster, tmp_path, caplog):
    cluster.scale(1)
    cluster.wait_for_workers(1)
    with ThreadPoolExecutor() as background:
        done = background.submit(results, cluster, meeting(marks := tmp_path / "marks", 2), range(30))
        wait_for(lambda: any(marks.iterdir()))
        assert "Waiting for workers" not in caplog.text
        cluster.scale(0)
        wait_for(lambda: "Waiting for workers" in caplog.text)
        (marks / "another").touch()
        cluster.scale(1)
        assert done.result(60) == {item: item * item for item in range(30)}


def test_an_adaptive_cluster_grows_from_nothing(cluster, tmp_path):
    cluster.adapt(minimum=0, maximum=3, interval="100ms")
    assert len(results(cluster, meeting(marks := tmp_path / "marks", 3), range(60))) == 60
    assert len(list(marks.iterdir())) >= 3


def test_a_worker_with_another_version_gives_no_result(cluster, monkeypatch):
    monkeypatch.setattr("respvirus.compute.cluster.version", lambda name: "99.0")
    cluster.scale(1)
    with pytest.raises(InputError, match=r"the worker tcp://127.0.0.1:\d+ lacks respvirus 99.0"):
        results(cluster, abs, [-1])
