import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibration import losses, moscow_season
from calibration.moscow import SHA256, tables_folder
from calibration.observations import CELL, Observations
from calibration.sources import moscows_seasons_in_turn
from respvirus import CityModel, InputError, Scenario, run

OBSERVED, SIMULATED = np.array([0, 4, 30, 66.0]), np.array([2, 0, 41, 60.0])


def test_nmae():
    assert losses.nmae(OBSERVED, np.array([SIMULATED, OBSERVED])) == pytest.approx([0.23, 0])


def test_the_normal_likelihood_floors_its_variance():
    expected = -stats.norm.logpdf(SIMULATED, OBSERVED, np.sqrt([1, 4, 30, 66])).sum()
    assert losses.normal(OBSERVED, SIMULATED) == pytest.approx(expected)


def test_the_negative_binomial_floors_its_mean():
    expected = -stats.nbinom.logpmf(OBSERVED, 3, 3 / (3 + np.array([2, 1, 41, 60]))).sum()
    assert losses.negative_binomial(OBSERVED, SIMULATED, 3) == pytest.approx(expected)


@pytest.fixture
def requests(shared, monkeypatch):
    """Serves the published tables on loopback, and lists what was asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = partial(Handler, directory=shared / "moscow" / "published")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("RESPVIRUS_MOSCOW_URL", f"http://127.0.0.1:{server.server_port}/")
        yield asked
        server.shutdown()


def test_the_download_gives_the_papers_target_and_is_cached(requests, shared):
    scenario = Scenario(parameters="abm-ari")
    derived = Observations.load("moscow", scenario)
    published = Observations.load(shared / "moscow" / "mean_season_1997_2002.csv", scenario)
    assert derived.table[CELL].equals(published.table[CELL])
    assert derived.values == pytest.approx(published.values, abs=0.051)
    assert derived.values.sum() == pytest.approx(2_593_238, abs=5)
    assert len(requests) == 11

    (tables_folder() / "RV.csv").write_text("damaged")
    assert np.array_equal(Observations.load("Moscow", scenario).values, derived.values)
    assert requests[11:] == ["/RV.csv"]


def test_the_default_model_is_fitted_to_the_two_observed_margins(requests):
    table = Observations.load("moscow", Scenario()).table
    by_age, by_virus = table[table["tests"] == 0], table[table["tests"] > 0]
    assert (len(by_age), len(by_virus)) == (52 * 4, 52 * 7)
    assert set(by_age["virus"]) == set(by_virus["age_group"]) == {"all"}
    assert [by_age["cases"].sum(), by_virus["cases"].sum()] == pytest.approx([2_593_238] * 2, abs=5)


def test_moscows_margin_by_virus_shares_out_the_models_own_cases(requests):
    observations = Observations.load("moscow", Scenario())
    reported = np.ones((1, 7, observations.weeks, len(observations.membership)))
    weights = np.array([[4, 1, 1, 1, 1, 1, 1]])
    cells = observations.cells().assign(simulated=observations.counterparts(reported, laboratory=weights)[0])
    week = cells.query("week == 30").groupby("virus", observed=True)["simulated"].sum()
    assert week["FluA"] == pytest.approx(0.4 * week["all"]) and week["RV"] == pytest.approx(0.1 * week["all"])


def test_seasons_are_chosen(requests):
    def first_week(seasons):
        return moscow_season(seasons).query("week == 1 and age_group == '0-2'")["cases"].sum()

    assert first_week(1995) == pytest.approx(2341)
    assert first_week("1995, 2001-2002") == pytest.approx((2341 + 2575 + 2434) / 3)


def test_seasons_may_follow_one_another(requests):
    table = moscows_seasons_in_turn(Scenario(), "1995, 2001-2002").table.query("age_group == '0-2'")
    assert table.set_index("week")["value"][[1, 53, 105]].tolist() == pytest.approx([2341, 2575, 2434])


def test_a_smaller_moscow_with_fewer_viruses(requests):
    small = Observations.load("moscow", Scenario(city={"size": 100_000}, viruses=["RV"]), "2001")
    whole = moscow_season(2001).query("virus == 'RV'")["cases"].sum()
    assert small.values.sum() == pytest.approx(whole * 100_000 / 10_072_668)
    assert small.description.startswith("Moscow's season of 2001, scaled to 100,000 people, without AdV")


def test_a_download_with_another_checksum_is_refused(requests, monkeypatch):
    monkeypatch.setitem(SHA256, "AdV.csv", "0" * 64)
    with pytest.raises(InputError, match=r"AdV.csv \(it is not the published file"):
        moscow_season()
    assert not list(tables_folder().iterdir())


def test_offline_it_says_which_files_to_put_where():
    with pytest.raises(InputError) as error:
        moscow_season()
    assert all(part in str(error.value) for part in [*SHA256, str(tables_folder())])


@pytest.mark.parametrize(
    ("seasons", "changes", "message"),
    [
        ("1994-1997", {}, "'1994-1997' is not among 1995 to 2002"),
        ("2000-1997", {}, "is not among"),
        (None, {"city": {"start": "2022-10-03"}}, "begin on 1 August"),
    ],
)
def test_what_moscows_seasons_cannot_serve(seasons, changes, message):
    with pytest.raises(InputError, match=message):
        Observations.load("moscow", Scenario(**changes), seasons)


def load(tmp_path, town, text, **given):
    (tmp_path / "seen.csv").write_text(text, encoding="utf-8")
    return Observations.load(tmp_path / "seen.csv", Scenario.of(town), **given)


@pytest.mark.parametrize(
    "text",
    [
        "week,age_group,virus,cases\n3,15+,PIV,1200.5\n1,3-6,RV,7\n",
        "Week start;Age group;Virus;Cases\r\n03.10.2022;3 – 6;rv;7\r\n17.10.2022;15+;piv;1.200,5\r\n",
        "week,week_start,age_group,virus,cases\n1,2022-10-03,3-6,RV,7\n2,2022-10-10,3-6,RV,NA\n"
        "3,2022-10-17,15+,PIV,1200.5\n3,2022-10-17,15+,FluA,9\n",
        "week,age_group,virus,cases,reported,Remarks\n3,15+,PIV,5,1200.5,late\n1,3-6,RV,5,7,\n",
    ],
)
def test_only_observed_cells_are_compared(tmp_path, town, text):
    observations = load(tmp_path, town, text)
    reported = np.arange(24.0).reshape(1, 2, 3, 4)  # by run, virus, week and age
    assert observations.values.tolist() == [7, 1200.5]
    assert "6 cells have no value" in observations.description
    assert observations.counterparts(reported).tolist() == [[reported[0, 0, 0, 1], reported[0, 1, 2, 3]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("week,age_group,virus,cases\n1,0-2,RV,1\n1,0-2,rv,2", "rows 2 and 3"),
        ("week,age_group,virus,cases\n1,kids,RV,1", "row 2, column 'age_group'"),
        ("week,age_group,virus,cases\n1,0-2,Rhino,1", "row 2, column 'virus'"),
        ("week,age_group,virus,cases\n1,0-2,RV,-1", "too small"),
        ("week,age_group,virus,cases\n1,0-2,RV,0", "nothing to fit"),
        ("week,age_group,virus,cases\n7,0-2,RV,1", "Set `days` to 49"),
        ("age_group,virus,cases\n0-2,RV,1\n0-2,RV,2", "no column 'week' or 'week_start'"),
        ("week_start,age_group,virus,cases\n2022-10-03,0,RV,1\n2022-10-04,0,RV,1", "row 3: its week starts"),
        ("week,week_start,age_group,virus,cases\n40,2022-10-03,0-2,RV,1", "in week 1 of the run, not 40"),
    ],
)
def test_bad_observations(tmp_path, town, text, message):
    with pytest.raises(InputError, match=f"seen.csv.*{message}"):
        load(tmp_path, town, text)


def test_a_table_is_checked_like_a_file(town, cases):
    table, scenario = pd.read_csv(cases), Scenario.of(town)
    assert Observations.load(table, scenario).table.equals(Observations.load(cases, scenario).table)
    with pytest.raises(InputError, match=r"^the observed table, row 1: there is no column 'virus'"):
        Observations.load(table.drop(columns="virus"), scenario)
    with pytest.raises(InputError, match="only the source moscow"):
        Observations.load(cases, scenario, "1997")


def test_a_mean_season_is_compared_with_the_mean_of_as_many_simulated_ones(requests):
    town = Scenario(city={"size": 3000}, parameters={"warm_up_years": 1})
    observations = Observations.load("moscow", town, "2001-2002")
    daily = run(town, days=729).daily().groupby("day")["reported"].sum().to_numpy()
    chances = town.observation.chances[:, None]
    reported = (observations.simulate(CityModel(observations.scenario)) * chances).sum(axis=(0, 2))
    assert reported == pytest.approx((daily[:364] + daily[365:]).reshape(52, 7).sum(axis=1) / 2, rel=1e-3)
    assert Observations.load("moscow", town, "2001").last_day == 363
