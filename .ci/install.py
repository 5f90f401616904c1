"""Install respvirus as a stranger would, in a clean environment outside the checkout, and use it.

    uv run .ci/install.py [--python 3.13] [--git] [--oldest] [--read-only] [--quick]

It starts two first runs at once on empty caches, and sees that later runs compile nothing. Then it
calibrates, forecasts, adds the page by the command that `serve` names, and opens that in Chromium.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["respvirus", "calibration", "dbn_learning", "scenarios"]

CITY = "respvirus run --agents 200000 --days 28"  # so many that the population is cached
NETWORK = "respvirus dbn learn series.csv"
FITS = [
    "respvirus calibrate town.toml --observed town/weekly.csv --free free.toml --budget 60 --posterior",
    "respvirus sensitivity town.toml --free free.toml --samples 16",
    "respvirus forecast town.toml --observed town/weekly.csv --until 4 --runs 16",
]
INPUTS = {
    "town.toml": 'viruses = ["RV", "PIV"]\ndays = 56\ncity = {size = 20_000, start = 2022-10-03}',
    "free.toml": "duration = [0.1, 0.4]\nsusceptibility = {RV = [2.0, 5.0]}",
    "import_all.py": f"""
import importlib, pkgutil
for package in {PACKAGES}:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        if not module.name.startswith("respvirus.page."):
            importlib.import_module(module.name)
""",
}


class Stranger:
    """A user with a home, an environment and a working folder, all new."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options, self.venv = folder, options, folder / "venv"
        self.work, self.read_only, self.faults = folder / "work", False, 0
        self.work.mkdir()
        ours = ("PYTHON", "NUMBA", "RESPVIRUS", "XDG", "MPL", "VIRTUAL_ENV")
        self.variables = {key: value for key, value in os.environ.items() if not key.startswith(ours)} | {
            "HOME": str(folder / "home"),
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),  # far quicker than compiling every package
        }
        seed = ["--seed"] * options.git
        tool("uv", "venv", "--quiet", "--no-project", "--python", options.python, *seed, self.venv)

    def install(self, *requirements: str | Path) -> None:
        python = self.venv / "bin" / "python"
        if self.options.git:
            tool(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
        else:
            oldest = ["--resolution", "lowest-direct"] * self.options.oldest
            tool("uv", "pip", "install", "--quiet", "--no-config", "--python", python, *oldest, *requirements)

    def protect(self, read_only: bool) -> None:
        """Folders only: the files may be hard links into uv's cache."""
        for folder, _, _ in self.venv.walk():
            folder.chmod(0o555 if read_only else 0o755)
        self.read_only = read_only
        if read_only:
            self.run(f"touch {self.venv / 'probe'}", status=1)

    def arguments(self, command: str) -> list[str]:
        # Permissions bind root only once it gives up the right to override them.
        bound = "setpriv --inh-caps=-dac_override --bounding-set=-dac_override "
        return shlex.split(bound * (self.read_only and os.geteuid() == 0) + command)

    def run(self, command: str, status: int = 0) -> str:
        start = time.perf_counter()
        done = subprocess.run(
            self.arguments(command), cwd=self.work, env=self.variables, capture_output=True, text=True
        )
        print(f"{time.perf_counter() - start:5.1f} s  {command}\n", end="", flush=True)
        self.expect(done.returncode == status and "Warning:" not in done.stderr, done.stdout + done.stderr)
        return done.stderr

    def expect(self, holds: object, fault: str) -> None:
        """A fault does not end the check, which is too long to repeat for each."""
        if not holds:
            self.faults += 1
            print(f"FAULT: {fault}", flush=True)

    def run_at_once(self, *commands: str) -> None:
        with ThreadPoolExecutor(len(commands)) as pool:
            list(pool.map(self.run, commands))

    def kernels(self) -> dict[Path, int]:
        cache = self.folder / "home" if self.read_only else self.venv
        return {file: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}


def tool(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def install(user: Stranger) -> None:
    if user.options.git:
        user.install(f"git+{ROOT.as_uri()}")
        tracked = tool("git", "ls-tree", "-r", "--name-only", "HEAD", *PACKAGES)
    else:
        tool("uv", "build", "--quiet", "--python", sys.executable, "--out-dir", user.folder)  # by the sdist
        (wheel,) = user.folder.glob("*.whl")
        # To uv, the wheel's dependencies are not direct ones.
        user.install(wheel, *["-r", "pyproject.toml"] * user.options.oldest)
        tracked = tool("git", "ls-files", *PACKAGES)
    (installed,) = user.venv.glob("lib/*/site-packages")
    missing = [name for name in tracked.splitlines() if not (installed / name).is_file()]
    user.expect(not missing, f"not installed: {missing}")
    # Packages that share a file overwrite each other, and removing one breaks the other.
    owned = Counter(str(file) for each in distributions(path=[str(installed)]) for file in each.files or ())
    user.expect(max(owned.values()) == 1, f"two packages own {owned.most_common(1)[0][0]}")
    user.expect(not (installed / "xgboost").exists(), "it would replace a user's own build of XGBoost")


def write_inputs(folder: Path) -> None:
    rng = random.Random(0)
    cause = rng.choices("ab", k=300)
    rows = [f"1,{t},{cause[t]},{rng.choice(cause[t - 1] * 8 + 'ab')}" for t in range(300)]
    for name, text in (INPUTS | {"series.csv": "\n".join(["sequence,time,cause,effect", *rows])}).items():
        (folder / name).write_text(text)


def first_runs(user: Stranger) -> None:
    for command, table in (CITY, "weekly.csv"), (NETWORK, "arcs.csv"):
        outs, before = [f"{Path(table).stem}-{number}" for number in (1, 2, 3)], user.kernels()
        user.run_at_once(*(f"{command} --out {out}" for out in outs[:2]))
        compiled = user.kernels()
        user.run(f"{command} --out {outs[2]}")
        user.expect(before != compiled == user.kernels(), "the compiled kernels were not kept and used")
        user.expect(len({(user.work / out / table).read_bytes() for out in outs}) == 1, f"{table} differs")


def page(user: Stranger) -> None:
    advice = re.search(r"`pip install (.+?)`", user.run("respvirus serve --port 0", status=2))
    assert advice, "a missing extra must name its install command"
    user.protect(False)
    user.install(*shlex.split(advice[1]))
    user.protect(user.options.read_only)
    command = user.arguments(
        f"{sys.executable} -m pytest -q -m slow -p no:cacheprovider tests/page/test_browser.py"
    )
    variables = user.variables | {"RESPVIRUS_COMMAND": str(user.venv / "bin" / "respvirus"), "CI": "true"}
    user.expect(subprocess.call(command, cwd=ROOT, env=variables) == 0, "the page's tests failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--python", default=sys.executable, help="a version or a path (default: this one)")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--git", action="store_true", help="the last commit, by pip from a git URL (default: a wheel)")
    source("--oldest", action="store_true", help="with each dependency at its lower bound")
    add("--read-only", action="store_true", help="as if an administrator had installed it")
    add("--quick", action="store_true", help="only the files, the imports, the city and the network learner")
    options = parser.parse_args()
    user = Stranger(Path(tempfile.mkdtemp(prefix="respvirus-")), options)
    print(f"In {user.folder}, which is kept if anything fails.", flush=True)
    install(user)
    user.protect(options.read_only)
    write_inputs(user.work)
    if options.quick:
        user.run_at_once(f"{CITY} --out weekly-1", f"{NETWORK} --out arcs-1")
    else:
        first_runs(user)
    user.expect(",cause,1,effect," in (user.work / "arcs-1/arcs.csv").read_text(), "no arc was found")
    user.run("python import_all.py")
    if not options.quick:
        user.run("respvirus run town.toml --out town")
        for command in FITS:
            user.run(f"{command} --workers 2")
        page(user)
    user.protect(False)
    if user.faults:
        sys.exit(f"Faults: {user.faults}.")
    shutil.rmtree(user.folder)
    print("The installation works.")


if __name__ == "__main__":
    main()
