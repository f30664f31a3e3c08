"""Avro: a typed field per feature, or one field of bytes for serialised records.

Blocks use Snappy, the one codec whose blocks the specification gives a checksum.
"""

import functools
import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cramjam
import msgspec
import numpy as np
import pyarrow as pa

from tfds_adapters.errors import Error
from tfds_adapters.formats import avro_container
from tfds_adapters.formats.avro_container import long
from tfds_adapters.formats.digests import KEY, RECORDS_FIELD
from tfds_adapters.formats.shard import Block, BlockShard
from tfds_adapters.layout import Array, Batch, Column, Layout, rows_in
from tfds_adapters.native import varint
from tfds_adapters.native.memory import kernel
from tfds_adapters.records import Records
from tfds_adapters.template import Coding, Slot, Template

_SNAPPY_BEST_RATIO = 32
_TYPES: dict[str, tuple[str, Coding, int]] = {
    "bool": ("boolean", "raw", 1),
    "float32": ("float", "raw", 4),
    "float64": ("double", "raw", 8),
    **dict.fromkeys(["int8", "uint8", "int16", "uint16", "int32"], ("int", "zigzag", 5)),
    **dict.fromkeys(["uint32", "int64"], ("long", "zigzag", 10)),
    # Avro has no unsigned long. A decimal, a zero byte and then these eight, is exact in every reader.
    "uint64": ("decimal", "big_endian", 8),
}


class AvroShard(BlockShard):
    name = "avro"
    naming = "suffix"

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        container = avro_container.index(pa.BufferReader(pa.py_buffer(self.data)), len(self.data))
        self.layout = msgspec.json.decode(container.metadata.get(KEY, b"null"), type=Layout | None)
        if container.metadata != _metadata(self.layout):
            raise Error("damaged, or not a shard of a TFDS dataset")
        self._blocks = container.blocks
        self.set_block_lengths([block.rows for block in self._blocks])

    @property
    def footprint(self) -> int:
        return 300 * len(self._blocks)

    def decode(self, block: int, columns: Layout | None) -> Block:
        place = self._blocks[block]
        squeezed, checksum = np.split(self.data[place.start : place.stop], [-4])
        if cramjam.snappy.decompress_raw_len(squeezed) > _SNAPPY_BEST_RATIO * len(squeezed):
            raise Error(f"damaged: block {block} claims an impossible size")
        rows = np.frombuffer(cramjam.snappy.decompress_raw(squeezed), np.uint8)
        if zlib.crc32(rows.data).to_bytes(4, "big") != checksum.tobytes():
            raise Error(f"damaged: block {block} fails its checksum")
        if not (self.layout and columns):
            return Records(rows, *_byte_strings(rows))
        template = _template(self.layout)
        matrix = rows.reshape(-1, template.size)
        template.check(matrix)
        return template.decode(matrix, columns)

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        rows = ((len(block), b"".join(long(len(record)) + record for record in block.to_list())) for block in blocks)
        _write(path, None, rows)

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        encode = _template(layout).encode
        _write(path, layout, ((rows_in(batch), encode(batch).reshape(-1)) for batch in cls.blocks(layout, batches)))


def _write(path: str, layout: Layout | None, blocks: Iterable[tuple[int, Any]]) -> None:
    metadata = _metadata(layout)
    sync = hashlib.sha256(metadata["avro.schema"]).digest()[:16]  # not random, so that builds repeat
    with Path(path).open("wb") as file:
        file.write(avro_container.header(metadata, sync))
        for count, rows in blocks:
            squeezed = cramjam.snappy.compress_raw(rows)
            file.writelines([long(count), long(len(squeezed) + 4), squeezed, zlib.crc32(rows).to_bytes(4, "big"), sync])


def _metadata(layout: Layout | None) -> dict[str, bytes]:
    types = {column.field: _avro_type(column) for column in layout} if layout else {RECORDS_FIELD: "bytes"}
    schema = {"type": "record", "name": "Example", "fields": [{"name": k, "type": v} for k, v in types.items()]}
    return {"avro.schema": json.dumps(schema).encode(), "avro.codec": b"snappy", KEY: msgspec.json.encode(layout)}


def _avro_type(column: Column) -> Any:
    kind: Any = _TYPES[column.dtype][0]
    if kind == "decimal":
        name = f"uint64_{column.field}"
        kind = {"type": "fixed", "name": name, "size": 9, "logicalType": "decimal", "precision": 20, "scale": 0}
    for _ in column.shape:
        kind = {"type": "array", "items": kind}
    return kind


@functools.lru_cache(maxsize=64)
def _template(layout: Layout) -> Template:
    skeleton, slots = b"", []
    for column in layout:
        _, coding, width = _TYPES[column.dtype]
        offset = int(coding == "big_endian")
        encoded, strides = bytes(offset + width), list[int]()
        for size in reversed(column.shape):
            strides.insert(0, len(encoded))
            encoded, offset = long(size) + encoded * size + long(0), len(long(size)) + offset
        slots.append(Slot(column, coding, width, len(skeleton) + offset, tuple(strides)))
        skeleton += encoded
    return Template(skeleton, slots)


@kernel
def _byte_strings(rows: Array) -> tuple[Array, Array]:
    """The start and size of each length-prefixed value, up to the first malformed one."""
    starts, sizes = [0], [0]
    at = 0
    while at < len(rows):
        zigzag, at = varint.get(rows, at, len(rows))
        if zigzag & 1 or zigzag >> 1 > len(rows) - at:
            break
        starts.append(at)
        sizes.append(zigzag >> 1)
        at += zigzag >> 1
    return np.array(starts)[1:], np.array(sizes)[1:]


SHARD = AvroShard
