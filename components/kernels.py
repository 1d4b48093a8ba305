"""How the few loops that NumPy cannot express are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

_CACHE_LINE = 64


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; infinities and NaN keep their meaning."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
    return cast(Function, compile_(function))


def _prefetch_row(_context: Any, table: Any, row: Any) -> Any:
    """Starts reading `table[row]` into the cache. A large table's rows take longer to come than to use."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, byte, word = context.make_array(table)(context, builder, arguments[0]), ir.IntType(8), ir.IntType(32)
        size = builder.extract_value(array.strides, 0)
        offset = builder.mul(context.cast(builder, arguments[1], row, numba.intp), size)
        start = builder.gep(builder.bitcast(array.data, byte.as_pointer()), [offset])
        kind = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(_CACHE_LINE)) as (line, _):
            builder.call(prefetch, [builder.gep(start, [line]), word(0), word(3), word(1)])

    return numba.void(table, row), generate


prefetch_row = cast(Callable[[Any, int], None], intrinsic(_prefetch_row))
"""Only for use in a kernel."""


def widened(number: Any) -> Any:
    """In a kernel: a float as it is, or the value of a finite float16, which numba knows only as its 16 bits."""
    raise NotImplementedError


@overload(widened)
def _widened(number: Any) -> Any:
    def from_bits(number: Any) -> Any:
        return np.uint32((number & 0x8000) << 16 | (number & 0x7FFF) << 13).view(np.float32) * np.float32(2.0**112)

    def as_it_is(number: Any) -> Any:
        return number

    return from_bits if number == numba.uint16 else as_it_is
