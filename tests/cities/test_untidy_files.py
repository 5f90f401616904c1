"""Headings among the data, unknown ages, percentages, odd weeks, and other kinds of file."""

import datetime as dt
import io
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from respvirus.cli import main
from respvirus.data.formats import Format

OWN = "own.csv --format own.toml"
TIDY = "week_start,age_group,virus,measure,value"


def own(form, table):
    return {"own.toml": form, "own.csv": table}


CENSUS = """
kind = "age_sex"
where = { Age = ["0-17", "18-64", "65+"] }
columns = { age = "Age", male = "Men", female = "Women" }
"""
AGES = "Age,Men,Women\nEveryone,1000,1100\n{}\n0-17,200,190\n18-64,620,640\n65+,180,270\nMean age,39.5,42.1\n"


@pytest.mark.parametrize("row", ["of whom aged:,,", "of whom aged:", "Age,Men,Women", "Change,-3%,see note"])
def test_rows_that_where_leaves_out_may_hold_anything(show, row):
    printed = show(OWN, files=own(CENSUS, AGES.format(row)))
    assert printed == ["age,male,female", "0-17,200,190", "18-64,620,640", "65+,180,270"]


def test_rows_that_are_kept_are_still_checked(show):
    table = AGES.format("of whom aged:,,").replace("620", "")
    assert "row 5, column 'Men': the cell is blank" in show(OWN, 2, own(CENSUS, table))
    assert "has 4 cells" in show(OWN, 2, own(CENSUS, AGES.format("Korea, South,1,2")))


REGIONS = """
columns = { week_start = "Date", region = "Region" }
series = [{ column = "Value", measure = "cases", where = { What = "cases" } }]
"""


def test_other_regions_and_other_series_may_hold_anything(show):
    table = (
        "Date,Region,What,Value\n2024-01-01,North,cases,5\n2024-01-01,North,trend,up\nsoon,South,cases,<5\n"
    )
    files = own(REGIONS, table)
    for choice in "--region north", "--where region=North", "--where date=2024-01-01":
        assert show(f"{OWN} {choice}", files=files)[1:] == ["2024-01-01,all,all,cases,5"]
    assert "row 4, column 'Date': 'soon' is not a date" in show(f"{OWN} --region South", 2)


def test_rows_left_out_still_settle_the_order_of_dates(show):
    table = "Date,Region,What,Value\n01/02/2024,North,cases,5\n01/16/2024,South,cases,6\n"
    assert show(f"{OWN} --region North", files=own(REGIONS, table))[1:] == ["2024-01-02,all,all,cases,5"]


BY_AGE = """
weeks = "iso"
columns = { week = "Week", age_group = "Age" }
series = [{ column = "Cases", measure = "cases" }]
"""
CASES = "Week,Age,Cases\n2024-W01,all,31\n2024-W01,0-14,12\n2024-W01,15+,18\n2024-W01,{},1\n"


@pytest.mark.parametrize(
    ("age", "keys"),
    [
        ("Unknown", 'missing = ["Unknown"]'),
        ("UNK", ""),
        ("k.A.", 'missing = "k.A."'),
        ("?", 'labels = { "?" = "unknown" }'),
    ],
)
def test_an_unknown_age_is_left_out(show, age, keys):
    assert show(OWN, files=own(keys + BY_AGE, CASES.format(age)))[1:] == [
        "2024-01-01,all,all,cases,31",
        "2024-01-01,0-14,all,cases,12",
        "2024-01-01,15+,all,cases,18",
    ]
    assert "rows of an unknown age are left out (1)" in show.notes


def test_an_unknown_age_in_a_tidy_table_and_in_a_census(show):
    files = {"t.csv": "week,age_group,virus,cases\n1,0-4,RV,3\n1,Not stated,RV,1\n"}
    assert show("t.csv", files=files)[1:] == ["1,0-4,RV,cases,3"]
    form = CENSUS.replace("where", "#")
    assert show(OWN, files=own(form, "Age,Men,Women\n0+,1,1\n0-99,5,6\nunknown,-,1\n"))[1:] == ["0-99,5,6"]


def test_a_blank_is_not_a_mark_of_missing(show):
    form = 'missing = "X"' + BY_AGE
    assert "row 5, column 'Age': the cell is blank" in show(OWN, 2, own(form, CASES.format("")))
    assert "'X' means missing" in show(OWN, 2, own(form, "Week,Age,Cases\nX,all,3\n"))


NUMBERED = """
weeks = "iso"
columns = { year = "Year", week = "Week" }
series = [{ column = "Cases", measure = "cases" }]
"""
WEEKS = "Year,Week,Cases\n2006,52,455\n2006,53,390\n2007,1,300\n2009,53,7\n"


def test_a_week_53_that_no_calendar_has(show):
    message = show(OWN, 2, own(NUMBERED, WEEKS))
    assert "row 3" in message and "Nor has MMWR" in message and "skip_week_53 = true" in message
    assert show(OWN, files=own("skip_week_53 = true" + NUMBERED, WEEKS))[1:] == [
        "2006-12-25,all,all,cases,455",
        "2007-01-01,all,all,cases,300",
        "2009-12-28,all,all,cases,7",
    ]
    assert "left out (1)" in show.notes
    assert "MMWR has one" in show(OWN, 2, own(NUMBERED, WEEKS.replace("2006", "2014")))


@pytest.mark.parametrize(
    ("columns", "cells", "option", "day"),
    [
        ("week", "202401", "--week-system iso", "2024-01-01"),
        ("week", "202401", "--week-system MMWR", "2023-12-31"),
        ("week", "2024-W01", "", "2024-01-01"),
        ("year,week", "2024,1", "--week-system mmwr", "2023-12-31"),
        ("week_start,week", "2023-12-31,202401", "", "2023-12-31"),
    ],
)
def test_a_calendars_weeks_in_a_tidy_table(show, columns, cells, option, day):
    files = {"t.csv": f"{columns},age_group,virus,cases\n{cells},all,RV,3\n"}
    assert show(f"t.csv {option}", files=files) == [TIDY, f"{day},all,RV,cases,3"]


def test_the_system_of_weeks_is_neither_guessed_nor_ignored(show):
    table = "week,age_group,virus,cases\n{},all,RV,3\n"
    assert "'202401' could be an ISO week" in show("t.csv", 2, {"t.csv": table.format(202401)})
    assert "Leave it out" in show("t.csv --week-system iso", 2, {"t.csv": table.format(1)})
    assert "says what its weeks are" in show(f"{OWN} --week-system mmwr", 2, own(NUMBERED, WEEKS))


LABORATORY = """
columns = {{ week_end = "Week ending" }}
series = [{{ column = "RSV percent positive", virus = "RSV", measure = "positivity" {} }}]
"""
PERCENTS = "Week ending;RSV percent positive\n2024-01-13;{}\n2024-01-20;{}\n"


@pytest.mark.parametrize(
    ("cells", "per"), [(("4.5", "6.25"), ""), (("4,5 %", "6,25%"), ""), (("0.045", "0.0625"), ", per = 1")]
)
def test_percent_positive(show, cells, per):
    printed = show(OWN, files=own(LABORATORY.format(per), PERCENTS.format(*cells)))
    assert printed == [TIDY, "2024-01-07,all,RSV,positivity,4.5", "2024-01-14,all,RSV,positivity,6.25"]
    assert show("t.csv", files={"t.csv": "\n".join(printed)}) == printed


def test_percentages_that_cannot_be_right(show):
    form = LABORATORY.format("")
    assert "'140' is over 100%" in show(OWN, 2, own(form, PERCENTS.format(4, 140)))
    book = openpyxl.Workbook()
    book.active.append(["Week ending", "RSV percent positive"])
    book.active.append([dt.date(2024, 1, 13), 0.045])
    book.active["B2"].number_format = "0.0%"
    book.save("own.xlsx")
    assert "per = 100 or per = 1" in show("own.xlsx --format own.toml", 2)


ERVISS = "e.csv --format ecdc-erviss"


def detections(*rows):
    lines = "".join(f"Spain,2026-W02,total,detections,{row}\n" for row in rows)
    return {"e.csv": "countryname,yearweek,age,indicator,pathogentype,pathogensubtype,value\n" + lines}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["Influenza A,A(H3),7", "Influenza A,A(H5),2"], {"FluA": "9", "FluB": "0"}),
        (["Influenza A,A(H3),7", "Influenza A,total,8"], {"FluA": "8"}),
        (["Influenza A,A(H3),7", "Influenza A,A(H5),NA", "Influenza B,B/Vic,2"], {"FluB": "2"}),
        (["Influenza A,A(H3),7", "Influenza untyped,Influenza untyped,2"], {"FluA": "7", "FluB": "0"}),
        (["Influenza untyped,Influenza untyped,9"], {}),
        ([], {}),
    ],
)
def test_a_type_is_0_only_where_the_others_make_up_the_total(show, rows, expected):
    printed = show(ERVISS, files=detections("Influenza,total,9", *rows))[1:]
    assert {row.split(",")[2]: row.split(",")[4] for row in printed} == {"influenza": "9"} | expected
    assert ("positives of FluB" in show.notes) == ("FluB" not in expected)


def test_a_repeated_subtype_is_not_added_twice(show):
    assert "rows 2 and 3: both have" in show(ERVISS, 2, detections(*["Influenza A,A(H3),7"] * 2))


def test_revisions_in_any_order(show):
    form = BY_AGE.replace('age_group = "Age"', 'issued = "On"')
    table = "Week,On,Cases\n202401,2024-01-19,12\n202401,2024-01-12,9\n202402,2024-01-19,4\n"
    assert [row[-2:] for row in show(OWN, files=own(form, table))[1:]] == ["12", ",4"]
    assert show(f"{OWN} --as-of 2024-01-18")[1:] == ["2024-01-01,all,all,cases,9"]
    assert "rows 2 and 5: both have" in show(OWN, 2, own(form, table + "202401,2024-01-19,13\n"))


def test_parquet(show):
    table = pd.DataFrame(
        {
            "week_start": pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-15"]),
            "age_group": pd.Categorical(["3-6"] * 3),
            "virus": "Грипп, A",
            "cases": [1.234, None, 7],
        }
    )
    expected = [TIDY, '2024-01-01,3-6,"Грипп, A",cases,1.234', '2024-01-15,3-6,"Грипп, A",cases,7']
    for saved in table, table.set_index("week_start"), table.set_axis([9, 4, 5]):
        saved.to_parquet("t.parquet")
        assert show("t.parquet") == expected
    Path("t.parquet").rename("t.csv")
    assert "ends in .parquet" in show("t.csv", 2)
    assert "not a readable Parquet file" in show("t.parquet", 2, {"t.parquet": "week,cases"})


RUSSIAN = "week_start,age_group,virus,cases\n2024-01-01,all,Грипп,10\n"


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_with_the_option_that_reads_it(show, encoding):
    Path("t.csv").write_text(RUSSIAN, encoding=encoding)
    assert "--encoding" in show("t.csv", 2)
    assert show(f"t.csv --encoding {encoding}")[1:] == ["2024-01-01,all,Грипп,cases,10"]


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def test_what_is_printed_into_a_file_is_utf_8(tmp_path, monkeypatch):
    def printed(*command, into=io.BytesIO):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(into(), "cp1252", write_through=True))
        assert main(["data", *map(str, command)]) == 0
        return sys.stdout.buffer.getvalue()

    (table := tmp_path / "t.csv").write_text(RUSSIAN, encoding="utf-8")
    assert "2024-01-01,all,Грипп,cases,10" in printed("show", table).decode()
    assert rb"all,\u0413" in printed("show", table, into=Terminal)
    (tmp_path / "my.toml").write_bytes(printed("formats", "destatis-ages"))
    assert Format.load(tmp_path / "my.toml") == Format.load("destatis-ages")
