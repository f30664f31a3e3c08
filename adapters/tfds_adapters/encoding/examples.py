"""The `tf.Example` that holds one row of a layout, in the form that stock TFDS reads.

Protobuf nests these messages, and each opens with its field number and its size:

    Example { features = 1 { feature = 1 { key = 1, value = 2 { LIST { value = 1 } } } } }

`feature` is repeated, and LIST is `bytes_list = 1` or `int64_list = 3`.
"""

import functools
import math

import numpy as np

from tfds_adapters.encoding import ragged
from tfds_adapters.encoding.codec import Codec
from tfds_adapters.encoding.layout import Column, Layout
from tfds_adapters.encoding.slots import RAW, VARINT, Slot
from tfds_adapters.encoding.tail import Tail, head_lengths, item_column
from tfds_adapters.encoding.template import Template
from tfds_adapters.native import varint

_FEATURES = 1
_FEATURE = 1
_KEY = 1
_VALUE = 2
_BYTES_LIST = 1
_INT64_LIST = 3
_LIST_VALUE = 1

_LENGTH_DELIMITED = 2  # protobuf's wire type for messages, strings and packed numbers
_VARINT_WIDTHS = {"uint32": 5, "int64": 10}


def is_int64_list(column: Column) -> bool:
    """Class labels must be int64 lists, and tf.data cannot decode uint32 from bytes.

    All else is raw bytes.
    """
    return column.dtype == "uint32" or (column.dtype == "int64" and not column.shape)


@functools.lru_cache(maxsize=64)
def example_codec(layout: Layout) -> Codec:
    fixed = tuple(column for column in layout if not column.mask)
    tails = [_tail(column) for column in layout if column.mask]
    return Codec(layout, _template(fixed), tails)


def _tag(field: int) -> bytes:
    return bytes([(field << 3) | _LENGTH_DELIMITED])


def _opening(field: int, size: int) -> bytes:
    return _tag(field) + varint.encoded(size)


def _wrapped(field: int, content: bytes) -> bytes:
    return _opening(field, len(content)) + content


def _template(layout: Layout) -> Template:
    features = [_blank_feature(column) for column in layout]
    skeleton = bytearray(_opening(_FEATURES, sum(len(feature) for feature in features)))
    slots = []
    for column, feature in zip(layout, features, strict=True):
        skeleton += feature
        coding, width = _coding_of(column)
        values_offset = len(skeleton) - width * math.prod(column.shape)  # they end the feature
        slots.append(Slot.contiguous(column, coding, width, values_offset))
    return Template(bytes(skeleton), slots)


def _coding_of(column: Column) -> tuple[int, int]:
    """How a value is written, and in how many bytes."""
    if is_int64_list(column):
        return VARINT, _VARINT_WIDTHS[column.dtype]
    return RAW, np.dtype(column.dtype).itemsize


def _blank_feature(column: Column) -> bytes:
    """One `feature`, with zero bytes in place of its values."""
    _, width = _coding_of(column)
    values = _wrapped(_LIST_VALUE, bytes(width * math.prod(column.shape)))
    if is_int64_list(column):
        value = _wrapped(_INT64_LIST, values)
    else:
        value = _wrapped(_BYTES_LIST, values)
    key = _wrapped(_KEY, column.name.encode())
    return _wrapped(_FEATURE, key + _wrapped(_VALUE, value))


def _tail(column: Column) -> Tail:
    """A further `Example` with this one feature, as raw bytes whatever its dtype.

    Protobuf merges messages that follow one another.
    """
    key = _wrapped(_KEY, column.name.encode())
    tags_from_inside_out = [
        _tag(_LIST_VALUE),
        _tag(_BYTES_LIST),
        key + _tag(_VALUE),
        _tag(_FEATURE),
        _tag(_FEATURES),
    ]
    item_size = ragged.item_bytes(column)
    values_sizes = np.arange(ragged.place_count(column) + 1) * item_size
    heads = np.empty((len(values_sizes), 0), np.uint8)
    for tag in tags_from_inside_out:
        tags = np.tile(np.frombuffer(tag, np.uint8), (len(heads), 1))
        sizes = head_lengths(column, heads.shape[1] + values_sizes)
        heads = np.hstack([tags, sizes, heads])

    slot = Slot.contiguous(item_column(column), RAW, np.dtype(column.dtype).itemsize, offset=0)
    return Tail(column, heads, Template(bytes(item_size), [slot]))
