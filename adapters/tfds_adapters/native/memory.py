"""Unchecked, unaligned, little-endian access to contiguous arrays from kernels. Offsets count bytes."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Function = TypeVar("Function", bound=Callable[..., Any])
Definition = tuple[Any, Callable[..., Any]]


def kernel(function: Function) -> Function:
    """Compiles on first use, keeps the machine code on disk, and runs without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(
        RuntimeError
    ):  # no folder can be written to, neither beside the code nor in ~/.cache
        compiled.enable_caching()
    return cast("Function", compiled)


def intrinsic(definition: Callable[..., Definition]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", extending.intrinsic(definition))


def address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: Any, size: Any
) -> Any:
    """Emits a pointer to `pointee` that lies `offset` bytes into an array. `size` bytes are used from there."""
    members = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:  # under NUMBA_BOUNDSCHECK, which the tests on mutated input set
        limit = builder.add(builder.mul(members.nitems, members.itemsize), cgutils.intp_t(1))
        for position in (offset, size, builder.add(offset, size)):
            with builder.if_then(builder.icmp_unsigned(">=", position, limit)):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    start = builder.bitcast(members.data, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())


@intrinsic
def copy(_: Any, target: Any, target_at: Any, source: Any, source_at: Any, size: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        into = address(context, builder, target, args[0], args[1], cgutils.int8_t, args[4])
        origin = address(context, builder, source, args[2], args[3], cgutils.int8_t, args[4])
        cgutils.raw_memcpy(builder, into, origin, args[4], 1)

    return types.none(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Definition:
    """Asks the processor for a cache line that will soon be read."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointer = address(
            context, builder, array, args[0], args[1], cgutils.int8_t, cgutils.intp_t(0)
        )
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], signature)
        builder.call(
            function, [pointer, *map(cgutils.int32_t, (0, 2, 1))]
        )  # to read, into L2, as data

    return types.none(array, types.int64), emit


def _accessors(number: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    size = cgutils.intp_t(number.bitwidth // 8)

    @intrinsic
    def load(_: Any, array: Any, at: Any) -> Definition:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            word = context.get_value_type(number)
            return builder.load(
                address(context, builder, array, args[0], args[1], word, size), align=1
            )

        return number(array, types.int64), emit

    @intrinsic
    def store(_: Any, array: Any, at: Any, value: Any) -> Definition:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
            word = context.get_value_type(number)
            builder.store(
                args[2], address(context, builder, array, args[0], args[1], word, size), align=1
            )

        return types.none(array, types.int64, number), emit

    return load, store


load32, store32 = _accessors(types.uint32)
load64, store64 = _accessors(types.int64)
load_float, load_double = _accessors(types.float32)[0], _accessors(types.float64)[0]
