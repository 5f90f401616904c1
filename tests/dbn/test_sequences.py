import numpy as np
import pandas as pd
import pytest

from dbn_learning.data.sequences import learnable
from respvirus.io import InputError

CLEAN = """sequence,time,flu,rate
a,2024-01-22,low,0.5
a,2024-01-29,high,12.25
a,2024-02-12,,7
b,2024-01-29,low,
"""


def read(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8")
    return learnable(tmp_path / "data.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        "Weekly samples\n\n" + CLEAN.replace("\nb", "\n,,,\nb").replace("sequence,time", " Sequence ,TIME"),
        CLEAN.replace("2024-01-22", "22/01/2024")
        .replace("2024-01-29", "29 Jan 2024")
        .replace("2024-02-12", "12/02/2024"),
        CLEAN.replace("2024-01-22", "2024-W04")
        .replace("2024-01-29", "2024W05")
        .replace("2024-02-12", "2024-w7"),
        CLEAN.replace("-", ""),
        CLEAN.replace(",,", ",NA,").replace("low,\n", "low,-\n").replace(",7", ",7.0"),
        CLEAN.replace("29,low", "29, LOW"),
        CLEAN.replace("29,low", "29,ｌｏｗ."),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    data = read(tmp_path, text, bins={"rate": [1, 7]})
    assert data.values.tolist() == [[1, 0], [0, 2], [-1, -1], [-1, 1], [1, -1]]
    assert data.slices.tolist() == [0, 1, 2, 3, 0]
    assert str(data.step) == "7 days"
    assert data.variables[1].states == ("up to 1", "1 to 7", "over 7")


def test_one_columns_decimal_mark_settles_anothers(tmp_path):
    assert read(tmp_path, "time;a;b\n1;1,250;0,5\n2;2,500;1\n").variables[0].states == (1.25, 2.5)
    with pytest.raises(InputError, match=r"could be 1250 or 1\.25"):
        read(tmp_path, "time;a;b\n1;1,250;5\n2;2,500;1\n", bins={"a": 2})


def test_a_hundred_states_are_allowed_and_no_more():
    frame = pd.DataFrame({"time": range(404), "x": [f"s{n}" for n in range(101)] * 4})
    assert len(learnable(frame[frame["x"] != "s0"]).variables[0].states) == 100
    with pytest.raises(InputError, match="101 different values"):
        learnable(frame)


def test_a_file_and_its_dataframe_are_the_same(tmp_path, data):
    from_file, from_frame = read(tmp_path, data.to_csv()), learnable(data.set_index(["sequence", "time"]))
    assert from_file.variables == from_frame.variables
    assert np.array_equal(from_file.values, from_frame.values)


@pytest.mark.parametrize(
    ("times", "step", "slices", "next_time"),
    [
        ([10, 15, 25], "5", 4, "30"),
        ([0.1, 0.2, 0.4], "0.1", 4, "0.5"),
        (["2023-12", "2024-01", "2024-03"], "1 month", 4, "2024-04-01"),
        (pd.to_datetime(["2023-11-30", "2023-12-31", "2024-01-31"]), "1 month", 3, "2024-02-29"),
        ([20231231, 20240101, 20240102], "1 day", 3, "2024-01-03"),
        (["2024-01-01 00:00", "2024-01-01 12:00", "2024-01-02 00:00"], "0.5 days", 3, "2024-01-02T12"),
        (pd.date_range("2024-03-24", periods=3, freq="7D", tz="Europe/Berlin"), "7 days", 3, "2024-04-14"),
    ],
)
def test_the_step_is_found(times, step, slices, next_time):
    data = learnable(pd.DataFrame({"time": times, "x": [0, 1, 0]}))
    assert (str(data.step), len(data.values)) == (step, slices)
    assert str(data.times(np.array([0]), np.array([slices]))[0]).startswith(next_time)


@pytest.mark.parametrize(
    ("values", "states"),
    [
        (["None", "Mild", "mild", "mild", "?"], ("mild", "None")),
        (["+", "-", "+", "-", ""], ("+", "-")),
        ([10.0, 9.0, None, 9.0, 2.5], (2.5, 9, 10)),
        (pd.Categorical(list("bbaab"), list("cba"), ordered=True), ("c", "b", "a")),
        ([True, False, True, True, True], ("False", "True")),
    ],
)
def test_states(values, states):
    assert learnable(pd.DataFrame({"time": range(5), "x": values})).variables[0].states == states


@pytest.mark.parametrize("cell", ["#DIV/0!", "<5", "12 cases"])
@pytest.mark.parametrize("options", [{}, {"bins": 2}, {"bins": {"flu": 2}}, {"types": {"flu": "count"}}])
def test_a_bad_cell_is_named_with_its_file_and_row(tmp_path, cell, options):
    rows = "".join(f"{t},{cell if t == 17 else 100 + t}\n" for t in range(40))
    with pytest.raises(InputError, match=f"data.csv, row 19, column 'flu': '{cell}' is"):
        read(tmp_path, f"time,flu\n{rows}", **options)


def test_weeks_of_the_united_states(tmp_path):
    data = read(tmp_path, "time,x\n2014-W52,a\n2014-W53,b\n2015-W01,a\n")
    assert (len(data.values), str(data.first_times[0])[:10]) == (3, "2014-12-21")


def test_the_values_decide_each_type():
    rng = np.random.default_rng(0)
    columns = {
        "count": rng.poisson(300, 400),
        "count, rare": rng.poisson(2, 400),
        "continuous": rng.normal(size=400),
        "continuous, rounded": rng.normal(120, 5, 400).round(),
        "positive": rng.lognormal(size=400),
        "categorical, months": np.arange(400) % 12,
        "categorical, few": rng.integers(3, size=400),
    }
    frame = pd.DataFrame({"time": range(400)} | columns)
    assert all(variable.name.startswith(variable.type) for variable in learnable(frame).variables)
    assert not learnable(frame[["time", "count, rare"]]).numeric


def test_numbers_as_people_save_them(tmp_path):
    frame = pd.DataFrame(
        {"time": range(30), "rate": np.linspace(-1, 2, 30).round(2), "n": np.arange(30) ** 2}
    )
    frame.loc[4, "rate"] = None
    saved = read(tmp_path, frame.to_csv(sep=";", decimal=",", na_rep="NA", index=False))
    assert saved.variables == learnable(frame).variables
    np.testing.assert_equal(saved.values, frame[["n", "rate"]].to_numpy())


def test_bins_are_as_even_as_ties_allow():
    frame = pd.DataFrame({"time": range(90), "even": np.arange(90), "zeros": np.arange(-69, 21).clip(0)})
    data = learnable(frame, bins=3)
    assert [np.bincount(codes).tolist() for codes in data.values.T] == [[30, 30, 30], [70, 10, 10]]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"id": [f"p{n}" for n in range(40)]},
            {},
            "'id' has 40 different values in 40 rows, like an identifier",
        ),
        ({"rate": ["<5", *range(5, 44)]}, {}, "Row 0, column 'rate': '<5' is not a number"),
        ({"rate": "high"}, {"bins": {"rate": 3}}, "Row 0, column 'rate': 'high' is not a number"),
        ({}, {"bins": {"x": [2, 1]}}, "rising list of edges"),
        ({"x": np.inf}, {}, "Row 0, column 'x': 'inf' is an infinite value"),
        ({"x": [0, 1] * 19 + ["#REF!", 1]}, {}, "Row 38, column 'x': '#REF!' is a spreadsheet's error"),
        ({"x": np.arange(40) - 3}, {"types": {"x": "count"}}, "Row 0, column 'x': '-3' is negative"),
        ({"x": np.arange(40) / 2}, {"types": {"x": "Count"}}, "Row 1, column 'x': '0.5' is no whole number"),
        ({"x": np.arange(40) * 1e200}, {}, "Row 1, column 'x': .* is too large"),
        ({}, {"types": {"x": "poisson"}}, "Unknown type 'poisson'"),
        ({}, {"types": {"x": "count"}, "bins": {"x": 2}}, "'x' has `bins`"),
        (
            {"n": 0},
            {"offsets": {"x": "n"}},
            "Row 1, column 'x': the count is above 0, but its offset 'n' is 0",
        ),
        ({}, {"offsets": {"x": "x"}}, "cannot have one itself"),
        ({"x": None}, {}, "'x' has no values"),
        ({"x": ["AA", "Aa"] * 20}, {}, "differ only in letter case"),
        ({"time": [0, *range(39)]}, {}, "Rows 0 and 1 are both at time 0"),
        ({"time": [None, *range(39)]}, {}, "Row 0 has no `time`"),
        ({"time": [*range(0, 273, 7), 275]}, {}, "275 follows 266, which is no whole number of steps of 7"),
        ({"time": [1, *range(0, 273, 7)]}, {}, "0 and 1 are 1 apart, but most rows"),
        ({"time": [*range(39), 10**12]}, {}, "longest gap is from 38 to 1000000000000"),
        ({"time": [*range(202333, 202353), *range(202401, 202421)]}, {}, "looks like a year and a week"),
        ({"time": "2023-W53"}, {}, "2023 has no ISO week 53"),
        ({"time": "spring"}, {}, "'spring' is not a date"),
        ({"sequence": range(40)}, {}, "No sequence has more than one row"),
        ({}, {"ignore": ["x"]}, "no variables"),
    ],
)
def test_bad_data_are_named(change, options, message):
    frame = pd.DataFrame({"time": range(40), "x": [0, 1] * 20} | change)
    with pytest.raises(InputError, match=message):
        learnable(frame, **options)
