"""The Avro object container: a header, then blocks that each end in the file's sync marker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import cramjam
import deflate
import numpy as np

from tfds_adapters.errors import Error
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array

_MAGIC, _SYNC_SIZE = b"Obj\x01", 16
_SNAPPY_BEST_RATIO = 32


@dataclass(frozen=True)
class AvroBlock:
    """A block's row count, and its positions: where it begins, and where its compressed rows begin and end."""

    rows: int
    begin: int
    start: int
    stop: int

    @property
    def end(self) -> int:
        return self.stop + _SYNC_SIZE


@dataclass(frozen=True)
class Container:
    metadata: dict[str, bytes]
    header_size: int
    blocks: list[AvroBlock]


def long(value: int) -> bytes:
    """Avro's encoding of a number that is not negative."""
    return varint.encoded(value << 1)


def header(metadata: Mapping[str, bytes], sync: bytes) -> bytes:
    texts = [text for key, value in metadata.items() for text in (key.encode(), value)]
    return (
        _MAGIC
        + long(len(metadata))
        + b"".join(long(len(text)) + text for text in texts)
        + long(0)
        + sync
    )


def unsnap(blocks: Sequence[Any]) -> Array:
    """The rows of some Snappy blocks, joined. The last four bytes of each are the CRC-32 of its rows."""
    squeezed = [memoryview(block)[:-4] for block in blocks]
    sizes = [cramjam.snappy.decompress_raw_len(data) for data in squeezed]
    if any(
        size > _SNAPPY_BEST_RATIO * len(data) for size, data in zip(sizes, squeezed, strict=True)
    ):
        raise Error("damaged: a block claims an impossible size")
    rows, at = np.empty(sum(sizes), np.uint8), 0
    for block, data, size in zip(blocks, squeezed, sizes, strict=True):
        cramjam.snappy.decompress_raw_into(data, own := rows[at : at + size])
        if deflate.crc32(own).to_bytes(4, "big") != bytes(block[-4:]):
            raise Error("damaged: a block fails its checksum")
        at += size
    return rows


def index(file: BinaryIO, size: int) -> Container:
    """Walks a whole file and checks every sync marker, so that a cut inside a block cannot pass."""

    def take(count: int) -> bytes:
        if not 0 <= count <= size - file.tell():
            raise Error(f"damaged or truncated at byte {file.tell()}")
        return file.read(count)

    def number() -> int:
        at = file.tell()
        value, used = varint.decoded(memoryview(file.read(10)), 0)
        file.seek(at + used)
        return value >> 1 ^ -(value & 1)

    if file.read(len(_MAGIC)) != _MAGIC:
        raise Error("not an Avro file")
    metadata = {}
    while count := number():
        if count < 0:
            number()  # a negative count is followed by the entries' size in bytes
        for _ in range(abs(count)):
            key = take(number()).decode()
            metadata[key] = take(number())
    sync = take(_SYNC_SIZE)
    header_size = file.tell()
    blocks = []
    while (begin := file.tell()) < size:
        rows, length = number(), number()
        block = AvroBlock(rows, begin, file.tell(), file.tell() + length)
        if rows < 0 or length < 0 or block.end > size:
            raise Error(f"damaged or truncated: the block at byte {begin} is incomplete")
        file.seek(block.stop)
        if take(_SYNC_SIZE) != sync:
            raise Error(f"damaged: the block at byte {begin} does not end in the sync marker")
        blocks.append(block)
    return Container(metadata, header_size, blocks)
