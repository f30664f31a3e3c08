"""Unaligned, little-endian access to contiguous arrays from kernels. Offsets count bytes.

Bounds are checked only under NUMBA_BOUNDSCHECK. In plain Python, with `array` of uint8:

    copy(target, i, source, j, size)    target[i : i + size] = source[j : j + size]
    load32(array, i)                    array[i : i + 4].view(np.uint32)[0]
    store64(array, i, value)            array[i : i + 8].view(np.int64)[0] = value
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tfds_adapters.native.compiling import Definition, intrinsic

# The options of llvm.prefetch.
_FOR_READING = 0
_INTO_LEVEL_2 = 2
_AS_DATA = 1


def address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: Any, size: Any
) -> Any:
    """Emits a pointer to `pointee`, `offset` bytes into an array. `size` bytes are used there."""
    members = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        array_bytes = builder.mul(members.nitems, members.itemsize)
        # Compared as unsigned, a negative number is too large as well.
        for position in (offset, size, builder.add(offset, size)):
            with builder.if_then(builder.icmp_unsigned(">", position, array_bytes)):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    first_byte = builder.bitcast(members.data, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(first_byte, [offset]), pointee.as_pointer())


@intrinsic
def copy(
    _: Any, target_type: Any, _target_offset: Any, source_type: Any, _source_offset: Any, _size: Any
) -> Definition:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target, target_offset, source, source_offset, size = arguments
        byte = cgutils.int8_t
        destination = address(context, builder, target_type, target, target_offset, byte, size)
        origin = address(context, builder, source_type, source, source_offset, byte, size)
        cgutils.raw_memcpy(builder, destination, origin, size, 1)

    return types.none(target_type, types.int64, source_type, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, array_type: Any, _offset: Any) -> Definition:
    """Asks the processor for a cache line that will soon be read."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array, offset = arguments
        no_bytes = cgutils.intp_t(0)
        pointer = address(context, builder, array_type, array, offset, cgutils.int8_t, no_bytes)
        options = [cgutils.int32_t(option) for option in (_FOR_READING, _INTO_LEVEL_2, _AS_DATA)]
        operands = [pointer, *options]
        signature = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], signature)
        builder.call(function, operands)

    return types.none(array_type, types.int64), emit


def _loader(number_type: Any) -> Callable[..., Any]:
    @intrinsic
    def load(_: Any, array_type: Any, _offset: Any) -> Definition:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            array, offset = arguments
            pointer = _number_address(context, builder, array_type, array, offset, number_type)
            return builder.load(pointer, align=1)

        return number_type(array_type, types.int64), emit

    return load


def _storer(number_type: Any) -> Callable[..., Any]:
    @intrinsic
    def store(_: Any, array_type: Any, _offset: Any, _value: Any) -> Definition:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            array, offset, value = arguments
            pointer = _number_address(context, builder, array_type, array, offset, number_type)
            builder.store(value, pointer, align=1)

        return types.none(array_type, types.int64, number_type), emit

    return store


def _number_address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, number_type: Any
) -> Any:
    size = cgutils.intp_t(number_type.bitwidth // 8)
    pointee = context.get_value_type(number_type)
    return address(context, builder, array_type, array, offset, pointee, size)


load32 = _loader(types.uint32)
load64 = _loader(types.int64)
store32 = _storer(types.uint32)
store64 = _storer(types.int64)
