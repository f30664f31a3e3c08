"""Avro container files, block by block, in all six codecs."""

import bz2
import io
import itertools
import json
import lzma
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cramjam
import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.avro.decoder import Decoder
from hep_datasets.readers.table import Description, Options, Table
from hep_datasets.schema.branches import Branch
from hep_datasets.storage.stream import Stream
from tfds_adapters.formats import avro_container

_BATCH_BYTES = 8_000_000
_CODECS: dict[bytes, Callable[[bytes], Any]] = {
    b"null": bytes,
    b"deflate": lambda data: zlib.decompress(data, -zlib.MAX_WBITS),
    b"bzip2": bz2.decompress,
    b"xz": lzma.decompress,
    b"zstandard": cramjam.zstd.decompress,
}


class AvroTable(Table):
    def __init__(self, stream: Stream, options: Options) -> None:
        super().__init__(stream, options)
        buffered = io.BufferedReader(stream, 4096)
        try:
            container = avro_container.index(buffered, stream.location.size)
        finally:
            buffered.detach()
        if (codec := container.metadata.get("avro.codec", b"null")) not in (*_CODECS, b"snappy"):
            raise Error(f"its codec {codec.decode(errors='replace')!r} is not one of Avro's six")
        self._codec = codec
        self._blocks = [block for block in container.blocks if block.rows]
        self._firsts = [0, *itertools.accumulate(block.rows for block in self._blocks)]
        self._decoder = Decoder(json.loads(container.metadata["avro.schema"]))
        self._leaves = arrow.named_leaves(self._decoder.type)

    def _rows(self, blocks: list[avro_container.AvroBlock]) -> Array:
        squeezed = self.stream.ranges([(block.start, block.stop) for block in blocks])
        if self._codec == b"snappy":
            return avro_container.unsnap(squeezed)
        return np.frombuffer(bytearray().join(map(_CODECS[self._codec], squeezed)), np.uint8)

    def describe(self) -> Description:
        """Avro does not say what each field takes, so the first block's size is shared out evenly."""
        row_bytes = len(self._rows(self._blocks[:1])) / self._blocks[0].rows if self._blocks else 0
        share = int(row_bytes * self._firsts[-1] / max(1, len(self._leaves)))
        schema = {name: branch for name, (_, branch) in self._leaves.items()}
        return Description(schema, [share] * len(schema), self._firsts)

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        paths = {name: self._leaves[name][0] for name in branches}
        first, last = (
            int(np.searchsorted(self._firsts, start, "right")) - 1,
            int(np.searchsorted(self._firsts, stop)),
        )
        position = self._firsts[first]

        def batch_of(block: avro_container.AvroBlock) -> int:
            """The first block goes alone, and shows the decoder how much room the others need."""
            return -1 if block is self._blocks[first] else block.begin // _BATCH_BYTES

        for _, group in itertools.groupby(self._blocks[first:last], batch_of):
            blocks = list(group)
            rows = sum(block.rows for block in blocks)
            array = self._decoder.decode(self._rows(blocks), rows, set(paths.values()))[
                max(0, start - position) : stop - position
            ]
            yield {
                name: arrow.to_jagged(array, path, branches[name]) for name, path in paths.items()
            }
            position += rows


TABLE = AvroTable
