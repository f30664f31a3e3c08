"""Parquet files, through pyarrow, with page checksums verified."""

import collections
import itertools
import json
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.table import Description, Options, Table
from hep_datasets.schema.branches import Branch
from hep_datasets.storage.stream import Stream

_BATCH_BYTES = 24_000_000
_READ_BUFFER = 1 << 18


class ParquetTable(Table):
    def __init__(self, stream: Stream, options: Options) -> None:
        super().__init__(stream, options)
        self.file = pq.ParquetFile(
            stream,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, dates after 2262 wrap around
            pre_buffer=False,
            buffer_size=0 if stream.location.is_remote else _READ_BUFFER,
        )
        metadata, schema = self.file.metadata, self.file.schema_arrow
        self._leaves = arrow.named_leaves(pa.struct(list(schema)))
        # The row groups are counted, because some writers leave the file's own count at 0.
        rows = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._firsts = [0, *itertools.accumulate(rows)]
        # Parquet numbers its columns in the order of the leaves, except that a map takes several.
        self._columns: dict[str, int] = {}
        for column, fields in enumerate(_physical(pa.struct(list(schema)), ())):
            self._columns.setdefault(".".join(filter(None, fields)) or "values", column)

    def _nbytes(self, group: int, names: list[str]) -> list[int]:
        """Dictionary and run-length encoding can make a value much smaller than it is once read."""
        row_group = self.file.metadata.row_group(group)
        chunks = [
            row_group.column(self._columns[name]) if name in self._columns else None
            for name in names
        ]
        return [
            max(chunk.total_uncompressed_size, 4 * chunk.num_values) if chunk else 0
            for chunk in chunks
        ]

    def describe(self) -> Description:
        names, nbytes = list(self._leaves), collections.Counter[str]()
        for group in range(len(self._firsts) - 1):
            nbytes.update(dict(zip(names, self._nbytes(group, names), strict=True)))
        pandas = json.loads((self.file.schema_arrow.metadata or {}).get(b"pandas", "{}"))
        return Description(
            schema={name: branch for name, (_, branch) in self._leaves.items()},
            nbytes=[nbytes[name] for name in names],
            clusters=sorted(set(self._firsts)),
            identifiers=[name for name in pandas.get("index_columns", ()) if isinstance(name, str)],
        )

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        groups = [
            i
            for i, (a, b) in enumerate(itertools.pairwise(self._firsts))
            if max(a, start) < min(b, stop)
        ]
        position, names = self._firsts[groups[0]], list(branches)
        rows = max(
            1,
            _BATCH_BYTES
            * (self._firsts[groups[0] + 1] - position)
            // (1 + sum(self._nbytes(groups[0], names))),
        )
        columns = sorted(self._columns[name] for name in names)
        for whole in self.file.reader.iter_batches(
            min(rows, 1 << 20), groups, column_indices=columns, use_threads=False
        ):
            if (first := max(0, start - position)) < len(whole):
                batch = whole[first : stop - position]
                paths = {name: self._leaves[name][0] for name in names}
                yield {
                    name: arrow.to_jagged(batch[path[0]], path[1:], branches[name])
                    for name, path in paths.items()
                }
            if (position := position + len(whole)) >= stop:
                return


def _physical(kind: pa.DataType, fields: arrow.Fields) -> Iterator[arrow.Fields]:
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        yield fields
    for index in range(kind.num_fields):
        field = kind.field(index)
        yield from _physical(
            field.type, (*fields, field.name) if pa.types.is_struct(kind) else fields
        )


TABLE = ParquetTable
