import errno

import numpy as np
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.compute import cache
from respvirus.population import population_key


@pytest.fixture
def city(tmp_path, monkeypatch):
    monkeypatch.setenv("RESPVIRUS_CACHE", str(tmp_path))
    monkeypatch.setattr("respvirus.population.CACHED_FROM", 1000)
    return rv.City.load().replace(size=9000)


def test_the_second_use_maps_the_first(city, monkeypatch):
    first = rv.populate(city)
    monkeypatch.delattr("respvirus.population.build")
    second = rv.populate(city)
    assert isinstance(second.contacts.base, np.memmap)
    assert all(
        np.array_equal(a, b) for a, b in zip(first.arrays().values(), second.arrays().values(), strict=True)
    )


@pytest.mark.parametrize(
    ("change", "shapes"),
    [
        ({"population_seed": 1}, True),
        ({"families": {"mother_older_by": 30}}, True),
        ({"immunoglobulin": {"scale": 3000}}, True),
        ({"age_sex": {"age": ["0-49", "50+"], "male": [5, 1], "female": [5, 1]}}, True),
        ({"households": {"size": [2], "children": [0], "households": [1]}}, True),
        ({"settings": {"work": {"links": 4}}}, True),
        ({"settings": {"work": {"group_size": {"mu": 1.0}}}}, True),
        ({"settings": {"school": {"attendance": {"8-14": 1}}}}, True),
        ({"settings": {"college": {"institutions": {"lectures": {"groups": 3}}}}}, True),
        ({"settings": {"school": {"closed": []}}, "name": "Other", "start": "2020-01-01"}, False),
    ],
)
def test_the_key_holds_just_what_shapes_a_population(city, change, shapes):
    changed = city.replace(**change)
    assert (population_key(changed, 2000) != population_key(city, 2000)) == shapes
    ours, theirs = (rv.populate(c).arrays() for c in (city, changed))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours) != shapes


def test_a_damaged_entry_is_built_again(city):
    contacts = rv.populate(city).contacts.copy()
    file = cache.entries()[0].path / "contacts.npy"
    file.write_bytes(file.read_bytes()[:1000])
    assert np.array_equal(rv.populate(city).contacts, contacts)
    assert file.stat().st_size > contacts.nbytes


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_write_leaves_nothing(city, tmp_path, monkeypatch, capsys, fault):
    calls = []

    def fsync(_):
        calls.append(1)
        if len(calls) == 3:
            raise fault

    monkeypatch.setattr("os.fsync", fsync)
    if isinstance(fault, OSError):
        assert len(rv.populate(city)) == 9000
        assert "No space left" in capsys.readouterr().err
    else:
        with pytest.raises(KeyboardInterrupt):
            rv.populate(city)
    assert not list(tmp_path.iterdir())


def test_list_and_clear(city, tmp_path, capsys):
    rv.populate(city)
    (tmp_path / "population-abcdefgh.unfinished").mkdir()
    (tmp_path / "population-of-my-own").mkdir()
    assert main(["cache", "list"]) == 0
    listing = capsys.readouterr().out
    assert "Moscow, 9,000 agents" in listing and "unfinished" in listing
    assert main(["cache", "clear"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["population-of-my-own"]
