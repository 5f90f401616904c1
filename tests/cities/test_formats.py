"""Each agency's file is read as published. The expected values are cells of the files."""

import io

import openpyxl
import pandas as pd
import pytest

from respvirus.data.formats import SHIPPED

ARE, AGES = "germany/ARE-Konsultationsinzidenz.tsv", "germany/12411-0006.csv"
RATES = "europe/2023-12-22_ILIARIRates.csv"
SENTINEL = "europe/2023-12-22_sentinelTestsDetectionsPositivity.csv"
WEATHER = "germany/produkt_klima_tag_20061201_20241231_07389.txt"
NRZ = "germany/latest_data-nrz-{}.csv --format rki-nrz --region DE"

# The command, its number of rows if known, and some of them.
PUBLISHED = [
    (
        f"{ARE} --format rki-are --region bundesweit",
        4320,
        "2012-10-01,all,all,rate,970 2018-02-19,60+,all,rate,1332",
    ),
    (f"{ARE} --format RKI-ARE --region Thueringen", 1188, "2026-07-13,35-59,all,rate,208"),
    (NRZ.format("influenza"), 427, "2017-10-02,all,influenza,positives,7"),
    (NRZ.format("influenza-tests"), 427, "2017-10-09,all,influenza,tests,100"),
    (NRZ.format("rsv"), 427, "2017-10-23,all,RSV,positives,1"),
    (NRZ.format("rsv-tests"), 427, "2017-10-02,all,RSV,tests,57"),
    (f"{WEATHER} --format dwd-daily", 6606, "2006-12-03,6.6 2024-12-31,1.9"),
    (f"{AGES} --format destatis-ages", 6 * 86, "2014-12-31,0,367563,348856 2019-12-31,85+,793584,1593270"),
    (f"{AGES} --format destatis-ages --where date=2015-12-31", 86, "2015-12-31,6,362274,342442"),
    (
        "usa/ILINet.csv --format cdc-ilinet --region National",
        781 * 6,  # 25-64 is X throughout
        "2010-10-03,5-24,all,cases,3142 2014-12-28,65+,all,cases,4117 2020-12-27,all,all,cases,22423",
    ),
    (
        "usa/ICL_NREVSS_Clinical_Labs.csv --format cdc-nrevss",
        78,
        "2024-09-29,all,influenza,tests,66166 2025-03-23,all,FluB,positives,3281",
    ),
    (f"{RATES} --format ecdc-erviss --region Austria", None, "2023-12-11,0-4,all,rate,2157.67634854772"),
    (f"{RATES} --format ecdc-erviss --region Spain", None, "2022-06-20,all,all,rate,684.380250426831"),
    (
        f"{SENTINEL} --format ecdc-erviss --region Austria",
        None,
        "2023-12-11,all,influenza,tests,289 2023-12-11,all,influenza,positives,21 "
        "2023-12-11,all,FluA,positives,21 2023-12-11,all,FluB,positives,0",
    ),
    (
        "canada/respiratory_detections.csv --format phac-rvdss --region ca",
        52 * 15,
        "2018-08-26,all,PIV,positives,22 2018-08-26,all,RV,tests,736 2019-08-18,all,FluB,positives,6",
    ),
]


@pytest.mark.parametrize(("command", "count", "rows"), PUBLISHED)
def test_published(shared, show, command, count, rows):
    printed = show(f"{shared}/surveillance/{command}")
    assert set(rows.split()) <= set(printed)
    assert len(set(printed)) == len(printed) == 1 + (count or len(printed) - 1)


def test_no_published_file_is_left_out(shared):
    files = {f"{path.parent.name}/{path.name}" for path in (shared / "surveillance").glob("*/*")}
    assert files == {command.split()[0] for command, *_ in PUBLISHED}


def test_iso_week_53_leaves_no_gap(shared, show):
    printed = show(f"{shared}/surveillance/{ARE} --format rki-are --region Bundesweit")
    weeks = pd.read_csv(io.StringIO("\n".join(printed)), parse_dates=["week_start"])["week_start"]
    assert set(weeks.drop_duplicates().diff().dropna().dt.days) == {7}


def test_one_syndrome_at_a_time(shared, show):
    command = f"{shared}/surveillance/{RATES} --format ecdc-erviss --region Belgium"
    file = pd.read_csv(shared / "surveillance" / RATES).query("countryname == 'Belgium'")
    for option, syndrome in ("", "ARI"), (" --where Indicator=ILIconsultationrate", "ILI"):
        values = [float(row.split(",")[-1]) for row in show(command + option)[1:]]
        assert sorted(values) == pytest.approx(
            sorted(file["value"][file["indicator"].str.startswith(syndrome)])
        )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{RATES} --format ecdc-erviss --region Malta", "per 100 consultations"),
        (f"{RATES} --format ecdc-erviss --region Finland", "per 100,000 consultations"),
        (f"{SENTINEL} --format ecdc-erviss", "several regions. Name one with --region"),
        (f"{SENTINEL} --format ecdc-erviss --region Narnia", "Choose from: Austria, Belgium"),
        ("usa/ILINet.csv", "needs its format: cdc-ilinet"),
        ("usa/ILINet.csv --format cdc-ilnet", "Did you mean 'cdc-ilinet'"),
        ("usa/ILINet.csv --format cdc-nrevss", "there is no column 'TOTAL SPECIMENS'"),
    ],
)
def test_refusals(shared, show, command, message):
    assert message in show(f"{shared}/surveillance/{command}", 2)


OWN = """
weeks = "mmwr"
header_rows = 2
footer = "Source:"
missing = ["<5"]
sheet = "Weekly"
columns = { week = "Week", age_group = "Ages" }
labels = { "under {}" = "0-4", Everyone = "all" }
series = [
    { column = "ARI rate", measure = "rate", per = 1000 },
    { column = "Lab tests", measure = "tests", virus = "=RSV()" },
]
"""
ROWS = [
    ["Weekly report"],
    ["Week", "Ages", "ARI", None, "Lab", None],
    [None, None, "count", "rate", "sent", "tests"],
    ["2020-W53", "Under 5", 9, 1.5, 9, "<5"],
    ["2021 w1", "Everyone", 9, 0, 9, 12],
    ["Source: our agency"],
]


def write(folder, rows, form=OWN):
    (folder / "own.toml").write_text(form)
    book = openpyxl.Workbook()
    for sheet in book.active, book.create_sheet("Weekly"):
        for row in rows:
            sheet.append(row)
    book.save(folder / "own.xlsx")


def test_a_users_own_format(show, tmp_path):
    write(tmp_path, ROWS)
    assert show("own.xlsx --format own.toml") == [
        "week_start,age_group,virus,measure,value",
        "2020-12-27,0-4,all,rate,150",
        "2021-01-03,all,all,rate,0",
        "2021-01-03,all,'=RSV(),tests,12",
    ]


@pytest.mark.parametrize(
    ("row", "form", "message"),
    [
        (
            ["2021-W53", "5-9", 1, 1, 1, 1],
            OWN,
            "row 5, column 'Week': '2021-W53' is not a week: 2021 has no MMWR",
        ),
        (["2020-W53", "0 - 4", 1, 1, 1, 1], OWN, "rows 4 and 5: both have week_start 2020-12-27"),
        (["2021-W01", "infants", 1, 1, 1, 1], OWN, "row 5, column 'Ages': 'infants' is not an age range"),
        (ROWS[4], OWN.replace("Weekly", "Weeks"), "no sheet 'Weeks'"),
        (
            ROWS[4],
            OWN.replace(", per = 1000", ""),
            "own.toml: series.0: a rate, and only a rate, needs `per`",
        ),
        (ROWS[4], OWN.replace('weeks = "mmwr"', ""), 'weeks = "iso"'),
    ],
)
def test_faults_are_placed(show, tmp_path, row, form, message):
    write(tmp_path, [*ROWS[:4], row], form)
    assert message in show("own.xlsx --format own.toml", 2)


def test_tests_with_no_row_of_detections_found_none_only_if_the_format_says_so(show, tmp_path):
    rows = [
        "Austria.,W01,Influenza,detections,3",  # a stray full stop does not make it another region's
        "Austria,W01,Influenza,tests,9",
        "Austria,W01,RSV,tests,9",  # never reported
        "Austria,W02,Influenza,tests,8",
        "Austria,W03,Influenza,tests,0",
        "Austria,W04,Influenza,tests,7",
        "Austria,W04,Influenza,detections,NA",
    ]
    (tmp_path / "e.csv").write_text(
        "age,pathogensubtype,countryname,yearweek,pathogentype,indicator,value\n"
        + "".join(f"total,total,{row.replace('W', '2024-W')}\n" for row in rows)
    )
    (tmp_path / "zeros.toml").write_text("omits_zeros = true\n" + SHIPPED["ecdc-erviss"].read_text())
    for form, zeros in ("ecdc-erviss", []), ("zeros.toml", ["2024-01-08,all,influenza,positives,0"]):
        printed = show(f"e.csv --format {form} --region Austria")
        assert [row for row in printed if "positives" in row] == [
            "2024-01-01,all,influenza,positives,3",
            *zeros,
        ]


def test_a_missing_temperature_has_no_row(show, tmp_path):
    (tmp_path / "t.txt").write_text("STATIONS_ID;MESS_DATUM; TMK\n 7;20240228;  -999\n 7;20240229;  -1.5\n")
    assert show("t.txt --format dwd-daily") == ["date,temperature", "2024-02-29,-1.5"]
