"""Responses to a pandemic with R0 = 3, compared on peak beds, deaths and days lost.

python -m scenarios.pandemic_response [SCENARIO] [the options of respvirus compare]
"""

import datetime as dt
from typing import Any

import respvirus as rv
from respvirus.commands.compare import run_study
from scenarios.pandemic import Pandemic

# Every figure here is an illustration. Put in your own before you rely on the answer.
OUTCOMES = {
    "per": "symptomatic",
    "admission": {"Pandemic": {"0-17": 0.003, "18-49": 0.02, "50-64": 0.06, "65+": 0.2}},
    "death": {"Pandemic": {"0-17": 2e-5, "18-49": 6e-4, "50-64": 0.006, "65+": 0.05}},
    "icu": {"Pandemic": 0.2},
    "stay": {"Pandemic": {"mean": 8, "variance": 32}},
}
TESTING = rv.Testing(symptomatic=0.5, adherence=0.8)
QUARANTINE = rv.HouseholdQuarantine(share=0.7)
TRACING = rv.ContactTracing(share=0.6)
MASKS = 0.3  # the reduction outside the home
LOCKDOWN_BEDS = 2e-4  # for each person; it is lifted at half as many


def outbreak(baseline: rv.Scenario) -> rv.Scenario:
    """The city with this virus alone, which arrives five weeks after the start."""
    people, date = baseline.city.people, baseline.city.start + dt.timedelta(35)
    arrival = {"virus": "Pandemic", "date": date, "people": people // 10_000, "per_day": people / 1e6}
    return baseline.replace(
        viruses=[Pandemic(reproduction_number=3, protects_against={})],
        introductions=[arrival],
        outcomes=OUTCOMES,
    )


def responses(city: rv.City) -> dict[str, list[rv.Intervention]]:
    """By the name of the arm."""
    beds = LOCKDOWN_BEDS * city.people
    trigger = rv.Trigger(measure="beds", above=beds, below=beds / 2, delay=2, at_least=21)
    lockdown: list[rv.Intervention] = [rv.Closure(setting=name, trigger=trigger) for name in city.settings]
    lockdown.append(rv.ReducedTransmission(setting="community", reduction=0.75, trigger=trigger))
    masks = [rv.ReducedTransmission(setting=name, reduction=MASKS) for name in (*city.settings, "community")]
    treatment = rv.Treatment(of="positive", ages="50+", share=0.7, efficacy={"Pandemic": 0.7})
    return {
        "testing": [TESTING],
        "testing and quarantine": [TESTING, QUARANTINE],
        "testing and tracing": [TESTING, TRACING],
        "testing and treatment": [TESTING, treatment],
        "masks": [*masks],
        "lockdown": lockdown,
        "all but lockdown": [TESTING, QUARANTINE, TRACING, treatment, *masks],
    }


def study(baseline: rv.Scenario, **options: Any) -> rv.Comparison:
    variants = [
        {"name": name, "interventions": [*baseline.interventions, *entries]}
        for name, entries in responses(baseline.city).items()
    ]
    return rv.compare(outbreak(baseline), *variants, **options)


if __name__ == "__main__":
    run_study(study, __doc__)
