"""CRC-32C for kernels: the processor's instruction where there is one, else a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import Definition, intrinsic, kernel, load64, prefetch


def _table() -> Array:
    table = np.arange(256, dtype=np.int64)
    for _ in range(8):
        table = table >> 1 ^ 0x82F63B78 * (table & 1)
    return table


_TABLE = _table()
_ALL_SET = 0xFFFFFFFF


def _has_instruction(context: Any) -> bool:
    _triple, _cpu, features = context.codegen().magic_tuple()
    return "+sse4.2" in features.split(",")


@intrinsic
def _in_hardware(_: Any) -> Definition:
    return types.boolean(), lambda context, *_: context.get_constant(
        types.boolean, _has_instruction(context)
    )


@intrinsic
def _eight_bytes(_: Any, crc: Any, word: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if not _has_instruction(context):
            return args[0]  # unreachable: callers ask _in_hardware first
        signature = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 2)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse42.crc32.64.64"),
            args,
        )

    return types.int64(types.int64, types.int64), emit


@kernel
def _extended(crc: int, data: Array, at: int, stop: int) -> int:
    if _in_hardware():
        while at + 8 <= stop:
            crc = _eight_bytes(crc, load64(data, at))
            at += 8
    for index in range(at, stop):
        crc = _TABLE[(crc ^ data[index]) & 0xFF] ^ crc >> 8
    return crc


@kernel
def crc32c(data: Array, at: int, size: int) -> int:
    return _extended(_ALL_SET, data, at, at + size) ^ _ALL_SET


@kernel
def crc32c_of_each(data: Array, starts: Array, sizes: Array) -> Array:
    """Four ranges at a time while later ones are fetched, which hides both the instruction's delay and the memory's."""
    crcs, last = np.empty(len(starts), np.int64), len(starts) - 1
    for first in range(0, len(starts), 4):
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        w = x = y = z = _ALL_SET
        shared = min(sizes[a], sizes[b], sizes[c], sizes[d]) & ~7 if _in_hardware() else 0
        at_a, at_b, at_c, at_d = starts[a], starts[b], starts[c], starts[d]
        for at in range(0, shared, 8):
            if not at & 63:
                for ahead in range(first + 8, min(first + 12, len(starts))):
                    prefetch(data, min(starts[np.uint64(ahead)] + at, len(data)))
            w, x = (
                _eight_bytes(w, load64(data, at_a + at)),
                _eight_bytes(x, load64(data, at_b + at)),
            )
            y, z = (
                _eight_bytes(y, load64(data, at_c + at)),
                _eight_bytes(z, load64(data, at_d + at)),
            )
        for index, crc in ((a, w), (b, x), (c, y), (d, z)):
            crcs[index] = (
                _extended(crc, data, starts[index] + shared, starts[index] + sizes[index])
                ^ _ALL_SET
            )
    return crcs
