"""Goes on from a saved run, as it was or as a branch."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from respvirus.city import City
from respvirus.compute.keys import name_key
from respvirus.config.bases import PAPER
from respvirus.config.definitions import blaming
from respvirus.config.plugins import load_class
from respvirus.io import InputError
from respvirus.io.archive import read_archive
from respvirus.model import CityModel
from respvirus.parameters import Parameters
from respvirus.population import Population, population_key
from respvirus.processes.outcomes import Outcomes
from respvirus.scenario import Scenario
from respvirus.state.checkpoint import KIND, VERSION
from respvirus.studies.migrations import read_state


def resume(
    path: str | Path,
    scenario: Scenario | str | Path | None = None,
    *,
    replicate: int | None = None,
    threads: int | None = None,
    **changes: Any,
) -> CityModel:
    """The model as it was saved, ready for its next step.

    Args:
        path: A file that `CityModel.save` or `--save` wrote.
        scenario: Another scenario or its file, which holds from the saved day on.
        replicate: Number 1 goes on with the saved random numbers, and the others with new ones.
        threads: By default, as many cores as help.
        **changes: Values for the scenario's keys, which also hold from that day on.
    """
    saved = SavedRun(path)
    scenario = saved.scenario(scenario, **changes)
    saved.check(scenario)
    return saved.model(scenario, replicate, threads)


class SavedRun:
    """A file that `CityModel.save` wrote. Its arrays are read when a model is first made from it."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        with read_archive(Path(path), KIND, VERSION) as (about, _):
            self.about, self.day, self.id = about, about["day"], about["id"]

    def scenario(self, other: Scenario | str | Path | None = None, **changes: Any) -> Scenario:
        """The saved scenario, or `other` if that is given; with `changes` to its keys."""
        if other is not None:
            return Scenario.of(other, **changes)
        saved = self.about["scenario"]
        classes = [*(virus["base"] for virus in saved["virus"].values()), *saved["classes"]]
        try:
            with blaming(self.path):
                for reference in *classes, *(entry["type"] for entry in saved["interventions"]):
                    if ":" in reference:
                        load_class(reference, object, self._folder)
            own = Scenario(
                **saved | {"city": self._city, "parameters": self.parameters, "replicates": None},
                file=self.path,
            )
        except InputError as error:
            raise InputError(f"{error} If the file cannot describe it, give the scenario too.") from None
        if isinstance(changes.get("parameters"), Mapping):  # some values, laid on the saved run's own base
            changes["parameters"] = {"base": own.parameters.rules, **changes["parameters"]}
        return Scenario.of(own, **changes)

    def check(self, scenario: Scenario) -> None:
        """Refuse a scenario that would need another past."""
        scenario.refuse_draws(f"each draw would need its own past, and {self.path.name} has only one")
        saved, city, date = self.about["scenario"], self._city, scenario.date(self.day)
        new, agents = scenario.describe(), saved["agents"] or city.people
        fixed = {
            "population": population_key(scenario.city, scenario.sample_size) == population_key(city, agents),
            "list of viruses": list(new["virus"]) == list(saved["virus"]),
            "outcomes": scenario.outcomes == (saved["outcomes"] and Outcomes.load(saved["outcomes"])),
            "risk groups": new["risk_groups"] == saved.get("risk_groups", {}),
            "engine": scenario.engine == "fast",
            **{
                f"parameters' {key}": own == _rules(self.parameters)[key]
                for key, own in _rules(scenario.parameters).items()
            },
            **{
                f"city's {key}": getattr(scenario.city, key) == getattr(city, key)
                for key in ("people", "start", "age_groups", "parameter_age_groups", "previous_season")
            },
        }
        with blaming(scenario.file):
            for what, same in fixed.items():
                if not same:
                    raise ValueError(
                        f"the {what} must stay as in {self.path.name}. Start a new run to change it."
                    )
            if scenario.days < self.day:
                raise ValueError(f"days: {self.path.name} has already run for {self.day}. Give more.")
            for key, first in ("interventions", "start"), ("introductions", "date"):
                for entry in json.loads(json.dumps(new[key], default=str)):
                    dated = entry.get(first) or entry.get("end")
                    if entry not in saved[key] and dated and dated < str(date):
                        raise ValueError(
                            f"{key}: one that {self.path.name} lacks is dated before {date}, on which that "
                            "run goes on. Date it later, or save an earlier day."
                        )

    def model(self, scenario: Scenario, replicate: int | None, threads: int | None) -> CityModel:
        """A model on the saved day. With another seed or a replicate above 1, it has new random numbers."""
        state, population = self._content
        seed, daily_seed = state["seeds"]
        is_branch = (scenario.seed, replicate or 1) != (self.about["scenario"]["seed"], 1)
        if is_branch:
            daily_seed = int(name_key(scenario.seed, replicate or 1, "from day", self.day))
        model = CityModel(
            scenario,
            replicate=replicate or state["replicate"],
            threads=threads,
            population=population,
            saved=state | {"seeds": [seed, daily_seed], "folder": self._folder},
        )
        if is_branch:
            model.reset_rng(daily_seed)
            model.random.seed(daily_seed)
        return model

    @property
    def parameters(self) -> Parameters:
        """A file that names no base was saved by the paper's model."""
        return Parameters.load({"base": PAPER, **self.about["scenario"]["parameters"]})

    @property
    def _folder(self) -> Path:
        folder = Path(self.about["folder"])
        return folder if folder.is_dir() else self.path.parent

    @cached_property
    def _city(self) -> City:
        with blaming(self.path, "city"):
            return City.model_validate(self.about["scenario"]["city"])

    @cached_property
    def _content(self) -> tuple[dict[str, Any], Population]:
        with read_archive(self.path, KIND, VERSION) as (about, arrays):
            state = read_state(about, arrays)
            return state, Population.from_state(state.pop("population"))


def _rules(parameters: Parameters) -> dict[str, Any]:
    return {
        "base": parameters.rules,
        "ageing": parameters.value("ageing"),
        "community": parameters.has_community,
    }
