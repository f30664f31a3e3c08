"""Float32 columns stored without their padding. A mask column says which places along the first axis are real."""

import functools
import math

import numpy as np

from tfds_adapters.encoding.layout import Batch, Column, Layout
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import copy, kernel


def mask_of(column: Column, layout: Layout) -> Column:
    return next(other for other in layout if other.name == column.mask)


def with_masks(columns: Layout, layout: Layout) -> Layout:
    """The columns that have to be read to restore `columns`."""
    masks = {column.mask for column in columns}
    return tuple(column for column in layout if column in columns or column.name in masks)


@functools.lru_cache(maxsize=64)
def blank(column: Column) -> Array:
    """One example that is all padding."""
    return np.broadcast_to(np.array(column.pad, np.float64).astype(np.float32), column.shape).copy()


def item_bytes(column: Column) -> int:
    return 4 * math.prod(column.shape[1:])


def unpadded(column: Column, batch: Batch) -> tuple[Array, Array]:
    """How many real items each example has, and those items."""
    mask = np.ascontiguousarray(batch[str(column.mask)])
    counts = counts_in(mask)
    items = np.empty((counts.sum(), *column.shape[1:]), np.float32)
    size = item_bytes(column)
    starts = (np.cumsum(counts) - counts) * size
    move_items(
        np.ascontiguousarray(batch[column.name]),
        mask,
        items.reshape(-1).view(np.uint8),
        starts,
        size,
        size,
        True,
    )
    return counts, items


def padded(column: Column, mask: Array, items: Array) -> Array:
    """The inverse of `unpadded`."""
    size, counts = item_bytes(column), counts_in(mask)
    if mask.shape[1:] != column.shape[:1] or items.nbytes != counts.sum() * size:
        raise Error(f"damaged: {column.name} does not fit its mask")
    data = np.ascontiguousarray(items).reshape(-1).view(np.uint8)
    return restored(column, mask, data, (np.cumsum(counts) - counts) * size, size)


def restored(column: Column, mask: Array, data: Array, starts: Array, stride: int) -> Array:
    """The padded column, given that each example's items lie `stride` bytes apart in `data`."""
    values = np.repeat(blank(column)[None], len(mask), axis=0)
    move_items(values, np.ascontiguousarray(mask), data, starts, item_bytes(column), stride, False)
    return values


@kernel
def counts_in(mask: Array) -> Array:
    counts = np.zeros(len(mask), np.int64)
    for row in range(len(mask)):
        count = 0
        for place in range(mask.shape[1]):
            count += 1 if mask[row, place] else 0
        counts[row] = count
    return counts


@kernel
def move_items(
    values: Array, mask: Array, data: Array, starts: Array, size: int, stride: int, outward: bool
) -> None:
    """Copies the real items of padded `values` out to `data`, or in from it. The caller has checked the bounds."""
    rows, places = mask.shape
    for row in range(rows):
        at, place = starts[row], 0
        while place < places:
            count = 0
            while (
                place + count < places
                and mask[row, place + count]
                and (stride == size or not count)
            ):
                count += 1
            if count and outward:
                copy(data, at, values, (row * places + place) * size, count * size)
            elif count:
                copy(values, (row * places + place) * size, data, at, count * size)
            at, place = at + count * stride, place + max(count, 1)
