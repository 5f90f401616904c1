"""A user's own classes, which day17.npz names."""

import datetime as dt

import numpy as np

import respvirus as rv


class Lottery(rv.Intervention):
    """Uses both generators, every kind of memory, a waning modifier with a delay, and a cost."""

    most: int = 3

    def act(self, model):
        seen = self.memory.setdefault("seen", {"days": [], 3: (np.arange(3), {dt.date(2020, 1, 1)})})
        seen["days"].append(model.day)
        seen[3][0][0] += model.random.randrange(self.most)
        people = model.rng.choice(len(model.population), len(seen["days"]) + seen[3][0][0], replace=False)
        modifier = rv.Modifier(susceptibility={"FluA": 1.5}, infectiousness=0.5, strength=[1, 0.8, 0.5])
        model.levers.apply(modifier, people, delay=2, days=5)
        model.spend("tickets", len(people))
