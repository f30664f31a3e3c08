"""One row of a layout as an Avro record: its schema, and its bytes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from tfds_adapters.encoding import ragged
from tfds_adapters.encoding.codec import Codec
from tfds_adapters.encoding.layout import Column, Layout
from tfds_adapters.encoding.slots import BIG_ENDIAN, RAW, WIDENED, ZIGZAG, Slot
from tfds_adapters.encoding.tail import Tail, head_lengths, item_column
from tfds_adapters.encoding.template import Template
from tfds_adapters.formats.avro_container import long


class _ValueType(NamedTuple):
    avro_name: str
    coding: int
    width: int
    leading_zeros: int = 0


_INT = _ValueType("int", ZIGZAG, 5)
_LONG = _ValueType("long", ZIGZAG, 10)
_VALUE_TYPES = {
    "bool": _ValueType("boolean", RAW, 1),
    "float16": _ValueType("float", WIDENED, 4),
    "float32": _ValueType("float", RAW, 4),
    "float64": _ValueType("double", RAW, 8),
    "int8": _INT,
    "uint8": _INT,
    "int16": _INT,
    "uint16": _INT,
    "int32": _INT,
    "uint32": _LONG,
    "int64": _LONG,
    # Avro has no unsigned long. A decimal, a zero byte and then these eight, is exact in every
    # reader.
    "uint64": _ValueType("decimal", BIG_ENDIAN, 8, leading_zeros=1),
}
_END_OF_ARRAY = long(0)


def field_types(layout: Layout) -> dict[str, Any]:
    """The Avro type of each field, in the order of a record: ragged columns come last."""
    types = {}
    for column in layout:
        if not column.mask:
            types[column.field] = _avro_type(column)
    for column in layout:
        if column.mask:
            types[column.field] = _array_of(_avro_type(item_column(column)))
    return types


def _avro_type(column: Column) -> Any:
    avro_type: Any = _VALUE_TYPES[column.dtype].avro_name
    if avro_type == "decimal":
        avro_type = {
            "type": "fixed",
            "name": f"uint64_{column.field}",
            "size": 9,
            "logicalType": "decimal",
            "precision": 20,
            "scale": 0,
        }
    for _ in column.shape:
        avro_type = _array_of(avro_type)
    return avro_type


def _array_of(item_type: Any) -> dict[str, Any]:
    return {"type": "array", "items": item_type}


@functools.lru_cache(maxsize=64)
def avro_codec(layout: Layout) -> Codec:
    fixed = tuple(column for column in layout if not column.mask)
    tails = [_tail(column) for column in layout if column.mask]
    return Codec(layout, _template(fixed), tails)


def _template(layout: Layout) -> Template:
    skeleton = b""
    slots = []
    for column in layout:
        value_type = _VALUE_TYPES[column.dtype]
        # From one value outwards. An array is its length, its items and an end mark.
        field = bytes(value_type.leading_zeros + value_type.width)
        offset = len(skeleton) + value_type.leading_zeros
        strides: list[int] = []
        for length in reversed(column.shape):
            strides.insert(0, len(field))
            field = long(length) + field * length + _END_OF_ARRAY
            offset += len(long(length))
        slots.append(Slot(column, value_type.coding, value_type.width, offset, tuple(strides)))
        skeleton += field
    return Template(skeleton, slots)


def _tail(column: Column) -> Tail:
    """An array of items. A length of zero is itself the end mark."""
    zigzag_lengths = 2 * np.arange(ragged.place_count(column) + 1)
    heads = head_lengths(column, zigzag_lengths)
    return Tail(column, heads, _template((item_column(column),)), _END_OF_ARRAY)
