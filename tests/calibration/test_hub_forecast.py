import datetime as dt
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from calibration import forecast_hub
from calibration.forecasting.compartments import compartmental
from calibration.forecasting.features import Panel
from calibration.forecasting.hubs.config import Round
from calibration.forecasting.hubs.validation import faults
from calibration.forecasting.surveillance import reported
from respvirus.cli import main
from respvirus.io import InputError

pytestmark = pytest.mark.usefixtures("small_forecaster")

DATE, LAST = "2023-12-16", "2023-12-09"
WEEKS = pd.date_range("2022-08-06", "2024-07-27", freq="7D")
SATURDAYS = list(WEEKS[60:].strftime("%Y-%m-%d"))
PLACES = ["01", "02", "NA"]
QUANTILES = {
    "output_type_id": {"required": [0.05, 0.25, 0.5, 0.75, 0.95]},
    "is_required": True,
    "value": {"type": "double", "minimum": 0},
}


def task(name, outputs, *, ahead=True, kind="continuous", units="count", **ids):
    values = {"reference_date": SATURDAYS, "target": [name], "horizon": [-1, 0, 1, 2] if ahead else None}
    values |= {"location": PLACES, "target_end_date": SATURDAYS if ahead else None}
    about = {"target_id": name, "target_name": name, "target_units": units, "target_keys": {"target": name}}
    about |= {"target_type": kind, "is_step_ahead": ahead, "time_unit": "week"}
    ids = {key: {"required": None, "optional": own} for key, own in values.items()} | ids
    return {"task_ids": ids, "output_type": outputs, "target_metadata": [about]}


def admissions(**keys):
    return task("wk inc hosp", {"quantile": QUANTILES}, **keys)


def series():
    wave = 10 + 400 * np.exp(-(((np.arange(len(WEEKS)) % 52 - 23) / 6) ** 2))
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"date": WEEKS, "location": place, "value": rng.poisson(size * wave)})
        for size, place in enumerate(PLACES, 1)
    ]
    return pd.concat(tables, ignore_index=True)


@pytest.fixture
def hub(tmp_path):
    """Writes a hub, over any that it wrote before."""

    def write(data=None, tasks=None, name="hosp.csv", formats=("csv",)):
        shutil.rmtree(folder := tmp_path / "hub", ignore_errors=True)
        (folder / "hub-config").mkdir(parents=True)
        round_ = {"round_id_from_variable": True, "round_id": "reference_date"}
        round_ |= {"model_tasks": tasks or [admissions()], "submissions_due": {"start": -6, "end": -3}}
        (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [round_]}))
        (folder / "hub-config/admin.json").write_text(json.dumps({"name": "<b>Hub", "file_format": formats}))
        (file := folder / "target-data" / name).parent.mkdir(parents=True)
        table = series() if data is None else data
        (table.to_parquet if name.endswith("parquet") else table.to_csv)(file, index=False)
        return folder

    return write


def medians(result):
    table = result.hubverse().query("output_type_id == 0.5")
    return table.pivot(index="location", columns="horizon", values="value")


def versions(first_report=1.0):
    """A version on each Wednesday, in which the last week has only that share of its final count."""
    tables = []
    for week in WEEKS[60:76]:
        own = series().query("date <= @week").assign(as_of=week + pd.Timedelta(days=4))
        tables.append(own.assign(value=own["value"] * np.where(own["date"] == week, first_report, 1)))
    return pd.concat(tables, ignore_index=True)


def test_the_command_writes_the_file_that_the_hub_asks_for(hub, tmp_path, capsys):
    command = ["forecast", "--hub", str(hub()), "--reference-date", DATE, "--out", str(tmp_path / "out")]
    assert main([*command, "--model-id", "us-ours"]) == 0
    assert "rise than not in 3 of 3 series" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / f"{DATE}-us-ours.csv", dtype=str, keep_default_na=False)
    assert list(table) == [*admissions()["task_ids"], "output_type", "output_type_id", "value"]
    assert len(table) == 3 * 3 * 5 and list(table["location"].unique()) == PLACES
    weeks = dict(zip(table["horizon"], table["target_end_date"], strict=True))
    assert weeks == {"0": DATE, "1": "2023-12-23", "2": "2023-12-30"}
    table = table.astype({"value": int}).pivot(
        index=["location", "target_end_date"], columns="output_type_id"
    )
    truth = series().astype({"date": str}).set_index(["location", "date"])["value"].loc[table.index]
    assert truth.between(table["value", "0.05"], table["value", "0.95"]).all()
    assert "<b>Hub" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_nothing_dated_after_the_round_reaches_it(hub):
    def forecast(data):
        tasks = [admissions(), task("peak inc hosp", {"quantile": QUANTILES}, ahead=False)]
        return forecast_hub(hub(data, tasks), DATE).hubverse()

    data, dated = series(), versions(0.9)
    known = forecast(data[data["date"] <= LAST])
    assert known.equals(forecast(data.assign(value=data["value"].where(data["date"] <= LAST, 9999))))
    assert not known.equals(forecast(data.assign(value=data["value"].where(data["date"] < LAST, 9999))))
    by_then = dated["as_of"] <= "2023-12-13"  # the Wednesday on which the round closed
    assert forecast(dated[by_then]).equals(forecast(dated.assign(value=dated["value"].where(by_then, 9999))))


def test_first_reports_are_raised_as_earlier_ones_were(hub):
    final, early = forecast_hub(hub(versions()), DATE), forecast_hub(hub(versions(0.8)), DATE)
    assert "revised by +2" in " ".join(early.notes) and not early.warnings
    assert (medians(early) / medians(final)).stack().between(0.88, 1.12).all()
    changes = versions(0.8).drop_duplicates(["date", "location", "value"])
    assert forecast_hub(hub(changes), DATE).hubverse().equals(early.hubverse())


def test_files_as_people_save_them_give_the_same_forecast(hub):
    clean, data = forecast_hub(hub(), DATE).hubverse(), series()
    standard = data.rename(columns={"date": "target_end_date", "value": "observation"})
    untidy = data[::-1].assign(
        location=data["location"].str.lstrip("0"), date=data["date"].dt.strftime("%d.%m.%Y")
    )
    for table, name in (
        (standard.assign(target="wk inc hosp"), "time-series.parquet"),
        (standard, "time-series/target=wk%20inc%20hosp/part-0.parquet"),
        (untidy.rename(columns=str.upper), "hosp.csv"),
    ):
        assert forecast_hub(hub(table, name=name), DATE).hubverse().equals(clean)


def test_a_rate_keeps_its_unit(hub):
    def forecast(per):
        data = series().assign(value=lambda table: table["value"] / per)
        return medians(forecast_hub(hub(data, [admissions(units="per 100,000")]), DATE))

    np.testing.assert_allclose(forecast(7000), forecast(7) / 1000, rtol=0.02)
    np.testing.assert_allclose(7 * forecast(7), medians(forecast_hub(hub(), DATE)), rtol=0.2)


def test_gaps_zeros_and_places_that_stopped(hub):
    data = series().query(
        "not (location == '01' and date == @LAST) and not (location == '02' and date > '2023-10')"
    )
    result = forecast_hub(hub(data.assign(value=data["value"].where(data["location"] != "NA", 0))), DATE)
    found, last = medians(result), data.query("location == '01' and date < @LAST")["value"].iloc[-1]
    assert list(found.index) == ["01", "NA"] and "no forecast, for the location 02." in " ".join(result.notes)
    assert 1.1 * last < found.at["01", 0] < 3 * last and found.loc["NA"].max() <= 2
    required = [admissions(location={"required": PLACES})]
    assert list(medians(forecast_hub(hub(data, required), DATE)).index) == PLACES
    with pytest.raises(InputError, match=r"would refuse.*needs the location 02"):
        forecast_hub(hub(data.query("location != '02'"), required), DATE)
    assert "end on 2023-12-02" in forecast_hub(hub(series().query("date < @LAST")), DATE).warnings[0]


def test_peaks_and_other_output_types(hub, tmp_path):
    samples = {"min_samples_per_task": 20, "max_samples_per_task": 20}
    others = {"mean": {}, "cdf": {"output_type_id": {"required": [0, 1e6]}}}
    others["sample"] = {"output_type_id_params": samples, "is_required": True, "value": {"type": "integer"}}
    tasks = [
        task("wk inc hosp", others),
        task("peak inc hosp", {"quantile": QUANTILES}, ahead=False),
        task(
            "peak week inc hosp",
            {"pmf": {"output_type_id": {"required": SATURDAYS[:35]}}},
            ahead=False,
            kind="date",
        ),
        task("rate change", {"pmf": {"output_type_id": {"required": ["up", "down"]}}}, kind="ordinal"),
    ]
    result = forecast_hub(hub(tasks=tasks, formats=["parquet"]), "2024-03-30", out=tmp_path / "out")
    table = pd.read_parquet(tmp_path / "out" / "2024-03-30-respvirus-trees.parquet").query("location == '02'")
    top = series().query("location == '02' and date > '2023-08'").set_index("date")["value"]
    assert table.query("target == 'peak inc hosp'")["value"].median() == top.max()
    chances = table.query("output_type == 'pmf'").set_index("output_type_id")["value"]
    assert chances[f"{top.idxmax():%Y-%m-%d}"] > 0.9 and chances.iloc[-1] > 0 == chances.iloc[0]
    first = table.query("horizon == 0").groupby("output_type")["value"]
    assert list(first.get_group("cdf")) == [0, 1] and len(first.get_group("sample")) == 20
    assert first.mean()["sample"] == pytest.approx(first.mean()["mean"], rel=0.3)
    assert table["reference_date"].iloc[0] == dt.date(2024, 3, 30)
    assert "'rate change' is left out" in " ".join(result.notes)
    assert set(result.plot().data["Series"]) == {"NA"} and "wk inc hosp" in result._repr_html_()


def test_horizons_follow_the_hubs_own_dates(hub):
    folder = hub(tasks=[admissions(reference_date={"optional": ["2023-12-20"]})])

    def first_week():
        result = forecast_hub(folder, "2023-12-20")
        return tuple(result.hubverse().iloc[0][["horizon", "target_end_date"]]), " ".join(result.notes)

    week, notes = first_week()
    assert week == (1, DATE) and "Horizon 0 is taken" in notes
    (folder / "model-output/a-b").mkdir(parents=True)
    rows = "reference_date,horizon,target_end_date\n2023-11-01,1,2023-11-11\n"
    (folder / "model-output/a-b/2023-11-01-a-b.csv").write_text(rows)
    week, notes = first_week()
    assert week == (-1, DATE) and "Horizon 0 is taken" not in notes


def test_the_checks_find_what_a_hub_would_refuse(hub):
    folder = hub()
    table, round_ = forecast_hub(folder, DATE).hubverse(), Round.load(folder, dt.date.fromisoformat(DATE))
    for fault, wrong in {
        "the columns": table.drop(columns="location"),
        "repeated": pd.concat([table, table[:1]]),
        "no task has": table.replace({"location": {"01": "1"}}),
        "lacks a required": table[1:],
        "does not know": table.replace({"output_type_id": {0.5: 0.4}}),
        "falls": table.assign(value=1 / table["value"]),
        "is not from 0": table.assign(value=table["value"] - 1e4),
    }.items():
        assert fault in " ".join(faults(wrong, round_))


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (None, {"reference_date": "2023-12-15"}, "no round on 2023-12-15.*2023-12-09 or 2023-12-16"),
        (None, {"reference_date": "soon"}, "reference_date"),
        (None, {"hub": "nowhere"}, "no nowhere.hub-config.tasks.json"),
        (None, {"target": "wk inc hosq"}, "Did you mean 'wk inc hosp'"),
        (None, {"model_id": "../x-y"}, "not TEAM-MODEL"),
        (series().query("date < '2023-10'"), {}, "end on 2023-09-30, so update"),
        (series().query("date > @DATE"), {}, "no 'wk inc hosp' from before"),
        (series().drop(columns="location"), {}, "no column 'location'"),
        (series().drop(columns="value"), {}, "one of values"),
        (series().assign(value=-1), {}, "row 2, column 'value'"),
        (series().assign(location="01"), {}, "01 has another value for 2022-08-06"),
        (series().assign(date=pd.date_range("2023-01-01", periods=312)), {}, "Give weekly data"),
    ],
)
def test_bad_input_is_refused(hub, data, keys, message):
    with pytest.raises(InputError, match=message):
        forecast_hub(**{"hub": hub(data), "reference_date": DATE} | keys)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give --hub"),
        ("--hub h", "Add --reference-date"),
        ("--hub h --reference-date 2023-12-16 --seed 0", "--seed has no part in a forecast for a hub"),
        ("--observed moscow --target t", "--target has no part in a forecast for a city"),
    ],
)
def test_no_option_is_ignored(options, message, capsys):
    assert main(["forecast", *options.split()]) == 2 and message in capsys.readouterr().err


def test_intervals_hold_on_simulated_seasons_that_training_never_saw(small_forecaster):
    rng = np.random.default_rng(99)
    systems, inside, errors = compartmental(40, rng), [], []
    for number, counts in enumerate(reported(systems, rng)):
        week, own = 66 + number % 25, slice(number, number + 1)
        seen = np.where(np.arange(week + 4) < week, counts[:, : week + 4], np.nan)
        panel = Panel(seen[None], systems.days[own], systems.syndrome[own], systems.south[own])
        low, median, high = np.quantile(small_forecaster.paths(panel, 4), [0.05, 0.5, 0.95], axis=0)
        truth = counts[:, week : week + 4]
        inside.append((low <= truth + 0.5) & (truth - 0.5 <= high))
        errors.append(
            [np.abs(np.log((own + 3) / (truth + 3))).mean() for own in (median, counts[:, [week - 1]])]
        )
    assert 0.84 < np.mean(inside) < 0.97 and np.divide(*np.mean(errors, axis=0)) < 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "date", "weeks", "places"),
    [
        ("flusight", "2024-01-06", {0: "2024-01-06", 3: "2024-01-27"}, 53),
        ("respicast", "2024-10-23", {1: "2024-10-20", 4: "2024-11-10"}, 30),
    ],
)
def test_the_real_hubs_work_as_published(shared, name, date, weeks, places):
    table = forecast_hub(shared / "hubs" / name, date).hubverse()
    ahead = table.dropna(subset="horizon")
    assert weeks.items() <= set(zip(ahead["horizon"], ahead["target_end_date"], strict=True))
    assert table["location"].nunique() == places and table["target"].nunique() == 2
    quantiles = table.query("output_type == 'quantile'")
    assert set(quantiles.groupby(["target", "location", "horizon"], dropna=False).size()) == {23}
