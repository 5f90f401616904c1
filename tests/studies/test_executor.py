import importlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.executor import open_executor

COMMAND = ("-c", "import sys; from respvirus.cli import main; sys.exit(main())")
TABLES = ("weekly", "averted", "peak", "costs", "outcomes")
RULES = """
import os, pathlib, time
import respvirus as rv

class Strain(rv.RV):
    importation_share = 1.0

    def viral_load(self, age):
        return 5.0

class Trap(rv.Intervention):
    '''Halves transmission at home. In replicate 2 it springs once, if a file asks it to.'''
    folder: str

    def act(self, model):
        model.today.transmission["home"] *= 0.5
        for name in "die", "hang":
            file = pathlib.Path(self.folder, name)
            if (model.replicate, model.day) == (2, 9) and file.exists():
                file.rename(file.with_name("sprung"))
                os.kill(os.getpid(), 9) if name == "die" else time.sleep(100)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A study whose classes lie beside its scenarios, where no worker would look for them."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "trap_rules.py").write_text(RULES)
    baseline = (
        'viruses = ["trap_rules:Strain", "FluA"]\nagents = 8000\ndays = 28\nreplicates = 4\n'
        'outcomes = { per = "infection", death.Strain = 0.05 }\nparameters.importation."15+" = 0.01\n'
    )
    (folder / "a.toml").write_text(baseline)
    (folder / "b.toml").write_text(
        f"{baseline}[[interventions]]\ntype = 'trap_rules:Trap'\nfolder = '{folder}'\n"
    )
    return folder


def study(files, out, *options):
    return ["compare", str(files / "a.toml"), str(files / "b.toml"), "--out", str(out), *options]


def tables(folder):
    return {name: (folder / f"{name}.csv").read_bytes() for name in TABLES}


@pytest.fixture(scope="module")
def expected(files):
    assert main(study(files, files / "one worker", "--workers", "1")) == 0
    return tables(files / "one worker")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_return_every_result_take_few_items_ahead_and_pass_on_errors():
    class Own:
        def __init__(self, value):
            self.value = value

    def refuse(item):
        raise rv.InputError(f"no {item}")

    with open_executor(2) as executor:
        taken = itertools.count()
        results = executor.map(lambda i: (Own(i * i), os.getpid()), (next(taken) for _ in range(30)))
        first = next(results)
        assert next(taken) == 4
        results = dict([first, *results])
        assert [results[i][0].value for i in range(30)] == [i * i for i in range(31) if i != 4]
        assert isinstance(results[0][0], Own) and os.getpid() not in {pid for _, pid in results.values()}
        with pytest.raises(rv.InputError, match="no 1"):
            list(executor.map(refuse, [1]))
        with pytest.raises(rv.InputError, match="workers died again and again"):
            list(executor.map(os._exit, [1]))
        assert list(executor.map(abs, [-3])) == [(0, 3)]


def test_a_worker_keeps_its_population(town):
    with open_executor(1) as executor:
        scenarios = [town, town.replace(agents=2000), town.replace(seed=3)]
        (_, one), (_, other), (_, again) = executor.map(lambda s: rv.CityModel(s).population, scenarios)
    assert one is again and len(other) < len(one)


def test_finished_runs_are_reused_only_for_the_same_inputs(files, expected, tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(files)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert main(study(files, tmp_path, "--replicates", "2")) == 0
    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "runs").iterdir()}
    assert main(study(files, tmp_path)) == 2
    assert main(study(files, tmp_path, "--resume", "--seed", "1")) == 2
    assert "no part of this study" in capsys.readouterr().err
    (files / "trap_rules.py").write_text(RULES.replace("0.5", "0.6"))
    shutil.rmtree(files / "__pycache__", ignore_errors=True)
    importlib.reload(sys.modules["trap_rules"])  # as a new command would
    assert main(study(files, tmp_path, "--resume")) == 2
    (files / "trap_rules.py").write_text(RULES + "# A comment changes nothing.")
    importlib.reload(sys.modules["trap_rules"])
    assert main(study(files, tmp_path, "--resume")) == 0
    assert "4 of 8 runs are done" in capsys.readouterr().err
    assert tables(tmp_path) == expected
    assert all(file.stat().st_mtime_ns == when for file, when in written.items())
    (tmp_path / "runs" / "notes.txt").write_text("mine")
    rv.run(files / "a.toml", replicates=1, out=tmp_path, overwrite=True)
    assert [file.name for file in (tmp_path / "runs").iterdir()] == ["notes.txt"]


def test_resume_replaces_no_other_results(files, tmp_path):
    (tmp_path / "weekly.csv").write_text("mine")
    assert main(study(files, tmp_path, "--resume")) == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_many_replicates_are_written_in_parts(town, tmp_path, monkeypatch):
    monkeypatch.setattr("respvirus.results.PART", 2 * 7 * 16)
    results = rv.run(town, replicates=5, days=7, out=tmp_path, workers=1)
    assert [len(part.replicates) for part in results.parts()] == [2, 2, 1]
    assert (tmp_path / "weekly.csv").read_text() == results.weekly().to_csv(index=False, lineterminator="\n")


@pytest.mark.slow
def test_two_workers_give_the_same_though_one_is_killed(files, expected, tmp_path):
    (files / "die").touch()
    assert main(study(files, tmp_path, "--workers", "2")) == 0
    assert not (files / "die").exists()
    assert tables(tmp_path) == expected


@pytest.mark.slow
def test_a_killed_command_leaves_no_worker_and_resumes_to_the_same(files, expected, tmp_path, start, capsys):
    (files / "hang").touch()
    command = start(*COMMAND, *study(files, tmp_path, "--workers", "2"))
    wait_for(lambda: len(list(tmp_path.glob("runs/*.run.npz"))) == 7)
    children = psutil.Process(command.pid).children()
    command.kill()
    command.wait()
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert main(study(files, tmp_path)) == 2
    assert "Add --resume" in capsys.readouterr().err
    assert main(study(files, tmp_path, "--resume")) == 0
    assert "7 of 8 runs are done" in capsys.readouterr().err
    assert tables(tmp_path) == expected


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_though_a_worker_is_killed(
    files, expected, tmp_path, start, monkeypatch
):
    pytest.importorskip("distributed")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    file = tmp_path / "scheduler.json"
    scheduler = start("-m", "distributed.cli.dask_scheduler", *local, "--port", "0", "--scheduler-file", file)
    wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    alone = ("--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
    workers = [
        start("-m", "distributed.cli.dask_worker", address, *local, *alone, cwd=tmp_path) for _ in "12"
    ]
    (files / "die").touch()
    command = start(*COMMAND, *study(files, tmp_path / "out", "--scheduler", address), stderr=subprocess.PIPE)
    assert command.wait(120) == 0, command.stderr.read().decode()
    assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
    assert tables(tmp_path / "out") == expected

    (files / "hang").touch()
    command = start(
        *COMMAND, *study(files, tmp_path / "lost", "--scheduler", address), stderr=subprocess.PIPE
    )
    wait_for(lambda: not (files / "hang").exists())
    scheduler.kill()
    assert command.wait(70) == 2, command.stderr.read().decode()
    assert "respvirus: scheduler: lost" in command.stderr.read().decode()
    monkeypatch.setattr("respvirus.compute.cluster.PATIENCE", 1)
    with pytest.raises(rv.InputError, match="cannot reach"):
        rv.run(files / "a.toml", scheduler=address)


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_its_classes_reach_the_workers(tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"{RULES}\n"
        "town = rv.Scenario(viruses=[Strain], interventions=[Trap(folder='.')], agents=8000, days=70)\n"
        "one, two = (rv.run(town, replicates=3, workers=n).daily() for n in (1, 2))\n"
        "print(one.equals(two), one['infections'].any())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == "True True\n", done.stderr
    assert "Warning" not in done.stderr
