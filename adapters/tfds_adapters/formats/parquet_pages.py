"""The values of a list column, straight from the pages that `parquet._write` makes.

pyarrow rebuilds the lists from a level or two per value, which takes five times as long as all the rest.
Their lengths are known here, so the levels are skipped. The shard's own digests check the result.
"""

from typing import Any

import cramjam
import numpy as np

from tfds_adapters.errors import Error
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array

_STRUCT, _INTEGERS, _BOOLEANS = 12, (5, 6), (1, 2)
_COMPRESSED_SIZE, _DATA_PAGE, _VALUES = 3, 5, 1


def _thrift_struct(data: memoryview, at: int) -> tuple[dict[int, Any], int]:
    """A struct of integers, booleans and structs in Thrift's compact protocol, and the position after it."""
    fields: dict[int, Any] = {}
    number = 0
    while head := data[at]:
        number, kind, at = number + (head >> 4), head & 15, at + 1
        if kind == _STRUCT:
            fields[number], at = _thrift_struct(data, at)
        elif kind in _INTEGERS:
            zigzag, at = varint.decoded(data, at)
            fields[number] = zigzag >> 1
        elif kind not in _BOOLEANS:
            raise Error("damaged: a page header is malformed")
    return fields, at + 1


def list_values(file: Array, chunk: Any, dtype: str) -> Array:
    """All values of one column chunk of float32 or bool lists, given pyarrow's metadata of it."""
    data, at, pages = file[chunk.data_page_offset :][: chunk.total_compressed_size].data, 0, []
    while at < len(data):
        header, at = _thrift_struct(data, at)
        page = np.frombuffer(
            cramjam.zstd.decompress(data[at : at + header[_COMPRESSED_SIZE]]), np.uint8
        )
        at += header[_COMPRESSED_SIZE]
        for _ in ("repetition levels", "definition levels"):
            page = page[4 + int.from_bytes(page[:4], "little") :]
        if dtype == "bool":
            page = np.unpackbits(page, bitorder="little")[: header[_DATA_PAGE][_VALUES]]
        pages.append(page)
    return np.concatenate(pages).view(dtype)
