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
    """Serves TFDS from the shard class named by `FILE_SUFFIX`, which is imported on first use."""

    FILE_SUFFIX: ClassVar[str]
    SUPPORTS_RANDOM_ACCESS = True
    SUPPORTS_TF_DATA = True

    @classmethod
    def write_examples(cls, path: PathLike, iterator: Iterable[tuple[Any, bytes]]) -> Any:
        """Writes serialised examples to one file.

        Args:
            path: The file to write, which may lie in a bucket.
            iterator: Pairs of a key and a serialised example. The keys are not stored.

        Example:
            >>> from tfds_adapters import AvroAdapter
            >>> AvroAdapter.write_examples("two.avro", [(0, b"first"), (1, b"second")])
            >>> AvroAdapter.num_examples("two.avro")
            2
        """
        records = (record for _, record in iterator)
        with _local_path(path) as target:
            shard_class(cls.FILE_SUFFIX).write_records(target, records)

    @classmethod
    def write_columns(
        cls, path: PathLike, batches: Iterable[dict[str, Any]], like: dict[str, Any]
    ) -> None:
        """Writes batches of arrays to one file, in bulk.

        Args:
            path: The file to write, which may lie in a bucket.
            batches: Dicts of NumPy arrays by column name. The first axis counts examples.
            like: One such dict, which gives each column's dtype and shape. It is not written.

        Example:
            >>> import numpy as np
            >>> import pyarrow.parquet
            >>> from tfds_adapters import ParquetAdapter
            >>> batch = {"pt": np.array([20.5, 31.0], np.float32)}
            >>> ParquetAdapter.write_columns("jets.parquet", [batch, batch], like=batch)
            >>> pyarrow.parquet.read_table("jets.parquet")["pt"].to_pylist()
            [20.5, 31.0, 20.5, 31.0]
        """
        from tfds_adapters.encoding.layout import Column

        columns = []
        for name, values in like.items():
            columns.append(Column(name, values.dtype.name, values.shape[1:]))
        with _local_path(path) as target:
            shard_class(cls.FILE_SUFFIX).write_columns(target, tuple(sorted(columns)), batches)

    @classmethod
    def make_tf_data(cls, filename: Any, buffer_size: int | None = None) -> Any:
        """A `tf.data.Dataset` of one file's serialised examples.

        Args:
            filename: The file's path, or a tensor that holds it.
            buffer_size: Ignored, since the file is read block by block.

        Example:
            >>> from tfds_adapters import RootAdapter
            >>> RootAdapter.write_examples("two.root", [(0, b"first"), (1, b"second")])
            >>> list(RootAdapter.make_tf_data("two.root").as_numpy_iterator())
            [b'first', b'second']
        """
        from tfds_adapters.bridge.tf_data import serialised

        return serialised(shard_class(cls.FILE_SUFFIX), filename)

    @classmethod
    def num_examples(cls, filename: PathLike) -> int:
        """The number of examples in one file.

        Args:
            filename: The file's path.

        Example:
            >>> from tfds_adapters import ArrayRecordAdapter
            >>> ArrayRecordAdapter.write_examples("one.array_record", [(0, b"only")])
            >>> ArrayRecordAdapter.num_examples("one.array_record")
            1
        """
        with reading(filename):
            shard = shard_class(cls.FILE_SUFFIX)(os.fspath(filename))
            return int(shard.length)


@contextlib.contextmanager
def _local_path(path: PathLike) -> Iterator[str]:
    """A local path to write to. What is meant for a bucket is uploaded afterwards."""
    if "://" not in os.fspath(path):
        yield os.fspath(path)
        return
    with tempfile.NamedTemporaryFile() as file:
        yield file.name
        epath.Path(file.name).copy(path, overwrite=True)


class TfRecordAdapter(Adapter, TfRecordFileAdapter):  # type: ignore[misc]
    """TFRecord, with the random access that stock TFDS lacks for it.

    TFDS uses it for `file_format="tfrecord"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import TfRecordAdapter
        >>> TfRecordAdapter.write_examples("two.tfrecord", [(0, b"first"), (1, b"second")])
        >>> TfRecordAdapter.num_examples("two.tfrecord")
        2
    """

    FILE_SUFFIX = "tfrecord"

    @classmethod
    def make_tf_data(cls, filename: Any, buffer_size: int | None = None) -> Any:
        """A `tf.data.Dataset` of one file's serialised examples.

        This is TensorFlow's own reader, so that other datasets' pipelines stay free of Python.

        Args:
            filename: The file's path, or a tensor that holds it.
            buffer_size: The bytes to read at a time. By default, TFDS's choice.

        Example:
            >>> from tfds_adapters import TfRecordAdapter
            >>> TfRecordAdapter.write_examples("two.tfrecord", [(0, b"first"), (1, b"second")])
            >>> list(TfRecordAdapter.make_tf_data("two.tfrecord").as_numpy_iterator())
            [b'first', b'second']
        """
        if isinstance(filename, os.PathLike):
            filename = os.fspath(filename)
        return TfRecordFileAdapter.make_tf_data(filename, buffer_size)


class RiegeliAdapter(Adapter):
    """Riegeli records, with no need of the `riegeli` package.

    TFDS uses it for `file_format="riegeli"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import RiegeliAdapter
        >>> pairs = [(0, b"first"), (1, b"second")]
        >>> positions = RiegeliAdapter.write_examples("two.riegeli", pairs)
        >>> RiegeliAdapter.num_examples("two.riegeli")
        2
    """

    FILE_SUFFIX = "riegeli"

    @classmethod
    def write_examples(
        cls, path: PathLike, iterator: Iterable[tuple[Any, bytes]], compression: str = "zstd"
    ) -> Any:
        """Writes serialised examples to one file.

        Args:
            path: The file to write, which may lie in a bucket.
            iterator: Pairs of a key and a serialised example. The keys are not stored.
            compression: "none", "brotli", "zstd" or "snappy".

        Returns:
            The position of each record, for `read_at`.

        Example:
            >>> from tfds_adapters import RiegeliAdapter
            >>> pairs = [(0, b"first"), (1, b"second")]
            >>> len(RiegeliAdapter.write_examples("two.riegeli", pairs, compression="snappy"))
            2
        """
        from tfds_adapters.encoding.records import in_blocks
        from tfds_adapters.formats.riegeli import RecordPosition, RiegeliShard

        records = (record for _, record in iterator)
        blocks = in_blocks(records, RiegeliShard.block_bytes)
        with _local_path(path) as target:
            chunks = RiegeliShard.write_blocks(target, blocks, compression)
        positions = []
        for chunk_begin, record_count in chunks:
            positions += [RecordPosition(chunk_begin, index) for index in range(record_count)]
        return positions

    @classmethod
    def read_at(cls, path: PathLike, positions: Iterable[Any]) -> list[bytes]:
        """The records at some positions of one file, in the order asked.

        Args:
            path: The file to read.
            positions: Positions that `write_examples` returned, or their `numeric` form.

        Example:
            >>> from tfds_adapters import RiegeliAdapter
            >>> pairs = [(0, b"first"), (1, b"second")]
            >>> first, second = RiegeliAdapter.write_examples("two.riegeli", pairs)
            >>> RiegeliAdapter.read_at("two.riegeli", [second, first.numeric])
            [b'second', b'first']
        """
        from tfds_adapters.formats.riegeli import RiegeliShard
        from tfds_adapters.reading.split import Span, Split

        with reading(path):
            shard = RiegeliShard(os.fspath(path))
            rows = np.array([shard.row_at(position) for position in positions], np.int64)
        whole_file = Span(shard.path, 0, shard.length, shard.length)
        return Split(RiegeliShard, [whole_file], None).records(rows)


class ArrayRecordAdapter(Adapter):
    """ArrayRecord, with the tf.data that stock TFDS lacks for it.

    TFDS uses it for `file_format="array_record"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import ArrayRecordAdapter
        >>> ArrayRecordAdapter.write_examples("two.array_record", [(0, b"first"), (1, b"second")])
        >>> ArrayRecordAdapter.num_examples("two.array_record")
        2
    """

    FILE_SUFFIX = "array_record"


class ParquetAdapter(Adapter):
    """Parquet, which pandas and Arrow also read.

    TFDS uses it for `file_format="parquet"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import ParquetAdapter
        >>> ParquetAdapter.write_examples("two.parquet", [(0, b"first"), (1, b"second")])
        >>> ParquetAdapter.num_examples("two.parquet")
        2
    """

    FILE_SUFFIX = "parquet"
    SUFFIX_BEFORE_SHARD_SPEC = False


class RootAdapter(Adapter):
    """A ROOT file with an RNTuple named `examples`, which RDataFrame and uproot also read.

    TFDS uses it for `file_format="root"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import RootAdapter
        >>> RootAdapter.write_examples("two.root", [(0, b"first"), (1, b"second")])
        >>> RootAdapter.num_examples("two.root")
        2
    """

    FILE_SUFFIX = "root"
    SUFFIX_BEFORE_SHARD_SPEC = False


class AvroAdapter(Adapter):
    """An Avro container file, which Hadoop tools also read.

    TFDS uses it for `file_format="avro"`. Its class methods also work on single files.

    Example:
        >>> from tfds_adapters import AvroAdapter
        >>> AvroAdapter.write_examples("two.avro", [(0, b"first"), (1, b"second")])
        >>> AvroAdapter.num_examples("two.avro")
        2
    """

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
