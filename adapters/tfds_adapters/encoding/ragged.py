"""Columns that are stored without their padding.

A bool column, the mask, covers the leading axes of a ragged column. Each of its places stands for
one item. Only the items whose place is True are stored, in row-major order.
"""

import functools
import math
from decimal import Decimal

import numpy as np

from tfds_adapters.encoding.layout import Batch, Column, Layout
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array, as_bytes, starts_of
from tfds_adapters.native.buffer_table import buffer_of
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.memory import copy


def mask_of(column: Column, layout: Layout) -> Column:
    for other in layout:
        if other.name == column.mask:
            return other
    raise Error(f"{column.name} has the mask {column.mask}, which is not a column")


def with_masks(columns: Layout, layout: Layout) -> Layout:
    """The columns that have to be read to restore `columns`."""
    masks = {column.mask for column in columns}
    return tuple(column for column in layout if column in columns or column.name in masks)


def place_count(column: Column) -> int:
    """The most items that one example can have."""
    return math.prod(column.mask_shape)


def item_bytes(column: Column) -> int:
    return math.prod(column.item_shape) * np.dtype(column.dtype).itemsize


@functools.lru_cache(maxsize=64)
def blank(column: Column) -> Array:
    """One example that is all padding."""
    try:
        values = _parsed(column.pad, np.dtype(column.dtype))
    except (ValueError, ArithmeticError) as error:
        pad = ", ".join(column.pad)
        raise Error(f"{column.name} is {column.dtype}, and cannot be padded with {pad}") from error
    return np.resize(values, column.shape)


def _parsed(texts: tuple[str, ...], dtype: np.dtype[np.generic]) -> Array:
    if dtype.kind == "f":
        return np.array(texts, np.float64).astype(dtype)
    numbers = [Decimal(text) for text in texts]  # a float would round those above 2^53
    values = np.array([int(number) for number in numbers], dtype)
    if values.tolist() != numbers:
        raise ValueError("not exact")
    return values


def counts_in(mask: Array) -> Array:
    """How many real items each example has."""
    return _count_true(_flattened(mask))


def unpadded(column: Column, batch: Batch) -> tuple[Array, Array]:
    """How many real items each example has, and those items."""
    counts = counts_in(batch[str(column.mask)])
    items = np.empty((counts.sum(), *column.item_shape), column.dtype)
    size = item_bytes(column)
    copy_out(column, batch, as_bytes(items), starts_of(counts) * size, size)
    return counts, items


def padded(column: Column, mask: Array, items: Array) -> Array:
    """The inverse of `unpadded`."""
    counts = counts_in(mask)
    size = item_bytes(column)
    if items.nbytes != counts.sum() * size:
        raise Error(f"damaged: {column.name} does not fit its mask")
    return restored(column, mask, as_bytes(items), starts_of(counts) * size, size)


def repadded(column: Column, batch: Batch) -> Array:
    """The column's values, with its own padding wherever the mask is False."""
    values, mask = _values_and_mask(column, batch)
    if _has_padding(
        as_bytes(values), _flattened(mask), item_bytes(column), as_bytes(blank(column))
    ):
        return values
    _, items = unpadded(column, batch)
    return padded(column, mask, items)


def copy_out(column: Column, batch: Batch, data: Array, starts: Array, stride: int) -> None:
    """Writes each example's real items into `data`, `stride` bytes apart from its start on."""
    values, mask = _values_and_mask(column, batch)
    _copy_out(as_bytes(values), _flattened(mask), item_bytes(column), data, starts, stride)


def restored(column: Column, mask: Array, data: Array, starts: Array, stride: int) -> Array:
    """The inverse of `copy_out`: the padded column. The caller has checked the bounds."""
    check_mask(column, mask)
    values = np.repeat(blank(column)[np.newaxis], len(mask), axis=0)
    _copy_in(as_bytes(values), _flattened(mask), item_bytes(column), data, starts, stride)
    return values


def check_mask(column: Column, mask: Array) -> None:
    has_those_axes = 1 <= column.mask_axes <= len(column.shape)
    if not has_those_axes or mask.dtype != bool or mask.shape[1:] != column.mask_shape:
        raise Error(
            f"{column.name} does not fit its mask: {mask.dtype}{list(mask.shape[1:])} cannot mark "
            f"the first {column.mask_axes} axes of {list(column.shape)}"
        )


def _values_and_mask(column: Column, batch: Batch) -> tuple[Array, Array]:
    """Checked, because the kernels trust their sizes."""
    values = batch[column.name]
    mask = batch[str(column.mask)]
    check_mask(column, mask)
    if values.dtype != column.dtype or values.shape != (len(mask), *column.shape):
        raise Error(f"got {values.dtype}{list(values.shape[1:])} for {column}")
    return values, mask


def _flattened(mask: Array) -> Array:
    """The mask as [examples, places]."""
    places = math.prod(mask.shape[1:])
    return np.ascontiguousarray(mask).reshape(len(mask), places)


@kernel
def _count_true(mask: Array) -> Array:
    counts = np.zeros(len(mask), np.int64)
    for row in range(len(mask)):
        count = 0
        for place in range(mask.shape[1]):
            if mask[row, place]:
                count += 1
        counts[row] = count
    return counts


@kernel
def _has_padding(values: Array, mask: Array, item_size: int, padding: Array) -> bool:
    """Whether every example has the bytes of `padding` wherever its mask is False."""
    rows, places = mask.shape
    different_bits = 0
    for row in range(rows):
        example = row * places * item_size
        place = 0
        while place < places:
            first = place
            while place < places and not mask[row, place]:
                place += 1
            # Unsigned indices spare Numba's test for a negative one, and the loop is vectorised.
            for byte in range(first * item_size, place * item_size):
                different_bits |= values[np.uint64(example + byte)] ^ padding[np.uint64(byte)]
            place += 1
    return different_bits == 0


@kernel
def _copy_out(
    values: Array, mask: Array, item_size: int, data: Array, starts: Array, stride: int
) -> None:
    rows, places = mask.shape
    back_to_back = stride == item_size
    for row in range(rows):
        position = starts[row]
        place = 0
        while place < places:
            if not mask[row, place]:
                place += 1
                continue
            # Neighbouring items go in one copy, unless the format puts bytes between them.
            count = 1
            while back_to_back and place + count < places and mask[row, place + count]:
                count += 1
            copy(data, position, values, (row * places + place) * item_size, count * item_size)
            position += count * stride
            place += count


@kernel
def _copy_in(
    values: Array, mask: Array, item_size: int, data: Array, starts: Array, stride: int
) -> None:
    """The mirror image of `_copy_out`."""
    rows, places = mask.shape
    back_to_back = stride == item_size
    for row in range(rows):
        buffer = buffer_of(data, row)
        position = starts[row]
        place = 0
        while place < places:
            if not mask[row, place]:
                place += 1
                continue
            count = 1
            while back_to_back and place + count < places and mask[row, place + count]:
                count += 1
            copy(values, (row * places + place) * item_size, buffer, position, count * item_size)
            position += count * stride
            place += count
