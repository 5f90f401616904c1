import pytest

import respvirus as rv
from respvirus.state.events import Events


@pytest.fixture(params=["fast", "mesa"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def quiet():
    """Makes a model with no last season, no unknown source and a steady 0 °C, where T = 7.2 / 26.6."""

    def make(viruses, engine="fast", *, size=6000, homes=None, attendance=None, city=None, **changes):
        moscow = rv.City.load()
        keys = {"size": size, "previous_season": "none", "temperature": {"monthly": [0] * 12}, **(city or {})}
        if homes:
            keys["households"] = {"size": [homes[0]], "children": [homes[1]], "households": [1]}
        if attendance is not None:
            keys["settings"] = {name: {"attendance": attendance.get(name, {})} for name in moscow.settings}
        parameters = {"base": "abm-ari", "duration": 0.2, "importation": dict.fromkeys(moscow.age_groups, 0)}
        changes["parameters"] = parameters | changes.get("parameters", {})
        return rv.CityModel(city=moscow.replace(**keys), viruses=viruses, engine=engine, **changes)

    return make


@pytest.fixture(scope="session")
def clockwork():
    """Makes a virus whose course is the same in everyone. It spreads only if given a load."""

    def make(**constants):
        usual = {"incubation": 2, "illness": 5, "load": 0.0, "symptomatic": 1.0, "immunity_days": 0}
        return rv.Virus(**{"name": "X", "resistance": 0, **usual, **constants})

    return make


@pytest.fixture(scope="session")
def step():
    """Takes a step, and returns its infections and absences."""

    def take(model):
        model.step()
        events = Events.joined(model.events)
        return events.infections, events.absences

    return take
