import datetime as dt
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import respvirus as rv
from respvirus.cli import main

EFFICACY = {"FluA": {"infection": 0.6, "severe_if_symptomatic": 0.5}}
OUTCOMES = {"per": "symptomatic", "admission": {"FluA": {"0-64": 0.1, "65+": 0.5}}}


class Lottery(rv.Intervention):
    def act(self, model):
        seen = self.memory.setdefault("seen", {"days": [], 3: (np.arange(3), {dt.date(2020, 1, 1)})})
        seen["days"].append(model.day)
        seen[3][0][0] += model.random.randrange(3)
        people = model.rng.choice(len(model.population), len(seen["days"]) + seen[3][0][0], replace=False)
        model.levers.apply(rv.Modifier(susceptibility=1.5), people, days=5)


@pytest.fixture(scope="module")
def busy(town):
    campaign = {"efficacy": EFFICACY, "delay": 5, "half_life": 20, "start": "2022-09-12", "end": "2022-10-05"}
    return town.replace(
        city=town.city.replace(previous_season="observed"),
        outcomes=OUTCOMES,
        introductions=[
            {"virus": "RV", "date": "2022-09-20", "people": 9, "per_day": 2, "until": "2022-10-09"}
        ],
        interventions=[
            rv.SchoolClosure(threshold=0.1),
            rv.Vaccination(coverage={"0-17": 0.5}, **campaign),
            rv.Vaccination(coverage={"18+": 0.3}, mode="all_or_nothing", **campaign),
            rv.RemoteWork(share=0.2, end="2022-10-02"),
            rv.BetterIsolation(factor=1.5, start="2022-09-20"),
        ],
    )


@pytest.fixture(scope="module")
def saved(town, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "day21.npz"
    rv.run(town, save=path, save_on=town.date(21))
    return path


def finish(model):
    model.run_model()
    return model.results()


@pytest.mark.parametrize("day", [0, 1, 20, 28, 49])
def test_a_run_resumes_exactly_from_the_file_alone(busy, day, same, tmp_path):
    model = rv.CityModel(busy, replicate=3, threads=2)
    model.run_for(day)
    model.save(tmp_path / "run.npz")
    resumed = rv.resume(tmp_path / "run.npz", threads=3)
    assert (resumed.day, resumed.time) == (day, day)
    same(finish(resumed), finish(model))
    same(model.results(), finish(rv.CityModel(busy, replicate=3, threads=1)))
    frames = (each.datacollector.get_model_vars_dataframe() for each in (model, resumed))
    pd.testing.assert_frame_equal(*frames)


def test_what_a_user_changed_or_remembered_is_saved_too(town, same, tmp_path):
    town = town.replace(interventions=[Lottery()])
    model = rv.CityModel(town)
    model.run_for(20)
    model.today.degrees, model.today.open["work"], model.today.transmission["home"] = -30, False, 3
    model.infect(np.flatnonzero(model.is_free(np.arange(100))), "RV")
    model.levers.close(np.arange(10), 9)
    model.save(tmp_path / "run.npz")
    resumed = rv.resume(tmp_path / "run.npz", town)
    same(finish(resumed), finish(model))
    assert repr(resumed.schedule.running[0].actor.memory) == repr(model.schedule.running[0].actor.memory)


def test_parameters_changed_midway_are_saved(town, same, tmp_path):
    model = rv.CityModel(town)
    model.run_for(10)
    model.parameters = model.parameters.replace(duration=0.3, immunity_days={"RV": 40})
    model.viruses["FluA"].illness = rv.Period(12, 4)
    model.interventions.append(rv.Warming(degrees=-9))
    model.run_for(10)
    model.save(tmp_path / "run.npz")
    same(finish(rv.resume(tmp_path / "run.npz")), finish(model))


def test_a_branch_is_the_run_that_had_the_variant_all_along(town, saved, same):
    later = [rv.SchoolClosure(threshold=0.1, start=town.date(21)), rv.Warming(degrees=5, start=town.date(30))]
    same(finish(rv.resume(saved, interventions=later, days=60)), rv.run(town, interventions=later, days=60))


def test_a_branch_can_end_what_was_in_force(town, same, tmp_path):
    rv.run(town, interventions=[rv.RemoteWork(share=0.8)], save=tmp_path / "run.npz", save_on=town.date(21))
    ended = rv.run(town, interventions=[rv.RemoteWork(share=0.8, end=town.date(20))])
    same(rv.run(from_saved=tmp_path / "run.npz", interventions=[]), ended)


def test_replicates_of_a_saved_run_share_its_past_only(town, saved):
    first, *others = (r.counts for r in rv.run(from_saved=saved, replicates=3).replicates)
    others.append(rv.run(from_saved=saved, seed=8).replicates[0].counts)
    assert np.array_equal(first, rv.run(town).replicates[0].counts)
    assert all(np.array_equal(first[:21], other[:21]) for other in others)
    assert len({counts[21:].tobytes() for counts in (first, *others)}) == 4
    zero = rv.compare(None, {"interventions": [rv.Warming(degrees=0)]}, from_saved=saved, replicates=3)
    assert not zero.averted()[["averted", "low", "high"]].to_numpy().any()


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"agents": 2000}, "the population must stay"),
        ({"viruses": ["RV"]}, "the list of viruses must stay"),
        ({"outcomes": OUTCOMES}, "the outcomes must stay"),
        ({"engine": "mesa"}, "the engine must stay"),
        ({"days": 20}, "already run for 21"),
        ({"interventions": [rv.Warming(degrees=1, start="2022-09-25")]}, "dated before 2022-09-26"),
        ({"introductions": [{"virus": "RV", "date": "2022-09-25", "people": 1}]}, "dated before"),
    ],
)
def test_a_branch_that_needs_another_past_is_refused(saved, changes, message):
    with pytest.raises(rv.InputError, match=message):
        rv.resume(saved, **changes)


def test_the_file_is_versioned_plain_arrays(saved, tmp_path):
    with np.load(saved, allow_pickle=False) as file:
        arrays = dict(file)
    assert not any(array.dtype.names for array in arrays.values())
    about = json.loads(arrays["about"].tobytes())
    arrays["about"] = np.frombuffer(json.dumps(about | {"format_version": 99}).encode(), np.uint8)
    np.savez(tmp_path / "newer.npz", **arrays)
    with pytest.raises(rv.InputError, match="Upgrade"):
        rv.resume(tmp_path / "newer.npz")


def test_a_damaged_or_foreign_file_is_refused(saved, tmp_path):
    whole, path = saved.read_bytes(), tmp_path / "bad.npz"
    middle = len(whole) // 8
    for content in b"", b"days = 3", whole[:-100], whole[:middle] + b"damage" * 99 + whole[middle + 594 :]:
        path.write_bytes(content)
        with pytest.raises(rv.InputError, match="is not a saved run, or is damaged"):
            rv.resume(path)


def test_a_file_of_format_1_still_opens():
    """It holds 600 people on day 20, amid closures and a roll-out. Never write it again."""
    model = rv.resume(Path(__file__).with_name("saved_v1.npz"))
    past = model.results().replicates[0].counts
    assert model.day == 20 and past.sum() > 50
    results = finish(model)
    assert np.array_equal(results.replicates[0].counts[:20], past)
    assert results.replicates[0].counts[20:].any()
    assert results.costs()["doses"].item() == len(model.population) / 2


def test_saving_refuses_what_it_would_lose(town, saved, tmp_path):
    class Hoarder(rv.Intervention):
        def act(self, model):
            self.memory["model"] = object()

    with pytest.raises(rv.InputError, match="exists"):
        rv.run(town, save=saved)
    with pytest.raises(rv.InputError, match="only the fast engine"):
        rv.run(town, save=tmp_path / "a", engine="mesa")
    with pytest.raises(rv.InputError, match="Hoarder: memory"):
        rv.run(town, save=tmp_path / "a", interventions=[Hoarder()])
    assert not list(tmp_path.iterdir())


def test_the_command_saves_and_goes_on_with_users_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study").mkdir()
    Path("study/saved_rules.py").write_text(
        "import respvirus as rv\nclass Cold(rv.Intervention):\n"
        "    def act(self, model): model.today.degrees = -9\n"
    )
    Path("study/s.toml").write_text(
        'agents = 5000\ndays = 14\n[[interventions]]\ntype = "saved_rules:Cold"\n'
    )
    assert main(["run", "study/s.toml", "--out", "a", "--save", "a/s.npz", "--save-on", "2022-08-04"]) == 0
    shutil.move("a/s.npz", "moved.npz")
    monkeypatch.delitem(sys.modules, "saved_rules")
    assert main(["run", "--from", "moved.npz", "--out", "b"]) == 0
    assert Path("a/daily.csv").read_text() == Path("b/daily.csv").read_text()
    assert json.loads(Path("b/run.json").read_text())["from_saved"]["day"] == 3
