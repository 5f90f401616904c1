"""Files as people write them, and one clear message for each fault."""

import datetime as dt

import pytest

import respvirus as rv
from respvirus.city.calendar import includes
from respvirus.cli import main

IN_CITY, IN_PARAMETERS = 'city = "c.toml"', 'parameters = "p.toml"'
SEASON = "week,age_group,virus,cases\n" + "".join(
    f"{week},{group},RV,10\n" for week in range(1, 53) for group in ("0-2", "3-6", "7-14", "15+")
)
NEW = "[virus.N]\nincubation = 2\nillness = 3\nload = 1\nsymptomatic = 0.5\nimmunity_days = 50\n"
ARRIVAL = '[[introductions]]\nvirus = "RV"\n'


def scenario(text):
    return {"s.toml": text}


def parameters(text):
    return {"s.toml": IN_PARAMETERS, "p.toml": text}


def city(text, table=None):
    return {"s.toml": IN_CITY, "c.toml": text, "t.csv": table or ""}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "s.toml|No such file"),
        (scenario("agnets = 5"), "s.toml|agnets|'agents'"),
        (scenario("days = ten\nseed = 1"), "s.toml|not valid TOML|line 1"),
        (scenario("days = 0"), "s.toml|days|greater than or equal to 1"),
        (scenario("days = true"), "s.toml|days|integer"),
        (scenario("days = 100_000"), "s.toml|days|29220"),
        (scenario("agents = 20_000_000"), "s.toml|agents|`size`"),
        (scenario('engine = "quick"'), "s.toml|engine|'fast' or 'mesa'"),
        (scenario('city = "nowhere.toml"'), "s.toml|city|nowhere.toml|Check the path"),
        (scenario('viruses = ["Flu A"]'), "s.toml|viruses|'FluA'"),
        (scenario("viruses = []"), "s.toml|0 viruses"),
        (scenario("virus.all = { incubation = 2, illness = 5, load = 1 }"), "s.toml|all viruses together"),
        (scenario("virus.Total = { incubation = 2, illness = 5, load = 1 }"), "s.toml|all viruses together"),
        (scenario('viruses = ["seasonal", "RV"]'), "s.toml|two viruses are named RV"),
        (scenario('viruses = ["absent_module:X"]'), "s.toml|viruses|absent_module"),
        (scenario("[virus.RV]\nlaod = 2"), "s.toml|virus.RV|'load'"),
        (scenario("[virus.N]\nincubation = 2"), "s.toml|N|illness|missing"),
        (scenario(NEW.replace("0.5", "50")), "s.toml|N|symptomatic|0 to 1"),
        (scenario(NEW.replace("load = 1", 'load = { "0-17" = 1 }')), "s.toml|N|load|age 18"),
        (scenario(NEW.replace("= 2", "= [2, 1]")), "s.toml|N|incubation|ambiguous"),
        (scenario(NEW.replace("= 3", "= 5000")), "s.toml|N|illness|1,000"),
        (scenario(NEW.replace("= 3", '= "3"')), "s.toml|N|illness|not a period"),
        (scenario(NEW + "protects_against = { Flu = 0.5 }"), "s.toml|N|protects_against|'Flu"),
        (scenario(ARRIVAL + "date = 2030-01-01\npeople = 5"), "s.toml|introductions|outside the run"),
        (
            scenario("agents = 10_000\n" + ARRIVAL + "date = 2023-01-01\npeople = 5"),
            "s.toml|less than one agent",
        ),
        (scenario(NEW + "protects_against = 0.5"), "s.toml|N|protects_against|{ FluA = 0.5 }"),
        (scenario(NEW.replace("= 3", f"= {10**400}")), "s.toml|N|illness|too large"),
        (scenario('city = "~$c.toml"'), "s.toml|~$c.toml|Check the path"),
        (scenario("days = " + "[" * 5000), "s.toml|not valid TOML"),
        (city("size = 10_000_000_001"), "c.toml|size|10000000000"),
        (city("families.carer_takes_leave_under = 200"), "c.toml|carer_takes_leave_under|120"),
        (city('holidays = "Sunday"'), "c.toml|holidays|should be a list"),
        (city("age_sex = { age = ['0+'], male = [], female = [1] }"), "c.toml|age_sex|equally long"),
        (
            city("temperature = { date = [2022-08-01, 2022-08-01], temperature = [1, 2] }"),
            "c.toml|temperature|2022-08-01 is given twice",
        ),
        (parameters(""), "p.toml|empty"),
        (parameters("duraton = 0.2"), "p.toml|duraton|'duration'"),
        (parameters("duration = -1"), "p.toml|duration|greater than or equal to 0"),
        (parameters("duration = nan"), "p.toml|duration|finite"),
        (parameters("[susceptibility]\nFluC = 2"), "p.toml|susceptibility|FluC|Did you mean"),
        (parameters("[susceptibility]\nFluA = 2\nflua = 3"), "p.toml|susceptibility|twice"),
        (parameters('base = "abm-ari"\n[immunity_days]\nRV = 500'), "p.toml|immunity_days.RV|30 to 365"),
        (parameters('[importation]\n"0-2" = 2'), "p.toml|importation.0-2|less than or equal to 1"),
        (parameters('[importation]\n"0-4" = 0.1'), "p.toml|importation|0-4|0-2"),
        (parameters('base = "abm-ari"\n[reporting]\n"0-2" = 0.001'), "previous_season|age 0-2|`reporting`"),
        (city("sise = 10"), "c.toml|sise|'size'"),
        (city("size = 2_000_000_000"), "c.toml|size|memory|--agents"),
        (city('base = "c.toml"'), "c.toml|its own base"),
        (city("start = 20220801"), "c.toml|start|2022-08-01"),
        (city('age_groups = ["0-4", "6+"]'), "c.toml|age_groups|age 5"),
        (city('holidays = ["01/02"]'), "c.toml|holidays|7 Jan"),
        (city("[settings.school]\nlink = 3"), "c.toml|settings.school|'links'"),
        (city("[settings.schol]\nlinks = 3"), "c.toml|settings|schol|'school'"),
        (city('[settings.work]\nattendance = { "10+" = 1 }'), "c.toml|settings|age 10"),
        (city('age_sex = "absent.csv"'), "c.toml|age_sex|absent.csv"),
        (city('age_sex = "t.csv"', "age,male,female\n0-9,1,1\n20+,1,1"), "c.toml|age_sex|t.csv|age 10"),
        (city('age_sex = "t.csv"', "age,male,female\n0-9,1,-1"), "c.toml|age_sex|t.csv|row 2"),
        (city('households = "t.csv"', "size,children,households\n2,2,5"), "c.toml|households|t.csv|no adult"),
        (city('temperature = "t.csv"', "date,temperature\n2022-08-01,5"), "c.toml|temperature|2022-08-02"),
        (city('temperature = "t.csv"', "date,temperature\n2022-08-01,290"), "c.toml|t.csv|row 2"),
        (city('previous_season = "t.csv"', SEASON.replace("7,3-6,RV,10\n", "", 1)), "c.toml|week 7, age 3-6"),
        (city('previous_season = "t.csv"', SEASON.replace("RV", "RW")), "c.toml|previous_season|RW"),
        (city('size = 100\nprevious_season = "t.csv"', SEASON), "c.toml|previous_season|more infections"),
    ],
)
def test_one_clear_message(tmp_path, monkeypatch, capsys, files, words):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("respvirus.population.build")  # it must come before any long work
    assert main(["run", "s.toml"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert [word for word in words.split("|") if word not in message] == [], message
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(files)


def test_a_city_too_large_for_this_machine(tmp_path, monkeypatch, capsys):
    (tmp_path / "s.toml").write_text("[city]\nsize = 50_000_000")
    monkeypatch.setattr("respvirus.compute.machine.free_memory", lambda: 2e9)
    assert main(["run", str(tmp_path / "s.toml"), "--out", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in ("s.toml", "size", "2.0 GB is free", "--agents"))


def test_untidy_files_mean_the_same(tmp_path):
    tidy = {
        "s.toml": f'name = "s"\n{IN_CITY}\n{IN_PARAMETERS}\nengine = "fast"',
        "p.toml": '[susceptibility]\nFluA = 3.0\n[importation]\n"0-2" = 0.001',
        "c.toml": 'age_sex = "a.csv"\nprevious_season = "b.csv"\n'
        "start = 2022-09-01\n[settings.work]\nlinks = 3",
        "a.csv": "age,male,female\n0,10.5,10\n1-17,9,9\n18+,40,45\n",
        "b.csv": SEASON,
    }
    untidy = {
        "s.toml": f'\ufeffName = "s"\r\n{IN_CITY.replace("city", "City")}\r\n'
        f'{IN_PARAMETERS}\r\nEngine = "FAST"',
        "p.toml": '[Susceptibility]\nflua = 3\n[importation]\n"0 – 2" = 1e-3',
        "c.toml": 'Age_Sex = "a.csv"\nprevious_season = "b.csv"\n'
        'start = "2022-09-01"\n[Settings.Work]\nLinks = 3',
        "a.csv": "Census\n\n Age ;Male;Female;Remarks\n0,0;10,5;10;\n1–17;9;9;\n\n18 +;40;45;estimated\n",
        "b.csv": SEASON.replace(",", "\t").replace("age_group", "Age group"),
    }
    described = []
    for name, files in ("tidy", tidy), ("untidy", untidy):
        (tmp_path / name).mkdir()
        for file, text in files.items():
            (tmp_path / name / file).write_bytes(text.encode())
        described.append(rv.Scenario.load(tmp_path / name / "s.toml").describe())
    assert described[0] == described[1]
    assert described[0]["city"]["age_sex"]["male"] == (10.5, 9, 40)


def test_paths_start_from_the_file_that_names_them(tmp_path, monkeypatch):
    (tmp_path / "cities").mkdir()
    (tmp_path / "cities/base.toml").write_text('households = "h.csv"')
    (tmp_path / "cities/h.csv").write_text("size,children,households\n2,0,50")
    (tmp_path / "s.toml").write_text('[city]\nbase = "cities/base.toml"\nname = "Town"')
    (tmp_path / "cities/p.toml").write_text("duration = 0.5")
    monkeypatch.chdir(tmp_path / "cities")
    loaded = rv.Scenario.load(tmp_path / "s.toml", parameters="p.toml")
    assert (loaded.city.name, loaded.city.people, loaded.parameters.duration) == ("Town", 100, 0.5)


def test_a_resized_city_keeps_last_seasons_rates(shared):
    scenario = rv.Scenario.load(shared / "reference/a.toml")
    town = scenario.replace(city=scenario.city.replace(size=2000))
    assert town.last_season == pytest.approx(scenario.last_season)
    # The file's 989.37 cases of RV in week 1 at ages 0-2, among 283,177 such children.
    assert town.last_season[2, 0, 0] == pytest.approx(
        989.37 / 283_177 / 0.19 / (1 - 0.594 * 0.331 * 0.55), rel=1e-4
    )


def test_a_years_weather_repeats(shared):
    weather = rv.City.load(shared / "reference/city.toml").temperature
    assert weather.on(dt.date(2025, 8, 2)) == weather.on(dt.date(2022, 8, 2)) == 19.0
    assert weather.on(dt.date(2024, 2, 29)) == weather.on(dt.date(2023, 2, 28))


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("28 Dec - 9 Jan", 13),
        ("December 28 to January 9", 13),
        ("5-11 November", 7),
        ("Jun-Aug", 92),
        ("JUNE – AUGUST", 92),
        ("Sundays", 53),
        ("Sat - Sun", 105),
        ("2023-02-06 - 2023-02-10", 5),
        ("2024-02-06", 0),
    ],
)
def test_days_as_people_write_them(text, days):
    assert sum(includes((text,), dt.date(2023, 1, 1) + dt.timedelta(day)) for day in range(365)) == days
