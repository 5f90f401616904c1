"""Observations, and the model's counts for just the cells that were observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from calibration import sources
from calibration.anniversaries import first_days
from calibration.cells import Cells
from calibration.losses import nmae
from calibration.measures import (
    ATTACK_RATE,
    RISK_OF,
    TITLES,
    Serosurvey,
    in_hospital,
    with_outcomes_by_stratum,
)
from calibration.sources import Seasons, Source
from respvirus.city.strata import strata
from respvirus.config.ages import by_class, class_range
from respvirus.io import InputError
from respvirus.model import CityModel
from respvirus.scenario import Scenario

CELL = ["week", "age_group", "virus"]


@dataclass(frozen=True, eq=False)
class Observations:
    """A cell with no row was not observed, and is not compared. No cell holds another."""

    scenario: Scenario  # its runs count the observations' age bands apart
    # week, age_group, virus, and `cases`, which holds the values of any measure. Where they are needed, also
    # `measure`; `tests` of positives and `sampled` of attack rates, which are 0 for others; and `day`, on
    # which a week starts.
    table: pd.DataFrame
    membership: np.ndarray  # of each of the model's strata in each age group
    pools: np.ndarray  # whether each observed virus holds each of the model's
    description: str
    seasons: int = 1  # the data are a mean season, compared with the mean of so many simulated ones
    positives_weight: float = 1.0  # in nMAE, against that of each other measure
    tests_are_cases: bool = False  # so the model's own cases are shared out, and none has another cause

    @classmethod
    def load(cls, source: Source, scenario: Scenario, seasons: Seasons = None) -> "Observations":
        """From "moscow", a tidy file or table, or sources: their TOML file, or its keys."""
        return cls.of(*sources.read(source, scenario, seasons, assume_tests=True), scenario)

    @classmethod
    def of(
        cls, records: list[sources.Records], pools: dict, scenario: Scenario, *, zeros: bool = False
    ) -> "Observations":
        """With `zeros`, there need be no case at all."""
        cells, own = Cells(records, pools, scenario), [virus.name for virus in scenario.viruses]
        if not any(zeros or cell.value for cell in cells.kept):
            names = ", ".join(source.name for source in records)
            raise InputError(f"{names} has no cases of {', '.join(own)}, so there is nothing to fit.")
        bands = {group: frozenset(class_range(group)) for group in scenario.city.age_groups}
        bands |= {cell.age_group: cell.ages for cell in cells.kept}
        bands = dict(sorted(bands.items(), key=lambda band: (min(band[1]), len(band[1]))))
        viruses = {name: frozenset([name]) for name in own} | {
            cell.virus: cell.viruses for cell in cells.kept
        }
        columns = ["day", "age_group", "virus", "value", "tests", "measure", "sampled"]
        table = pd.DataFrame({name: [getattr(cell, name) for cell in cells.kept] for name in columns})
        table = table.rename(columns={"value": "cases"}).assign(week=table["day"] // 7 + 1)
        description = ", ".join(source.description for source in records) + cells.notes
        if gaps := sum(rows[CELL].nunique().prod() - len(rows) for _, rows in table.groupby("measure")):
            description += f"; {gaps:,} cells have no value, and are not taken for zeros"
        is_needed = {"measure": not table["measure"].isin(["cases", "positives"]).all()}
        is_needed |= {"tests": table["tests"].any(), "sampled": table["sampled"].any()}
        is_needed |= {"day": (table["day"] % 7).any()}
        extra = [column for column, needed in is_needed.items() if needed]
        kinds = {"age_group": pd.CategoricalDtype(list(bands)), "virus": pd.CategoricalDtype(list(viruses))}
        table = table[[*CELL, "cases", *extra]].astype(kinds).sort_values(CELL + extra, ignore_index=True)

        city = scenario.city.telling_apart(bands.values())
        youngest = np.unique(strata(city).of_age, return_index=True)[1]
        scenario = scenario.replace(city=city)
        return cls(
            with_outcomes_by_stratum(scenario) if any(c.measure in RISK_OF for c in cells.kept) else scenario,
            table,
            np.array([[age in band for band in bands.values()] for age in youngest], float),
            np.array([[name in pool for name in own] for pool in viruses.values()], float),
            description,
            max(source.seasons for source in records),
            min(source.positives_weight for source in records),
            any(source.tests_are_cases for source in records),
        )

    @cached_property
    def values(self) -> np.ndarray:
        """Of each cell."""
        return self.table["cases"].to_numpy(float)

    @cached_property
    def tests(self) -> np.ndarray:
        """Of each cell; 0 where it holds cases, not positives."""
        return np.zeros(len(self.table)) + np.asarray(self.table.get("tests", 0))

    @cached_property
    def measures(self) -> np.ndarray:
        """Of each cell, such as "cases", "positives" or "admissions"."""
        return np.asarray(self.table.get("measure", np.where(self.tests > 0, "positives", "cases")), str)

    @cached_property
    def weights(self) -> np.ndarray | float:
        """In nMAE, so that a few thousand positives or admissions count as much as a million cases."""
        totals = {own: total for own in TITLES if (total := self.values[self.measures == own].sum())}
        if len(totals) < 2:
            return 1.0
        first = next(iter(totals.values()))
        weights = np.array([first / totals.get(measure, first) for measure in self.measures])
        return weights * np.where(self.tests > 0, self.positives_weight, 1)

    @property
    def viruses(self) -> set[str]:
        """Those of the model that some cell holds."""
        held = self.pools[self.table["virus"].cat.codes.unique()].any(axis=0)
        return {virus.name for virus, seen in zip(self.scenario.viruses, held, strict=True) if seen}

    @cached_property
    def days(self) -> np.ndarray:
        """Of the run, from 0, on which each cell's week starts."""
        return self.table.get("day", 7 * (self.table["week"] - 1)).to_numpy()

    @cached_property
    def _starts(self) -> np.ndarray:
        """The first day of every week of the data's, up to the last observed."""
        days = np.arange(self.days.max() + 1)
        return days[np.isin(days % 7, self.days % 7)]

    @property
    def weeks(self) -> int:
        """The rows of a run's counts: the weeks of each measure in turn. Positives share those of cases."""
        return self._starts.size * len(self._simulated)

    @cached_property
    def _simulated(self) -> list[str]:
        """The measures that a run is asked for."""
        needed = set(np.where(self.tests > 0, "cases", self.measures))
        return [measure for measure in TITLES if measure in needed]

    @property
    def has_cases(self) -> bool:
        """Whether anything observed depends on how cases are reported."""
        return "cases" in self._simulated

    @property
    def has_other_causes(self) -> bool:
        """Whether some of those who were tested may have an illness that the model lacks."""
        return bool(self.tests.any()) and not self.tests_are_cases

    @property
    def last_day(self) -> int:
        """Of the run, from 0, that an observation covers."""
        return int(self._first_days[-1] + self._starts[-1]) + 6

    @cached_property
    def _first_days(self) -> np.ndarray:
        """Of each simulated season."""
        return np.array(first_days(self.scenario.city.start, self.seasons))

    def watch(self, model: CityModel) -> CityModel:
        """Have a new model of `scenario` record all that `counts_in` needs. Returns the same model."""
        if ATTACK_RATE in self._simulated:
            days = self.days[self.measures == ATTACK_RATE] + 6
            model.processes[ATTACK_RATE] = Serosurvey(model, self.scenario, days.tolist())
        return model

    def simulate(self, model: CityModel) -> np.ndarray:
        """Run a new model of `scenario`, and close it. Returns what `counts_in` does."""
        try:
            self.watch(model).run_for(self.last_day + 1)
            return self.counts_in(model)
        finally:
            model.close()

    def counts_in(self, model: CityModel) -> np.ndarray:
        """By virus, each of `weeks` and stratum, from a watched model that has run to `last_day`.

        Cases are those that the city could report. The other measures are times their `_scales`.
        """
        days, parts = self._first_days[:, None, None] + self._starts[:, None] + np.arange(7), []
        for measure in self._simulated:
            if measure == ATTACK_RATE:
                found = cast(Serosurvey, model.processes[measure]).found
                nobody = np.zeros((len(model.viruses), len(self.membership)))
                weekly = np.array([found.get(start + 6, nobody) for start in self._starts.tolist()])
            elif measure == "cases":
                weekly = self._cases_in(model)[days].sum(axis=2).mean(axis=0) * model.people_per_agent
            else:
                weekly = in_hospital(model, measure, self.scenario)[days].sum(axis=2).mean(axis=0)
            parts.append(weekly * self._scales[measure])
        return np.concatenate(parts).swapaxes(0, 1)

    def reported(self, counts: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """`counts`, with the last axes of `counts_in`, and its cases times their `chances` of a report."""
        if self._simulated == ["cases"]:
            return counts * chances
        is_of_cases = np.repeat(self._simulated, self._starts.size) == "cases"
        return counts * np.where(is_of_cases[:, None], chances, 1)

    def _cases_in(self, model: CityModel) -> np.ndarray:
        observation = model.setup.observation
        daily = observation.dated(model.history.count(observation.measure, ["day", "virus", "stratum"]))
        own, finer = strata(self.scenario.city), strata(model.city)  # the model may count more ages apart
        membership = np.zeros((finer.result_group.size, own.result_group.size), np.int64)
        membership[finer.of_age, own.of_age] = 1
        return daily @ membership

    @cached_property
    def _shares(self) -> np.ndarray:
        """The part of the city's count that each cell sees. Only a serosurvey sees less than all."""
        city, sampled = self.scenario.city, np.asarray(self.table.get("sampled", 0))
        people = np.bincount(strata(city).of_age, by_class(city.people_by_age().sum(axis=0)))
        people = (people @ self.membership)[self.table["age_group"].cat.codes]
        return np.where(sampled > 0, sampled / np.maximum(people, 1), 1)

    @cached_property
    def _scales(self) -> dict[str, float]:
        """They bring each measure near the size of weekly cases, since emulators neglect small outputs."""
        scales = {"cases": 1.0}
        for measure in set(self._simulated) - {"cases"}:
            own = self.measures == measure
            weekly = (self.values / self._shares)[own].sum() / np.unique(self.days[own]).size
            scales[measure] = self.scenario.city.people / 100 / max(weekly, 1)
        return scales

    @cached_property
    def _factors(self) -> np.ndarray:
        """From a run's count to each cell's counterpart."""
        return self._shares / np.array([self._scales.get(measure, 1) for measure in self.measures])

    @cached_property
    def _places(self) -> np.ndarray:
        """Of each cell, among `weeks` and age groups."""
        group = self.table["age_group"].cat.codes.to_numpy(int)
        first = pd.Index(self._simulated).get_indexer(np.where(self.tests > 0, "cases", self.measures))
        week = first * self._starts.size + np.searchsorted(self._starts, self.days)
        return week * self.membership.shape[1] + group

    @cached_property
    def _pools_of_cells(self) -> np.ndarray:
        return self.table["virus"].cat.codes.to_numpy(int)

    def _expected(self, reported: np.ndarray, laboratory: np.ndarray | None) -> np.ndarray:
        """If every case were of one of the model's viruses."""
        by_group = (reported.reshape(-1, len(self.membership)) @ self.membership).reshape(
            *reported.shape[:2], -1
        )
        cells = slice(None), self._pools_of_cells, self._places
        cases = (self.pools @ by_group)[cells] * self._factors
        if not self.tests.any():
            return cases
        weights = self.scenario.observation.laboratory_weights if laboratory is None else laboratory
        tested = by_group * weights[..., None]
        shares = (self.pools @ tested)[cells] / np.maximum(tested.sum(axis=1)[:, self._places], 1e-300)
        tests = by_group.sum(axis=1)[:, self._places] if self.tests_are_cases else self.tests
        return np.where(self.tests > 0, tests * shares, cases)

    def other_causes(
        self, reported: np.ndarray, among: np.ndarray | bool = True, laboratory: np.ndarray | None = None
    ) -> np.ndarray:
        """For each run, the share of tested people whose illness has a cause outside the model.

        It is the one with which the model expects as many positives as were found.
        """
        return self._other_causes(self._expected(reported, laboratory), among)

    def _other_causes(self, expected: np.ndarray, among: np.ndarray | bool) -> np.ndarray:
        tested = (self.tests > 0) & among
        return np.maximum(
            1 - self.values[tested].sum() / np.maximum(expected[:, tested].sum(axis=1), 1e-9), 0
        )

    def counterparts(
        self, reported: np.ndarray, among: np.ndarray | bool = True, laboratory: np.ndarray | None = None
    ) -> np.ndarray:
        """Of `values`, for several runs' reported cases by virus, week and stratum.

        The share of other causes is fitted `among` these cells. `laboratory` has each run's weights of the
        viruses, where they are not the scenario's.
        """
        expected = self._expected(reported, laboratory)
        if not self.has_other_causes:
            return expected
        return expected * (1 - self._other_causes(expected, among)[:, None] * (self.tests > 0))

    def cells(self) -> pd.DataFrame:
        """`table` for people to read."""
        table = self.table.rename(columns={"cases": "observed"}).drop(
            columns=["day", "tests", "measure", "sampled"], errors="ignore"
        )
        table.insert(
            1, "week_start", pd.Timestamp(self.scenario.city.start) + pd.to_timedelta(self.days, "D")
        )
        for name in self.table.columns.intersection(["sampled", "tests"]):
            table.insert(4, name, self.table[name].astype(float).where(self.table[name] > 0))
        if (self.measures != "cases").any():
            table.insert(4, "measure", self.measures)
        return table

    def nmae(self, simulated: np.ndarray) -> float:
        """Of a `simulated` value for each cell. With several measures, it is the mean of theirs."""
        return float(nmae(self.values, simulated, self.weights))
