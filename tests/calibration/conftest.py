import socket

import pytest

import respvirus as rv


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path_factory):
    """No test reaches the authors' address, or the user's cache."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RESPVIRUS_MOSCOW_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RESPVIRUS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


TOWN = """
viruses = ["RV", "PIV"]
days = 42
city = { size = 20000, start = 2022-10-03 }

[parameters]
duration = 0.3
susceptibility = { RV = 3.5, PIV = 4.0 }
temperature = { RV = -0.2, PIV = -0.2 }
immunity_days = { RV = 100.0, PIV = 100.0 }
importation = { "0-2" = 0.001, "3-6" = 0.0007, "7-14" = 0.0004, "15+" = 0.000008 }
reporting = { "0-2" = 1.0, "3-6" = 1.0, "7-14" = 1.0, "15+" = 1.0 }
"""


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """A scenario file whose runs take a moment, with cases.csv, which it produced, beside it."""
    path = tmp_path_factory.mktemp("town") / "town.toml"
    path.write_text(TOWN)
    weekly = rv.run(path, seed=77).weekly()
    weekly[["week", "age_group", "virus", "cases"]].to_csv(path.with_name("cases.csv"), index=False)
    return path


@pytest.fixture(scope="session")
def cases(town):
    return town.with_name("cases.csv")
