"""A finished calibration, as parameters and pandas tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import tomli_w

from calibration.epidemic import Epidemic
from calibration.journal import TABLE
from calibration.search import Trial
from calibration.seasons import draw_seasons
from calibration.trials import trial_table
from calibration.validation.evidence import evidence_table
from calibration.validation.summaries import SIZE
from calibration.verdict import Verdict
from respvirus.io import InputError
from respvirus.io.provenance import write_run_json
from respvirus.io.reporters import Reported, reporter
from respvirus.io.tables import write_table
from respvirus.parameters import Parameters
from respvirus.parameters.draws import R0, flat

if TYPE_CHECKING:
    from calibration.posterior.results import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Reported):
    """A finished fit. Its loss and fit are the winner's, as the mean of runs on seeds new to the search.

    Attributes:
        epidemic: The scenario, the free parameters and the observations.
        history: Every model run, in order. `trials()` gives them as a table.
        inputs: All that the result depends on, as in run.json.
        seconds: How long the fit took.
        posterior: The posterior, if one was asked for.
        unfitted: The nMAE of one run with the scenario's own parameters.
    """

    report_kind = "calibrate"

    epidemic: Epidemic
    history: Sequence[Trial]
    inputs: Mapping[str, Any]
    seconds: float
    posterior: "Posterior | None" = None
    unfitted: float | None = None

    def __repr__(self) -> str:
        return f"<calibration: nMAE {self.nmae:.3f} after {len(self.history):,} runs>"

    @cached_property
    def final(self) -> list[Trial]:
        """The runs that judged the winner."""
        return [trial for trial in self.history if trial.run.final and not (trial.run.stage or trial.error)]

    @property
    def parameters(self) -> Parameters:
        """The winner's parameters, with those that were held fixed."""
        fitted = self.epidemic.free.at(self.final[0].run.point)
        return self.epidemic.scenario.replace(parameters=fitted).resolved_parameters()

    @property
    def loss(self) -> float:
        """The winner's loss, of the kind that the search minimised."""
        return float(np.mean([trial.loss for trial in self.final]))

    @property
    def nmae(self) -> float:
        """The winner's Σ |observed − simulated| / Σ observed."""
        return float(np.mean([trial.outcome.notes["nmae"] for trial in self.final]))

    @cached_property
    def verdict(self) -> Verdict:
        """Its error beside that of simple predictions, where it is worst, and what to try next."""
        return Verdict(self)

    def trials(self) -> pd.DataFrame:
        """A row for each model run."""
        return tabulate(self.epidemic, self.history)

    def estimates(self) -> pd.DataFrame:
        """A row for each free parameter, with its range and the bound that it ended at, if any."""
        free, point = self.epidemic.free, self.final[0].run.point
        points = {"value": point, "low": free.low, "high": free.high}
        values = {column: list(free.values(own).values()) for column, own in points.items()}
        return pd.DataFrame(
            {"parameter": map(str, free.names), **values, "at_bound": free.bounds_reached(point)}
        )

    def fit(self) -> pd.DataFrame:
        """A row for each observed cell, with the winner's reported cases beside it."""
        simulated = self.epidemic.simulated(*self._final_runs).mean(axis=0)
        return self.epidemic.observations.cells().assign(simulated=simulated)

    @property
    def has_seasons(self) -> bool:
        """Whether single seasons had free parameters of their own."""
        return any(name.kind == "seasons" for name in self.epidemic.free.names)

    def seasons(self) -> pd.DataFrame:
        """Draws for later runs, in which each of the first ten seasons is one of the fitted, at random.

        The other parameters are the posterior's draws if there is one, and otherwise the best fit's.
        """
        if not self.has_seasons:
            raise InputError("this fit has no seasons to draw. Fit several, with each_season=True.")
        best = pd.DataFrame([flat(self.parameters.model_dump())])
        sets = self.posterior.draws() if self.posterior else best
        return draw_seasons(sets, np.random.default_rng(self.inputs["seed"]))

    def evidence(self) -> pd.DataFrame:
        """A row for each quantity that served as a prior, if any did, with the winner's value."""
        priors, outputs = self.epidemic.priors, self._final_runs[1]
        values = priors.values(outputs[:, :, -SIZE:]) if priors else {}
        return evidence_table({key: own.mean() for key, own in values.items()})

    @property
    def other_causes(self) -> float | None:
        """The fitted share of tested people whose illness has a cause outside the model."""
        epidemic, (points, outputs) = self.epidemic, self._final_runs
        if not epidemic.observations.has_other_causes:
            return None
        reported, laboratory = epidemic.reported(points, outputs), epidemic.laboratory(points)
        return float(epidemic.observations.other_causes(reported, laboratory=laboratory).mean())

    @property
    def _final_runs(self) -> tuple[np.ndarray, np.ndarray]:
        points = np.array([self.epidemic.free.rounded(trial.run.point) for trial in self.final])
        return points, np.array([trial.outcome.outputs for trial in self.final])

    def write_files(self, folder: Path) -> None:
        """Write best.toml, the tables, report.html and run.json into an existing staging `folder`."""
        solved = self.epidemic.free.columns(self.final[0].run.point).items()
        notes = [
            f"# {name.removeprefix(R0)}'s transmissibility gives it an R0 of {value:g}.\n"
            for name, value in solved
            if name.startswith(R0)
        ]
        text = "".join(notes) + tomli_w.dumps(self.parameters.model_dump())
        (folder / "best.toml").write_text(text, encoding="utf-8")
        write_table(self.trials(), folder / TABLE)
        write_table(self.fit().round({"simulated": 4}), folder / "fit.csv")
        if self.has_seasons:
            write_table(self.seasons(), folder / "seasons.csv")
        if self.epidemic.priors:
            write_table(self.evidence(), folder / "evidence.csv")
        reporter("calibrate").build_report(self).write(folder / "report.html")
        simulating = sum(trial.seconds for trial in self.history)
        outcome: dict[str, Any] = {
            "finished": True,
            "runs": len(self.history),
            "agents": self.epidemic.final_agents,
            "final_loss": self.loss,
            "final_nmae": self.nmae,
            "nmae_of": self.verdict.errors,
            "poor": self.verdict.failed,
            "still_improving": self.verdict.was_improving,
            "other_causes": self.other_causes,
            "seconds": {"calibrate": self.seconds, "simulate": simulating},
        }
        if posterior := self.posterior:
            write_table(posterior.draws(), folder / "posterior.csv")
            write_table(posterior.intervals(), folder / "intervals.csv")
            write_table(posterior.bands(), folder / "bands.csv")
            checks = posterior.checks().set_index("check")[["value", "passed"]].to_dict("index")
            outcome |= {"reliable": posterior.reliable, "checks": checks}
        write_run_json(folder, "calibrate", {**outcome, **self.inputs})


def tabulate(epidemic: Epidemic, trials: Sequence[Trial]) -> pd.DataFrame:
    """A row for each of these trials, as in trials.csv."""
    own: dict[str, list[Any]] = {
        "stage": [run.stage or ("final" if run.final else "search") for run, *_ in trials],
        "loss": [np.nan if trial.error else trial.loss for trial in trials],
        "nmae": [trial.outcome.notes.get("nmae", np.nan) for trial in trials],
        "agents": [epidemic.agents_in(trial.run) for trial in trials],
    }
    return trial_table(trials, epidemic.free, own)
