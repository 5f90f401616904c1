import networkx as nx
import numpy as np
import pytest

import respvirus as rv

WORK, SCHOOL, KINDERGARTEN, COLLEGE, HOME = range(5)
SIZE, MOSCOW = 190_000, 10_072_668


@pytest.fixture(scope="module")
def p():
    return rv.populate(rv.City.load(), SIZE)


def households_of(p):
    first = np.flatnonzero(p.links["position"] == 0)
    return first, p.links["housemates"][first] + 1, np.add.reduceat(p.age < 18, first)


def test_households_keep_the_citys_proportions(p):
    _, size, children = households_of(p)
    assert len(p) == size.sum() == SIZE
    for kind, census in {(1, 0): 1_109_244, (2, 1): 129_280, (4, 2): 128_484, (6, 3): 18_615}.items():
        assert np.sum((size == kind[0]) & (children == kind[1])) == pytest.approx(
            census * SIZE / MOSCOW, abs=5
        )


def test_the_pyramid_holds_among_children_and_among_adults(p):
    children, adults = p.age < 18, p.age >= 18
    assert np.sum(p.male & (p.age < 5)) / children.sum() == pytest.approx(247 / 1660, rel=0.005)
    assert np.sum(~p.male & (p.age >= 85)) / adults.sum() == pytest.approx(110 / 9842, rel=0.005)


def test_households_are_plausible(p):
    age, position = p.age.astype(int), p.links["position"]
    child = np.flatnonzero(age < 18)
    mother = child - position[child]
    assert not p.male[mother].any()
    assert (age[mother] - age[child]).mean() == pytest.approx(28, abs=0.3)
    assert (age[mother] - age[child]).std() == pytest.approx(5, abs=0.3)
    partner = np.flatnonzero((position == 1) & (age >= 18))
    assert np.median(np.abs(age[partner] - age[partner - 1])) <= 3
    assert age[p.links["housemates"] == 0].mean() > age[age >= 18].mean() + 3


def test_attendance_and_carers(p):
    pupil = ~p.teacher
    assert np.mean(p.setting[p.age == 4] == KINDERGARTEN) == pytest.approx(0.83, abs=0.03)
    assert (p.setting[(p.age >= 8) & (p.age <= 14)] == SCHOOL).all()
    assert np.mean((p.setting == COLLEGE)[(p.age == 20) & pupil]) == pytest.approx(0.24, abs=0.03)
    assert np.mean(p.setting[(p.age // 10 == 3) & p.male] != HOME) == pytest.approx(0.95, abs=0.01)
    toddlers = np.flatnonzero((p.age < 4) & (p.setting == HOME))
    assert (p.setting[toddlers - p.links["position"][toddlers]] == HOME).all()
    assert ((p.group >= 0) == (p.setting != HOME)).all()


def test_immunoglobulin(p):
    means = [
        p.ig[p.aged(ages)].mean() / 255 for ages in (range(3), range(3, 7), range(7, 15), range(15, 120))
    ]
    assert means == pytest.approx([0.22, 0.29, 0.38, 0.45], abs=0.007)


@pytest.mark.parametrize(
    ("setting", "enrolment", "first_age", "largest", "teacher_age"),
    [
        (KINDERGARTEN, 190, 2, [8, 13, 13, 18, 18], 18),
        (SCHOOL, 780, 7, [20] * 4 + [22] * 4 + [24] * 3, 20),
        (COLLEGE, 1400, 19, [15, 14, 14, 13, 11, 10], 25),
    ],
)
def test_institutions(p, setting, enrolment, first_age, largest, teacher_age):
    groups = p.groups[p.groups["setting"] == setting]
    institutions = groups["institution"].max() + 1
    assert institutions == round(groups["size"].sum() / enrolment)
    short = groups[groups["size"] != np.array(largest)[groups["grade"] - 1]]
    assert (short["size"] < np.array(largest)[short["grade"] - 1]).all()
    assert len(set(short[["institution", "grade"]].tolist())) == short.size  # only a grade's last
    teachers = p.members[groups["first_member"] + groups["size"]]
    assert p.teacher[teachers].all() and p.age[teachers].min() >= teacher_age
    assert p.teacher[p.setting == setting].sum() == groups.size
    pupils = np.flatnonzero((p.setting == setting) & ~p.teacher)
    ahead = p.groups["grade"][p.group[pupils]] - (p.age[pupils].astype(int) - first_age + 1)
    assert set(ahead) == {-1, 0, 1}
    middling = ahead[p.age[pupils] == first_age + 2]
    assert np.bincount(middling + 1) / middling.size == pytest.approx([1 / 3] * 3, abs=0.06)


def test_siblings_share_a_school(p):
    pupils = np.flatnonzero((p.setting == SCHOOL) & ~p.teacher)
    siblings = np.diff(pupils - p.links["position"][pupils]) == 0
    assert siblings.sum() > 1000
    assert not np.diff(p.groups["institution"][p.group[pupils]])[siblings].any()


def test_degrees_are_the_authors(p):
    degree = [p.links["degree"][p.setting == setting].mean() for setting in range(4)]
    assert degree == pytest.approx([8.6, 15.5, 12.2, 12.7 + 36], rel=0.03)


def test_graphs_are_barabasi_albert(p):
    for group in np.random.default_rng(0).choice(p.groups.size, 400):
        row, graph, members = p.groups[group], p.graph(group), p.members_of(group).tolist()
        m = min(5 if row["setting"] == WORK else 10, row["size"])
        rank = {person: i for i, person in enumerate(members)}
        earlier = [sum(rank[other] < i for other in graph[person]) for i, person in enumerate(members)]
        assert earlier == [*range(m), *[m] * (row["size"] - m), *[row["size"]] * row["teachers"]]
        assert all(len(set(p.contacts_of(person))) == p.links["degree"][person] for person in members)
        assert all(
            person in p.contacts_of(other) for person in members[:3] for other in p.contacts_of(person)
        )
    large = np.flatnonzero(p.groups["size"] > 300)
    ours = [max(dict(p.graph(group).degree).values()) for group in large]
    graphs = [
        nx.barabasi_albert_graph(int(n), 5, i, nx.complete_graph(5))
        for i, n in enumerate(p.groups["size"][large])
    ]
    assert np.mean(ours) == pytest.approx(np.mean([max(dict(g.degree).values()) for g in graphs]), rel=0.1)


def test_mesa_agents_hold_the_populations_graphs():
    model = rv.CityModel(city={"size": 3000}, engine="mesa", parameters="abm-ari")
    p = model.population
    assert len(model.agents_by_type[rv.Person]) == 3000
    assert {type(c) for c in model.engine.collectives} == {
        rv.Kindergarten,
        rv.School,
        rv.College,
        rv.Workplace,
    }
    for person in model.engine.people:
        assert {other.index for other in person.household.graph[person]} | {person.index} == set(
            p.household_of(person.index)
        )
        own = person.collective
        mates = [*own.graph[person], *([] if person.is_teacher else own.lecture_mates)] if own else []
        assert sorted(other.index for other in mates) == sorted(p.contacts_of(person.index))


@pytest.mark.parametrize("agents", [190_000, 5_000])
def test_districts(shared, agents):
    city = rv.City.load().replace(households=shared / "moscow/district_households.csv")
    p = rv.populate(city, agents)
    people = np.diff(p.district_starts)
    table = city.households
    census = np.bincount(table.district_of_row, np.multiply(table.size, table.households))
    assert people.size == 107 and people.sum() == agents
    assert np.abs(people - census * agents / MOSCOW).max() < 30
    assert not p.links["position"][p.district_starts[:-1]].any()
    schools = p.groups[p.groups["setting"] == SCHOOL]
    enrolled = np.bincount(schools["institution"], schools["size"])
    assert enrolled.size == 1 or (enrolled.min() > 580 and enrolled.max() < 1180)  # small districts share


def test_children_attend_in_their_district():
    households = {
        "district": ["North", "South"],
        "size": [3, 3],
        "children": [1, 1],
        "households": [9000, 5000],
    }
    p = rv.populate(rv.City.load().replace(households=households))
    for setting, local in (SCHOOL, True), (KINDERGARTEN, True), (COLLEGE, False):
        pupils = np.flatnonzero((p.setting == setting) & ~p.teacher)
        pairs = set(zip(p.groups["institution"][p.group[pupils]], p.district_of(pupils), strict=True))
        assert (len(pairs) == len({institution for institution, _ in pairs})) == local


@pytest.mark.parametrize("size", [1, 2, 7, 30, 101])
def test_a_village_runs(size, engine):
    results = rv.run(city={"size": size}, engine=engine, days=30)
    assert results.agents == results.people()["people"].sum() == size


def test_threads_do_not_shape_it_but_its_seed_does(monkeypatch):
    monkeypatch.setattr("respvirus.population.builder.HOUSEHOLDS_AT_ONCE", 1000)
    city = rv.City.load().replace(size=30_000)
    one, three = (rv.populate(city, threads=threads).arrays() for threads in (1, 3))
    assert all(np.array_equal(one[name], three[name]) for name in one)
    assert not np.array_equal(one["age"], rv.populate(city.replace(population_seed=1)).age)
