"""Riegeli/records: compressed chunks of records, with a hash on everything."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.riegeli_chunks import COMPRESSIONS, records_of, simple_chunk
from tfds_adapters.formats.riegeli_framing import SIGNATURE, ChunkWriter, read_chunk, read_header
from tfds_adapters.formats.shard import BlockShard


class RecordPosition(NamedTuple):
    """Riegeli's address of a record. It prints as Riegeli prints it, which is what TFDS stores."""

    chunk_begin: int
    record_index: int

    @property
    def numeric(self) -> int:
        """The same address as one number."""
        return self.chunk_begin + self.record_index

    def __str__(self) -> str:
        return f"{self.chunk_begin}/{self.record_index}"


class RiegeliShard(BlockShard):
    """A block is a chunk that holds records."""

    name = "riegeli"

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        if read_header(self.data, 0).kind != SIGNATURE:
            raise Error("not a Riegeli file")
        self._begins: list[int] = []
        lengths = []
        begin = 0
        while begin < len(self.data):
            header = read_header(self.data, begin)
            if header.records:
                self._begins.append(begin)
                lengths.append(header.records)
            else:
                read_chunk(self.data, begin)  # nothing else will check its hashes
            begin = header.end
        self.set_block_lengths(lengths)

    def decode(self, block: int, columns: Layout | None) -> Records:
        return records_of(read_chunk(self.data, self._begins[block]))

    def row_at(self, position: RecordPosition | int) -> int:
        numeric = position if isinstance(position, int) else position.numeric
        block = int(np.searchsorted(self._begins, numeric, side="right")) - 1
        if block >= 0:
            record_index = numeric - self._begins[block]
            row = int(self.firsts[block]) + record_index
            if row < self.firsts[block + 1]:
                return row
        raise Error(f"no record at position {position}")

    @classmethod
    def write_blocks(
        cls, path: str, blocks: Iterable[Records], compression: str = "zstd"
    ) -> list[tuple[int, int]]:
        """Returns the position and record count of each chunk."""
        if compression not in COMPRESSIONS:
            raise Error(f"no compression {compression!r}; there are {', '.join(COMPRESSIONS)}")
        chunks = []
        with Path(path).open("wb") as file:
            writer = ChunkWriter(file)
            for block in blocks:
                begin = writer.write(simple_chunk(block, compression))
                chunks.append((begin, len(block)))
        return chunks


SHARD = RiegeliShard
