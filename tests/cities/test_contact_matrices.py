"""Contact matrices: as surveys publish them, and as a synthetic population makes them."""

import numpy as np
import pytest

import respvirus as rv
from respvirus.city.community import polymod
from respvirus.cli import main
from respvirus.population.contacts import contact_matrices

AGES, CONTACTS = ("0-4", "5-17", "18+"), ((1.5, 0.5, 2.0), (0.25, 4.0, 3.0), (0.0, 1.0, 5.0))
ROWS = "{0},1.5,0.5,2\n{1},0.25,4,3\n{2},0,1,5\n"
PAIRS = [(a, b, CONTACTS[i][j]) for i, a in enumerate((0, 5, 18)) for j, b in enumerate((0, 5, 18))]
LONG = "country,age,contact_age,per_day\n" + "".join(
    f"{country},{a},{b},{mean * factor}\n" for country, factor in (("A", 2), ("B", 1)) for a, b, mean in PAIRS
)


def square(corner, *ages):
    return f"{corner},{','.join(ages)}\n" + ROWS.format(*ages)


@pytest.fixture
def read(tmp_path):
    def load(text, **keys):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        given = {"file": "m.csv", **keys} if keys else "m.csv"
        return rv.City.load({"community": {"matrix": given}}, folder=tmp_path).community.matrix

    return load


@pytest.mark.parametrize(
    "text",
    [
        square("", "0-4", "5-17", "18+"),
        square("Age", "0", "5", "18"),
        square("", "0", "5", "18"),
        square('""', '"[0,5)"', '"[5,18)"', '"18+"'),
        square("age group", "<5", "5 to 17", "18–99"),
        "Contacts a day\n\n" + square("", "0-5", "5-18", "18-80").replace(",", ";").replace(".", ","),
        ";0-4;5-17;18+\n0-4;1,5;0,5;2,0\n5-17;0,25;4,0;3,0\n18+;0,0;1,0;5,0\n",
        "0-4,5-17,18+\n" + ROWS.replace("},", "}").format("", "", ""),
        ",18+,0-4,5-17\n5-17,3,0.25,4\n18+,5,0,1\n0-4,2,1.5,0.5\n",
        "age_contactor,age_cotactee,mean_number_of_contacts\n"
        + "".join(f"{a},{b},{n}\n" for a, b, n in PAIRS),
        "age,contact_age,contacts,participants\n"
        + "".join(f"{a},{b},{n * 8},8\n" for a, b, n in PAIRS[::-1]),
    ],
    ids=range(11),
)
def test_every_layout_gives_the_same_matrix(read, text):
    matrix = read(text)
    assert (matrix.ages, matrix.contacts) == (AGES, CONTACTS)


def test_where_chooses_one_matrix(read):
    assert read(LONG, where={"Country": "b"}).contacts == CONTACTS


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (LONG, {}, r'rows 2 and 11: both .* where = \{ country = "A" \}'),
        (LONG, {"where": {"country": "C"}}, "no row has the country 'C'"),
        (LONG.replace("B,5,18,3.0\n", ""), {"where": {"country": "B"}}, r"5-17 and 18\+ have no row"),
        (square("", "0", "5", "18"), {"where": {"country": "B"}}, "is a square matrix"),
        (square("", "1", "2", "3"), {}, "starts at 1"),
        (square("", "0-4", "10-17", "18+"), {}, "after '0-4' comes age 10"),
        (square("", "0-5m", "6m-17", "18+"), {}, "'0-5m' is not a range of whole years"),
        (square("", "0", "5", "18").replace("4,", "-4,"), {}, "row 3, column '5'"),
        (square("", "0", "5", "18").replace("4,", "400,"), {}, "Give means for one person"),
        (square("age", "0", "5", "18") + "65,1,1,1\n70,1,1,1\n", {}, "5 rows under 3 ages"),
        ("1.5,0.5,2.5\n0.25,4,3\n0.1,1,5\n", {}, "is not a range|square matrix"),
    ],
    ids=range(11),
)
def test_a_bad_matrix_is_refused_with_its_cause(read, text, keys, message):
    with pytest.raises(rv.InputError, match=rf"m\.csv.*({message})"):
        read(text, **keys)


def test_polymod_is_read_as_published(shared):
    file, where = shared / "evidence/polymod_matrices.csv", {"country": "Belgium", "setting": "home"}
    matrix = rv.City.load({"community": {"matrix": {"file": file, "where": where}}}).community.matrix
    assert matrix.ages == polymod().ages and matrix.contacts[0][0] == 0.3108


def test_a_populations_contacts_are_counted_as_a_survey_would():
    """Each child lives with two adults, and each adult works with four others on five days in seven."""
    settings = {name: {"attendance": {}} for name in ("school", "kindergarten", "college")}
    sizes = {"type": "normal", "mean": 5, "sd": 0.01, "low": 4.9, "high": 6}
    city = rv.City.load().replace(
        size=3000,
        households={"size": [3], "children": [1], "households": [1]},
        families={"carer_stays_home_under": 0},
        settings=settings | {"work": {"attendance": {"18+": 1}, "group_size": sizes, "links": 5}},
        community={"matrix": {"ages": ["0-17", "18+"], "contacts": [[3, 4], [1, 5]]}},
    )
    matrices = contact_matrices(city, rv.populate(city), ["0-17", "18+"], 7)
    assert matrices["home"].tolist() == [[0, 2], [1, 1]] and not matrices["school"].any()
    assert matrices["work"] == pytest.approx(np.array([[0, 0], [0, 4 * 5 / 7]]), rel=0.02)
    # Children report 4,000 meetings with adults, and adults 2,000 with children.
    assert matrices["other"] == pytest.approx(np.array([[3, 3], [1.5, 5]]))


def test_a_citys_check_draws_its_contacts_and_takes_ages_in_months(tmp_path):
    (tmp_path / "city.toml").write_text('size = 3000\nage_groups = ["0-5m", "6m-4", "5+"]')
    assert main(["city", str(tmp_path / "city.toml"), "--out", str(tmp_path / "out")]) == 0
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "0-5m" in report and all(f"contacts_{name}" in report for name in ("home", "school", "other"))
