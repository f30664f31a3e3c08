"""ROOT: an RNTuple with a field per feature, or one field of bytes for serialised records.

uproot cannot write half floats, so float16 is stored as the float32 of the same value.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from tfds_adapters.encoding import ragged
from tfds_adapters.encoding.layout import Batch, Column, Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.formats.digests import KEY, RECORDS_FIELD, Digests
from tfds_adapters.formats.shard import Block, BlockShard
from tfds_adapters.native import halves
from tfds_adapters.native.arrays import Array

NTUPLE = "examples"
_BYTES_PER_FIELD_AND_CLUSTER = 2000


class RootShard(BlockShard):
    """A block is a cluster."""

    name = "root"
    naming = "suffix"
    block_bytes = 8 << 20

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        source = pa.BufferReader(pa.py_buffer(self.data))
        directory = uproot.open(source, array_cache=None, use_threads=False)
        if directory.file.fEND != len(self.data):
            raise EOFError(f"{len(self.data)} bytes of {directory.file.fEND}")
        self._digests = Digests.parse(str(directory[KEY]))
        self._ntuple = directory[NTUPLE]
        self.layout = self._digests.columns
        self.set_block_lengths([cluster.num_entries for cluster in self._ntuple.cluster_summaries])

    @property
    def footprint(self) -> int:
        fields = len(self.layout or [RECORDS_FIELD])
        return _BYTES_PER_FIELD_AND_CLUSTER * fields * len(self.firsts)

    def decode(self, block: int, columns: Layout | None) -> Block:
        examples: Block
        if columns:
            examples = self._read_columns(block, columns, self.layout or ())
        else:
            examples = self._read_records(block)
        self._digests.check(block, examples)
        return examples

    def _read_fields(self, block: int, fields: list[str]) -> Any:
        start, stop = self.firsts[block : block + 2].tolist()
        with self.lock:
            return self._ntuple.arrays(filter_name=fields, entry_start=start, entry_stop=stop)

    def _read_records(self, block: int) -> Records:
        byte_lists = self._read_fields(block, [RECORDS_FIELD])[RECORDS_FIELD]
        data = ak.to_numpy(ak.flatten(byte_lists))
        return Records.packed(data, ak.to_numpy(ak.num(byte_lists)))

    def _read_columns(self, block: int, columns: Layout, layout: Layout) -> Batch:
        fields = [column.field for column in ragged.with_masks(columns, layout)]
        entries = self._read_fields(block, fields)
        return {column.name: _column_from(entries, column, layout) for column in columns}

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        _write(path, None, Records.of_list([]), blocks)

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        no_examples = {column.name: column.empty(0) for column in layout}
        _write(path, layout, no_examples, cls.blocks(layout, batches))


def _column_from(entries: Any, column: Column, layout: Layout) -> Array:
    field = entries[column.field]
    if not column.mask:
        return _to_numpy(field, column.dtype).reshape(-1, *column.shape)
    mask = _column_from(entries, ragged.mask_of(column, layout), layout)
    return ragged.padded(column, mask, _to_numpy(ak.flatten(field), column.dtype))


def _to_numpy(field: Any, dtype: str) -> Array:
    if dtype == "float16":
        return halves.narrowed(_to_numpy(field, "float32"))
    values: Array = ak.to_numpy(field)
    return values.astype(dtype, casting="no", copy=False)


def _write(path: str, layout: Layout | None, no_examples: Block, blocks: Iterable[Block]) -> None:
    digests = Digests(layout)
    form = _entries(no_examples, layout).layout.form
    # Opened here because uproot would read "::" or "://" in a path as a URL.
    with Path(path).open("w+b") as sink, uproot.recreate(sink, compression=uproot.ZSTD(1)) as file:
        ntuple = file.mkrntuple(NTUPLE, form)
        for block in blocks:
            digests.add(block)
            ntuple.extend(_entries(block, layout))
        file[KEY] = digests.text()


def _entries(block: Block, layout: Layout | None) -> Any:
    if isinstance(block, Records):
        return ak.Array({RECORDS_FIELD: ak.unflatten(block.data, block.sizes)})
    return ak.Array({column.field: _field(column, block) for column in layout or ()})


def _field(column: Column, batch: Batch) -> Any:
    if not column.mask:
        return _from_numpy(batch[column.name])
    counts, items = ragged.unpadded(column, batch)
    return ak.unflatten(_from_numpy(items), counts)


def _from_numpy(values: Array) -> Any:
    if values.dtype == np.float16:
        values = halves.widened(values)
    return ak.from_numpy(np.ascontiguousarray(values), regulararray=True)


SHARD = RootShard
