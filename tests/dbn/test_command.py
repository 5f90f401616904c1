import json
import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from dbn_learning import DBNLearner, DynamicNetwork
from dbn_learning.layout import in_layers
from dbn_learning.optimizers import OPTIMIZERS
from dbn_learning.report import build_report
from respvirus.cli import main


@pytest.fixture
def learn(tmp_path):
    def learn(data, *options):
        data.to_csv(tmp_path / "data.csv", index=False)
        return main(["dbn", "learn", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), *options])

    return learn


def test_it_writes_the_arcs_the_model_and_a_report(learn, data, learned, tmp_path):
    assert learn(data) == 0
    out = tmp_path / "out"
    columns = ["network", "parent", "lag", "child", "settled"]
    assert pd.read_csv(out / "arcs.csv")[columns].equals(learned.arcs_[columns])
    assert DynamicNetwork.load(out / "model.json").score(data) == learned.score(data)
    record = json.loads((out / "run.json").read_text())
    assert {"initial", "transition"} <= record["seconds"].keys()
    assert (record["seed"], record["options"]["nodes"], record["options"]["optimizer"]) == (0, "auto", "bfgs")
    assert (out / "report.html").read_text().count("<figure") == 2
    assert learn(data) == 2
    assert learn(data, "--overwrite") == 0


def test_every_option_reaches_the_learner(learn, data, tmp_path):
    options = (
        "--method paper --score AIC --optimizer newton --line-search strong --alpha 0.01 --nodes table "
        "--lags 2 --max-parents 3 --require noise 2 rsv --forbid * 0 rsv --driver weather --ignore id "
        "--bins rate=3 --bins visits=0, --step 1 --prior 2 --bootstrap 2 --block 9 --seed 4 --threads 1"
    )
    assert learn(data.assign(id=data.index, rate=np.sin(data.index**2)), *options.split()) == 0
    out = tmp_path / "out"
    assert json.loads((out / "run.json").read_text())["options"] == {
        "method": "paper", "criterion": "aic", "optimizer": "newton", "line_search": "strong", "alpha": 0.01,
        "nodes": "table", "fit_tables": True, "lags": 2, "max_parents": 3, "required": [["noise", 2, "rsv"]],
        "forbidden": [["*", 0, "rsv"]], "drivers": ["weather"], "ignore": ["id"],
        "bins": {"rate": 3, "visits": [0]}, "step": {"size": 1, "unit": "number"}, "prior": 2, "bootstrap": 2,
        "block": 9, "seed": 4, "threads": 1, "types": None, "offsets": None, "smooth": True, "season": "auto",
        "trend": "auto",
    }  # fmt: skip
    arcs = pd.read_csv(out / "arcs.csv").query("parent == 'noise' and lag == 2 and child == 'rsv'")
    assert arcs["confidence"].tolist() == [1]
    assert len(pd.read_csv(out / "blankets.csv")) and len(pd.read_csv(out / "confidence.csv"))


def test_numbers_need_no_option_and_every_candidate_is_ranked(learn, surveillance, tmp_path, capsys):
    assert learn(surveillance(300)) == 0
    ranking = pd.read_csv(tmp_path / "out" / "ranking.csv")
    assert list(ranking)[:4] == ["parent", "lag", "child", "score"] and len(ranking) == 5 * 9
    assert ranking["score"].is_monotonic_decreasing and ranking["learned"].head(3).all()
    assert "are likely to be false" in capsys.readouterr().out
    assert "are likely to be false" in (tmp_path / "out" / "report.html").read_text()


def test_the_options_for_numbers_reach_the_model(learn, surveillance, tmp_path):
    options = "--offset flu=tests --type Visits=positive --season 26 --trend linear --no-smooth"
    assert learn(surveillance(200), *options.split()) == 0
    model = DynamicNetwork.load(tmp_path / "out" / "model.json")
    assert (model.variables[1].offset, model.variables[3].type) == (2, "positive")
    assert str(model.calendar) == "a season of 26 slices and a linear trend"
    assert all(effect.knots is None for effect in model.networks[-1][3].effects)


def test_an_identifier_is_named_and_nothing_is_written(learn, data, tmp_path, capsys):
    assert learn(data.assign(patient=[f"p{n}" for n in data.index])) == 2
    assert "'patient' has 3,000 different values" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_users_text_stays_text(learn, data, tmp_path):
    assert learn(data.rename(columns={"flu": "<b>$x^$</b>", "rsv": "=1+1"})) == 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<b>$" not in page and "&lt;b&gt;$x^$&lt;/b&gt;" in page
    assert "'=1+1" in set(pd.read_csv(tmp_path / "out" / "arcs.csv")["child"])


def test_the_help_lists_every_optimizer(capsys):
    with pytest.raises(SystemExit):
        main(["dbn", "learn", "--help"])
    text = "".join(capsys.readouterr().out.split())
    assert [name for name in OPTIMIZERS if name not in text] == []


def test_the_hash_seed_changes_nothing_and_pgmpy_is_not_loaded(simulate, tmp_path):
    data = simulate(60, 4)
    data.assign(twin=data["flu"]).to_csv(tmp_path / "data.csv", index=False)
    script = (
        "import sys, dbn_learning.command; assert 'numpy' not in sys.modules;"
        "print(dbn_learning.DBNLearner().fit(sys.argv[1]).arcs_.to_csv()); assert 'pgmpy' not in sys.modules"
    )
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    command = [sys.executable, "-c", script, tmp_path / "data.csv"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
    assert printed.strip() == DBNLearner().fit(tmp_path / "data.csv").arcs_.to_csv().strip()


def test_notebooks_draw_and_list_the_transition_arcs(learned):
    arcs = learned.arcs_.query("network == 'transition'")
    for network in learned, learned.model_:
        assert network.plot().to_dict()["title"] == "The arcs into a slice"
        drawn = network.plot().data
        assert set(drawn.set_index(["parent", "lag", "child"]).index) == set(
            arcs.set_index(["parent", "lag", "child"]).index
        )
        assert "<td>flu</td>" in network._repr_html_()
    assert "not fitted" in DBNLearner()._repr_html_()


def test_a_large_network_is_drawn_in_part(tmp_path):
    walks = (np.random.default_rng(0).random((200, 90)) < 0.1).cumsum(1) % 2
    build_report(DBNLearner(nodes="table").fit(pd.DataFrame(walks).assign(time=range(200)))).write(
        tmp_path / "r"
    )
    page = (tmp_path / "r").read_text()
    assert "Of 90 variables, the 30 with the strongest arcs" in page
    assert "The 10 strongest arcs" in page and "All 90 variables" in page


def test_late_initial_networks_are_listed_and_not_drawn(simulate, tmp_path):
    learner = DBNLearner(method="fixed", lags=6, required=[("flu", 2, "rsv")]).fit(simulate(5, 10))
    build_report(learner).write(tmp_path / "r")
    page = (tmp_path / "r").read_text()
    assert page.count("<figure") == 3 and "<td>flu (t−2)</td>" in page
    assert "no arcs into slices 0, 1." in page and "The arcs into slice 4 and later" in page


def test_overwrite_without_a_folder_replaces_the_default_one(simulate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(1, 20).to_csv("data.csv", index=False)
    for _ in range(2):
        assert main(["dbn", "learn", "data.csv", "--method", "fixed", "--overwrite"]) == 0
    assert [folder.name for folder in tmp_path.glob("results*")] == ["results"]


def test_layers_put_parents_above_children_and_boxes_apart():
    arcs = [("hub", f"leaf{n}") for n in range(20)] + [("root", "hub"), ("root", "leaf3"), ("leaf1", "leaf2")]
    places, _ = in_layers(arcs, 10, {name: 1.0 for arc in arcs for name in arc})
    assert all(places[parent][1] < places[child][1] for parent, child in arcs)
    boxes = sorted((layer, x) for place, (x, layer) in places.items() if isinstance(place, str))
    assert all(b[1] - a[1] >= 1 for a, b in pairwise(boxes) if a[0] == b[0])
    assert all(0.5 <= x <= 9.5 for _, x in boxes)
