"""A new virus under the default model: is its R0 realised, and does it reach the old?

uv run benchmarks/new_virus.py
"""

import math

import numpy as np

import respvirus as rv

AGENTS = 1_000_000
AGES = ["0-17", "18-64", "65-74", "75+"]
# Nobody lives with more than one other adult, and one in six is 65 or over, much as in the United States.
SMALL_HOUSEHOLDS = {
    "name": "Small households",
    "size": 10_000_000,
    "households": {
        "size": [1, 2, 2, 3, 3, 4, 5],
        "children": [0, 0, 1, 1, 2, 2, 3],
        "households": [30, 40, 3, 9, 2, 10, 6],
    },
    "age_sex": {
        "age": ["0-17", "18-64", "65-74", "75+"],
        "male": [11.3, 30.4, 4.7, 2.9],
        "female": [10.8, 30.5, 5.3, 4.1],
    },
    "settings": {"work": {"attendance": {"19-23": 0.6, "24-64": 0.75, "65-69": 0.3}}},
}


class New(rv.Virus):
    incubation = rv.Period(mean=4, variance=3)
    illness = rv.Period(mean=8, variance=6)
    load, symptomatic, immunity_days = 4.0, 0.6, math.inf


def scenario(r0: float, city: dict, people: int, **keys) -> rv.Scenario:
    city = city | {"start": "2022-10-03", "age_groups": AGES}
    arrival = {"virus": "New", "date": "2022-10-03", "people": people}
    return rv.Scenario(
        city=city,
        viruses=[New(reproduction_number=r0)],
        introductions=[arrival],
        agents=AGENTS,
        seed=1,
        **keys,
    )


if __name__ == "__main__":
    for r0, people, days in (1.2, 2000, 90), (3, 200, 60), (18, 100, 45):
        realised = rv.run(scenario(r0, {}, people, days=days, replicates=4), workers=1, threads=1).viruses()
        values = realised["realised_r0"]
        print(f"R0 {r0}: realised {values.mean():.2f} ({values.min():.2f} to {values.max():.2f})", flush=True)
    for city in {}, SMALL_HOUSEHOLDS:
        results = rv.run(scenario(3, city, 200, days=250), threads=1)
        shares = results.totals("age_group")["infections"] / results.people()["people"]
        people = rv.populate(results.scenario.city, AGENTS)
        few = np.mean(people.links["housemates"][people.age >= 75] <= 1)
        attack = ", ".join(f"{share:.0%} at {ages}" for ages, share in zip(AGES, shares, strict=True))
        print(
            f"{results.scenario.city.name}, where {few:.0%} of 75+ live alone or in twos: {attack}",
            flush=True,
        )
