"""Made stored/saved/: runs, and the tables that going on from them gave. Run it with commit 4036c0d only."""

import sys
from pathlib import Path

import numpy as np

import respvirus as rv

STORED = Path(__file__).resolve().with_name("stored")
VIRUSES = ["FluA", "RV"]
AGES = ["0-2", "3-6", "7-14", "15+"]
TOWN = rv.Scenario(
    city={"size": 1000, "start": "2022-09-05", "previous_season": "observed"},
    viruses=VIRUSES,
    parameters={
        "duration": 0.17,
        "susceptibility": {"FluA": 2.0, "RV": 3.0},
        "temperature": {"FluA": -0.3, "RV": -0.1},
        "immunity_days": dict.fromkeys(VIRUSES, 60),
        "importation": dict.fromkeys(AGES, 0.01),
        "reporting": dict.fromkeys(AGES, 1),
    },
    days=42,
)


def with_interventions():
    """Amid closures, two roll-outs and an introduction."""
    efficacy = {"FluA": {"infection": 0.6, "symptoms_if_infected": 0.2, "severe_if_symptomatic": 0.5}}
    campaign = {"efficacy": efficacy, "delay": 5, "half_life": 20, "start": "2022-09-12", "end": "2022-10-05"}
    scenario = TOWN.replace(
        outcomes={
            "per": "symptomatic",
            "admission": {"FluA": {"0-64": 0.1, "65+": 0.5}},
            "death": {"FluA": {"0-64": 0.05, "65+": 0.3}},
        },
        introductions=[
            {"virus": "RV", "date": "2022-09-20", "people": 9, "per_day": 2, "until": "2022-10-09"}
        ],
        interventions=[
            rv.SchoolClosure(threshold=0.1),
            rv.Vaccination(coverage={"0-17": 0.5}, **campaign),
            rv.Vaccination(coverage={"18+": 0.3}, mode="all_or_nothing", **campaign),
            rv.RemoteWork(share=0.2, end="2022-10-02"),
            rv.BetterIsolation(factor=1.5, start="2022-09-20"),
            rv.ReducedTransmission(setting="home", reduction=0.2),
            rv.Closure(setting="kindergarten", start="2022-10-03"),
            rv.Warming(degrees=2),
        ],
    )
    model = rv.CityModel(scenario, replicate=3)
    model.run_for(17)
    return model


def with_pending_changes():
    """A user's intervention, changes made midway, and changes that wait for the next day."""
    sys.path.insert(0, str(STORED / "saved/custom"))
    model = rv.CityModel(TOWN.replace(interventions=[__import__("stored_rules").Lottery()]))
    model.run_for(10)
    model.parameters = model.parameters.replace(duration=0.3, immunity_days={"RV": 40})
    model.viruses["FluA"].illness = rv.Period(12, 4)
    model.levers.apply(rv.Modifier(symptoms=0.5, isolation=1.2, attendance=0.7), np.arange(200, 500), days=15)
    model.run_for(7)
    model.today.degrees, model.today.open["work"], model.today.transmission["home"] = -30, False, 3
    model.today.importation, model.today.arrivals["FluA"] = 2, 10
    model.infect(np.flatnonzero(model.is_free(np.arange(60))), "RV")
    model.levers.close(np.arange(10), 9)
    return model


def with_reproduction_number():
    """A new virus, whose transmissibility was solved for."""
    novel = {"base": "FluA", "reproduction_number": 2.5}
    model = rv.CityModel(
        rv.Scenario(
            city={"size": 1000, "start": "2022-09-05", "previous_season": "none"},
            viruses=["RV"],
            virus={"Novel": novel},
            introductions=[{"virus": "Novel", "date": "2022-09-06", "people": 20}],
            days=42,
        )
    )
    model.run_for(17)
    return model


for name, make in {
    "interventions": with_interventions,
    "custom": with_pending_changes,
    "novel": with_reproduction_number,
}.items():
    folder = STORED / "saved" / name
    folder.mkdir(parents=True, exist_ok=True)
    make().save(folder / "day17.npz", overwrite=True)
    results = rv.run(from_saved=folder / "day17.npz")
    for table in "weekly", "costs", "absences", *(["outcomes"] if name == "interventions" else []):
        getattr(results, table)().to_csv(folder / f"{table}.csv", index=False)
