"""Users' own people and collectives."""

import networkx as nx
import numpy as np
import pytest

import respvirus as rv
from scenarios import cautious_town

TERM = {"start": "2022-09-05"}
CARE_HOME = {
    "attendance": {"80+": 0.9},
    "hours": {"type": "normal", "mean": 10, "sd": 2},
    "hours_at_home": {"type": "gamma", "shape": 1, "scale": 0.1},
    "links": 8,
    "group_size": {"type": "normal", "mean": 30, "sd": 5, "low": 10, "high": 60},
    "keeps_holidays": False,
}


class Homebody(rv.Person):
    def goes_out(self):
        return False


class OnlyWomen(rv.Person):
    def susceptibility(self, virus):
        return 0.0 if self.male else super().susceptibility(virus)


class Dutiful(rv.Person):
    def isolation_chance(self, virus, day_of_illness):
        return float(day_of_illness == 4)


class Ring(rv.School):
    def build_graph(self, size):
        return nx.cycle_graph(size)


class Apart(rv.Household):
    def hours(self, one, other):
        return 0


class CareHome(rv.Collective):
    setting = "care_home"


@pytest.fixture
def outbreak(quiet, clockwork):
    def run(classes, engine="mesa", city=TERM):
        model = quiet(
            [clockwork(load=3.0, immunity_days=np.inf)], engine, size=3000, classes=classes, city=city
        )
        model.infect(np.arange(0, 3000, 15), "X")
        model.run_for(28)
        return model, model.results().by_setting().set_index("setting")["infections"]

    return run


def test_behaviour(outbreak):
    _, where = outbreak([Homebody])
    assert where["home"] > 100 and where[["work", "school", "kindergarten", "college"]].sum() == 0


def test_susceptibility(outbreak):
    model, _ = outbreak([OnlyWomen])
    infected = [person for _, (person, _) in model.transmission_tree().edges]
    assert len(infected) > 100 and not model.population.male[infected].any()


def test_isolation(quiet, clockwork):
    model = quiet([clockwork()], "mesa", size=100, classes=[Dutiful])
    model.infect(np.arange(100), "X")
    model.run_for(8)
    assert model.results().daily([])["cases"].tolist() == [0, 0, 0, 0, 0, 100, 0, 0]


def test_a_collectives_graph_and_hours(outbreak):
    model, where = outbreak([Ring, Apart])
    assert where["home"] == 0 < where["school"]
    largest = max(model.agents_by_type[Ring], key=lambda school: len(school.members))
    assert {largest.graph.degree[pupil] for pupil in largest.members} == {3}  # two neighbours and the teacher
    tree, people = model.transmission_tree(), model.engine.people
    at_school = [(people[a[0]], people[b[0]]) for a, b in tree.edges if tree.nodes[b]["setting"] == "school"]
    assert all(one.collective.graph.has_edge(one, other) for one, other in at_school)


def test_a_new_kind_of_collective(outbreak, engine):
    model, where = outbreak([CareHome], engine, TERM | {"settings": {"care_home": CARE_HOME}})
    assert where["care_home"] > 20
    assert model.city.is_open("care_home", model.setup.date(6))  # a Sunday
    if engine == "mesa":
        assert min(p.age for home in model.agents_by_type[CareHome] for p in home.members) >= 80


@pytest.mark.parametrize(
    ("cls", "method"),
    [
        (Homebody, "Homebody.goes_out"),
        (type("Heir", (OnlyWomen,), {}), "Heir.susceptibility"),
        (type("Eager", (rv.Person,), {"__init__": lambda *_: None}), "Eager.__init__"),
        (Ring, "Ring.build_graph"),
        (Apart, "Apart.hours"),
    ],
)
def test_the_fast_engine_refuses_what_it_cannot_honour(cls, method):
    with pytest.raises(rv.InputError, match=f"{method}.*Mesa engine"):
        rv.Scenario(classes=[cls])


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ([CareHome], "unknown setting 'care_home'"),
        ([Homebody, OnlyWomen], "both stand for"),
        ([rv.RV], "not a subclass"),
        ([type("Typo", (rv.Person,), {"go_out": lambda self: False})], "go_out.*'goes_out'"),
    ],
)
def test_faulty_classes(classes, words):
    with pytest.raises(rv.InputError, match=words):
        rv.Scenario(classes=classes, engine="mesa")


def test_the_tree_of_who_infected_whom(outbreak):
    model, where = outbreak([])
    tree = model.transmission_tree()
    assert nx.is_branching(tree) and len(tree) == where.sum()
    assert sum(degree == 0 for _, degree in tree.in_degree) == where["unknown"] == 200
    first = [node for node in tree if node[1] == 1]
    mean = np.mean([tree.out_degree[node] for node in first])
    assert mean == pytest.approx(model.results().reproduction()["reproduction_number"][0])
    with pytest.raises(rv.InputError, match="line_list=True"):
        rv.CityModel(city={"size": 10}, parameters="abm-ari").transmission_tree()


def test_the_cautious_town_example():
    table = cautious_town.study(replicates=1, days=60)
    assert list(table) == ["usual", "cautious"] and table["usual"][0] != table["cautious"][0] > 0
