import os
import subprocess
import sys

import numpy as np
import pytest

import respvirus as rv


@pytest.fixture(scope="session")
def town():
    """A term with a brisk epidemic, whatever the default parameters are."""
    viruses = ["FluA", "RV"]
    return rv.Scenario(
        city={"size": 4000, "start": "2022-09-05", "previous_season": "none"},
        viruses=viruses,
        parameters={
            "duration": 0.17,
            "susceptibility": {"FluA": 2.0, "RV": 3.0},
            "temperature": {"FluA": -0.3, "RV": -0.1},
            "immunity_days": dict.fromkeys(viruses, 60),
            "importation": dict.fromkeys(["0-2", "3-6", "7-14", "15+"], 0.01),
            "reporting": dict.fromkeys(["0-2", "3-6", "7-14", "15+"], 1),
        },
        days=49,
    )


@pytest.fixture(scope="session")
def same():
    """Asserts that two results are equal bit for bit, in all that a run leaves."""

    def check(one, other, but=()):
        for a, b in zip(one.replicates, other.replicates, strict=True):
            for name, array in a.arrays().items():
                if name not in but:
                    np.testing.assert_array_equal(array, b.arrays()[name], err_msg=name)

    return check


@pytest.fixture
def start():
    """Starts Python with these arguments, and kills what is left of it after the test."""
    processes = []

    def popen(*arguments, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        processes.append(subprocess.Popen([sys.executable, *map(os.fspath, arguments)], **options))
        return processes[-1]

    yield popen
    for process in processes:
        process.kill()
        process.communicate()
