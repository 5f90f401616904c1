"""The line list agrees with the counts, names people for good, and depends on no thread or worker."""

import copy
import errno
import json
import pickle
import shutil
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.recording.line_list import files
from respvirus.resources import _line_list_bytes

TABLES = ("infections", "illnesses", "cases", "people")
GROUPS = ["0-5m", "6-23m", "2-6", "7-14", "15-64", "65+"]
# With no warm-up, a run starts at once. Its first day finds last season's infections under way.
TOWN = {"city": {"size": 4000}, "days": 28, "parameters": "abm-ari"}
AGEING = {"base": "default", "warm_up_years": 0}


@pytest.fixture(scope="module")
def ageing(tmp_path_factory):
    """It passes two anniversaries, on which everyone gets a new index."""
    out = tmp_path_factory.mktemp("ageing") / "out"
    city = {"size": 6000, "age_groups": GROUPS, "start": "2023-01-16"}
    return rv.run(city=city, days=750, parameters=AGEING, line_list=True, out=out), out


def assert_sums_equal_weekly(out):
    weekly = pd.read_csv(out / "weekly.csv", parse_dates=["week_start"])
    groups, scale = (
        weekly["age_group"].unique(),
        json.loads((out / "run.json").read_text())["people_per_agent"],
    )
    edges = [float(g.split("-")[0].rstrip("+")) / (12 if g.endswith("m") else 1) for g in groups]
    keys = ["replicate", "week", "age_group", "virus"]
    for measure in weekly.columns.intersection(TABLES):
        rows = pd.read_parquet(out / f"{measure}.parquet").rename(columns={"infection_date": "date"})
        rows["week"] = (pd.to_datetime(rows["date"]) - weekly["week_start"][0]).dt.days // 7 + 1
        rows["age_group"] = pd.cut(rows["age"], [*edges, 200], right=False, labels=groups)
        expected = weekly.set_index(keys)[measure]
        found = rows.groupby(keys).size().reindex(expected.index, fill_value=0) * scale
        assert rows["week"].min() == 1 and expected.sum() > 10
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_sums_equal_weekly_csv_while_people_age(ageing):
    results, out = ageing
    assert "illnesses" in results.weekly()
    assert_sums_equal_weekly(out)
    by_setting = results.by_setting().groupby("setting")["infections"].sum()
    assert results.line_list.infections()["setting"].value_counts().to_dict() == by_setting.to_dict()


@pytest.mark.parametrize("engine", ["fast", pytest.param("mesa", marks=pytest.mark.slow)])
@pytest.mark.parametrize("parameters", ["abm-ari", "ageing.toml"])
def test_the_command_on_a_sample(engine, parameters, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ageing.toml").write_text('base = "default"\nwarm_up_years = 0')
    options = f"--agents 2000 --days 28 --replicates 2 --engine {engine} --parameters {parameters}"
    assert main(f"run --line-list --out out {options}".split()) == 0
    assert "infections.parquet, a row for each agent" in capsys.readouterr().out
    assert {file.stem for file in (tmp_path / "out").glob("*.parquet")} == set(TABLES)
    assert_sums_equal_weekly(tmp_path / "out")


def test_people_keep_their_numbers(ageing):
    results, _ = ageing
    rows, people = results.line_list.infections(), results.line_list.people().set_index("person")
    years = (rows["infection_date"] - pd.Timestamp("2023-01-16")).dt.days / 365
    assert len(people) == results.agents and (years > 2).any()
    # A small town has few of each age, so an anniversary can move a birthday by months.
    for person, age in ("person", "age"), ("source", "source_age"):
        error = (rows[age] - years - rows[person].map(people["age"])).dropna().abs()
        assert error[years < 1].max() < 0.05 and error[years > 1].quantile(0.95) < 0.5
    earlier = rows.groupby("person")["recovery_date"].shift()
    assert not (rows["infection_date"] < earlier).any()
    babies = rows[~rows["person"].isin(people.index) & (years < 1)]
    assert len(babies) and (babies["age"] <= years[babies.index] + 1e-6).all()


def test_the_tree_across_anniversaries(ageing):
    results, _ = ageing
    tree, rows = results.transmission_tree(), results.line_list.infections()
    assert nx.is_branching(tree) and tree.number_of_edges() == rows["source"].count()
    assert all(tree.nodes[a]["virus"] == tree.nodes[b]["virus"] and a[1] < b[1] for a, b in tree.edges)
    days = (rows["infection_date"] - pd.Timestamp("2023-01-16")).dt.days + 1
    without_row = set(tree) - set(zip(rows["person"], days, strict=True))
    migrants = {person for person, day in without_row if day >= 1}
    assert migrants and min(migrants) > results.line_list.people()["person"].max()
    assert all(tree.in_degree[node] == 0 for node in without_row)


def test_dates_and_households_agree_between_tables(ageing):
    lines = ageing[0].line_list
    rows, end = lines.infections(), pd.Timestamp("2024-01-16")  # before any migrant
    onsets = rows[rows["onset_date"] < end][["person", "virus", "onset_date"]]
    found = onsets.merge(lines.illnesses(), left_on=list(onsets), right_on=["person", "virus", "date"])
    assert len(found) == len(onsets) > 1000
    assert rows["onset_date"][~rows["symptomatic"]].isna().all()
    assert (rows["source"].isna() == (rows["setting"] == "unknown")).all()
    household = lines.people().set_index("person")["household"]
    at_home = rows[(rows["setting"] == "home") & (rows["infection_date"] < end)]
    apart = (at_home["person"].map(household) - at_home["source"].map(household)).dropna()
    assert len(apart) > 100 and (apart == 0).all()


@pytest.mark.parametrize("engine", ["fast", "mesa"])
def test_the_dates_of_a_known_course(engine):
    virus = rv.Virus(name="X", incubation=2, illness=5, load=0.0, symptomatic=1.0, immunity_days=0)
    parameters = {"base": "abm-ari", "importation": {"0+": 0}}
    city = {"size": 200, "previous_season": "none", "start": "2024-01-01", "parameter_age_groups": ["0+"]}
    model = rv.CityModel(city=city, viruses=[virus], parameters=parameters, engine=engine, line_list=True)
    assert model.line_list.infections().empty and not model.transmission_tree()
    model.infect([7], "X")
    ill, infected = [], []
    for _ in range(12):
        model.step()
        ill += [model.today.date] if model.people.symptomatic[7] else []
        infected += [model.today.date] if model.people.infected[7] else []
    (row,) = model.line_list.infections().itertuples()
    assert (row.person, row.source, row.infection_date) == (7, pd.NA, pd.Timestamp("2024-01-01"))
    assert (row.onset_date.date(), row.recovery_date.day) == (ill[0], infected[-1].day + 1)
    assert (row.onset_date.day, row.recovery_date.day) == (4, 9)


def test_the_files_are_the_same_on_any_number_of_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "ROW_GROUP", 200)
    for threads in 1, 3:
        rv.run(**TOWN, line_list=True, threads=threads, out=tmp_path / str(threads))
    for name in map(files.file_name, TABLES):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()


@pytest.mark.slow
def test_the_files_are_the_same_on_any_number_of_workers(tmp_path):
    for workers in 1, 2:
        rv.run(**TOWN, replicates=3, line_list=True, workers=workers, out=tmp_path / str(workers))
    for name in map(files.file_name, TABLES):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_model_and_a_run_give_the_same_tables(tmp_path):
    results = rv.run(**TOWN, replicates=2, line_list=True)
    model = rv.CityModel(**TOWN, replicate=2, line_list=True)
    model.run_for(10)
    model = copy.deepcopy(model)
    model.run_for(18)
    for table in TABLES[:3]:
        pd.testing.assert_frame_equal(getattr(model.line_list, table)(), getattr(results.line_list, table)(2))
    pd.testing.assert_frame_equal(model.line_list.people(), results.line_list.people())
    assert nx.utils.graphs_equal(model.transmission_tree(), results.transmission_tree(2))
    for name, own in {
        "run": results,
        "model": model.results(),
        "copy": pickle.loads(pickle.dumps(results)),
    }.items():
        own.write(tmp_path / name)
        assert_sums_equal_weekly(tmp_path / name)
    with pytest.raises(rv.InputError, match="its own tree"):
        results.transmission_tree()
    with pytest.raises(rv.InputError, match="from 1 to 2"):
        results.line_list.infections(3)


def test_results_keep_their_line_list_when_the_folder_is_reused(tmp_path, tmp_path_factory):
    saved = tmp_path_factory.mktemp("saved") / "run.npz"
    first = rv.run(**TOWN, line_list=True, out=tmp_path, save=saved, overwrite=True)
    plain = rv.run(**TOWN, out=tmp_path, overwrite=True)
    assert not list(tmp_path.glob("*.parquet"))
    assert len(first.line_list.infections()) == plain.totals()["infections"].item()
    assert rv.resume(saved).day == 28
    with pytest.raises(rv.InputError, match="line_list=True"):
        plain.transmission_tree()


@pytest.mark.parametrize(
    ("options", "words"),
    [({"resume": True}, "resumed"), ({"from_saved": "a.npz"}, "earlier"), ({"scheduler": ""}, "--workers")],
)
def test_what_cannot_give_a_whole_line_list_is_refused(options, words, tmp_path):
    with pytest.raises(rv.InputError, match=words):
        rv.run(**TOWN, line_list=True, out=tmp_path, **options)


def test_resuming_does_not_drop_a_line_list(ageing):
    results, out = ageing
    with pytest.raises(rv.InputError, match="holds a line list"):
        rv.run(results.scenario, replicates=2, out=out, resume=True)


def test_a_disk_that_is_too_small_is_refused_before_the_run(ageing, tmp_path, monkeypatch):
    results, out = ageing
    written = sum(file.stat().st_size for file in out.glob("*.parquet"))
    assert 0.7 < _line_list_bytes(results.scenario) / written < 2
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=3e8))
    with pytest.raises(rv.InputError, match=r"about 0\.\d GB.*0\.3 GB is free"):
        rv.run(line_list=True, out=tmp_path)


def test_a_failed_write_leaves_the_earlier_results(tmp_path, monkeypatch):
    rv.run(**TOWN, line_list=True, out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files.TableWriter, "add", full)
    with pytest.raises(OSError, match="No space"):
        rv.run(**TOWN, seed=1, line_list=True, out=tmp_path, overwrite=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
