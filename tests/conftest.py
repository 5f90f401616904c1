import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data, which the project does not ship."""
    folder = Path(os.environ.get("RESPVIRUS_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("RESPVIRUS_REQUIRE_SHARED") else pytest.skip)(
            f"needs the reference data: {folder} is absent; set RESPVIRUS_SHARED"
        )
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests leave the user's cache of populations alone."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESPVIRUS_CACHE", str(folder))
        yield
    shutil.rmtree(folder, ignore_errors=True)
