"""The epidemic model as a bounded function: the one place where searches meet it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibration.free import FreeParameters, Name
from calibration.losses import Loss
from calibration.observations import Observations
from calibration.search import Outcome, Problem, Run, Structure
from respvirus.city.strata import strata
from respvirus.compute.machine import require_memory
from respvirus.config.definitions import blaming
from respvirus.model import CityModel
from respvirus.parameters import OF_VIRUSES
from respvirus.resources import check_memory
from respvirus.scenario import Scenario

SEARCH_AGENTS = 1_000_000  # the largest sample that a search runs, unless the scenario says
FEWEST_AGENTS = 100_000  # in a smaller sample, the curves' shapes are lost in the noise


def sample_of(scenario: Scenario, agents: int) -> int:
    """That many, or enough for every introduction to come to one agent; and at most the whole city."""
    people = scenario.city.people
    return min(
        max([agents, *(math.ceil(people / e.people) for e in scenario.introductions if e.people)]), people
    )


def refuse_reproduction_numbers(scenario: Scenario) -> None:
    for virus in scenario.viruses:
        if virus.reproduction_number is not None:
            with blaming(scenario.file, virus.name, "reproduction_number"):
                raise ValueError(
                    "meeting it would take pilot runs in every trial, and undo what the trial changes. "
                    "Give `transmissibility` instead: see solved_transmissibility in a run's run.json."
                )


@dataclass(frozen=True, eq=False)
class Epidemic:
    scenario: Scenario
    free: FreeParameters
    observations: Observations
    loss: Loss
    final_agents: int

    def __post_init__(self) -> None:
        refuse_reproduction_numbers(self.scenario)
        check_memory(self.scenario.replace(agents=self.agents))
        with blaming("the winner is judged at full size, or else with --final-agents"):
            check_memory(self.scenario.replace(agents=self.final_agents))

    def check_room(self, budget: int) -> None:
        """Every trial's outputs stay in memory, and an emulator copies those that it learns from."""
        each = 8 * len(self.scenario.viruses) * self.observations.weeks * self._groups.size
        cure = "Lower --budget, or fit fewer weeks."
        require_memory(2 * budget * each, f"budget: the curves of {budget:,} runs", cure)

    @cached_property
    def agents(self) -> int:
        """Of a run with full effort."""
        return self.scenario.agents or sample_of(self.scenario, SEARCH_AGENTS)

    def agents_in(self, run: Run) -> int:
        return self.final_agents if run.final else round(self.agents * run.effort)

    def problem(self) -> Problem:
        free = self.free
        blocks = [
            [
                i
                for i, name in enumerate(free.names)
                if name.kind in OF_VIRUSES and name.of in (virus.name, virus.inherits(name.kind))
            ]
            for virus in self.scenario.viruses
        ]
        least = min(sample_of(self.scenario, FEWEST_AGENTS) / self.agents, 1)
        structure = Structure(blocks, self.losses)
        return Problem(self, free.low, free.high, free.start, free.logarithmic, structure, least)

    def __call__(self, run: Run) -> Outcome:
        """The outputs are each virus's cases, by week and stratum, before any reporting factor."""
        parameters = self.free.at(run.point)
        model = CityModel(self.scenario, parameters=parameters, agents=self.agents_in(run), seed=run.seed)
        cases = self.observations.simulate(model).reshape(len(self.scenario.viruses), -1)
        observed = self.observations.values
        (simulated,) = self.simulated(np.array([self.free.rounded(run.point)]), cases[None])
        return Outcome(
            float(self.loss(observed, simulated)), cases, {"nmae": self.observations.nmae(simulated)}
        )

    def simulated(self, points: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The counterpart of each observation, for several points and their outputs."""
        return self.observations.counterparts(self.reported(points, outputs))

    def reported(self, points: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        names, groups = self.free.names, self.scenario.city.parameter_age_groups
        factors = np.tile([self.free.held.reporting[group] for group in groups], (len(points), 1))
        for g, group in enumerate(groups):
            if Name("reporting", group) in names:
                factors[:, g] = points[:, names.index(Name("reporting", group))]
        cases = outputs.reshape(*outputs.shape[:2], self.observations.weeks, -1)
        return cases * factors[:, None, None, self._groups]

    def losses(self, points: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return self.loss(self.observations.values, self.simulated(points, outputs))

    @cached_property
    def _groups(self) -> np.ndarray:
        return strata(self.scenario.city).parameter_group
