"""ArrayRecord: Riegeli chunks, then a footer that lists them.

Shards written here have one uncompressed record per chunk, the layout that Grain asks for.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.riegeli_chunks import read_footer, records_of, write_footer
from tfds_adapters.formats.riegeli_framing import (
    SIMPLE,
    ChunkWriter,
    gather_chunks,
    read_chunk,
    read_chunks,
)
from tfds_adapters.formats.shard import Block, BlockShard, Frames, Remember
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.memory import copy


class ArrayRecordShard(BlockShard):
    name = "array_record"
    reads_single_rows = True

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        table = read_footer(self.data)
        self._begins = np.append(table[:, 0], len(self.data))
        self.set_block_lengths(table[:, 2])
        self.frames = self._begins if (table[:, 2] == 1).all() else None

    @property
    def footprint(self) -> int:
        return self._begins.nbytes + self.firsts.nbytes

    def spans(self) -> Array:
        return super().spans() if self.frames is None else self.even_spans()

    def decode(self, block: int, columns: Layout | None) -> Records:
        return records_of(read_chunk(self.data, self._begins[block]))

    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        if self.frames is None:
            yield from super().read(rows, columns, remember)
        elif (records := _plain_records(*read_chunks(self.data, self._begins[rows]))) is not None:
            yield records
        else:
            yield from super().read(rows, columns, lambda _, decode: decode())

    @staticmethod
    def gather(memory: Array, frames: Frames) -> Records | None:
        try:
            return _plain_records(
                *gather_chunks(memory, frames.origins, frames.file_sizes, frames.begins)
            )
        except Error:
            return None

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        with Path(path).open("wb") as file:
            writer = ChunkWriter(file)
            tables = [np.empty((0, 3), np.int64)]
            for block in blocks:
                contents = Records.packed(*_plain_chunks(block.data, block.starts, block.sizes))
                begins = writer.write_many(SIMPLE, 1, block.sizes, contents)
                tables.append(np.stack([begins, block.sizes, np.ones_like(begins)], axis=1))
            write_footer(writer, np.concatenate(tables))


def _plain_records(fields: Array, contents: Records) -> Records | None:
    if not _all_plain(fields, contents.data, contents.starts, contents.sizes):
        return None
    sizes = fields[:, 2].copy()
    return Records(contents.data, contents.starts + contents.sizes - sizes, sizes)


@kernel
def _plain_chunks(data: Array, starts: Array, sizes: Array) -> tuple[Array, Array]:
    """For each record, the data of an uncompressed simple chunk that holds it alone."""
    contents, lengths = np.empty(sizes.sum() + 11 * len(sizes), np.uint8), np.empty_like(sizes)
    at = 0
    for i in range(len(sizes)):
        values_at = varint.put(contents, at + 2, sizes[i])
        contents[at], contents[at + 1] = 0, values_at - at - 2
        copy(contents, values_at, data, starts[i], sizes[i])
        lengths[i] = values_at + sizes[i] - at
        at += lengths[i]
    return contents[:at], lengths


@kernel
def _all_plain(fields: Array, data: Array, starts: Array, lengths: Array) -> bool:
    """Whether every chunk is as `_plain_chunks` makes them."""
    for i in range(len(starts)):
        at, stop = starts[i], starts[i] + lengths[i]
        if fields[i, 0] != SIMPLE or fields[i, 1] != 1 or lengths[i] < 3 or data[at] != 0:
            return False
        size, values_at = varint.get(data, at + 2, stop)
        if data[at + 1] != values_at - at - 2 or size != fields[i, 2] or size != stop - values_at:
            return False
    return True


SHARD = ArrayRecordShard
