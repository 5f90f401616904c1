"""Seconds for `respvirus forecast`: FluSight's 53 locations, and Moscow, first with an empty cache.

python benchmarks/forecast.py [OPTION...]

The options, such as --parameters posterior.csv, go to Moscow's forecasts. Kernels should be compiled already.
"""

import os
import sys
import tempfile
from pathlib import Path

from flusight import HUBS, with_vintages
from reference import place_moscows_tables
from timing import COMMAND, measure

with tempfile.TemporaryDirectory() as folder:
    os.environ["RESPVIRUS_CACHE"] = folder
    place_moscows_tables()
    with_vintages(Path(folder, "hub"))
    moscow = ["--observed", "moscow", "--seasons", "2000", *sys.argv[1:], "--until"]
    cases = {
        "FluSight, with training (target 300 s)": [
            "--hub",
            HUBS / "flusight",
            "--reference-date",
            "2024-01-06",
        ],
        "a later round (target 10 s)": ["--hub", HUBS / "flusight", "--reference-date", "2025-05-31"],
        "the same from 57 versions of the data": ["--hub", f"{folder}/hub", "--reference-date", "2025-05-31"],
        "RespiCast, both targets": ["--hub", HUBS / "respicast", "--reference-date", "2025-01-15"],
        "Moscow, with its runs": [*moscow, "20"],
        "a week later": [*moscow, "21"],
        "with five past seasons": [*moscow, "22", "--past", "1995-1999"],
    }
    for name, options in cases.items():
        used = measure("-c", COMMAND, "forecast", "--out", f"{folder}/out", "--overwrite", *map(str, options))
        print(f"{name}: {used.seconds:.1f} s, {used.cpu:.1f} core-seconds", flush=True)
