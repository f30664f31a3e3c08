"""Decoding Parquet's row groups: small ones together, and a large one in parts.

The metadata says how many values a row group has, but not which rows have them. So in a large row
group, one column of each large collection goes ahead in small steps, as a scout. Its lists show
how many rows of the other columns fit in a chunk. No column is fetched or decoded twice.
"""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hep_datasets.readers import arrow, chunk_size
from hep_datasets.schema.branches import TEXT, Branch
from hep_datasets.storage.stream import Stream

_READ_BUFFER = 1 << 18
_NO_BUFFER = 0
"""pyarrow then fetches a row group's column in one go, which suits a remote file."""
_TEXT_CODE_BYTES = 8
_OFFSET_BYTES = 4

# A scout's step must be small, for the rows that it meets may be a thousand times the average.
_VALUES_PER_STEP = 1 << 14
_MOST_ROWS_PER_STEP = 1 << 10
_ROWS_PER_STEP_OF_SMALL_SCOUTS = 1 << 14
_FEWEST_STEPS_PER_PART = 4


class ParquetColumn(NamedTuple):
    """A column that is to be read."""

    name: str
    number: int
    fields: arrow.Fields
    branch: Branch


class ParquetRows(NamedTuple):
    """Consecutive rows, decoded."""

    length: int
    arrays: dict[str, Any]
    """By a column's name: the top-level Arrow array that holds it."""


class _Scout(NamedTuple):
    """A column that stands for its collection: the columns of lists with as many values."""

    column: ParquetColumn
    values: int
    collection_bytes: int


def open_parquet(stream: Stream, metadata: Any = None, remote_buffer: int = _NO_BUFFER) -> Any:
    buffer_size = _READ_BUFFER
    if stream.location.is_remote:
        buffer_size = remote_buffer
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # in nanoseconds, dates after 2262 wrap around
        pre_buffer=False,
        buffer_size=buffer_size,
    )


def decoded_bytes(row_group: Any, column: ParquetColumn) -> int:
    """The size in memory of one column of a row group."""
    stored = row_group.column(column.number)
    values: int = max(stored.num_values, row_group.num_rows)
    if column.branch.dtype == TEXT:
        nbytes: int = max(stored.total_uncompressed_size, values * _TEXT_CODE_BYTES)
    else:
        nbytes = values * np.dtype(column.branch.dtype).itemsize
    if column.branch.depth:
        nbytes += row_group.num_rows * _OFFSET_BYTES
    return nbytes


def read_together(
    file: Any, groups: list[int], columns: list[ParquetColumn], rows: int
) -> Iterator[ParquetRows]:
    """Neighbouring row groups, `rows` at a time."""
    for batch in _batches(file, groups, columns, rows):
        yield ParquetRows(len(batch), _arrays(batch, columns))


def in_bounded_parts(
    stream: Stream, metadata: Any, group: int, columns: list[ParquetColumn]
) -> Iterator[ParquetRows]:
    """One row group, in parts that stay within the limit of a chunk."""
    row_group = metadata.row_group(group)
    buffer = _remote_buffer(row_group, columns)
    file = open_parquet(stream, metadata, buffer)
    scouts = _scouts(row_group, columns)
    all_bytes = sum(decoded_bytes(row_group, column) for column in columns)
    unscouted_bytes = all_bytes - sum(scout.collection_bytes for scout in scouts)
    row_bytes = unscouted_bytes / row_group.num_rows
    if not scouts:
        yield from read_together(file, [group], columns, max(1, int(_part_bytes() / row_bytes)))
        return

    # pyarrow keeps the size of a batch with the file, so the scouts need a file of their own.
    scouts_file = open_parquet(stream, metadata, buffer)
    ahead = [scout.column for scout in scouts]
    steps = _batches(scouts_file, [group], ahead, _rows_per_step(row_group, scouts))
    behind = [column for column in columns if column not in ahead]
    batches_behind = None
    for scouted in _gathered(steps, scouts, row_bytes):
        arrays = _arrays(scouted, ahead)
        if behind:
            if batches_behind is None:
                batches_behind = _batches(file, [group], behind, len(scouted))
            file.reader.set_batch_size(len(scouted))
            arrays.update(_arrays(next(batches_behind), behind))
        yield ParquetRows(len(scouted), arrays)


def _part_bytes() -> int:
    """Half of the limit. The other half is for lists without a scout, wherever they crowd."""
    return chunk_size.LIMIT // 2


def _batches(file: Any, groups: list[int], columns: list[ParquetColumn], rows: int) -> Any:
    numbers = sorted(column.number for column in columns)
    return file.reader.iter_batches(rows, groups, column_indices=numbers, use_threads=False)


def _arrays(batch: Any, columns: list[ParquetColumn]) -> dict[str, Any]:
    return {column.name: batch[column.fields[0]] for column in columns}


def _remote_buffer(row_group: Any, columns: list[ParquetColumn]) -> int:
    """Columns are fetched piece by piece only if they are too large even while compressed."""
    stored_bytes = sum(row_group.column(column.number).total_compressed_size for column in columns)
    if stored_bytes <= chunk_size.LIMIT:
        return _NO_BUFFER
    return max(_READ_BUFFER, chunk_size.LIMIT // len(columns))


def _scouts(row_group: Any, columns: list[ParquetColumn]) -> list[_Scout]:
    """One for each collection, except for the smallest ones, which together fit in a part."""
    columns_by_values = collections.defaultdict(list)
    for column in columns:
        if column.branch.depth:
            values = row_group.column(column.number).num_values
            columns_by_values[values].append(column)

    candidates = []
    for values, collection in columns_by_values.items():
        nbytes = sum(decoded_bytes(row_group, column) for column in collection)
        candidates.append(_Scout(collection[0], max(1, values), nbytes))
    candidates.sort(key=lambda scout: scout.collection_bytes)

    scouts = []
    bytes_so_far = 0
    for scout in candidates:
        bytes_so_far += scout.collection_bytes
        if bytes_so_far > _part_bytes():
            scouts.append(scout)
    return scouts


def _rows_per_step(row_group: Any, scouts: list[_Scout]) -> int:
    scouts_bytes = sum(decoded_bytes(row_group, scout.column) for scout in scouts)
    if scouts_bytes <= chunk_size.LIMIT:
        return _ROWS_PER_STEP_OF_SMALL_SCOUTS
    most_values = max(scout.values for scout in scouts)
    rows: int = _VALUES_PER_STEP * row_group.num_rows // most_values
    return max(1, min(rows, _MOST_ROWS_PER_STEP))


def _gathered(steps: Iterator[Any], scouts: list[_Scout], row_bytes: float) -> Iterator[Any]:
    """Joins the scouts' batches into Arrow tables whose rows, in all columns, fill a part."""
    batches: list[Any] = []
    gathered_bytes = 0.0
    for step in steps:
        for batch, nbytes in _small_batches(step, scouts, row_bytes):
            if batches and gathered_bytes + nbytes > _part_bytes():
                yield pa.Table.from_batches(batches)
                batches = []
                gathered_bytes = 0.0
            batches.append(batch)
            gathered_bytes += nbytes
    if batches:
        yield pa.Table.from_batches(batches)


def _small_batches(
    batch: Any, scouts: list[_Scout], row_bytes: float
) -> Iterator[tuple[Any, float]]:
    """A batch, halved as often as it takes, with the bytes that its rows have in all columns."""
    nbytes = len(batch) * row_bytes
    for scout in scouts:
        fields = scout.column.fields
        # Like Parquet, count a value for an empty list.
        values = max(len(batch), _count_values(batch[fields[0]], fields[1:]))
        nbytes += scout.collection_bytes * values / scout.values
    if len(batch) <= 1 or nbytes <= _part_bytes() / _FEWEST_STEPS_PER_PART:
        yield batch, nbytes
        return
    middle = len(batch) // 2
    yield from _small_batches(batch[:middle], scouts, row_bytes)
    yield from _small_batches(batch[middle:], scouts, row_bytes)


def _count_values(array: Any, fields: arrow.Fields) -> int:
    if isinstance(array, pa.ExtensionArray):
        return _count_values(array.storage, fields)
    if isinstance(array, pa.StructArray):
        return _count_values(array.field(fields[0]), fields[1:])
    if pa.types.is_nested(array.type):
        return _count_values(array.flatten(), fields)
    return len(array)
