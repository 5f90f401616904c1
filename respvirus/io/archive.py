"""A file of named plain arrays and a JSON header: numpy's .npz, with no pickle in it."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from respvirus.io import InputError


def write_archive(
    path: Path,
    kind: str,
    about: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    compress: bool,
    version: int = 1,
) -> None:
    """The file appears whole or not at all."""
    header = {"format": kind, "format_version": version, "written_by": metadata.version("respvirus"), **about}
    text = json.dumps(header, default=str).encode()
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.unfinished")
    try:
        with unfinished.open("wb") as file:
            (np.savez_compressed if compress else np.savez)(
                file, about=np.frombuffer(text, np.uint8), **arrays
            )
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


# What zipfile and numpy raise, by where the damage lies: RuntimeError is for flags that look like encryption.
_OF_DAMAGE = (BadZipFile, EOFError, KeyError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error)


@contextmanager
def read_archive(
    path: Path, kind: str, newest: int = 1
) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """The header, and the arrays, each of which is read when it is asked for."""
    unreadable = InputError(f"{path} is not a {kind}, or is damaged. Give a file that respvirus wrote.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            about = json.loads(arrays["about"].tobytes())
            if about["format"] != kind:
                raise unreadable
            if about["format_version"] > newest:
                raise InputError(
                    f"{path} was written by respvirus {about['written_by']}. Upgrade to open it."
                )
            yield about, arrays
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except _OF_DAMAGE:
        raise unreadable from None
