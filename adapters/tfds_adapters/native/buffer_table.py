"""Many separate arrays, such as the memory maps of a split's shards, as one argument of a kernel.

Numba's typed list would count references, with two atomic operations for every access.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from tfds_adapters.native.arrays import Array, as_bytes
from tfds_adapters.native.compiling import Definition, intrinsic
from tfds_adapters.native.memory import address

_ROW_BYTES = 16
_BYTES = types.Array(types.uint8, 1, "C", readonly=True)


@dataclass(frozen=True)
class BufferTable:
    """A kernel takes `rows`, and `buffer_of` gives it each array with that array's own bounds."""

    rows: Array
    """The address and the size in bytes of each array."""
    arrays: tuple[Array, ...]
    """Held so that the addresses stay valid for as long as the table lives."""

    @classmethod
    def of(cls, arrays: Iterable[Array]) -> "BufferTable":
        buffers = tuple(as_bytes(array) for array in arrays)
        rows = [(buffer.ctypes.data, len(buffer)) for buffer in buffers]
        return cls(np.array(rows, np.int64).reshape(-1, 2), buffers)

    def take(self, indices: Array) -> "BufferTable":
        return BufferTable(self.rows.take(indices, axis=0), self.arrays)


@intrinsic
def buffer_of(_: Any, source_type: Any, _index: Any) -> Definition:
    """The bytes that hold item `index`, where `source` is one of two things.

    The `rows` of a `BufferTable` give that row's array. A flat array holds all items, and gives
    itself. So one kernel serves records in one buffer, and records scattered over many.

    The result counts no reference, so `source` must be an argument of the kernel.
    """
    is_table = source_type.ndim == 2
    if is_table and source_type.dtype != types.int64:
        raise TypeError(f"{source_type} is neither flat nor the rows of a BufferTable")

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, index = arguments
        if is_table:
            row_bytes = cgutils.intp_t(_ROW_BYTES)
            offset = builder.mul(index, row_bytes)
            row = address(context, builder, source_type, source, offset, cgutils.intp_t, row_bytes)
            first_byte = builder.inttoptr(builder.load(row), cgutils.voidptr_t)
            size = builder.load(builder.gep(row, [cgutils.intp_t(1)]))
        else:
            members = context.make_array(source_type)(context, builder, source)
            first_byte = builder.bitcast(members.data, cgutils.voidptr_t)
            size = builder.mul(members.nitems, members.itemsize)
        view = context.make_array(_BYTES)(context, builder)
        one = cgutils.intp_t(1)
        context.populate_array(
            view, data=first_byte, shape=[size], strides=[one], itemsize=one, meminfo=None
        )
        return view._getvalue()

    return _BYTES(source_type, types.int64), emit
