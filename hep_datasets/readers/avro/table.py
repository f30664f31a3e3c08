"""Avro container files, read in batches of whole blocks."""

import bisect
import io
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.avro import compression
from hep_datasets.readers.avro.decoder import Decoder
from hep_datasets.readers.avro.nodes import parse_schema
from hep_datasets.readers.table import Description, Options, Table
from hep_datasets.schema.branches import Branch
from hep_datasets.storage.stream import Stream
from tfds_adapters.formats import avro_container
from tfds_adapters.formats.avro_container import AvroBlock

_INDEX_BUFFER_BYTES = 4096
_FETCH_BYTES = 16_000_000
"""How much of the file is fetched at once, still compressed."""


class AvroTable(Table):
    def __init__(self, stream: Stream, options: Options) -> None:
        super().__init__(stream, options)
        buffered = io.BufferedReader(stream, _INDEX_BUFFER_BYTES)
        try:
            container = avro_container.index(buffered, stream.location.size)
        finally:
            buffered.detach()
        self._codec = container.metadata.get("avro.codec", b"null")
        compression.check_codec(self._codec)
        self._blocks = [block for block in container.blocks if block.rows]
        # Each block's first entry, and then the number of entries.
        self._block_starts = [0, *itertools.accumulate(block.rows for block in self._blocks)]
        self._nodes = parse_schema(json.loads(container.metadata["avro.schema"]))
        self._leaves = arrow.named_leaves(self._nodes[0].arrow_type)
        self._decoders: dict[frozenset[arrow.Fields], Decoder] = {}

    def describe(self) -> Description:
        """Avro does not say what each field takes, so the first block's size is shared evenly."""
        row_bytes = 0.0
        if self._blocks:
            data, rows = next(self._unpacked(self._blocks[:1]))
            row_bytes = len(data) / rows
        entries = self._block_starts[-1]
        branch_bytes = int(row_bytes * entries / max(1, len(self._leaves)))
        schema = {name: branch for name, (_, branch) in self._leaves.items()}
        return Description(schema, [branch_bytes] * len(schema), self._block_starts)

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        paths = {name: self._leaves[name][0] for name in branches}
        decoder = self._decoder(frozenset(paths.values()))
        first_block = bisect.bisect_right(self._block_starts, start) - 1
        stop_block = bisect.bisect_left(self._block_starts, stop)
        blocks = self._blocks[first_block:stop_block]
        position = self._block_starts[first_block]
        for data, rows in self._batches(blocks, decoder, len(branches)):
            decoded = decoder.decode(data, rows)
            events = decoded[max(0, start - position) : stop - position]
            yield {name: arrow.to_jagged(events, paths[name], branches[name]) for name in branches}
            position += rows

    def _decoder(self, paths: frozenset[arrow.Fields]) -> Decoder:
        if paths not in self._decoders:
            self._decoders[paths] = Decoder(self._nodes, paths)
        return self._decoders[paths]

    def _batches(
        self, blocks: Sequence[AvroBlock], decoder: Decoder, branch_count: int
    ) -> Iterator[tuple[Array, int]]:
        """The blocks' encoded rows and their number, in batches that decode to a chunk or less."""
        if blocks and not decoder.has_decoded:
            # The first block goes alone, and shows the decoder how much room the others need.
            yield from self._unpacked(blocks[:1])
            blocks = blocks[1:]
        # The one byte of a null record becomes a missing value in each of its branches.
        most_rows = arrow.CHUNK_VALUES // max(1, branch_count)
        for neighbours in _fetch_groups(blocks, most_rows):
            yield from self._unpacked(neighbours)

    def _unpacked(self, blocks: Sequence[AvroBlock]) -> Iterator[tuple[Array, int]]:
        """Fetches the blocks at once, and unpacks only a chunk's worth at a time."""
        packed = self.stream.ranges([(block.start, block.stop) for block in blocks])
        while blocks:
            # A value can take as little as one byte.
            data, count = compression.unpack_first(self._codec, packed, arrow.CHUNK_VALUES)
            yield data, sum(block.rows for block in blocks[:count])
            blocks = blocks[count:]
            packed = packed[count:]


def _fetch_groups(blocks: Sequence[AvroBlock], most_rows: int) -> Iterator[list[AvroBlock]]:
    """Neighbouring blocks that are few enough to fetch at once. A larger block is alone."""
    group: list[AvroBlock] = []
    rows = 0
    for block in blocks:
        if group and (rows + block.rows > most_rows or block.stop - group[0].start > _FETCH_BYTES):
            yield group
            group = []
            rows = 0
        group.append(block)
        rows += block.rows
    if group:
        yield group


TABLE = AvroTable
