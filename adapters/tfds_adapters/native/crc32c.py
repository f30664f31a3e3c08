"""CRC-32C for kernels: the processor's instruction where there is one, else a table."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tfds_adapters.layout import Array
from tfds_adapters.native.memory import Definition, intrinsic, kernel, load64


def _table() -> Array:
    table = np.arange(256, dtype=np.int64)
    for _ in range(8):
        table = table >> 1 ^ 0x82F63B78 * (table & 1)
    return table


_TABLE = _table()


def _has_instruction(context: Any) -> bool:
    _triple, _cpu, features = context.codegen().magic_tuple()
    return "+sse4.2" in features.split(",")


@intrinsic
def _in_hardware(_: Any) -> Definition:
    return types.boolean(), lambda context, *_: context.get_constant(types.boolean, _has_instruction(context))


@intrinsic
def _eight_bytes(_: Any, crc: Any, word: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if not _has_instruction(context):
            return args[0]  # unreachable: callers ask _in_hardware first
        signature = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 2)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse42.crc32.64.64"), args
        )

    return types.int64(types.int64, types.int64), emit


@kernel
def crc32c(data: Array, at: int, size: int) -> int:
    crc = 0xFFFFFFFF
    stop = at + size
    if _in_hardware():
        while at + 8 <= stop:
            crc = _eight_bytes(crc, load64(data, at))
            at += 8
    for index in range(at, stop):
        crc = _TABLE[(crc ^ data[index]) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF
