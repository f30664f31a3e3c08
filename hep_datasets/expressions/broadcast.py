"""Bringing the operands of one operation to a common shape and a safe type."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged

_SIGN_BIT = np.uint64(63)


class LengthsDifferError(Error):
    """Two operands, given by their positions, are lists of different collections."""

    first = 0
    second = 0

    @classmethod
    def between(cls, first: int, second: int) -> "LengthsDifferError":
        error = cls("lists of different lengths")
        error.first = min(first, second)
        error.second = max(first, second)
        return error


def collections_differ(first: str, second: str) -> Error:
    """The error for two lists, given as the user wrote them, that do not line up."""
    return Error(
        f"{first} and {second} are lists of different lengths, so they are not of one collection"
    )


def same_lists(first: Sequence[Array], second: Sequence[Array]) -> bool:
    """Whether two sets of offsets agree as deep as both go."""
    for first_level, second_level in zip(first, second, strict=False):
        if first_level is not second_level and not np.array_equal(first_level, second_level):
            return False
    return True


def broadcast(*operands: Jagged) -> list[Jagged]:
    """Repeats each event's or object's value over the deepest operand's lists.

    Constants stay 0-dimensional.
    """
    depths = [operand.depth for operand in operands]
    deepest = depths.index(max(depths))
    offsets = operands[deepest].offsets
    aligned = []
    for position, operand in enumerate(operands):
        if not same_lists(operand.offsets, offsets):
            raise LengthsDifferError.between(position, deepest)
        aligned.append(_repeated(operand, offsets))
    return aligned


def _repeated(operand: Jagged, offsets: tuple[Array, ...]) -> Jagged:
    """The operand with its values repeated over the levels of lists that it lacks."""
    values = operand.values
    missing = operand.missing
    if not is_constant(values):
        for level in offsets[operand.depth :]:
            counts = np.diff(level)
            values = np.repeat(values, counts)
            if missing is not None:
                missing = np.repeat(missing, counts)
    return Jagged(values, offsets, missing, operand.words)


def is_constant(values: Array) -> bool:
    """Whether this is one value for all events, as a literal is."""
    return values.ndim == 0


def shaped_like(template: Jagged, values: Array, *missing: Array | None) -> Jagged:
    """`values` in the template's lists, and missing wherever any of the masks says so."""
    values = np.asarray(values)
    masks = [mask for mask in missing if mask is not None]
    if not masks:
        return Jagged(values, template.offsets)
    any_missing = functools.reduce(np.logical_or, masks)
    return Jagged(values, template.offsets, np.broadcast_to(any_missing, values.shape))


def numbers(operand: Jagged) -> Array:
    """As float64, int64 or uint64, so that nothing wraps or rounds at a branch's narrow width."""
    if operand.words is not None:
        raise Error("text can only be compared with == and !=")
    values = operand.values
    if values.dtype == np.uint64:
        return values
    if values.dtype.kind == "f":
        return values.astype(np.float64, copy=False)
    return values.astype(np.int64, copy=False)


def floats(operand: Jagged) -> Array:
    return numbers(operand).astype(np.float64, copy=False)


def in_common_type(*operands: Jagged) -> list[Array]:
    """The operands' values in one type. NumPy would make floats of a uint64 and an int64."""
    arrays = [numbers(operand) for operand in operands]
    kinds = {array.dtype.kind for array in arrays}
    if kinds != {"i", "u"}:
        return arrays
    if all(_is_surely_unsigned(array) for array in arrays):
        return [array.astype(np.uint64) for array in arrays]
    return [signed(array) for array in arrays]


def _is_surely_unsigned(values: Array) -> bool:
    if values.dtype.kind == "u":
        return True
    return is_constant(values) and bool(values >= 0)


def signed(values: Array) -> Array:
    """A uint64 as an int64, if it fits. Any other type stays as it is."""
    if values.dtype != np.uint64:
        return values
    if (values >> _SIGN_BIT).any():
        raise Error("a whole number above 2**63 cannot be used in signed arithmetic")
    return values.astype(np.int64)


def on_floats(function: Callable[..., Array]) -> Callable[..., Jagged]:
    """Turns a function of flat float64 arrays into a function of operands.

    Its result is missing wherever an argument is.
    """

    def on_operands(*operands: Jagged) -> Jagged:
        aligned = broadcast(*operands)
        arguments = [floats(operand) for operand in aligned]
        masks = [operand.missing for operand in aligned]
        return shaped_like(aligned[0], function(*arguments), *masks)

    return on_operands
