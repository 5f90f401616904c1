"""The indices of an analysis, as pandas tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from calibration.journal import TABLE
from calibration.search import Trial
from calibration.sensitivity_analysis import morris, sobol
from calibration.sensitivity_analysis.outputs import Outputs
from respvirus.io.provenance import write_run_json
from respvirus.io.reporters import Reported, reporter
from respvirus.io.tables import write_table

METHODS: dict[str, Any] = {"morris": morris, "sobol": sobol}


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Reported):
    """A finished sensitivity analysis. Columns that end in `_low` and `_high` bound 95% intervals.

    Attributes:
        outputs: The scenario, the free parameters, and what is measured in each run.
        units: The design, by sample and run, as places from 0 to 1 in the parameters' ranges.
        history: Every model run, in order.
        inputs: All that the result depends on, as in run.json.
        seconds: How long the analysis took.
    """

    report_kind = "sensitivity"

    outputs: Outputs
    units: np.ndarray
    history: Sequence[Trial]
    inputs: Mapping[str, Any]
    seconds: float

    def __repr__(self) -> str:
        return reporter("sensitivity-summary").as_text(self)

    @property
    def method(self) -> str:
        """The method's name: "morris" or "sobol"."""
        return self.inputs["method"]

    def indices(self) -> pd.DataFrame:
        """A row for each output and parameter, the most influential first."""
        return self._tables[0].copy()

    def noise(self) -> pd.DataFrame:
        """A row for each output: its mean and spread over all runs, and what chance alone does to it."""
        return self._tables[1].copy()

    def trials(self) -> pd.DataFrame:
        """A row for each model run."""
        return self.outputs.tabulate(self.history)

    @cached_property
    def complete(self) -> np.ndarray:
        """For each sample, whether all its runs succeeded. Only such samples are used."""
        return ~np.array([bool(trial.error) for trial in self.history]).reshape(len(self.units), -1).any(
            axis=1
        )

    @cached_property
    def _tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        method, trials, tables, noises = METHODS[self.method], self.trials(), [], []
        for output in self.outputs.names:
            values = trials[output].to_numpy(float).reshape(len(self.units), -1)[self.complete]
            with threadpool_limits(1):  # or else the last digits depend on the machine's cores
                table, noise = method.indices(self.units[self.complete], values)
            table.insert(0, "parameter", list(map(str, self.outputs.free.names)))
            table.insert(0, "output", output)
            tables.append(table.sort_values(method.RANKED_BY, ascending=False, kind="stable"))
            noises.append({"output": output, "mean": values.mean(), "sd": values.std(), **noise})
        return pd.concat(tables, ignore_index=True), pd.DataFrame(noises)

    def write_files(self, folder: Path) -> None:
        """Write the tables, report.html and run.json into an existing staging `folder`."""
        write_table(self.indices(), folder / "indices.csv")
        write_table(self.noise(), folder / "noise.csv")
        write_table(self.trials(), folder / TABLE)
        reporter("sensitivity").build_report(self).write(folder / "report.html")
        outcome = {
            "finished": True,
            "runs": len(self.history),
            "samples": len(self.units),
            "complete_samples": self.complete.sum(),
            "seconds": {"sensitivity": self.seconds, "simulate": sum(t.seconds for t in self.history)},
        }
        write_run_json(folder, "sensitivity", {**outcome, **self.inputs})
