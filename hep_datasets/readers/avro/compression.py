"""Unpacking the blocks of an Avro file, in all six codecs."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import cramjam
import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from tfds_adapters.formats import avro_container


def _inflate(block: bytes) -> bytes:
    return zlib.decompress(block, -zlib.MAX_WBITS)  # negative for a stream without a header


_SNAPPY = b"snappy"
"""It has its own way: its blocks state their size, so they are unpacked side by side."""
_DECOMPRESSORS: dict[bytes, Callable[[bytes], Any]] = {
    b"null": bytes,
    b"deflate": _inflate,
    b"bzip2": bz2.decompress,
    b"xz": lzma.decompress,
    b"zstandard": cramjam.zstd.decompress,
}


def check_codec(codec: bytes) -> None:
    if codec != _SNAPPY and codec not in _DECOMPRESSORS:
        raise Error(f"its codec {codec.decode(errors='replace')!r} is not one of Avro's six")


def unpack_first(codec: bytes, blocks: Sequence[bytes], enough_bytes: int) -> tuple[Array, int]:
    """Unpacks blocks until there are `enough_bytes`. Returns their rows, joined, and how many."""
    if codec == _SNAPPY:
        count = _snappy_blocks_for(blocks, enough_bytes)
        return avro_container.unsnap(blocks[:count]), count
    decompress = _DECOMPRESSORS[codec]
    parts = []
    size = 0
    for block in blocks:
        parts.append(decompress(block))
        size += len(parts[-1])
        if size >= enough_bytes:
            break
    return np.frombuffer(bytearray().join(parts), np.uint8), len(parts)


def _snappy_blocks_for(blocks: Sequence[bytes], enough_bytes: int) -> int:
    size = 0
    for count, block in enumerate(blocks, start=1):
        size += cramjam.snappy.decompress_raw_len(block)
        if size >= enough_bytes:
            return count
    return len(blocks)
