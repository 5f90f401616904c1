import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import respvirus as rv
from respvirus.recording.export import write_in_parts
from respvirus.reports.run import build_report
from respvirus.studies import run_files

HOUSEHOLDS = {"district": ["North", "South"], "size": [3, 2], "children": [1, 0], "households": [300, 300]}


@pytest.fixture(scope="module")
def two_districts(town):
    return town.replace(city={"households": HOUSEHOLDS, "previous_season": "none"})


def rows(results, folder):
    """Of the report's tables."""
    build_report(results).write(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    return [re.findall("<td.*?>(.*?)</td>", row) for row in re.findall("<tr><td.*", page)]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.floats(0, 1e11), st.floats()), min_size=1, max_size=8))
def test_counts_are_written_to_four_places_and_other_numbers_in_full(tmp_path_factory, values):
    folder, table = tmp_path_factory.mktemp("csv"), pd.DataFrame(values * 2, columns=["cases", "duration"])
    write_in_parts([{"t": table[:3]}, {"t": table[3:]}], folder)
    written = pd.read_csv(folder / "t.csv", dtype=object).to_numpy(float)
    np.testing.assert_array_equal(written, table.round({"cases": 4}))


def test_the_weekly_reproduction_number_weighs_days_by_their_infections(town):
    results = rv.run(town, days=70)
    days = results.reproduction().query("virus == 'RV'")
    weeks = results.reproduction(weekly=True).query("virus == 'RV'")["reproduction_number"]
    second = days[7:14].query("infections > 0")
    assert weeks.iloc[1] == pytest.approx(
        np.average(second["reproduction_number"], weights=second["infections"])
    )
    assert np.isnan(weeks.iloc[-1])


def test_a_stored_run_is_read_a_few_times_only(two_districts, tmp_path, monkeypatch):
    names, read = [], run_files.read_run
    monkeypatch.setattr(run_files, "read_run", lambda file: names.append(file.name) or read(file))
    rv.run(two_districts, replicates=2, days=14, out=tmp_path, workers=1)
    assert 1 <= sum(name.endswith("-2.run.npz") for name in names) <= 4
    assert "<td>South</td>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_damaged_runs_are_made_again(town, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("respvirus.reports.run.build_report", lambda _: rv.io.report.Report(""))
    given = {"replicates": 5, "days": 14, "out": tmp_path, "workers": 1}
    rv.run(town, **given)
    expected, files = (tmp_path / "daily.csv").read_text(), sorted(tmp_path.glob("runs/*"))
    whole = [file.read_bytes() for file in files]
    files[0].write_bytes(whole[0][:-200])
    files[1].write_bytes(b"")
    files[2].write_bytes(whole[2][:500] + bytes(300) + whole[2][800:])
    files[3].write_bytes(whole[3].replace(b"PK\1\2-\3-\0\0", b"PK\1\2-\3-\0\1"))  # as if encrypted
    rv.run(town, resume=True, **given)
    assert caplog.text.count("is damaged, and that run is made again") == 4
    assert (tmp_path / "daily.csv").read_text() == expected and files[4].read_bytes() == whole[4]


def test_a_long_report_has_each_year_and_no_deaths_of_a_virus_without_risks(town, tmp_path):
    results = rv.run(town, days=740, outcomes={"per": "symptomatic", "death": {"rv": 0.1}})
    table, infections = rows(results, tmp_path), results.daily(by=())["infections"]
    years = [(row[0], row[1], row[4]) for row in table if row[0].startswith("5 Sep")]
    assert years == [
        ("5 Sep 2022", f"{infections[:365].sum():,}", "365"),
        ("5 Sep 2023", f"{infections[365:731].sum():,}", "366"),
        ("5 Sep 2024", f"{infections[731:].sum():,}", "9"),
    ]
    pairs = [row for row in table if len(row) == 2 and row[0] in ("Influenza A", "Rhinovirus")]
    deaths = pairs[2:]  # after the generation times
    assert deaths == [["Rhinovirus", f"{results.outcomes(())['deaths'].item():,}"]]


def test_files_that_would_fill_the_disk_are_refused_first(two_districts, tmp_path, monkeypatch):
    rv.run(two_districts, days=365, out=tmp_path / "a")
    size = sum(file.stat().st_size for file in tmp_path.glob("a/*.csv"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0.9 * 50 * size))
    with pytest.raises(rv.InputError, match=r"would take about .* Run fewer"):
        rv.run(two_districts, days=365, replicates=50, out=tmp_path / "b")
    assert not (tmp_path / "b").exists()


def test_a_report_that_would_not_fit_in_memory_is_refused_first(town, tmp_path, monkeypatch):
    monkeypatch.setattr("respvirus.compute.machine.free_memory", lambda: 1e8)
    with pytest.raises(rv.InputError, match="the report would need"):
        rv.run(town, days=365, replicates=2000, out=tmp_path)
