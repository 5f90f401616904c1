"""What is stale follows from the imports, and from what a user's class does."""

import sys
from types import ModuleType

import grimp
import pytest

from respvirus.compute.fingerprint import PACKAGES, code_digest, imported_by, users_code


def test_a_module_depends_on_all_that_it_imports():
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    for module in graph.modules:
        if module.startswith("respvirus."):
            assert imported_by(module) == {module} | graph.find_upstream_modules(module), module


def test_a_run_depends_on_the_interventions():
    assert "respvirus.interventions.vaccination" in imported_by("respvirus.model")


def test_a_module_that_has_moved_is_an_error():
    with pytest.raises(ModuleNotFoundError):
        code_digest("respvirus.moved_away")


SCRIPT = """
import numpy as np
import respvirus as rv
RATE, TABLE = 0.5, np.zeros(5000)
def decay(day): return RATE ** day + TABLE[day]
class Own(rv.FluA):
    load = 2.0
    def shedding(self, day, incubation, illness, symptomatic): return decay(day) * 3
resume = False
"""


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("resume = False", "resume = True", False),
        ("import numpy", "# A comment moves every line.\nimport numpy", False),
        ("load = 2.0", "load = 2.5", True),
        ("* 3", "* 4", True),
        ("RATE ** day", "RATE * day", True),
        ("= 0.5", "= 0.6", True),
        ("resume = False", "TABLE[2500] = 1", True),
    ],
)
def test_a_users_class_is_stale_when_what_it_uses_changes(old, new, stale, monkeypatch):
    def digests(text):
        monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
        exec(text, vars(notebook))
        return users_code([notebook.Own])

    assert list(digests(SCRIPT)) == ["__main__:Own"]
    assert (digests(SCRIPT) != digests(SCRIPT.replace(old, new))) == stale
