import errno
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from respvirus.io import InputError
from respvirus.io.output import check_output, claim, claim_for_command, output_folder, running_command
from respvirus.io.provenance import result_files, write_run_json
from respvirus.io.tables import Integer, read_table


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
    def refuse(*_, **__):  # Permissions would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match=r"Cannot write to .*Read-only"):
        check_output(tmp_path / "new")


def test_overwrite_replaces_all_the_old_results_and_nothing_else(tmp_path, monkeypatch, caplog):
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
    assert "report.kept-1.html" in caplog.text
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


def test_files_staged_during_the_work_are_published_with_the_results(tmp_path):
    with claim(tmp_path, "run") as output:
        output.check(overwrite=False)
        (output.staging / "infections.parquet").write_text("early")
        (tmp_path / "notes.txt").write_text("arrived meanwhile")
        run(tmp_path, {"weekly.csv": "late"})
    assert without_record(tmp_path) == {
        "infections.parquet": "early",
        "weekly.csv": "late",
        "notes.txt": "arrived meanwhile",
    }
    assert result_files(tmp_path) == ["infections.parquet", "run.json", "weekly.csv"]


def test_a_claim_holds_against_other_threads_too(tmp_path):
    with claim(tmp_path), ThreadPoolExecutor() as pool, pytest.raises(InputError, match="another command"):
        pool.submit(run, tmp_path, {}).result()


def test_the_default_folder_is_the_first_free_one_and_only_its_own_command_replaces_it(tmp_path, monkeypatch):
    def default(command, **options):
        with running_command():
            return claim_for_command(None, command, **options).path.name

    monkeypatch.chdir(tmp_path)
    assert default("run") == "results" and not Path("results").exists()
    run("results", {})
    Path("results-2").touch()
    assert default("run") == default("compare", overwrite=True) == "results-3"
    assert default("run", overwrite=True) == "results"


def test_an_input_is_never_deleted_under_any_name(tmp_path):
    out = tmp_path / "out"
    run(out, {"a.csv": "x\n1\n"})
    (tmp_path / "link.csv").symlink_to(out / "a.csv")
    read_table(tmp_path / "link.csv", {"x": Integer()})
    before = contents(out)
    with pytest.raises(InputError, match="is an input"), output_folder(out, overwrite=True) as staging:
        write_run_json(staging, "compare", {})
    assert contents(out) == before
    run(out, {"a.csv": "new"}, overwrite=True)
    assert without_record(out) == {"a.csv": "new", "a.kept-1.csv": "x\n1\n"}
