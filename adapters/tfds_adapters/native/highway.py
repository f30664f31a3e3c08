"""64-bit HighwayHash under Riegeli's key, as LLVM vector code that any processor can run.

The hash has four registers, which its authors call v0, v1, mul0 and mul1. Each is four lanes of
64 bits. It takes in a packet of 32 bytes per round.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import Definition, intrinsic, kernel
from tfds_adapters.native.memory import address, copy, load32, store32

_PACKET = 32
_FINAL_ROUNDS = 4
_REGISTER = ir.VectorType(ir.IntType(64), 4)

# Where each register lies in the state, and then the room for the last, partial packet.
_V0 = 0
_V1 = 32
_MUL0 = 64
_MUL1 = 96
_LAST_PACKET = 128

# Orders of a register's bytes, and of its 32-bit halves of lanes.
_ZIPPER_OF_TWO_LANES = [3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7]
_ZIPPER = _ZIPPER_OF_TWO_LANES + [16 + byte for byte in _ZIPPER_OF_TWO_LANES]
_FINAL_PERMUTATION = [5, 4, 7, 6, 1, 0, 3, 2]


def _initial_state() -> Array:
    key = np.frombuffer(b"Riegeli/records\n" * 2, "<u8")
    rotated_key = (key >> 32) | (key << 32)
    mul0 = np.array(
        [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3], np.uint64
    )
    mul1 = np.array(
        [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377], np.uint64
    )
    last_packet = np.zeros(4, np.uint64)
    return np.concatenate([mul0 ^ key, mul1 ^ rotated_key, mul0, mul1, last_packet])


_INITIAL_STATE = _initial_state()


@kernel
def new_state() -> Array:
    """Scratch space for `highway_hash`, made once per kernel call."""
    return np.empty(8 * len(_INITIAL_STATE), np.uint8)


@kernel
def highway_hash(state: Array, data: Array, start: int, size: int) -> Any:
    """The hash of `data[start : start + size]`, as int64."""
    copy(state, 0, _INITIAL_STATE, 0, len(state))
    _absorb(state, data, start, size // _PACKET, 0)
    lanes = state.view(np.int64)

    # The bytes after the last whole packet. A kernel of their own would cost a call per hash.
    rest = size % _PACKET
    if rest:
        # Their number is added to each half of v0's lanes, and rotates each half of v1's.
        for lane in range(4):
            lanes[lane] += (rest << 32) + rest
        for offset in range(_V1, _MUL0, 4):
            half = np.int64(load32(state, offset))
            store32(state, offset, (half << rest) | (half >> (32 - rest)))
        # They make one more packet: whole groups of four bytes, then the odd bytes.
        stop = start + size
        odd = rest % 4
        copy(state, _LAST_PACKET, data, stop - rest, rest - odd)
        if rest >= 16:
            copy(state, _LAST_PACKET + 28, data, stop - 4, 4)
        elif odd:
            state[_LAST_PACKET + 16] = data[stop - odd]
            state[_LAST_PACKET + 17] = data[stop - odd + odd // 2]
            state[_LAST_PACKET + 18] = data[stop - 1]

    last_packets = min(rest, 1)
    _absorb(state, state, _LAST_PACKET, last_packets, _FINAL_ROUNDS)
    return lanes[_V0 // 8] + lanes[_V1 // 8] + lanes[_MUL0 // 8] + lanes[_MUL1 // 8]


@intrinsic
def _absorb(
    _: Any, state_type: Any, data_type: Any, _start: Any, _packets: Any, _final_rounds: Any
) -> Definition:
    """A round for each of some packets in `data`, and then some of the rounds that end a hash."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        state, data, start, packets, final_rounds = arguments
        packet_size = cgutils.intp_t(_PACKET)

        # Local copies of the state, which LLVM can keep in the processor's registers.
        stored = []
        registers = []
        for register_offset in (_V0, _V1, _MUL0, _MUL1):
            offset = cgutils.intp_t(register_offset)
            pointer = address(context, builder, state_type, state, offset, _REGISTER, packet_size)
            stored.append(pointer)
            registers.append(cgutils.alloca_once_value(builder, builder.load(pointer, align=8)))

        size = builder.mul(packets, packet_size)
        first_packet = address(context, builder, data_type, data, start, _REGISTER, size)
        with cgutils.for_range(builder, packets) as loop:
            packet = builder.load(builder.gep(first_packet, [loop.index]), align=1)
            _emit_round(builder, registers, packet)
        with cgutils.for_range(builder, final_rounds):
            v0 = builder.load(registers[0])
            _emit_round(builder, registers, _shuffled(builder, v0, _FINAL_PERMUTATION))

        for register, pointer in zip(registers, stored, strict=True):
            builder.store(builder.load(register), pointer, align=8)

    return types.none(state_type, data_type, types.int64, types.int64, types.int64), emit


def _emit_round(builder: Any, registers: list[Any], packet: Any) -> None:
    v0, v1, mul0, mul1 = [builder.load(register) for register in registers]
    v1 = builder.add(v1, builder.add(mul0, packet))
    mul0 = builder.xor(mul0, _low_times_high(builder, v1, v0))
    v0 = builder.add(v0, mul1)
    mul1 = builder.xor(mul1, _low_times_high(builder, v0, v1))
    v0 = builder.add(v0, _shuffled(builder, v1, _ZIPPER))
    v1 = builder.add(v1, _shuffled(builder, v0, _ZIPPER))
    for register, value in zip(registers, (v0, v1, mul0, mul1), strict=True):
        builder.store(value, register)


def _low_times_high(builder: Any, first: Any, second: Any) -> Any:
    """Lane by lane, the low half of `first` times the high half of `second`."""
    low = builder.and_(first, ir.Constant(_REGISTER, [0xFFFFFFFF] * 4))
    high = builder.lshr(second, ir.Constant(_REGISTER, [32] * 4))
    return builder.mul(low, high)


def _shuffled(builder: Any, register: Any, order: list[int]) -> Any:
    """The register cut into `len(order)` equal parts, and put together in that order."""
    part_bits = 8 * _PACKET // len(order)
    parts = builder.bitcast(register, ir.VectorType(ir.IntType(part_bits), len(order)))
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.bitcast(builder.shuffle_vector(parts, parts, indices), _REGISTER)
