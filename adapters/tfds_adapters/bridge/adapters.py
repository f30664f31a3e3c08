"""Each format as a TFDS `FileAdapter`."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from etils import epath
from tensorflow_datasets.core.file_adapters import FileAdapter, TfRecordFileAdapter

from tfds_adapters.errors import reading
from tfds_adapters.formats import shard_class

PathLike = str | os.PathLike[str]


class Adapter(FileAdapter):  # type: ignore[misc]
    """Serves TFDS from the shard class whose name is `FILE_SUFFIX`, which is imported on first use."""

    FILE_SUFFIX: ClassVar[str]
    SUPPORTS_RANDOM_ACCESS = True
    SUPPORTS_TF_DATA = True

    @classmethod
    def write_examples(cls, path: PathLike, iterator: Iterable[tuple[Any, bytes]]) -> Any:
        """Writes serialised examples. Their keys are not stored."""
        with _local(path) as target:
            shard_class(cls.FILE_SUFFIX).write_records(target, (record for _, record in iterator))

    @classmethod
    def write_columns(
        cls, path: PathLike, batches: Iterable[dict[str, Any]], like: dict[str, Any]
    ) -> None:
        """Writes batches of arrays in bulk. `like` has an array for each column, with its dtype and shape."""
        from tfds_adapters.encoding.layout import Column

        layout = tuple(
            sorted(
                Column(name, values.dtype.name, values.shape[1:]) for name, values in like.items()
            )
        )
        with _local(path) as target:
            shard_class(cls.FILE_SUFFIX).write_columns(target, layout, batches)

    @classmethod
    def make_tf_data(cls, filename: Any, buffer_size: int | None = None) -> Any:
        """A `tf.data.Dataset` of serialised examples. `filename` may be a tensor."""
        from tfds_adapters.bridge import tf_data

        return tf_data.serialised(shard_class(cls.FILE_SUFFIX), filename)

    @classmethod
    def num_examples(cls, filename: PathLike) -> int:
        with reading(filename):
            return shard_class(cls.FILE_SUFFIX)(os.fspath(filename)).length


@contextlib.contextmanager
def _local(path: PathLike) -> Iterator[str]:
    """A local path to write to. What is meant for a bucket is uploaded afterwards."""
    if "://" not in os.fspath(path):
        yield os.fspath(path)
        return
    with tempfile.NamedTemporaryFile() as file:
        yield file.name
        epath.Path(file.name).copy(path, overwrite=True)


class TfRecordAdapter(Adapter, TfRecordFileAdapter):  # type: ignore[misc]
    FILE_SUFFIX = "tfrecord"

    @classmethod
    def make_tf_data(cls, filename: Any, buffer_size: int | None = None) -> Any:
        """TensorFlow's own reader, so that other datasets' pipelines stay free of Python."""
        path = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        return TfRecordFileAdapter.make_tf_data(path, buffer_size)


class RiegeliAdapter(Adapter):
    FILE_SUFFIX = "riegeli"

    @classmethod
    def write_examples(
        cls, path: PathLike, iterator: Iterable[tuple[Any, bytes]], compression: str = "zstd"
    ) -> Any:
        """Returns each record's position. `compression` is none, brotli, zstd or snappy."""
        from tfds_adapters.encoding.records import in_blocks
        from tfds_adapters.formats.riegeli import RecordPosition, RiegeliShard

        blocks = in_blocks((record for _, record in iterator), RiegeliShard.block_bytes)
        with _local(path) as target:
            chunks = RiegeliShard.write_blocks(target, blocks, compression)
        return [RecordPosition(begin, index) for begin, count in chunks for index in range(count)]

    @classmethod
    def read_at(cls, path: PathLike, positions: Iterable[Any]) -> list[bytes]:
        """The records at positions that `write_examples` returned, or at their `numeric` form."""
        from tfds_adapters.formats.riegeli import RiegeliShard
        from tfds_adapters.reading.split import Span, Split

        with reading(path):
            shard = RiegeliShard(os.fspath(path))
            rows = np.array([shard.row_at(position) for position in positions], np.int64)
        return Split(RiegeliShard, [Span(shard.path, 0, shard.length, shard.length)], None).records(
            rows
        )


class ArrayRecordAdapter(Adapter):
    FILE_SUFFIX = "array_record"


class ParquetAdapter(Adapter):
    FILE_SUFFIX = "parquet"
    SUFFIX_BEFORE_SHARD_SPEC = False


class RootAdapter(Adapter):
    FILE_SUFFIX = "root"
    SUFFIX_BEFORE_SHARD_SPEC = False


class AvroAdapter(Adapter):
    FILE_SUFFIX = "avro"
    SUFFIX_BEFORE_SHARD_SPEC = False


BUILT_IN = (
    TfRecordAdapter,
    RiegeliAdapter,
    ArrayRecordAdapter,
    ParquetAdapter,
    RootAdapter,
    AvroAdapter,
)
