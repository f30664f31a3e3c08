"""ROOT: an RNTuple with a field per feature, or one field of bytes for serialised records."""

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
from tfds_adapters.native.arrays import Array

NTUPLE = "examples"


class RootShard(BlockShard):
    name = "root"
    naming = "suffix"
    block_bytes = 8 << 20

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        file = uproot.open(
            pa.BufferReader(pa.py_buffer(self.data)), array_cache=None, use_threads=False
        )
        if file.file.fEND != len(self.data):
            raise EOFError(f"{len(self.data)} bytes of {file.file.fEND}")
        self._digests = Digests.parse(str(file[KEY]))
        self._ntuple = file[NTUPLE]
        self.layout = self._digests.columns
        self.set_block_lengths([cluster.num_entries for cluster in self._ntuple.cluster_summaries])

    @property
    def footprint(self) -> int:
        return 2000 * len(self.firsts) * len(self.layout or [RECORDS_FIELD])

    def decode(self, block: int, columns: Layout | None) -> Block:
        fields = (
            [column.field for column in ragged.with_masks(columns, self.layout or ())]
            if columns
            else [RECORDS_FIELD]
        )
        start, stop = self.firsts[block : block + 2].tolist()
        with self.lock:
            arrays = self._ntuple.arrays(filter_name=fields, entry_start=start, entry_stop=stop)
        found: Block
        if columns:
            found = {
                column.name: _to_numpy(arrays, column, self.layout or ()) for column in columns
            }
        else:
            lists = arrays[RECORDS_FIELD]
            found = Records.packed(ak.to_numpy(ak.flatten(lists)), ak.to_numpy(ak.num(lists)))
        self._digests.check(block, found)
        return found

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        _write(path, None, Records.of_list([]), blocks)

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        _write(
            path,
            layout,
            {column.name: column.empty(0) for column in layout},
            cls.blocks(layout, batches),
        )


def _to_numpy(arrays: Any, column: Column, layout: Layout) -> Array:
    field = arrays[column.field]
    values: Array = ak.to_numpy(ak.flatten(field) if column.mask else field).astype(
        column.dtype, casting="no", copy=False
    )
    if not column.mask:
        return values.reshape(-1, *column.shape)
    return ragged.padded(column, _to_numpy(arrays, ragged.mask_of(column, layout), layout), values)


def _field(column: Column, batch: Batch) -> Any:
    if not column.mask:
        return ak.from_numpy(np.ascontiguousarray(batch[column.name]), regulararray=True)
    counts, items = ragged.unpadded(column, batch)
    return ak.unflatten(ak.from_numpy(items, regulararray=True), counts)


def _write(path: str, layout: Layout | None, empty: Block, blocks: Iterable[Block]) -> None:
    def entries(block: Block) -> Any:
        if isinstance(block, Records):
            return ak.Array({RECORDS_FIELD: ak.unflatten(block.data, block.sizes)})
        return ak.Array({column.field: _field(column, block) for column in layout or ()})

    digests = Digests(layout)
    # Opened here because uproot would read "::" or "://" in a path as a URL.
    with Path(path).open("w+b") as sink, uproot.recreate(sink, compression=uproot.ZSTD(1)) as file:
        ntuple = file.mkrntuple(NTUPLE, entries(empty).layout.form)
        for block in blocks:
            digests.add(block)
            ntuple.extend(entries(block))
        file[KEY] = digests.text()


SHARD = RootShard
