"""Influenza vaccination of children against that of the elderly, with the same doses, in cost for each QALY.

python scenarios/vaccination.py [SCENARIO] [the options of respvirus compare]
"""

import datetime as dt
from typing import Any

import respvirus as rv
from respvirus.commands.compare import run_study
from respvirus.config.ages import age_range

# Every figure here is an illustration. Put in your own before you rely on the answer.
DOSES_PER_PERSON = 0.07  # of the whole city
AGES = {"children": "2-17", "elderly": "65+"}
EFFICACY = {
    "children": rv.Efficacy(infection=0.5, symptoms_if_infected=0.2, severe_if_symptomatic=0.2),
    "elderly": rv.Efficacy(infection=0.25, symptoms_if_infected=0.2, severe_if_symptomatic=0.3),
}
INFLUENZA = ("FluA", "FluB")
ADMISSION = {"0-4": 0.007, "5-17": 0.003, "18-64": 0.007, "65+": 0.09}
DEATH = {"0-4": 5e-5, "5-17": 2e-5, "18-64": 3e-4, "65+": 0.008}
OUTCOMES = rv.Outcomes(
    per="symptomatic", admission=dict.fromkeys(INFLUENZA, ADMISSION), death=dict.fromkeys(INFLUENZA, DEATH)
)
ECONOMICS = rv.Economics.load(
    {  # as a health service pays, so days of work have no price
        "costs": {
            "doses": 20,
            "illnesses": dict.fromkeys(INFLUENZA, 25),
            "admissions": {"0-64": 4000, "65+": 6000},
        },
        "qalys": {
            "illnesses": {**dict.fromkeys(INFLUENZA, 0.008), "all": 0.002},
            "admissions": 0.018,
            "deaths": {"0-17": 26, "18-64": 17, "65+": 7},
        },
        "threshold": 30_000,
    }
)


def campaign(city: rv.City, who: str) -> rv.Vaccination:
    """From mid-September to mid-November, in a run that starts on 1 August."""
    eligible = city.people_by_age()[:, age_range(AGES[who])].sum()
    return rv.Vaccination(
        coverage={AGES[who]: float(DOSES_PER_PERSON * city.people / eligible)},
        efficacy=dict.fromkeys(INFLUENZA, EFFICACY[who]),
        start=city.start + dt.timedelta(45),
        end=city.start + dt.timedelta(106),
        delay=14,
        half_life=240,
    )


def study(baseline: rv.Scenario, **options: Any) -> rv.Comparison:
    if not baseline.outcomes:  # the prices go with these risks' ages
        baseline, options = baseline.replace(outcomes=OUTCOMES), {"economics": ECONOMICS} | options
    variants = [
        {"name": who, "interventions": [*baseline.interventions, campaign(baseline.city, who)]}
        for who in AGES
    ]
    return rv.compare(baseline, *variants, **options)


if __name__ == "__main__":
    run_study(study, __doc__)
