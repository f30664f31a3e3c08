"""64-bit HighwayHash under Riegeli's key, as LLVM vector code that any processor can run."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import (
    Definition,
    address,
    copy,
    intrinsic,
    kernel,
    load32,
    store32,
)

_KEY = np.frombuffer(b"Riegeli/records\n" * 2, "<u8")
_MUL0 = np.array(
    [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3], np.uint64
)
_MUL1 = np.array(
    [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377], np.uint64
)
# Four words each of v0, v1, mul0 and mul1, then room for the last, partial packet.
_START = np.concatenate(
    [_MUL0 ^ _KEY, _MUL1 ^ (_KEY >> 32 | _KEY << 32), _MUL0, _MUL1, np.zeros(4, np.uint64)]
)
_PACKET_AT = 128
_LANES = ir.VectorType(ir.IntType(64), 4)
_ZIPPER = [
    half + byte
    for half in (0, 16)
    for byte in (3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7)
]


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    parts = builder.bitcast(lanes, ir.VectorType(ir.IntType(256 // len(order)), len(order)))
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.bitcast(builder.shuffle_vector(parts, parts, mask), _LANES)


def _round(builder: Any, state: list[Any], packet: Any) -> None:
    def product(low: Any, high: Any) -> Any:
        low = builder.and_(low, ir.Constant(_LANES, [0xFFFFFFFF] * 4))
        return builder.mul(low, builder.lshr(high, ir.Constant(_LANES, [32] * 4)))

    v0, v1, mul0, mul1 = (builder.load(slot) for slot in state)
    v1 = builder.add(v1, builder.add(mul0, packet))
    mul0 = builder.xor(mul0, product(v1, v0))
    v0 = builder.add(v0, mul1)
    mul1 = builder.xor(mul1, product(v0, v1))
    v0 = builder.add(v0, _shuffled(builder, v1, _ZIPPER))
    v1 = builder.add(v1, _shuffled(builder, v0, _ZIPPER))
    for slot, value in zip(state, (v0, v1, mul0, mul1), strict=True):
        builder.store(value, slot)


@intrinsic
def _absorb(_: Any, state: Any, data: Any, at: Any, packets: Any, final_rounds: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        packet = cgutils.intp_t(32)
        homes = [
            address(context, builder, state, args[0], cgutils.intp_t(32 * i), _LANES, packet)
            for i in range(4)
        ]
        registers = [
            cgutils.alloca_once_value(builder, builder.load(home, align=8)) for home in homes
        ]
        first = address(
            context, builder, data, args[1], args[2], _LANES, builder.mul(args[3], packet)
        )
        with cgutils.for_range(builder, args[3]) as loop:
            _round(builder, registers, builder.load(builder.gep(first, [loop.index]), align=1))
        with cgutils.for_range(builder, args[4]):
            _round(
                builder,
                registers,
                _shuffled(builder, builder.load(registers[0]), [5, 4, 7, 6, 1, 0, 3, 2]),
            )
        for register, home in zip(registers, homes, strict=True):
            builder.store(builder.load(register), home, align=8)

    return types.none(state, data, types.int64, types.int64, types.int64), emit


@kernel
def new_state() -> Array:
    """Scratch space for `highway_hash`, made once per kernel call."""
    return np.empty(8 * len(_START), np.uint8)


@kernel
def highway_hash(state: Array, data: Array, at: int, size: int) -> Any:
    """The hash of `data[at : at + size]`, as int64."""
    copy(state, 0, _START, 0, len(state))
    rest = size & 31
    _absorb(state, data, at, size >> 5, 0)
    words = state.view(np.int64)
    if rest:
        for lane in range(4):
            words[lane] += (rest << 32) + rest
        for half in range(32, 64, 4):
            value = np.int64(load32(state, half))
            store32(state, half, value << rest | value >> 32 - rest)
        stop, odd = at + size, rest & 3
        copy(state, _PACKET_AT, data, stop - rest, rest - odd)
        if rest & 16:
            copy(state, _PACKET_AT + 28, data, stop - 4, 4)
        elif odd:
            state[_PACKET_AT + 16] = data[stop - odd]
            state[_PACKET_AT + 17] = data[stop - odd + (odd >> 1)]
            state[_PACKET_AT + 18] = data[stop - 1]
    _absorb(state, state, _PACKET_AT, min(rest, 1), 4)
    return words[0] + words[4] + words[8] + words[12]
