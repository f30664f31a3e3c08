"""Parquet: a typed column per feature, or one binary column of serialised records."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfds_adapters.encoding import ragged
from tfds_adapters.encoding.layout import Batch, Column, Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.digests import KEY, RECORDS_FIELD, Digests
from tfds_adapters.formats.parquet_pages import list_values
from tfds_adapters.formats.shard import Block, BlockShard
from tfds_adapters.native.arrays import Array


class ParquetShard(BlockShard):
    name = "parquet"
    naming = "suffix"
    block_bytes = 4 << 20

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        source = pa.BufferReader(pa.py_buffer(self.data))
        self._file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        metadata = self._file.metadata
        stored = (metadata.metadata or {}).get(KEY.encode())
        self._digests = Digests.parse(stored) if stored else None  # stock TFDS writes none
        self.layout = self._digests.columns if self._digests else None
        if not self._digests and self._file.schema_arrow.names != [RECORDS_FIELD]:
            raise Error("damaged, or not a shard of a TFDS dataset")
        self.set_block_lengths(
            [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        )

    @property
    def footprint(self) -> int:
        return int(10 * self._file.metadata.serialized_size)

    def decode(self, block: int, columns: Layout | None) -> Block:
        found: Block
        if columns and self.layout:
            batch = self._columns(block, ragged.with_masks(columns, self.layout), self.layout)
            found = {column.name: batch[column.name] for column in columns}
        else:
            found = _to_records(self._table(block, [RECORDS_FIELD])[RECORDS_FIELD])
        if self._digests:
            self._digests.check(block, found)
        return found

    def _table(self, block: int, fields: list[str]) -> Any:
        with self.lock:
            return self._file.read_row_group(block, fields, use_threads=False)

    def _columns(self, block: int, columns: Layout, layout: Layout) -> Batch:
        lists = [
            column for column in columns if column.shape and column.dtype in ("float32", "bool")
        ]
        table = self._table(block, [column.field for column in columns if column not in lists])
        batch = {
            column.name: _to_numpy(table[column.field], column)
            for column in columns
            if column not in lists
        }
        for column in sorted(lists, key=lambda column: bool(column.mask)):
            values = list_values(
                self.data,
                self._file.metadata.row_group(block).column(layout.index(column)),
                column.dtype,
            )
            batch[column.name] = (
                ragged.padded(column, batch[column.mask], values)
                if column.mask
                else values.reshape(-1, *column.shape)
            )
        return batch

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        _write(path, None, blocks)

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        _write(path, layout, cls.blocks(layout, batches))


def _write(path: str, layout: Layout | None, blocks: Iterable[Block]) -> None:
    empty = {column.name: column.empty(0) for column in layout or ()}
    types = (
        {c.field: _column(c, empty).type for c in layout}
        if layout
        else {RECORDS_FIELD: pa.binary()}
    )
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in types.items()])
    digests = Digests(layout)
    options = {
        "use_dictionary": False,
        "write_statistics": False,
        "write_page_checksum": True,
        "data_page_version": "1.0",
    }
    with pq.ParquetWriter(
        path, schema, compression="zstd", compression_level=1, **options
    ) as writer:
        for block in blocks:
            digests.add(block)
            if isinstance(block, Records):
                arrays = [pa.array(block.to_list(), pa.binary())]
            else:
                arrays = [_column(column, block) for column in layout or ()]
            writer.write_table(
                pa.Table.from_arrays(arrays, schema=schema), row_group_size=len(arrays[0])
            )
        writer.add_key_value_metadata({KEY: digests.text()})


def _column(column: Column, batch: Batch) -> Any:
    if not column.mask:
        return _from_numpy(batch[column.name])
    counts, items = ragged.unpadded(column, batch)
    array = _from_numpy(items)
    kind = pa.list_(pa.field("element", array.type, nullable=False))
    return pa.ListArray.from_arrays(
        np.append(0, np.cumsum(counts)).astype(np.int32), array, type=kind
    )


def _from_numpy(values: Array) -> Any:
    array = pa.array(values.reshape(-1))
    for size in reversed(values.shape[1:]):
        kind = pa.list_(pa.field("element", array.type, nullable=False), size)
        array = pa.FixedSizeListArray.from_arrays(array, type=kind)
    return array


def _to_numpy(chunked: Any, column: Column) -> Array:
    array = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
    for _ in column.shape:
        array = array.flatten()
    values: Array = array.to_numpy(zero_copy_only=False).astype(
        column.dtype, casting="no", copy=False
    )
    return values.reshape(-1, *column.shape)


def _to_records(chunked: Any) -> Records:
    array = chunked.cast(pa.large_binary()).combine_chunks()
    if array.null_count:
        raise Error("damaged: a record is null")
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return Records.packed(
        np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.diff(bounds)
    )


SHARD = ParquetShard
