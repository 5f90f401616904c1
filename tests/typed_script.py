# mypy: disallow-any-generics, disallow-subclassing-any, disallow-untyped-calls, disallow-untyped-decorators
# mypy: disallow-incomplete-defs, warn-return-any, strict-equality, extra-checks
"""A user's script, which mypy checks as `--strict` would. A line with `type: ignore` must be an error."""

import datetime as dt
import math
from typing import assert_type

import respvirus as rv


class Novel(rv.Virus):
    incubation = rv.Period(mean=4, variance=2)
    illness = {"0-17": rv.Period(6, 4), "18+": rv.Period(9, 9)}
    load = 3.0
    symptomatic = {"0-17": 0.3, "18+": 0.6}
    immunity_days = 300
    protects_against = {"CoV": 0.5}

    def shedding(self, day: int, incubation: int, illness: int, symptomatic: bool) -> float:
        return 0.1 * math.exp(-abs(day - incubation) / 2)


class Clockwork(rv.FluA):
    incubation = 2
    illness = rv.Gamma(shape=5, scale=1)
    load = {"0-17": 4.0, "18+": 2.0}
    symptomatic = 0.5
    immunity_days = math.inf


class Faulty(rv.Virus):
    immunity_days = "long"  # type: ignore[assignment]


class Careful(rv.Person):
    def susceptibility(self, virus: rv.Virus) -> float:
        return super().susceptibility(virus) * (0.5 if self.age >= 65 else 1)


class Alarm(rv.Intervention):
    cases: float
    days: int = 14

    def act(self, model: rv.CityModel) -> None:
        if model.recent("cases", days=7) > self.cases:
            model.levers.apply(rv.Modifier(susceptibility=0.7), model.aged("65+"))
            model.today.open["kindergarten"] = False


interventions = [
    rv.Warming(degrees=2),
    rv.RemoteWork(share=0.3),
    rv.SchoolClosure(threshold=0.1),
    rv.BetterIsolation(factor=2, ages="15+"),
    rv.ReducedTransmission(setting="work", reduction=0.5, start=dt.date(2002, 1, 7)),
    rv.Closure(setting="school", start="2002-01-07", end="2002-01-20"),
    rv.Vaccination(coverage={"65+": 0.5}, efficacy={"FluA": rv.Efficacy(infection=0.6)}),
    rv.Vaccination(coverage=0.5, efficacy={"FluA": {"infection": 0.6}}, mode="leaky"),
    Alarm(cases=1000, start="2002-01-07"),
]
assert_type(interventions[0].start, dt.date | None)
rv.Warming(degres=2)  # type: ignore[call-arg]
rv.RemoteWork(share="half")  # type: ignore[arg-type]
rv.Scenario(days="365")  # type: ignore[arg-type]
_ = rv.rnu  # type: ignore[attr-defined]

scenario = rv.Scenario(
    agents=30_000,
    viruses=["seasonal", Novel, Clockwork(load=2.0)],
    parameters={"duration": 0.2},
    interventions=[*interventions, {"type": "warming", "degrees": 1}],
)
assert_type(scenario.replace(days=140), rv.Scenario)
assert_type(rv.Scenario.load("variant.toml").viruses, tuple[rv.Virus, ...])
results = assert_type(rv.run(scenario, replicates=2, line_list=True), rv.Results)
assert_type(results.line_list, rv.LineList)
assert_type(results.days, int)
assert_type(rv.compare(scenario, {"name": "none", "interventions": []}, replicates=4), rv.Comparison)

model = rv.CityModel(city={"size": 2000}, engine="mesa", classes=[Careful], rng=1)
model.run_for(60)
model.parameters = model.parameters.replace(duration=0.25)
model.viruses["FluA"].transmissibility = 1.2
assert_type(model.carrying(), dict[str, float])
assert_type(rv.resume("day60.npz", interventions=interventions), rv.CityModel)
