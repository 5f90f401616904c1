"""How kernels are compiled and run on several cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from respvirus.compute.fingerprint import code_digest
from respvirus.io.kernel_cache import with_checksums

# Kernels allocate nothing, so they do without reference counts, which would cost more than their work.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """A compiled function that Python calls. It releases the GIL, so plain threads run it in parallel."""
    # numba's cache watches only the kernel's own file; a new name notices edits to its helpers too.
    function.__qualname__ += "_" + code_digest(function.__module__)
    return with_checksums(numba.njit(function, cache=True, nogil=True, **_OPTIONS))


def helper(function: Callable[..., Any]) -> Any:
    """A compiled function that only kernels call."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(function, **options, **_OPTIONS)


@intrinsic
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the processor's cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        row = context.cast(builder, arguments[1], signature.args[1], numba.intp)
        offset = builder.mul(row, builder.extract_value(view.strides, 0))
        address = builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [offset])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])  # read, into L2, data
        return context.get_dummy_value()

    return numba.void(array, index), generate


prefetch: Any = _prefetch


@helper
def zero() -> Any:
    """To start a counter. From a literal 0, numba would compile each function that takes it twice."""
    return np.int64(0)


@helper
def log(x: float) -> float:
    """The natural logarithm of x ≥ 0, to 11 digits. Unlike the C library's, it lets a loop use SIMD."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11 + z * (2 / 13))))))
    return np.int32(exponent) * 0.6931471805599453 + s * series


class Threads:
    """Runs one function over several parts at once."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)  # its threads start on first use and end with it

    def map[T, R](self, function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
        first, *others = parts
        if self.count == 1 or len(others) >= self.count:
            return list((map if self.count == 1 else self._pool.map)(function, [first, *others]))
        # With a part for each thread, this one works too: waking it again would cost time every day.
        futures = [self._pool.submit(function, part) for part in others]
        return [function(first), *(future.result() for future in futures)]

    def over(self, size: int, function: Callable[[int, int], object]) -> None:
        """Call `function(first, last)` on a share of `range(size)` in each thread."""
        edges = [size * part // self.count for part in range(self.count + 1)]
        self.map(lambda ends: function(*ends), pairwise(edges))

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self.count,)
