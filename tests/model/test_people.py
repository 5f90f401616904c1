"""The events of a course, and the arrays that users read."""

import numpy as np

import respvirus as rv
from respvirus.state.events import Events


def test_events_and_arrays_follow_a_course(quiet, clockwork, engine):
    virus = clockwork(incubation=2, illness=3, symptomatic={"0-39": 1.0, "40+": 0.0}, immunity_days=np.inf)
    model = quiet([virus, clockwork(name="Y")], engine, size=400, city={"isolation": {"0+": [0, 1]}})
    infected = np.arange(len(model.population)) < 100
    ill, nobody = infected & (model.population.age < 40), np.zeros_like(infected)
    model.infect(infected, "X")
    expected = [  # each day's event, and then who is infected, symptomatic, isolated and immune next morning
        ("infections", infected, [infected, nobody, nobody, nobody]),
        (None, None, [infected, nobody, nobody, nobody]),
        ("onsets", ill, [infected, ill, nobody, nobody]),
        (None, None, [infected, ill, ill, nobody]),
        (None, None, [infected, ill, ill, nobody]),
        ("recoveries", infected, [nobody, nobody, nobody, infected]),
    ]
    for kind, who, states in expected:
        model.step()
        events, people = Events.joined(model.events), model.people
        for name in "infections", "onsets", "recoveries":
            assert sorted(getattr(events, name)["person"]) == list(
                np.flatnonzero(who) if name == kind else []
            )
        assert np.array_equal(
            [people.infected, people.symptomatic, people.isolated, people.immune("x")], states
        )
        assert np.array_equal(people.infected_with("X"), states[0])
        assert not (people.infected_with("Y") | people.immune("Y")).any()


def test_the_populations_helpers_take_arrays():
    p = rv.populate(rv.City.load({"size": 2000}))
    people, groups = np.array([700, 3, 4, 1500]), np.array([9, 2])
    assert p.household_of(people).tolist() == sorted({mate for one in people for mate in p.household_of(one)})
    assert p.household_of(np.isin(np.arange(len(p)), people)).tolist() == p.household_of(people).tolist()
    assert set(p.household[p.household_of(people)]) == set(p.household[people])
    assert p.contacts_of(people).tolist() == [other for one in people for other in p.contacts_of(one)] != []
    assert p.members_of(groups).tolist() == [one for group in groups for one in p.members_of(group)]
    assert set(p.group[p.members_of(groups)]) == {2, 9}
