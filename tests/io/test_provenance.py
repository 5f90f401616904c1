import datetime
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from respvirus.io.provenance import Stopwatch, write_run_json


def test_run_json_is_strict_json(tmp_path):
    details = {
        "seed": np.int64(3),
        "rates": np.array([[0.5, np.nan], [np.inf, 1]]),
        "by_day": {datetime.date(2024, 2, 1): np.bool_(True)},
        "start": np.datetime64("2024-02-01T00:00:00.000000000"),
        "file": Path("Москва.toml"),
    }
    write_run_json(tmp_path, "run", details)
    record = json.loads((tmp_path / "run.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert record.pop("versions")["numpy"] == np.__version__
    assert record.pop("start").startswith("2024-02-01")
    assert record == {
        "format_version": 1,
        "command": "run",
        "seed": 3,
        "rates": [[0.5, None], ["inf", 1]],
        "by_day": {"2024-02-01": True},
        "file": "Москва.toml",
    }


def test_details_cannot_replace_the_records_own_keys(tmp_path):
    with pytest.raises(ValueError, match="versions"):
        write_run_json(tmp_path, "run", {"versions": 2})


def test_a_phase_entered_twice_adds_up(monkeypatch):
    watch = Stopwatch()
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", iter([0, 1, 10, 12]).__next__)
        for _ in range(2):
            with watch.phase("simulate"):
                pass
    assert watch.seconds == {"simulate": 3}


def test_checking_and_recording_load_no_heavy_library(tmp_path):
    script = (
        "import sys, respvirus.io.output, respvirus.io.progress, respvirus.io.provenance as provenance;"
        "provenance.write_run_json(sys.argv[1], 'run', {});"
        "print(*{'mesa', 'numba', 'numpy', 'pandas', 'altair'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split() == []
