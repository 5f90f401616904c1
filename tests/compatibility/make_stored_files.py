"""Made the rest of stored/, and manual/ from that commit's docs. Run it with commit 4036c0d only."""

import contextlib
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import respvirus as rv
from dbn_learning import DynamicNetwork
from respvirus.cli import main
from respvirus.page.plan import Plan
from respvirus.page.town import Town

HERE, ROOT = Path(__file__).resolve().parent, Path(rv.__file__).parents[1]
SCENARIO = """\
viruses = ["RV"]
days = 42
city = { size = 3000, start = 2022-10-03 }

[[interventions]]
type = "school_closure"
threshold = 0.2
"""
COMMANDS = [
    "run scenario.toml --replicates 2 --workers 1 --out study",
    "calibrate scenario.toml --observed cases.csv --free free.toml --posterior --budget 60 "
    "--workers 1 --out fit",
    "sensitivity scenario.toml --method sobol --samples 16 --free free.toml --workers 1 --out sensitivity",
    "dbn learn series.csv --bins 3 --driver temperature --lags 2 --out network",
]

(HERE / "manual").mkdir(exist_ok=True)
for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
    if examples := re.findall(r"(?ms)^```(?:python|toml)\n.*?^```\n", page.read_text()):
        (HERE / "manual" / f"{page.stem}.txt").write_text("\n".join(examples))

with contextlib.chdir(HERE / "stored"):
    Path("scenario.toml").write_text(SCENARIO)
    Path("free.toml").write_text("susceptibility = [1, 4]\nduration = [0.1, 0.4]\n")
    observed = rv.run("scenario.toml", seed=1).weekly()
    observed[["week", "age_group", "virus", "cases"]].to_csv("cases.csv", index=False)
    rng = np.random.default_rng(0)
    temperature = rng.normal(5, 8, 200).round(1)
    series = {"time": range(200), "temperature": temperature}
    series["flu"] = rng.poisson(np.exp(3 - 0.1 * np.roll(temperature, 1)))
    pd.DataFrame(series).to_csv("series.csv", index=False)
    for command in COMMANDS:
        assert main(command.split()) == 0
    Path("network/score.txt").write_text(f"{DynamicNetwork.load('network/model.json').score('series.csv')}\n")
    download = Town.of(Plan.load("scenario.toml", 300), day=21).results_archive()
    zipfile.ZipFile(io.BytesIO(download)).extractall("town", ["town.toml", "run.json", "weekly.csv"])
    for report in Path().glob("*/report.html"):
        report.unlink()
