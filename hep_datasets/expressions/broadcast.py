"""Bringing the operands of one operation to a common shape and a safe type."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged


class LengthsDifferError(Error):
    """Two operands, given by their positions, are lists of different collections."""

    first = second = 0

    @classmethod
    def between(cls, first: int, second: int) -> "LengthsDifferError":
        error = cls("lists of different lengths")
        error.first, error.second = sorted((first, second))
        return error


def collections_differ(first: str, second: str) -> Error:
    return Error(
        f"{first} and {second} are lists of different lengths, so they are not of one collection"
    )


def same_lists(first: Sequence[Array], second: Sequence[Array]) -> bool:
    """Whether two sets of offsets agree as deep as both go."""
    return all(a is b or np.array_equal(a, b) for a, b in zip(first, second, strict=False))


def broadcast(*operands: Jagged) -> list[Jagged]:
    """Repeats each event's or object's value over the deepest operand's lists. Constants stay 0-dimensional."""
    deepest = max(range(len(operands)), key=lambda index: operands[index].depth)
    offsets = operands[deepest].offsets
    results = []
    for index, operand in enumerate(operands):
        if not same_lists(operand.offsets, offsets):
            raise LengthsDifferError.between(index, deepest)
        values, missing = operand.values, operand.missing
        for level in offsets[operand.depth :] if values.ndim else ():
            values = np.repeat(values, np.diff(level))
            missing = None if missing is None else np.repeat(missing, np.diff(level))
        results.append(Jagged(values, offsets, missing, operand.words))
    return results


def result(values: Array, like: Jagged, *missing: Array | None) -> Jagged:
    values = np.asarray(values)
    masks = [mask for mask in missing if mask is not None]
    gaps = np.broadcast_to(functools.reduce(np.logical_or, masks), values.shape) if masks else None
    return Jagged(values, like.offsets, gaps)


def numbers(operand: Jagged) -> Array:
    """As float64, int64 or uint64, so that nothing wraps or rounds at a branch's narrow width."""
    if operand.words is not None:
        raise Error("text can only be compared with == and !=")
    values = operand.values
    if values.dtype == np.uint64:
        return values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)


def common(*operands: Jagged) -> list[Array]:
    """The operands' values in one type. NumPy would make floats of a uint64 and an int64."""
    arrays = [numbers(operand) for operand in operands]
    if {array.dtype.kind for array in arrays} != {"i", "u"}:
        return arrays
    if all(array.dtype.kind == "u" or (not array.ndim and array >= 0) for array in arrays):
        return [array.astype(np.uint64) for array in arrays]
    return [signed(array) for array in arrays]


def signed(values: Array) -> Array:
    if values.dtype != np.uint64:
        return values
    if (values >> np.uint64(63)).any():
        raise Error("a whole number above 2**63 cannot be used in signed arithmetic")
    return values.astype(np.int64)


def on_floats(function: Callable[..., Array]) -> Callable[..., Jagged]:
    """Lifts a function of float64 arrays. Its result is missing wherever an argument is."""

    def lifted(*operands: Jagged) -> Jagged:
        alike = broadcast(*operands)
        values = function(*(numbers(operand).astype(np.float64, copy=False) for operand in alike))
        return result(values, alike[0], *(operand.missing for operand in alike))

    return lifted
