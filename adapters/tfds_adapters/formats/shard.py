"""What every format provides: writing a shard, and reading any of its rows."""

import abc
import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from tfds_adapters.encoding.codec import Codec
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.encoding.layout import Batch, Layout, rebatched, rows_within, selected
from tfds_adapters.encoding.records import Records, ScatteredRecords, in_blocks
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.buffer_table import BufferTable

Block = Records | Batch
"""Some examples of one shard: serialised records, or columns if the file stores those."""
Remember = Callable[[Hashable, Callable[[], Block]], Block]
"""A cache: returns the block under a key, calling the function if it does not have it."""


def remember_nothing(key: Hashable, decode: Callable[[], Block]) -> Block:
    """The `Remember` for blocks that are read only once."""
    return decode()


class FrameLocations(NamedTuple):
    """For each of some rows: its file, and where its frame begins and ends in that file.

    A frame is one record with the lengths and checksums that its format puts around it.
    """

    files: BufferTable
    begins: Array
    ends: Array


class Shard(abc.ABC):
    """One open file. It holds a memory map and no descriptor, and so survives a fork.

    Methods raise whatever their parser raises; callers add the file's name with `errors.reading`.
    """

    name: ClassVar[str]
    naming: ClassVar[str] = "infix"
    block_bytes: ClassVar[int] = 1 << 20
    """The size of the blocks in which it is written."""
    reads_single_rows: ClassVar[bool] = False
    """Whether one row can be read without decoding its neighbours."""

    length: int
    layout: Layout | None = None
    """The file's own columns, or None if it holds serialised records."""
    codec: Codec | None = None
    """For a file that stores its columns row by row. It gives those rows, and this decodes them."""
    frames: Array | int | None = None
    """If each record has a frame: their one size, or where each begins and the last ends."""

    def __init__(self, path: str, record_size: int | None = None) -> None:
        """`record_size`, where all records are known to have it, can spare a format its index."""
        self.path = path
        self.data = _file_bytes(path)

    @property
    def footprint(self) -> int:
        """Roughly how much memory the open shard holds."""
        return 0

    @abc.abstractmethod
    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        """The ascending `rows`, checked, in one or more pieces.

        A file with a layout gives `columns`.
        """

    @staticmethod
    def gather(frames: FrameLocations) -> Records | ScatteredRecords | None:
        """The checked records in files of this format, or None if it takes `read` to get them."""
        return None

    @abc.abstractmethod
    def spans(self) -> Array:
        """Row numbers from 0 to `length` that cut the file into good pieces to read at once."""

    def even_spans(self) -> Array:
        """`spans` for a file that has no blocks of its own."""
        rows_per_block = self.length * self.block_bytes // max(1, len(self.data))
        firsts = np.arange(0, self.length, max(1, rows_per_block))
        return np.append(firsts, self.length)

    @classmethod
    @abc.abstractmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> object:
        """Writes a shard of serialised records."""

    @classmethod
    def write_records(cls, path: str, records: Iterable[bytes]) -> object:
        return cls.write_blocks(path, in_blocks(records, cls.block_bytes))

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        """Writes a shard whose bytes do not depend on how the examples were batched."""
        codec = example_codec(layout)
        cls.write_blocks(path, map(codec.encode, cls.blocks(layout, batches)))

    @classmethod
    def blocks(cls, layout: Layout, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The examples in batches of about `block_bytes`, checked against the layout."""
        for batch in rebatched(batches, rows_within(layout, cls.block_bytes)):
            for column in layout:
                values = batch[column.name]
                if values.dtype.name != column.dtype or values.shape[1:] != column.shape:
                    raise Error(f"got {values.dtype}{list(values.shape[1:])} for {column}")
            yield batch


class BlockShard(Shard):
    """A file that decodes in blocks of many rows."""

    firsts: Array
    """The first row of each block, then the length."""

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        self.lock = threading.Lock()
        """For a library's reader, which keeps a file position."""

    def set_block_lengths(self, lengths: Array | list[int]) -> None:
        self.firsts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        self.length = int(self.firsts[-1])

    @abc.abstractmethod
    def decode(self, block: int, columns: Layout | None) -> Block:
        """All the examples of one block, with their checksums checked."""

    def spans(self) -> Array:
        return np.unique(self.firsts)

    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        block_of_row = np.searchsorted(self.firsts, rows, side="right") - 1
        for block, part in runs(block_of_row):
            decode = functools.partial(self._decode_and_count, block, columns)
            examples = remember((block, columns), decode)
            rows_in_block = as_slice(rows[part] - self.firsts[block])
            if isinstance(examples, Records):
                yield examples.take(rows_in_block)
            else:
                yield selected(examples, rows_in_block)

    def _decode_and_count(self, block: int, columns: Layout | None) -> Block:
        examples = self.decode(block, columns)
        if isinstance(examples, Records):
            lengths = {len(examples)}
        else:
            lengths = {len(values) for values in examples.values()}
        if lengths != {self.firsts[block + 1] - self.firsts[block]}:
            raise Error(f"damaged: block {block} has the wrong number of examples")
        return examples


def runs(ascending: Array) -> Iterator[tuple[int, slice]]:
    """Each distinct value, and the slice that holds it."""
    if len(ascending) == 0:
        return
    changes = []
    if ascending[0] != ascending[-1]:
        changes = (np.flatnonzero(ascending[1:] != ascending[:-1]) + 1).tolist()
    for start, stop in itertools.pairwise([0, *changes, len(ascending)]):
        yield int(ascending[start]), slice(start, stop)


def as_slice(rows: Array) -> Array | slice:
    """A slice if the rows follow one another, because NumPy then copies nothing, or all at once."""
    if len(rows) < 2 or rows[-1] - rows[0] != len(rows) - 1:
        return rows
    if (np.diff(rows) != 1).any():
        return rows
    return slice(int(rows[0]), int(rows[-1]) + 1)


def is_remote(path: str) -> bool:
    return "://" in path


def _file_bytes(path: str) -> Array:
    """A local file is mapped, and a remote one read whole."""
    if is_remote(path):
        from etils import epath

        return np.frombuffer(epath.Path(path).read_bytes(), np.uint8)

    import pyarrow as pa

    # Python's mmap keeps a descriptor open for as long as the map lives. Arrow's does not.
    with pa.memory_map(path) as file:
        return np.frombuffer(file.read_buffer(), np.uint8)
