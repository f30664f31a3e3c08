"""The values of a list column, straight from the pages that `parquet._write` makes.

pyarrow rebuilds the lists from a level or two per value, which takes five times as long as all
the rest. Their lengths are known here, so the levels are skipped. The shard's own digests check
the result.
"""

from typing import Any

import cramjam
import numpy as np

from tfds_adapters.encoding.layout import Column
from tfds_adapters.errors import Error
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array

# Types in Thrift's compact protocol.
_STOP = 0
_BOOLEANS = (1, 2)
_INTEGERS = (5, 6)
_STRUCT = 12

# Field numbers in Parquet's PageHeader, and then in its DataPageHeader.
_COMPRESSED_SIZE = 3
_DATA_PAGE_HEADER = 5
_VALUE_COUNT = 1

_STORED_AS_THEY_ARE = ("float16", "float32", "float64", "int32", "uint32", "int64", "uint64")


def can_skip_levels(column: Column) -> bool:
    """Whether `list_values` can read this column."""
    if not column.shape:
        return False
    if column.dtype == "bool":
        # A page counts an empty list as a value, so only the levels say how many bits are real.
        return not column.mask
    return column.dtype in _STORED_AS_THEY_ARE


def list_values(file: Array, chunk: Any, dtype: str) -> Array:
    """All values of one column chunk, given pyarrow's metadata of it."""
    start = chunk.data_page_offset
    data = file[start:][: chunk.total_compressed_size].data
    pages = []
    position = 0
    while position < len(data):
        header, position = _thrift_struct(data, position)
        compressed = data[position : position + header[_COMPRESSED_SIZE]]
        position += header[_COMPRESSED_SIZE]

        page = np.frombuffer(cramjam.zstd.decompress(compressed), np.uint8)
        page = _after_levels(page)  # repetition levels
        page = _after_levels(page)  # definition levels
        if dtype == "bool":
            count = header[_DATA_PAGE_HEADER][_VALUE_COUNT]
            page = np.unpackbits(page, bitorder="little")[:count]
        pages.append(page)
    return np.concatenate(pages).view(dtype)


def _after_levels(page: Array) -> Array:
    """Levels start with their size, in four bytes."""
    size = int.from_bytes(page[:4], "little")
    return page[4 + size :]


def _thrift_struct(data: memoryview, position: int) -> tuple[dict[int, Any], int]:
    """A struct's integers and structs by field number, and the position after it."""
    fields: dict[int, Any] = {}
    number = 0
    while data[position] != _STOP:
        number += data[position] >> 4
        field_type = data[position] & 0x0F
        position += 1
        if field_type == _STRUCT:
            fields[number], position = _thrift_struct(data, position)
        elif field_type in _INTEGERS:
            zigzag, position = varint.decoded(data, position)
            fields[number] = zigzag >> 1
        elif field_type not in _BOOLEANS:
            raise Error("damaged: a page header is malformed")
    return fields, position + 1
