import json

import pytest

import respvirus as rv

HOSTILE = "=1</script><img src=//a.invalid onerror=alert(1)>\"'{{7*7}}\\ 流感"


def square(west, south, size=0.1):
    corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
    return [[west + size * x, south + size * y] for x, y in corners]


@pytest.fixture(scope="session")
def hostile():
    """A name that would run as HTML, a template, a chart's expression or a spreadsheet's formula."""
    return HOSTILE


@pytest.fixture(scope="session")
def geojson():
    """Two districts side by side, the second with a hole, and a lake that is no district."""
    areas = {
        "NORTH ": [square(37, 60)],
        HOSTILE: [square(37.1, 60), square(37.12, 60.02, 0.02)],
        "Lake": None,
    }
    features = [
        {
            "properties": {"code": i, "label": name},
            "geometry": rings and {"type": "Polygon", "coordinates": rings},
        }
        for i, (name, rings) in enumerate(areas.items())
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture(scope="session")
def scenario(tmp_path_factory, geojson):
    """A term with a brisk epidemic, in a town with a map and with hostile names."""
    (file := tmp_path_factory.mktemp("map") / "districts.geojson").write_text(geojson)
    households = {
        "district": ["North", HOSTILE],
        "size": [4, 3],
        "children": [2, 1],
        "households": [500, 600],
    }
    return rv.Scenario(
        name=HOSTILE,
        city={
            "name": HOSTILE,
            "households": households,
            "boundaries": file,
            "start": "2022-09-05",
            "previous_season": "none",
        },
        parameters="abm-ari",
        viruses=["FluA"],
        virus={HOSTILE: {"base": "RV"}},
        introductions=[{"virus": name, "date": "2022-09-05", "people": 30} for name in ("FluA", HOSTILE)],
        days=70,
    )


@pytest.fixture(scope="session")
def results(scenario):
    return rv.run(scenario)


@pytest.fixture(scope="session")
def study(scenario):
    vaccine = rv.Vaccination(coverage=0.5, efficacy={"FluA": {"infection": 0.9}})
    variants = (
        {"name": "vaccine", "interventions": [vaccine]},
        {"name": f"{HOSTILE} shut", "interventions": [rv.Closure(setting="school")]},
    )
    return rv.compare(scenario, *variants, replicates=3, workers=1)
