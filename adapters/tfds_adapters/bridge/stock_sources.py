"""Data sources of other people's datasets, in the two formats for which TFDS has its own.

They are TFDS's classes under TFDS's names, because a Grain checkpoint holds the source's `repr`.
Only the records come from our reader. It checks each shard's length, and honours a slice of a
Parquet split, for which TFDS gives whole shards.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

from numpy.typing import ArrayLike
from tensorflow_datasets.core.data_sources import array_record, parquet

from tfds_adapters.reading.source import DataSource


class _WithOurReader:
    bulk: DataSource
    """The same examples with their dtypes, which `read_batch` and `batches` stack."""
    records: DataSource
    """The same examples as bytes."""
    data_source: Any
    _deserialize: Any

    def __post_init__(self) -> None:
        """TFDS would open the files here, and load all of a Parquet split."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, key: SupportsIndex) -> Any:
        return self._deserialize(self.records[key])

    def __getitems__(self, keys: ArrayLike) -> Sequence[Any]:
        return [self._deserialize(record) for record in self.records.__getitems__(keys)]

    def __iter__(self) -> Iterator[Any]:
        return map(self._deserialize, self.records)

    def read_batch(self, indices: ArrayLike) -> Any:
        return self.bulk.read_batch(indices)


class ArrayRecordDataSource(_WithOurReader, array_record.ArrayRecordDataSource):  # type: ignore[misc]
    pass


class ParquetDataSource(_WithOurReader, parquet.ParquetDataSource):  # type: ignore[misc]
    pass


SOURCE_CLASSES = {"array_record": ArrayRecordDataSource, "parquet": ParquetDataSource}


def as_stock_source(bulk: DataSource, decoders: Any, deserialize_method: Any) -> Any:
    info = bulk.dataset_info
    source_class = SOURCE_CLASSES[bulk.rows.kind.name]
    source = source_class(info, bulk.split, decoders, deserialize_method)
    source.bulk = bulk
    source.records = DataSource(bulk.rows, info, bulk.split, decode=bytes)
    source.data_source = source.records
    if source_class is ArrayRecordDataSource:
        source.data_source = _array_record_reader(bulk)
    return source


def _array_record_reader(bulk: DataSource) -> Any:
    """What TFDS has as `data_source`. It opens no file until it is read."""
    from array_record.python import array_record_data_source

    instructions = bulk.dataset_info.splits[bulk.split].file_instructions
    if bulk.dataset_info.file_format.value != bulk.rows.kind.name:
        pairs = zip(instructions, bulk.rows.spans, strict=True)
        instructions = [dataclasses.replace(old, filename=span.path) for old, span in pairs]
    return array_record_data_source.ArrayRecordDataSource(instructions)
