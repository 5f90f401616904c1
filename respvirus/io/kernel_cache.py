"""Checksums for numba's cache of compiled functions, which would otherwise run a damaged file as it is."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from numba.core.caching import IndexDataCacheFile


def with_checksums(function: Any) -> Any:
    """Have a function from `njit(cache=True)` compiled again when its cached files are damaged."""
    # numba has no hook for this. With NUMBA_DISABLE_JIT there is no cache at all.
    if files := getattr(getattr(function, "_cache", None), "_cache_file", None):
        files.__class__ = _CheckedFiles
    return function


class _CheckedFiles(IndexDataCacheFile):
    """Each file ends in a checksum. It follows the last pickle, where numba does not look."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[BytesIO]:
        yield (buffer := BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(buffer.getvalue() + _checksum(buffer.getvalue()))

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data, 1).to_bytes(4)  # from 1, or else four zeros would pass


def _is_whole(path: str) -> bool:
    try:
        data = Path(path).read_bytes()
    except OSError:
        return False
    return data[-4:] == _checksum(data[:-4])
