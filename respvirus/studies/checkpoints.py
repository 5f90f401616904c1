"""A fast-engine run between two days, as a file.

The file holds the scenario and the population too, so it needs neither the cache nor the builder that made
it. Records are stored field by field, and what the engine derives is derived again.
"""

import datetime as dt
import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from respvirus.city import City
from respvirus.compute.keys import name_key
from respvirus.config.definitions import blaming
from respvirus.config.plugins import load_class
from respvirus.engines.fast.engine import FastEngine
from respvirus.engines.fast.state import CARRIER
from respvirus.interventions import catalogue
from respvirus.io import InputError
from respvirus.io.archive import read_archive, write_archive
from respvirus.model import CityModel
from respvirus.population import Population, population_key
from respvirus.population.arrays import GROUP, LINKS
from respvirus.processes.outcomes import Outcomes
from respvirus.recording.absences import SPELL
from respvirus.recording.history import MEASURES, Replicate
from respvirus.scenario import Scenario
from respvirus.state.events import ABSENCE, INFECTION, Events
from respvirus.state.levers import Conditions
from respvirus.viruses.catalogue import describe

KIND = "saved run"
_OF_PEOPLE = ("free_on", "home_until")
_OF_THE_ABSENT = ("group", "setting", "teacher")  # a file need not hold these
_OF_CARRIERS = (
    "person", "virus", "infected_on", "incubation", "illness", "symptomatic", "isolated", "needs_carer",
    "next_event",
)  # fmt: skip
_RECORDS = {"links": LINKS, "groups": GROUP}
_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "dict": dict}


def check_saving(scenario: Scenario, path: Path, *, overwrite: bool) -> None:
    if scenario.engine != "fast":
        raise InputError('only the fast engine can save a run. Use engine = "fast".')
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to save as.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)


def save(model: CityModel, path: Path, *, overwrite: bool) -> None:
    check_saving(model.setup, path, overwrite=overwrite)
    engine, absences = model.engine, model.history.absences
    assert isinstance(engine, FastEngine)
    carriers = engine.carriers()
    arrays = {
        **_stored("population", model.population.arrays()),
        **_stored("people", {name: engine.people.records[name] for name in _OF_PEOPLE}),
        "people.immune_from": engine.people.immune_from,
        **_stored("carriers", {name: carriers[name] for name in _OF_CARRIERS}),
        **_stored("levers", model.levers.arrays()),
        **_stored("history", model.history.finish(model.replicate, carriers).arrays()),
        **_stored("absences", {"spells": absences.spells, "free_from": absences.free_from}),
        **_stored(
            "events",
            dict(zip(Events._fields, map(np.concatenate, zip(*model.events, strict=True)), strict=True)),
        ),
        "introduced": model._introduced,
    }
    running = []
    for entry, actor in model.schedule.running:
        with blaming(catalogue.type_name(entry)):
            if catalogue.describe(actor) != catalogue.describe(entry):
                raise ValueError("a setting has changed during the run. Keep what changes in `self.memory`.")
            running.append({"entry": catalogue.describe(entry), "memory": _encoded(actor.memory, arrays)})
    about = {
        "id": uuid.uuid4().hex,
        "day": model.day,
        "scenario": model.setup.describe()
        | {
            "days": max(model.setup.days, model.day),
            "replicates": 1,
            "parameters": model.parameters.model_dump(),
            "virus": {name: describe(virus) for name, virus in model.viruses.items()},
            "interventions": [catalogue.describe(catalogue.parse(entry)) for entry in model.interventions],
        },
        "folder": (model.setup.file or Path("scenario")).parent.resolve(),  # of users' own modules
        "seeds": [model.seed, model.history.seed],
        "rng": model.rng.bit_generator.state,
        "random": model.random.getstate(),
        "running": running,
        "spells_begun": absences.begun,
        "carriers": model.datacollector.model_vars.get("carriers", []),
        "today": _changes_to(model._today, model._usual_conditions()) if model._today else {},
    }
    write_archive(path, KIND, about, arrays, compress=False)


def resume(
    path: str | Path,
    scenario: Scenario | str | Path | None = None,
    *,
    replicate: int | None = None,
    threads: int | None = None,
    **changes: Any,
) -> CityModel:
    """The model as it was saved. Another scenario, or `changes` to the saved one, holds from that day on.

    Replicate 1 goes on with the saved random numbers, and the others with new ones.
    """
    saved = SavedRun(path)
    scenario = saved.scenario(scenario, **changes)
    saved.check(scenario)
    return saved.model(scenario, replicate, threads)


class SavedRun:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        with read_archive(Path(path), KIND) as (about, _):
            self.about, self.day, self.id = about, about["day"], about["id"]

    def scenario(self, other: Scenario | str | Path | None = None, **changes: Any) -> Scenario:
        """The saved one unless another is given."""
        if other is not None:
            return Scenario.of(other, **changes)
        saved = self.about["scenario"]
        classes = [*(virus["base"] for virus in saved["virus"].values()), *saved["classes"]]
        try:
            with blaming(self.path):
                for reference in *classes, *(entry["type"] for entry in saved["interventions"]):
                    if ":" in reference:
                        load_class(reference, object, self._folder)
            own = Scenario(**saved | {"city": self._city, "replicates": None}, file=self.path)
        except InputError as error:
            raise InputError(f"{error} If the file cannot describe it, give the scenario too.") from None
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
            "engine": scenario.engine == "fast",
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
        about, arrays = self.about, self._arrays
        past = Replicate.from_arrays(_part("history", arrays))
        model = CityModel(
            scenario, replicate=replicate or past.number, threads=threads, population=self._population
        )
        model._skip_to(self.day)
        model.seed, chance = about["seeds"]
        model.rng.bit_generator.state = about["rng"]
        model.random.setstate(
            tuple(tuple(part) if isinstance(part, list) else part for part in about["random"])
        )
        if (scenario.seed, replicate or 1) != (about["scenario"]["seed"], 1):
            chance = int(name_key(scenario.seed, replicate or 1, "from day", self.day))
            model.reset_rng(chance)
            model.random.seed(chance)
        self._restore_engine(model, chance)
        model.levers.restore(_part("levers", arrays), self.day)
        model.history.restore(past, chance)
        spells, free_from = _records("absences.spells", arrays, SPELL), arrays["absences.free_from"]
        model.history.absences.restore(spells, about["spells_begun"], free_from, self.day)
        absences = _records("events.absences", arrays, ABSENCE)
        for name in _OF_THE_ABSENT:
            absences[name] = getattr(model.population, name)[absences["person"]]
        model.events = [Events(_records("events.infections", arrays, INFECTION), absences)]
        model._introduced = arrays["introduced"]
        for name, value in about["today"].items():
            if isinstance(value, dict):
                getattr(model.today, name).update(value)
            else:
                setattr(model.today, name, value)
        for running in about["running"]:
            listed = (
                entry for entry in scenario.interventions if catalogue.describe(entry) == running["entry"]
            )
            with blaming(self.path, "interventions"):
                entry = next(listed, None) or catalogue.parse(running["entry"], self._folder)
            actor = entry.model_copy(deep=True)
            actor.memory.update(_decoded(running["memory"], arrays))
            model.schedule.running.append((entry, actor))
        totals = past.counts.sum(axis=(2, 3, 4)).T * model.people_per_agent
        model.datacollector.model_vars.update(
            date=list(map(scenario.date, range(self.day))),
            **dict(zip(MEASURES, totals.tolist(), strict=True)),
            carriers=list(about["carriers"]),
        )
        return model

    def _restore_engine(self, model: CityModel, chance: int) -> None:
        engine, arrays, population = model.engine, self._arrays, self._population
        assert isinstance(engine, FastEngine)
        records, own = engine.people.records, _part("carriers", arrays)
        for name in _OF_PEOPLE:
            records[name] = arrays[f"people.{name}"]
        carriers = np.zeros(own["person"].size, CARRIER)
        for source in population.links[own["person"]], records[own["person"]]:
            for name in set(source.dtype.names) & set(CARRIER.names or ()):
                carriers[name] = source[name]
        for name, column in own.items():
            carriers[name] = column
        carriers["degree"][carriers["isolated"] > 0] = 0
        engine.seed = model.seed
        engine.reseed(chance)
        engine.restore(records, arrays["people.immune_from"], carriers)

    @property
    def _folder(self) -> Path:
        folder = Path(self.about["folder"])
        return folder if folder.is_dir() else self.path.parent

    @cached_property
    def _city(self) -> City:
        with blaming(self.path, "city"):
            return City.model_validate(self.about["scenario"]["city"])

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        with read_archive(self.path, KIND) as (_, arrays):
            return {name: arrays[name] for name in arrays if not name.startswith("population.")}

    @cached_property
    def _population(self) -> Population:
        with read_archive(self.path, KIND) as (_, arrays):
            plain = (field.name for field in fields(Population) if field.name not in _RECORDS)
            return Population(
                **{name: arrays[f"population.{name}"] for name in plain},
                **{name: _records(f"population.{name}", arrays, dtype) for name, dtype in _RECORDS.items()},
            )


def _changes_to(today: Conditions, usual: Conditions) -> dict[str, Any]:
    """Only what the user has set for the next day, so that a branch has its own weather and calendar."""
    changes = {}
    for field in fields(today):
        value, other = getattr(today, field.name), getattr(usual, field.name)
        if value != other:
            named = isinstance(value, Mapping)
            changes[field.name] = (
                {k: float(v) for k, v in value.items() if v != other[k]} if named else float(value)
            )
    return changes


def _stored(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    plain: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        columns = {f".{field}": array[field] for field in array.dtype.names or ()} or {"": array}
        plain |= {f"{prefix}.{name}{suffix}": column for suffix, column in columns.items()}
    return plain


def _part(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in arrays if name.startswith(f"{prefix}.")}


def _records(prefix: str, arrays: Mapping[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    columns = _part(prefix, arrays)
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def _encoded(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """As JSON, which names each container's kind. Arrays are added to `arrays`."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := f"memory.{len(arrays)}"] = value
        return {"array": name}
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if type(value) is dt.date:
        return {"date": value.isoformat()}
    if type(value) in _CONTAINERS.values():
        parts: Iterable[Any] = value.items() if isinstance(value, dict) else value
        return {type(value).__name__: [_encoded(part, arrays) for part in parts]}
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(
        f"memory: a {type(value).__name__} cannot be saved. Keep numbers, text, dates and arrays in it."
    )


def _decoded(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](_decoded(part, arrays) for part in content)
    return arrays[content].copy() if kind == "array" else dt.date.fromisoformat(content)
