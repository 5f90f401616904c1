"""Whatever is done to a valid file, it runs or gets one message."""

import copy
import datetime as dt
import math
import tomllib
from contextlib import suppress

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import respvirus as rv

SCENARIO = """
name = "trial"
city = "city.toml"
parameters = "parameters.toml"
viruses = ["FluA", "RSV"]
days = 21
agents = 300
seed = 1
replicates = 1
engine = "fast"
classes = []
introductions = [{ virus = "New", date = 2023-01-02, people = 20, per_day = 0.5, until = 2023-01-09 }]
outcomes = { per = "symptomatic", admission.FluA = { "0-64" = 0.01, "65+" = 0.1 }, death.RSV = 0.001 }

[virus.New]
base = "FluA"
incubation = { mean = 3, variance = 1 }
illness = { "0-15" = { type = "gamma", shape = 4, scale = 2, low = 3, high = 20 }, "16+" = 6 }
symptomatic = 0.5
transmissibility = 1.5
protects_against = { FluA = 0.5 }

[[interventions]]
type = "school_closure"
threshold = 0.2

[[interventions]]
type = "reduced_transmission"
setting = "work"
reduction = 0.3
start = 2023-01-02
end = 2023-01-20

[[interventions]]
type = "vaccination"
start = 2023-01-02
end = 2023-01-15
coverage = { "2-17" = 0.4, "65+" = 0.6 }
delay = 14
half_life = 180
efficacy.FluA = { infection = 0.4 }
"""
CITY = """
base = "moscow"
name = "Town"
size = 400
population_seed = 1
start = 2023-01-02
holidays = ["Sunday", "24 Dec - 1 Jan"]
summer = ["Jun - Aug"]
summer_importation = 2
age_groups = ["0-17", "18+"]
parameter_age_groups = ["0-14", "15+"]
previous_season = "observed"
temperature = { monthly = [1, 2, 5, 10, 14, 18, 20, 19, 15, 10, 5, 2] }
temperature_scale = { zero = -5, span = 25 }
hours_at_home = { type = "normal", mean = 12, sd = 4, high = 24 }
households = { district = ["A", "B", "B"], size = [1, 2, 4], children = [0, 0, 2], households = [5, 5, 3] }
age_sex = { age = ["0-17", "18-64", "65+"], male = [9, 31, 9], female = [9, 31, 11] }
isolation = { "0-17" = [0.3, 0.5], "18+" = [0.1] }
immunoglobulin = { offset = 200, scale = 3000 }

[families]
adult_age = 18
mother_older_by = 28
mother_sd = 5
man_older_by = 2
partner_sd = 3
carer_stays_home_under = 4
carer_takes_leave_under = 12

[observed]
source = "a guess"
people = 100000
cases = { "0-14" = [9, 9, 9, 5, 5, 1, 1, 1, 5, 5, 9, 9], "15+" = [9, 9, 9, 5, 5, 1, 1, 1, 5, 5, 9, 9] }
percentages = { FluA = [9, 9, 9, 5, 5, 1, 1, 1, 5, 5, 9, 9] }

[settings.club]
attendance = { "80+" = { men = 0.2, women = 0.3 } }
group_size = { type = "lognormal", mu = 2, sigma = 1, low = 2, high = 30 }
links = 3
hours = { type = "gamma", shape = 3, scale = 2 }
hours_at_home = { type = "normal", mean = 1, sd = 0.5, high = 24 }
closed = ["Tuesday"]
open = ["3 Jan"]
keeps_holidays = false
skipping = 0.1

[settings.school.institutions]
enrolment = 100
first_grade_age = 7
largest_groups = [20, 24]
near_home = true
teachers = { youngest = 20, source = "work" }
lectures = { groups = 2, chance = 0.25, hours = { type = "gamma", shape = 1.2, scale = 1 } }
"""
PARAMETERS = """
base = "abm-ari"
duration = 0.2
susceptibility = { FluA = 3.0 }
temperature = { RSV = -0.5 }
immunity_days = { FluA = 200 }
importation = { "0-14" = 0.001, "15+" = 0.0001 }
reporting = { "15+" = 1.5 }
"""
FILES = {
    name: tomllib.loads(text)
    for name, text in {"scenario": SCENARIO, "city": CITY, "parameters": PARAMETERS}.items()
}
VALUES = [
    *(0, 1, -1, 2, 119, 200, 70_000, 2**63 - 1, 10**400, 0.5, 1e-300, 1e300, -1e300, math.inf, math.nan),
    *(True, "", "x", "0+", "FluA", "a\0b", "~x/y.toml", "a:b", "city.toml"),
    *(dt.date(1, 1, 1), dt.date(9999, 12, 31), dt.datetime(2023, 1, 2, 12), dt.time(12)),
    *([], [0], [[]], ["x"], [{}], {}, {"x": 1}, {"type": 1}, {"0+": 0}, {"file": 1}),
]
# Each takes the table or list that holds an entry, and the entry's key.
CHANGES = {
    "remove": lambda holder, key: holder.pop(key),
    "put in a list": lambda holder, key: holder.__setitem__(key, [holder[key]]),
    "put in a table": lambda holder, key: holder.__setitem__(key, {"0+": holder[key]}),
    "quote": lambda holder, key: holder.__setitem__(key, str(holder[key])),
    "repeat": lambda holder, key: (
        holder.update({key.upper(): holder[key]}) if isinstance(holder, dict) else holder.append(holder[key])
    ),
    "rename": lambda holder, key: (
        holder.update({"": holder.pop(key)}) if isinstance(holder, dict) else holder.reverse()
    ),
}


def places(value, above=()):
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value[:3] if type(value) is list else ())
    )
    return [place for key, entry in entries for place in [(*above, key), *places(entry, (*above, key))]]


PLACES = [place for place in places(FILES) if len(place) > 1]


def loaded(folder, place=None, change=None):
    files = copy.deepcopy(FILES)
    if place:
        holder = files
        for key in place[:-1]:
            holder = holder[key]
        if isinstance(change, str) and change in CHANGES:
            CHANGES[change](holder, place[-1])
        else:
            holder[place[-1]] = change
    for name, values in files.items():
        (folder / f"{name}.toml").write_text(tomli_w.dumps(values), encoding="utf-8")
    return rv.Scenario.load(folder / "scenario.toml")


def first_day(scenario):
    model = rv.CityModel(scenario, threads=1)
    model.step()
    return model.history.last("counts")[0].tolist(), model.carrying()


def described_and_loaded(scenario, folder):
    (folder / "described.toml").write_text(
        tomli_w.dumps({key: value for key, value in scenario.describe().items() if value is not None}),
        encoding="utf-8",
    )
    return rv.Scenario.load(folder / "described.toml")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def test_the_unchanged_files_run(folder):
    assert sum(first_day(loaded(folder))[1].values()) >= 10


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(PLACES), st.sampled_from([*VALUES, *CHANGES]))
def test_a_changed_file_runs_or_gets_a_message(folder, place, change):
    with suppress(rv.InputError):
        assert all(map(math.isfinite, first_day(loaded(folder, place, change))[1].values()))


@settings(max_examples=12, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(PLACES), st.sampled_from(["remove", 1, 0.5]))
def test_a_description_loads_as_the_same_scenario(folder, place, change):
    try:
        scenario = loaded(folder, place, change)
    except rv.InputError:
        scenario = loaded(folder)
    again = described_and_loaded(scenario, folder)
    assert again.describe() == scenario.describe()
    assert first_day(again) == first_day(scenario)
