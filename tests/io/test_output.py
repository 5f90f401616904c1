import errno
import json
import tempfile
from pathlib import Path

import pytest

from respvirus.io import InputError
from respvirus.io.output import check_output, default_folder, output_folder
from respvirus.io.provenance import write_run_json


def run(folder, files, **options):
    with output_folder(folder, **options) as staging:
        write_run_json(staging, "run", {})
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    """Everything below `folder`, hidden or not, with None for a folder."""
    return {
        entry.relative_to(folder).as_posix(): entry.read_text() if entry.is_file() else None
        for entry in folder.rglob("*")
    }


def without_record(folder):
    return {name: text for name, text in contents(folder).items() if name != "run.json"}


def test_results_appear_only_on_success(tmp_path):
    folder = tmp_path / "a" / "b"
    with output_folder(folder) as staging:
        (staging / "weekly.csv").write_text("1")
        assert not (folder / "weekly.csv").exists()
    assert contents(folder) == {"weekly.csv": "1"}


def test_a_failed_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "a" / "b") as staging:
        (staging / "weekly.csv").write_text("1")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


def test_a_folder_that_holds_anything_needs_overwrite(tmp_path):
    (tmp_path / ".notes").touch()
    with pytest.raises(InputError, match="--overwrite"):
        run(tmp_path, {})
    assert contents(tmp_path) == {".notes": ""}


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_in_the_way_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is a file"):
        check_output(tmp_path / name, overwrite=True)


def test_an_unwritable_place_is_refused(tmp_path, monkeypatch):
    def refuse(dir):  # Permissions would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    with pytest.raises(InputError, match=r"Cannot write to .*Read-only"):
        check_output(tmp_path / "new")


def test_overwrite_replaces_all_the_old_results_and_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(".", {"weekly.csv": "old", "plots/stale.svg": "old"})
    Path("notes.txt").write_text("mine")
    Path("report.html").write_text("mine too")
    run(".", {"weekly.csv": "new", "report.html": "new"}, overwrite=True)
    assert without_record(tmp_path) == {
        "weekly.csv": "new",
        "report.html": "new",
        "notes.txt": "mine",
        "report.kept-1.html": "mine too",
    }
    assert "report.kept-1.html" in capsys.readouterr().err
    assert json.loads(Path("run.json").read_text())["result_files"] == [
        "report.html",
        "run.json",
        "weekly.csv",
    ]


@pytest.mark.parametrize("record", ["not JSON", "[1]", '{"result_files": ["../outside", "sub", "gone"]}'])
def test_a_foreign_run_json_is_kept_and_deletes_nothing(tmp_path, record):
    (tmp_path / "out" / "sub").mkdir(parents=True)
    (tmp_path / "outside").write_text("mine")
    (tmp_path / "out" / "run.json").write_text(record)
    run(tmp_path / "out", {}, overwrite=True)
    assert (
        contents(tmp_path).items()
        >= {"outside": "mine", "out/sub": None, "out/run.kept-1.json": record}.items()
    )


@pytest.mark.parametrize("failing", range(6))
@pytest.mark.parametrize("after", [False, True])
def test_an_interruption_while_publishing_restores_the_old_results(tmp_path, monkeypatch, failing, after):
    run(tmp_path, {"a.csv": "old", "b.csv": "old"})
    before, rename, calls = contents(tmp_path), Path.rename, iter(range(100))

    def interrupted(source, target):
        fails = next(calls) == failing
        if after or not fails:
            rename(source, target)
        if fails:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, {"a.csv": "new", "sub/c.csv": "new"}, overwrite=True)
    assert contents(tmp_path) == before


def test_two_runs_into_one_folder_lose_nothing(tmp_path):
    with output_folder(tmp_path) as staging:
        (staging / "weekly.csv").write_text("slow")
        run(tmp_path, {"weekly.csv": "quick"})
    assert without_record(tmp_path) == {"weekly.csv": "slow", "weekly.kept-1.csv": "quick"}


def test_the_default_folder_is_the_first_free_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert default_folder() == Path("results")
    run("results", {})
    Path("results-2").touch()
    assert default_folder() == Path("results-3")
