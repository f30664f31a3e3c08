"""Arrow arrays around what the kernel wrote for each node. `rows.walk` says what that is."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import spans
from hep_datasets.readers.arrow import Fields
from hep_datasets.readers.avro.nodes import AvroNode, requested_fields
from hep_datasets.readers.avro.rows import ARRAY, LONG, NUMBER, RECORD, UNION

_DECIMAL_BYTES = 32
_SIGN_BIT = 0x80


@dataclass(frozen=True)
class WalkedRows:
    data: Array
    """The encoded rows. Texts and decimals are still in here."""
    outputs: Mapping[AvroNode, Array]
    """The bytes that the kernel wrote for each node."""

    def to_arrow(self, node: AvroNode, paths: Collection[Fields]) -> Any:
        """A node's values, with only the leaves at `paths`."""
        if node.kind == RECORD:
            fields = requested_fields(node, paths)
            members = [self.to_arrow(field.node, field.paths) for field in fields]
            return pa.StructArray.from_arrays(members, [field.name for field in fields])
        if node.kind == NUMBER:
            return _numbers(node, self.outputs[node])
        integers = self.outputs[node].view(np.int64)
        if node.kind == ARRAY:
            items = self.to_arrow(node.children[0], paths)
            return pa.LargeListArray.from_arrays(integers, items)
        if node.kind == UNION:
            return self._nullable(node, paths, integers)
        if node.kind == LONG:
            return _longs(node, integers)
        starts = integers[0::2]
        sizes = integers[1::2]
        if pa.types.is_decimal(node.arrow_type):
            return self._decimals(node, starts, sizes)
        return self._texts(node, starts, sizes)

    def _nullable(self, union: AvroNode, paths: Collection[Fields], options: Array) -> Any:
        """The values of a union's one readable option, with a null wherever it took another."""
        is_readable = [child.arrow_type is not None for child in union.children]
        readable_option = is_readable.index(True)
        values = self.to_arrow(union.children[readable_option], paths)
        present = options == readable_option
        if present.all():
            return values
        positions = pa.array(np.cumsum(present) - 1, mask=~present)
        return values.take(positions)

    def _decimals(self, node: AvroNode, starts: Array, sizes: Array) -> Any:
        if sizes.max(initial=0) > _DECIMAL_BYTES:
            raise Error("a decimal is wider than 256 bits")
        values = pa.py_buffer(_little_endian(self.data, starts, sizes))
        return pa.Array.from_buffers(node.arrow_type, len(starts), [None, values])

    def _texts(self, node: AvroNode, starts: Array, sizes: Array) -> Any:
        offsets, positions = spans(starts, sizes)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.data[positions])]
        raw = pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)
        return raw.cast(node.arrow_type)  # which checks that it is UTF-8


def _numbers(node: AvroNode, output: Array) -> Any:
    if pa.types.is_boolean(node.arrow_type):
        return pa.array(output != 0)
    return pa.array(output.view(f"f{node.size}"))


def _longs(node: AvroNode, integers: Array) -> Any:
    """Whole numbers, times, or the positions of an enum's symbols."""
    if pa.types.is_dictionary(node.arrow_type):
        symbols = pa.array(node.schema["symbols"], pa.string())
        return pa.DictionaryArray.from_arrays(integers, symbols)
    narrowed = pa.array(integers).cast(f"int{node.arrow_type.bit_width}")
    return narrowed.view(node.arrow_type)


@kernel
def _little_endian(data: Array, starts: Array, sizes: Array) -> Array:
    """Avro's big-endian signed integers of any size as Arrow's little-endian ones of 256 bits."""
    wide = np.zeros((len(starts), _DECIMAL_BYTES), np.uint8)
    for row in range(len(starts)):
        start = starts[row]
        size = sizes[row]
        if size and (data[start] & _SIGN_BIT):
            wide[row] = 0xFF  # a negative number is extended with ones
        for byte in range(size):
            wide[row, byte] = data[start + size - 1 - byte]
    return wide
