"""What an installation must do, whichever extras it has. .ci/install.py tries real ones."""

import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, entry_points, requires
from pathlib import Path

import grimp
import networkx as nx
import pytest

import respvirus as rv
from calibration import minimize
from respvirus.cli import main
from respvirus.compute import extras
from respvirus.compute.fingerprint import PACKAGES
from respvirus.executor import open_executor
from scenarios.calibration_methods import study

ROOT = Path(__file__).parents[1]


def test_a_missing_extra_names_its_install_command(monkeypatch, capsys, tmp_path):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(extras, "version", absent)
    with pytest.raises(rv.InputError, match=r'pip install "distributed>=.*--extra dask'):
        open_executor(scheduler="").__enter__()
    with pytest.raises(rv.InputError, match=r'pip install "cmaes>=.*--extra cma'):
        study(tmp_path, 1)
    assert main(["serve", "--port", "0"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(words in line for words in ('pip install "ipyvue', '"solara-assets', "--extra serve"))


def test_a_users_own_xgboost_is_left_alone(monkeypatch):
    """Its builds install the same files, so asking for any one of them would damage another."""
    assert not [each for each in requires("respvirus") if "xgboost" in each]
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(rv.InputError, match=r"surrogate: this method needs XGBoost.*pip install xgboost"):
        minimize(sum, [(0, 1)], method="surrogate")


def test_a_version_that_draws_no_plots_counts_as_missing(monkeypatch):
    installed = {"solara": "1.64.1", "ipyvue": "1.13", "ipyvuetify": "1.12"}
    monkeypatch.setattr(extras, "version", lambda name: installed.get(name, "99"))
    extras.require_extra("serve", "the page")
    installed["ipyvuetify"] = "3.0"
    with pytest.raises(rv.InputError, match="ipyvuetify<3"):
        extras.require_extra("serve", "the page")


def test_help_imports_no_library():
    script = """
import contextlib, sys
before = set(sys.modules)
from respvirus.cli import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    commands = ["", "dbn learn", "data show", *entry_points(group="respvirus.commands").names]
    printed = subprocess.check_output([sys.executable, "-c", script, *commands], text=True)
    assert printed.count("usage: respvirus") == len(commands)
    assert set(printed.splitlines()[-1].split()) == {
        "respvirus",
        "calibration",
        "dbn_learning",
        "lazy_loader",
    }


def test_nowhere_to_keep_the_kernels_gets_one_message(tmp_path, monkeypatch):
    """As with a read-only package and no home."""
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    command = [Path(sys.executable).with_name("respvirus"), "run", "--agents", "1000"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "Set NUMBA_CACHE_DIR" in line


def test_every_public_name_loads():
    assert [getattr(rv, name).__name__ for name in rv.__all__] == rv.__all__


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("respvirus.model", "calibration.losses"),
        ("calibration.losses", "scenarios"),
        ("calibration.losses", "dbn_learning"),
        ("dbn_learning.search", "respvirus.config.ages"),
        ("dbn_learning.search", "respvirus"),
        ("respvirus.io.errors", "respvirus.config.ages"),
        ("respvirus.io.errors", "respvirus"),
        ("respvirus.io.errors", "mesa"),
        ("calibration.methods.chains", "respvirus.scenario"),
        ("calibration.search", "calibration.epidemic"),
    ],
)
def test_an_import_against_the_direction_is_caught(module, imported, tmp_path):
    """A contract whose packages overlap can pass whatever the code does."""
    for package in "respvirus", "calibration", "dbn_learning", "scenarios":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / f"{module.replace('.', '/')}.py").write_text(f"import {imported}")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{module} -> {imported} " in done.stdout


def test_no_import_cycle_even_inside_functions():
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=True, cache_dir=None)
    imports = nx.DiGraph(
        {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    )
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
