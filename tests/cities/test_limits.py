"""A city runs at each limit, and is refused just past it."""

import pytest

import respvirus as rv
from respvirus.city.definition import MOST_SETTINGS
from respvirus.city.tables import MOST_DISTRICTS
from respvirus.config.definitions import MAX_TOML_MB


def first_week(**city):
    city = {"size": 20_000, "previous_season": "none", **city}
    arrival = {"virus": "RV", "date": "2022-08-01", "people": 2000}
    return rv.run(city=city, viruses=["RV"], introductions=[arrival], days=7, threads=1)


def test_districts():
    def households(count):
        names = list(map(str, range(count)))
        return {"district": names, "size": [3] * count, "children": [1] * count, "households": [1] * count}

    table = first_week(households=households(MOST_DISTRICTS)).weekly(by="district")
    assert len(table) == MOST_DISTRICTS and table["infections"].sum() > 1500
    with pytest.raises(rv.InputError, match="more than 10,000 districts"):
        first_week(households=households(MOST_DISTRICTS + 1))


def test_settings():
    moscow = rv.City.load()
    club = moscow.settings["work"].replace(attendance={"80+": 0.01})

    def settings(count):
        return {f"club{n}": club for n in range(count - len(moscow.settings))}

    table = first_week(settings=settings(MOST_SETTINGS)).by_setting()
    assert table["setting"].nunique() == MOST_SETTINGS + 3  # with home, the community and unknown
    with pytest.raises(rv.InputError, match="settings: there are more than 100"):
        first_week(settings=settings(MOST_SETTINGS + 1))


def test_age_groups():
    years = list(map(str, range(120)))
    assert first_week(age_groups=years, parameter_age_groups=years).weekly()["age_group"].nunique() == 120
    with pytest.raises(rv.InputError, match="ages below 120"):
        first_week(age_groups=[*years, "120+"])


def test_a_toml_file(tmp_path):
    file, text = tmp_path / "city.toml", 'name = "Town"\n#'
    file.write_bytes(text.ljust(MAX_TOML_MB * 10**6).encode())
    assert rv.City.load(file).name == "Town"
    file.write_bytes(text.ljust(MAX_TOML_MB * 10**6 + 1).encode())
    with pytest.raises(rv.InputError, match="over the limit of 10 MB"):
        rv.City.load(file)
