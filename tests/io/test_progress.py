import runpy

from respvirus.io import progress


def test_a_bar_is_shown_only_after_a_moment_and_only_if_asked_for(capsys, monkeypatch):
    def bar(moment):
        monkeypatch.setattr(progress, "_MOMENT", moment)
        assert list(progress.progress(range(3), "Simulating", "day")) == [0, 1, 2]
        return capsys.readouterr()

    assert bar(0) == ("", "")
    with progress.printing_the_log():
        assert bar(3600) == ("", "")
        out, err = bar(0)
    assert (out, "Simulating" in err) == ("", True)


def test_compilation_is_announced_once_and_never_from_the_cache(tmp_path, capsys):
    source = tmp_path / "kernels.py"
    source.write_text("import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n")
    for lines in (1, 0):
        double = runpy.run_path(str(source), run_name="__main__")["double"]
        with progress.printing_the_log(), progress.announce_compilation("the engine"):
            assert (double(1), double(1.5)) == (2, 3)
        assert capsys.readouterr().err.count("Compiling the engine") == lines
