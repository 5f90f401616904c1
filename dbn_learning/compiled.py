"""The decorator of compiled loops.

A kernel calls only kernels of its own file, because numba's cache misses an edit to a helper elsewhere.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

from respvirus.io.kernel_cache import with_checksums


def kernel(function: Callable[..., Any]) -> Any:
    """`function`, compiled on first use and kept on disk."""
    return with_checksums(njit(function, cache=True, nogil=True, error_model="numpy"))
