"""Avro: a typed field per feature, or one field of bytes for serialised records.

Blocks use Snappy, the one codec whose blocks the specification gives a checksum.
"""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cramjam
import deflate
import msgspec
import numpy as np
import pyarrow as pa

from tfds_adapters.encoding.codec import Codec, Tail
from tfds_adapters.encoding.layout import Batch, Column, Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.encoding.template import BIG_ENDIAN, RAW, ZIGZAG, Slot, Template
from tfds_adapters.errors import Error
from tfds_adapters.formats import avro_container
from tfds_adapters.formats.avro_container import long
from tfds_adapters.formats.digests import KEY, RECORDS_FIELD
from tfds_adapters.formats.shard import BlockShard
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import kernel

_TYPES: dict[str, tuple[str, int, int]] = {
    "bool": ("boolean", RAW, 1),
    "float32": ("float", RAW, 4),
    "float64": ("double", RAW, 8),
    **dict.fromkeys(["int8", "uint8", "int16", "uint16", "int32"], ("int", ZIGZAG, 5)),
    **dict.fromkeys(["uint32", "int64"], ("long", ZIGZAG, 10)),
    # Avro has no unsigned long. A decimal, a zero byte and then these eight, is exact in every reader.
    "uint64": ("decimal", BIG_ENDIAN, 8),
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
        self.codec = _codec(self.layout) if self.layout else None
        self._blocks = container.blocks
        self.set_block_lengths([block.rows for block in self._blocks])

    @property
    def footprint(self) -> int:
        return 300 * len(self._blocks)

    def decode(self, block: int, columns: Layout | None) -> Records:
        place = self._blocks[block]
        rows = avro_container.unsnap([self.data[place.start : place.stop]])
        return self.codec.split(rows) if self.codec else Records(rows, *_byte_strings(rows))

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        rows = (
            (len(block), b"".join(long(len(record)) + record for record in block.to_list()))
            for block in blocks
        )
        _write(path, None, rows)

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        blocks = map(_codec(layout).encode, cls.blocks(layout, batches))
        _write(path, layout, ((len(block), block.data) for block in blocks))


def _write(path: str, layout: Layout | None, blocks: Iterable[tuple[int, Any]]) -> None:
    metadata = _metadata(layout)
    sync = hashlib.sha256(metadata["avro.schema"]).digest()[
        :16
    ]  # not random, so that builds repeat
    with Path(path).open("wb") as file:
        file.write(avro_container.header(metadata, sync))
        for count, rows in blocks:
            squeezed = cramjam.snappy.compress_raw(rows)
            file.writelines(
                [
                    long(count),
                    long(len(squeezed) + 4),
                    squeezed,
                    deflate.crc32(rows).to_bytes(4, "big"),
                    sync,
                ]
            )


def _metadata(layout: Layout | None) -> dict[str, bytes]:
    ragged_last = sorted(layout or (), key=lambda column: bool(column.mask))
    types = (
        {column.field: _avro_type(column) for column in ragged_last}
        if layout
        else {RECORDS_FIELD: "bytes"}
    )
    schema = {
        "type": "record",
        "name": "Example",
        "fields": [{"name": k, "type": v} for k, v in types.items()],
    }
    return {
        "avro.schema": json.dumps(schema).encode(),
        "avro.codec": b"snappy",
        KEY: msgspec.json.encode(layout),
    }


def _avro_type(column: Column) -> Any:
    kind: Any = _TYPES[column.dtype][0]
    if kind == "decimal":
        name = f"uint64_{column.field}"
        kind = {
            "type": "fixed",
            "name": name,
            "size": 9,
            "logicalType": "decimal",
            "precision": 20,
            "scale": 0,
        }
    for _ in column.shape:
        kind = {"type": "array", "items": kind}
    return kind


@functools.lru_cache(maxsize=64)
def _codec(layout: Layout) -> Codec:
    tails = []
    for column in (column for column in layout if column.mask):
        counts = varint.spread(2 * np.arange(column.shape[0] + 1, dtype=np.uint64), 4)
        before, after = (long(column.shape[1]), long(0)) if column.shape[1:] else (b"", b"")
        tails.append(Tail(column, counts, before, after, end=long(0)))
    return Codec(layout, _template(tuple(column for column in layout if not column.mask)), tails)


def _template(layout: Layout) -> Template:
    skeleton, slots = b"", []
    for column in layout:
        _, coding, width = _TYPES[column.dtype]
        offset = int(coding == BIG_ENDIAN)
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
