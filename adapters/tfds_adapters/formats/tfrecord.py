"""TFRecord: each record is framed by its length, the length's checksum and its own checksum."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.shard import Block, Frames, Remember, Shard
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.crc32c import crc32c, crc32c_of_each
from tfds_adapters.native.memory import copy, load32, load64, store32, store64

_HEAD, _FRAME = 12, 16


class TfRecordShard(Shard):
    name = "tfrecord"
    reads_single_rows = True
    frames: Array | int

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        if record_size is None:
            self.frames = _index(self.data)
            self.length, whole = len(self.frames) - 1, int(self.frames[-1])
        else:
            self.frames = record_size + _FRAME
            self.length = len(self.data) // self.frames
            whole = self.length * self.frames
        if whole != len(self.data):
            raise Error(f"damaged or truncated at byte {whole}")

    @property
    def footprint(self) -> int:
        return 0 if isinstance(self.frames, int) else self.frames.nbytes

    def spans(self) -> Array:
        return self.even_spans()

    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        if isinstance(self.frames, int):
            starts, sizes = rows * self.frames + _HEAD, np.full(len(rows), self.frames - _FRAME)
        else:
            starts, sizes = (
                self.frames[rows] + _HEAD,
                self.frames[rows + 1] - self.frames[rows] - _FRAME,
            )
        if (bad := _first_damaged(self.data, starts, sizes)) >= 0:
            raise Error(f"damaged: record {rows[bad]} fails its checksum")
        yield Records(self.data, starts, sizes)

    @staticmethod
    def gather(memory: Array, frames: Frames) -> Records | None:
        bad, starts, sizes = _gathered(memory, frames.origins, frames.begins, frames.ends)
        return Records(memory, starts, sizes) if bad < 0 else None

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        with Path(path).open("wb") as file:
            for block in blocks:
                file.write(_framed(block.data, block.starts, block.sizes).data)


@kernel
def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@kernel
def _framed(data: Array, starts: Array, sizes: Array) -> Array:
    framed = np.empty(sizes.sum() + _FRAME * len(sizes), np.uint8)
    at, crcs = 0, crc32c_of_each(data, starts, sizes)
    for i in range(len(sizes)):
        store64(framed, at, sizes[i])
        store32(framed, at + 8, _masked(crc32c(framed, at, 8)))
        copy(framed, at + _HEAD, data, starts[i], sizes[i])
        store32(framed, at + _HEAD + sizes[i], _masked(crcs[i]))
        at += _FRAME + sizes[i]
    return framed


@kernel
def _index(data: Array) -> Array:
    """Where each frame starts, then where the last whole one ends."""
    offsets = [0]
    at = 0
    while at + _FRAME <= len(data):
        size = load64(data, at)
        if (
            load32(data, at + 8) != _masked(crc32c(data, at, 8))
            or not 0 <= size <= len(data) - at - _FRAME
        ):
            break
        at += _FRAME + size
        offsets.append(at)
    return np.array(offsets)


@kernel
def _first_damaged(data: Array, starts: Array, sizes: Array) -> int:
    crcs = crc32c_of_each(data, starts, sizes)
    for i in range(len(starts)):
        at, size = starts[i], sizes[i]
        if (
            load64(data, at - _HEAD) != size
            or load32(data, at - 4) != _masked(crc32c(data, at - _HEAD, 8))
            or load32(data, at + size) != _masked(crcs[i])
        ):
            return i
    return -1


@kernel
def _gathered(
    memory: Array, origins: Array, begins: Array, ends: Array
) -> tuple[int, Array, Array]:
    starts, sizes = origins + begins + _HEAD, ends - begins - _FRAME
    return _first_damaged(memory, starts, sizes), starts, sizes


SHARD = TfRecordShard
