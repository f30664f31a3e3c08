"""The storage of Parquet, Avro and text files."""

import json
from typing import BinaryIO, cast

from hep_datasets.inspection.storage import Cluster, Size, Storage, StoredColumn
from hep_datasets.readers.table import Description
from hep_datasets.storage.stream import Stream

_PARQUET_MARK, _PARQUET_TAIL = 4, 8


def parquet_storage(stream: Stream) -> Storage:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(stream)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [[group.column(index) for index in range(metadata.num_columns)] for group in groups]
    sizes = [
        [Size(1, chunk.total_compressed_size, chunk.total_uncompressed_size) for chunk in row]
        for row in chunks
    ]
    columns = []
    for index in range(metadata.num_columns):
        column, elements = (
            metadata.schema.column(index),
            sum(row[index].num_values for row in chunks),
        )
        total = Size.total(row[index] for row in sizes)
        columns.append(StoredColumn(column.path, column.physical_type, elements, total, index))
    return Storage(
        name=stream.location.name,
        format="Parquet",
        terms="a cluster is a row group, and a page a column chunk",
        compression=", ".join(
            sorted({chunk.compression.lower() for row in chunks for chunk in row})
        )
        or "none",
        entries=sum(group.num_rows for group in groups),
        fields=len(metadata.schema.to_arrow_schema()),
        size=Size.total(column.size for column in columns),
        clusters=[
            Cluster(group.num_rows, Size.total(row))
            for group, row in zip(groups, sizes, strict=True)
        ],
        columns=columns,
        header=_PARQUET_MARK,
        footer=metadata.serialized_size + _PARQUET_TAIL,
    )


def avro_storage(stream: Stream) -> Storage:
    from tfds_adapters.formats import avro_container

    container = avro_container.index(cast(BinaryIO, stream), stream.location.size)
    codec, schema = (
        container.metadata.get("avro.codec", b"null").decode(),
        json.loads(container.metadata["avro.schema"]),
    )
    fields = (
        schema["fields"]
        if isinstance(schema, dict) and "fields" in schema
        else [{"name": "", "type": schema}]
    )
    clusters = [
        Cluster(
            block.rows,
            Size(
                1, block.stop - block.start, block.stop - block.start if codec == "null" else None
            ),
        )
        for block in container.blocks
    ]
    entries = sum(cluster.entries for cluster in clusters)
    return Storage(
        name=stream.location.name,
        format="Avro",
        terms="a block is both a cluster and a page, which all columns share",
        compression=codec,
        entries=entries,
        fields=len(fields),
        size=Size.total(cluster.size for cluster in clusters),
        clusters=clusters,
        columns=_sharing(
            {field["name"]: _avro_type(field["type"]) for field in fields}, entries, len(clusters)
        ),
        header=container.header_size,
    )


def _avro_type(kind: object) -> str:
    if isinstance(kind, list):
        return " | ".join(map(_avro_type, kind))
    if isinstance(kind, dict):
        return f"{_avro_type(kind['items'])}[]" if "items" in kind else _avro_type(kind["type"])
    return str(kind)


def text_storage(stream: Stream, file_format: str, described: Description) -> Storage:
    zipped, nbytes = stream.ranges([(0, 2)]) == [b"\x1f\x8b"], stream.location.size
    size = Size(1, nbytes, None if zipped else nbytes)
    return Storage(
        name=stream.location.name,
        format=file_format.upper(),
        terms="the file is one cluster and one page, which all columns share",
        compression="gzip" if zipped else "none",
        entries=described.entries,
        fields=len(described.schema),
        size=size,
        clusters=[Cluster(described.entries, size)],
        columns=_sharing(
            {name: branch.dtype for name, branch in described.schema.items()}, described.entries, 1
        ),
    )


def _sharing(types: dict[str, str], entries: int, pages: int) -> list[StoredColumn]:
    """Columns that are stored row by row have no size of their own."""
    return [
        StoredColumn(*pair, entries, Size(pages, None, None), index)
        for index, pair in enumerate(types.items())
    ]
