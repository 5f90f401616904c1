import shlex
from pathlib import Path

import pytest

from respvirus.cli import main


@pytest.fixture
def show(capsys, monkeypatch, tmp_path):
    """Runs `data show` on files given by name and text. It returns the rows, or a refusal's message."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0, files=None):
        for name, text in (files or {}).items():
            Path(name).write_text(text, encoding="utf-8")
        assert main(["data", "show", *shlex.split(command)]) == status
        printed = capsys.readouterr()
        run.notes = printed.err
        return printed.err if status else printed.out.splitlines()

    return run
