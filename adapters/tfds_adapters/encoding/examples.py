"""The `tf.Example` that holds one row of a layout, in the form that stock TFDS reads."""

import functools
import math

import numpy as np

from tfds_adapters.encoding.codec import Codec, Tail
from tfds_adapters.encoding.layout import Column, Layout
from tfds_adapters.encoding.ragged import item_bytes
from tfds_adapters.encoding.template import RAW, VARINT, Slot, Template
from tfds_adapters.native import varint

_BYTES_LIST, _INT64_LIST = 1, 3


def is_int64_list(column: Column) -> bool:
    """Class labels must be int64 lists, and tf.data cannot decode uint32 from bytes. All else is raw bytes."""
    return column.dtype == "uint32" or (column.dtype == "int64" and not column.shape)


def _opening(field: int, size: int) -> bytes:
    return bytes([field << 3 | 2]) + varint.encoded(size)


@functools.lru_cache(maxsize=64)
def example_codec(layout: Layout) -> Codec:
    fixed = tuple(column for column in layout if not column.mask)
    return Codec(layout, _template(fixed), [_tail(column) for column in layout if column.mask])


def _tail(column: Column) -> Tail:
    """A further `Example` with this one feature. Protobuf merges messages that follow one another."""
    key = column.name.encode()
    sizes = np.arange(column.shape[0] + 1, dtype=np.uint64) * np.uint64(item_bytes(column))
    heads = np.empty((len(sizes), 0), np.uint8)
    for field, before in (
        (1, b""),
        (_BYTES_LIST, b""),
        (2, _opening(1, len(key)) + key),
        (1, b""),
        (1, b""),
    ):
        tag = np.frombuffer(before + bytes([field << 3 | 2]), np.uint8)
        heads = np.hstack(
            [
                np.tile(tag, (len(sizes), 1)),
                varint.spread(sizes + np.uint64(heads.shape[1]), 4),
                heads,
            ]
        )
    return Tail(column, heads)


def _template(layout: Layout) -> Template:
    entries = []
    for column in layout:
        width = (
            {"uint32": 5, "int64": 10}[column.dtype]
            if is_int64_list(column)
            else np.dtype(column.dtype).itemsize
        )
        size = width * math.prod(column.shape)
        key = column.name.encode()
        # From the inside out: the list's value, Feature's kind, the map entry's value and key, Features.feature.
        head = _opening(1, size)
        head = (
            _opening(_INT64_LIST if is_int64_list(column) else _BYTES_LIST, len(head) + size) + head
        )
        head = _opening(1, len(key)) + key + _opening(2, len(head) + size) + head
        entries.append((column, width, _opening(1, len(head) + size) + head, size))

    skeleton = bytearray(_opening(1, sum(len(head) + size for _, _, head, size in entries)))
    slots = []
    for column, width, head, size in entries:
        skeleton += head
        strides = tuple(
            width * math.prod(column.shape[axis + 1 :]) for axis in range(len(column.shape))
        )
        slots.append(
            Slot(column, VARINT if is_int64_list(column) else RAW, width, len(skeleton), strides)
        )
        skeleton += bytes(size)
    return Template(bytes(skeleton), slots)
