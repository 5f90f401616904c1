import errno
import runpy

import numpy as np
import pytest

import respvirus as rv
from respvirus.cli import main
from respvirus.compute import cache
from respvirus.io.kernel_cache import with_checksums
from respvirus.population import population_key


@pytest.fixture
def city(tmp_path, monkeypatch):
    monkeypatch.setenv("RESPVIRUS_CACHE", str(tmp_path))
    monkeypatch.setattr("respvirus.population.CACHED_FROM", 1000)
    return rv.City.load().replace(size=9000)


def test_the_second_use_maps_the_first(city, monkeypatch):
    first = rv.populate(city)
    monkeypatch.delattr("respvirus.population.Threads")  # so it cannot be built again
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


DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "zeroed": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "one bit": lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
    "another type": lambda data: data.replace(b"'<i", b"'>i").replace(b'"contacts"', b"1"),
    "other JSON": lambda data: b"[1]",
}


@pytest.mark.parametrize("name", ["contacts.npy", "about.json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again(city, name, damage, caplog):
    contacts = rv.populate(city).contacts.copy()
    file = cache.entries()[0].path / name
    whole = file.read_bytes()
    file.write_bytes(DAMAGE[damage](whole))
    assert len(cache.entries()) == 1
    assert np.array_equal(rv.populate(city).contacts, contacts)
    assert file.read_bytes() == whole and caplog.text.count("is damaged") == 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["truncated", "empty", "zeroed", "one bit"])
def test_a_damaged_kernel_is_compiled_again(tmp_path, monkeypatch, suffix, damage):
    def from_the_cache():
        double = with_checksums(runpy.run_path(str(source), run_name="__main__")["double"])
        assert double(2) == 4
        return bool(double.stats.cache_hits)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    source = tmp_path / "kernels.py"
    source.write_text("import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n")
    assert not from_the_cache()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [from_the_cache(), from_the_cache()] == [False, True]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_write_leaves_nothing(city, tmp_path, monkeypatch, caplog, fault):
    calls = []

    def fsync(_):
        calls.append(1)
        if len(calls) == 3:
            raise fault

    monkeypatch.setattr("os.fsync", fsync)
    if isinstance(fault, OSError):
        assert len(rv.populate(city)) == 9000
        assert "No space left" in caplog.text
    else:
        with pytest.raises(KeyboardInterrupt):
            rv.populate(city)
    assert not list(tmp_path.iterdir())


def test_list_and_clear(city, tmp_path, capsys):
    rv.populate(city)
    (tmp_path / "population-abcdefgh.unfinished").mkdir()
    (tmp_path / "population-of-my-own").mkdir()
    (tmp_path / f"population-{'0' * 20}").mkdir()
    (tmp_path / f"population-{'0' * 20}/about.json").write_text('{"city": 1}')
    assert main(["cache", "list"]) == 0
    listing = capsys.readouterr().out
    assert "Moscow, 9,000 agents" in listing and "unfinished" in listing and "  damaged" in listing
    assert main(["cache", "clear"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["population-of-my-own"]
