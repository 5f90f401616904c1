"""Agencies' files of 2026. Every value is checked against the file's cells, read without the product."""

import csv
import datetime as dt
from collections import Counter

import pytest

from respvirus.data import Source

NAMES = {"Influenza": "influenza", "Influenza A": "FluA", "Influenza B": "FluB"}
ERVISS = "--format ecdc-erviss --region"


@pytest.fixture
def later(shared):
    return shared / "surveillance_later"


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def values(path, **how):
    table = Source(file=path, **how).read()
    cells = zip(table["week_start"].dt.date, table["virus"], table["measure"], strict=True)
    found = dict(zip(cells, table["value"], strict=True))
    assert len(found) == len(table)
    return found


def monday(week):
    return dt.date.fromisoformat(f"{week}-1")


@pytest.mark.parametrize("country", ["Austria", "Germany", "Hungary", "Lithuania"])
def test_erviss_has_its_cells_and_the_sums_of_its_subtypes(later, country):
    path, expected = later / "sentinelTestsDetectionsPositivity.csv", Counter()
    for row in rows_of(path):
        virus = NAMES.get(row["pathogentype"], row["pathogentype"])
        if row["countryname"] == country and row["indicator"] != "positivity":
            measure = row["indicator"].replace("detections", "positives")
            expected[monday(row["yearweek"]), virus, measure] += float(row["value"])
    for week in [week for week, *rest in expected if rest == ["influenza", "positives"]]:
        untyped = expected.pop((week, "Influenza untyped", "positives"), 0)
        if not 0 < untyped == expected[week, "influenza", "positives"]:
            expected.update({(week, "FluA", "positives"): 0, (week, "FluB", "positives"): 0})
    assert values(path, format="ecdc-erviss", region=country) == dict(expected)


def test_unreported_weeks_stay_missing(later, show):
    printed = show(f"{later}/sentinelTestsDetectionsPositivity.csv {ERVISS} Lithuania")
    flu = [row for row in printed if "2025-02-17" < row < "2025-03-11" and ",influenza," in row]
    assert flu == [
        "2025-02-17,all,influenza,tests,497",
        "2025-02-17,all,influenza,positives,23",
        "2025-02-24,all,influenza,tests,518",
        "2025-03-03,all,influenza,tests,604",
        "2025-03-10,all,influenza,tests,240",
        "2025-03-10,all,influenza,positives,76",
    ]
    assert not [row for row in printed if row.startswith(("2025-02-24", "2025-03-03")) and "positives" in row]
    assert not show.notes


def test_a_series_that_is_not_there_is_named(later, show):
    show(f"{later}/sentinelTestsDetectionsPositivity.csv {ERVISS} Austria")
    assert "have no tests of RSV, tests of SARS-CoV-2, positives of RSV, positives of SARS" in show.notes


def test_the_sums_of_subtypes_are_the_totals_that_erviss_used_to_give(shared, tmp_path):
    path = shared / "surveillance/europe/2023-12-22_sentinelTestsDetectionsPositivity.csv"
    lines = path.read_text().splitlines(keepends=True)
    kept = [line for line in lines if "Influenza A,total" not in line and "Influenza B,total" not in line]
    (tmp_path / "now.csv").write_text("".join(kept))
    how = {"format": "ecdc-erviss", "region": "Germany"}
    assert len(kept) < len(lines) and values(tmp_path / "now.csv", **how) == values(path, **how)


@pytest.mark.parametrize(("as_of", "weeks"), [(None, 43), ("2026-01-15", 19), ("2025-09-12", 2)])
def test_canada_has_the_last_revision_known(later, as_of, weeks):
    path, expected = later / "respiratory_detections.csv", {}
    prefixes = {"influenza": "flu", "RV": "evrv", "PIV": "hpiv", "CoV": "hcov", "SARS-CoV-2": "sarscov2"}
    for row in sorted(rows_of(path), key=lambda row: row["issue"]):
        if row["issue"] <= (as_of or "9999"):
            sunday = dt.date.fromisoformat(row["time_value"]) - dt.timedelta(6)
            for virus in [*prefixes, "FluA", "FluB", "RSV", "AdV", "hMPV"]:
                prefix = prefixes.get(virus, virus.lower())
                parts = ["1", "2", "3", "4", "other"] if virus == "PIV" else [""]
                if f"{prefix}_tests" in row:
                    expected[sunday, virus, "tests"] = float(row[f"{prefix}_tests"])
                if virus != "influenza":
                    positives = sum(float(row[f"{prefix}{part}_positive_tests"]) for part in parts)
                    expected[sunday, virus, "positives"] = positives
    assert values(path, format="phac-rvdss", as_of=as_of) == expected
    assert len(expected) == weeks * 17


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "SARITestsDetectionsPositivity.csv --format ecdc-erviss",
            "another kind of file: its survtype is SARI virological",
        ),
        ("latest_data-survstat-influenza.csv --format rki-nrz --region DE", "is another kind of file"),
        ("respiratory_detections.csv --format phac-rvdss --as-of 2025-09-11", "2025-09-12 or later"),
        (f"sentinelTestsDetectionsPositivity.csv {ERVISS} Austria --as-of 2025-09-11", "has no revisions"),
    ],
)
def test_refusals(later, show, command, message):
    assert message in show(f"{later}/{command}", 2)


def test_hospital_swabs_are_read_when_asked_for(later, show):
    command = "SARITestsDetectionsPositivity.csv --format ecdc-erviss --where 'survtype=SARI virological'"
    assert "2026-04-20,all,RSV,positives,6" in show(f"{later}/{command}")
