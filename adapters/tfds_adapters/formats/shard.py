"""What every format provides: writing a shard, and reading any of its rows."""

import abc
import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from tfds_adapters.encoding.codec import Codec
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.encoding.layout import Batch, Layout, rebatched, rows_within
from tfds_adapters.encoding.records import Records, in_blocks
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array

Block = Records | Batch
Remember = Callable[[Hashable, Callable[[], Block]], Block]
"""A cache: returns the block under a key, calling the function if it does not have it."""


class Frames(NamedTuple):
    """For each row, where its file lies in memory, and where its frame lies in the file."""

    origins: Array
    file_sizes: Array
    begins: Array
    ends: Array


class Shard(abc.ABC):
    """One open file. It holds a memory map and no descriptor, and so survives a fork.

    Methods raise whatever their parser raises; callers add the file's name with `errors.reading`.
    """

    name: ClassVar[str]
    naming: ClassVar[str] = "infix"
    block_bytes: ClassVar[int] = 1 << 20
    reads_single_rows: ClassVar[bool] = False
    """Whether one row can be read without decoding its neighbours."""

    length: int
    layout: Layout | None = None
    """The file's own columns, or None if it holds serialised records."""
    codec: Codec | None = None
    """For a file that stores its columns row by row. It gives those rows, and this decodes them."""
    frames: Array | int | None = None
    """For a file with a frame per record: where each begins and the last ends, or the one size that they all have."""

    def __init__(self, path: str, record_size: int | None = None) -> None:
        """`record_size`, where all records are known to have it, can spare a format its index."""
        self.path = path
        self.data = _mapped(path)

    @property
    def footprint(self) -> int:
        """Roughly how much memory the open shard holds."""
        return 0

    @abc.abstractmethod
    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        """The ascending `rows`, checked, in one or more pieces. A file with a layout gives `columns`."""

    @staticmethod
    def gather(memory: Array, frames: Frames) -> Records | None:
        """The checked records in `frames` of any files of this format, or None if it takes `read` to get them."""
        return None

    @abc.abstractmethod
    def spans(self) -> Array:
        """Row numbers from 0 to `length` that cut the file into pieces of a good size to read at once."""

    @classmethod
    @abc.abstractmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> object: ...

    @classmethod
    def write_records(cls, path: str, records: Iterable[bytes]) -> object:
        return cls.write_blocks(path, in_blocks(records, cls.block_bytes))

    @classmethod
    def write_columns(cls, path: str, layout: Layout, batches: Iterable[Batch]) -> None:
        """Writes a shard whose bytes do not depend on how the examples were batched."""
        cls.write_blocks(path, map(example_codec(layout).encode, cls.blocks(layout, batches)))

    @classmethod
    def blocks(cls, layout: Layout, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in rebatched(batches, rows_within(layout, cls.block_bytes)):
            for column in layout:
                values = batch[column.name]
                if (values.dtype.name, values.shape[1:]) != (column.dtype, column.shape):
                    raise Error(f"got {values.dtype}{list(values.shape[1:])} for {column}")
            yield batch

    def even_spans(self) -> Array:
        step = max(1, self.length * self.block_bytes // max(1, len(self.data)))
        return np.append(np.arange(0, self.length, step), self.length)


class BlockShard(Shard):
    """A file that decodes in blocks of many rows."""

    firsts: Array
    """The first row of each block, then the length."""

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        self.lock = threading.Lock()
        """For a library's reader, which keeps a file position."""

    def set_block_lengths(self, lengths: "Array | list[int]") -> None:
        self.firsts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        self.length = int(self.firsts[-1])

    @abc.abstractmethod
    def decode(self, block: int, columns: Layout | None) -> Block: ...

    def spans(self) -> Array:
        return np.unique(self.firsts)

    def read(self, rows: Array, columns: Layout | None, remember: Remember) -> Iterator[Block]:
        for block, part in runs(np.searchsorted(self.firsts, rows, side="right") - 1):
            whole = remember((block, columns), lambda block=block: self._decoded(block, columns))  # type: ignore[misc]
            inner = as_slice(rows[part] - self.firsts[block])
            yield (
                whole.take(inner)
                if isinstance(whole, Records)
                else {k: v[inner] for k, v in whole.items()}
            )

    def _decoded(self, block: int, columns: Layout | None) -> Block:
        whole = self.decode(block, columns)
        lengths = (
            {len(whole)}
            if isinstance(whole, Records)
            else {len(values) for values in whole.values()}
        )
        if lengths != {self.firsts[block + 1] - self.firsts[block]}:
            raise Error(f"damaged: block {block} has the wrong number of examples")
        return whole


def runs(ascending: Array) -> Iterator[tuple[int, slice]]:
    """Each distinct value, and the slice that holds it."""
    if len(ascending):
        cuts = (
            []
            if ascending[0] == ascending[-1]
            else (np.flatnonzero(ascending[1:] != ascending[:-1]) + 1).tolist()
        )
        for start, stop in itertools.pairwise([0, *cuts, len(ascending)]):
            yield int(ascending[start]), slice(start, stop)


def as_slice(rows: Array) -> Array | slice:
    """A slice if the rows follow one another, because NumPy then copies nothing, or all at once."""
    in_a_row = len(rows) > 1 and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if in_a_row else rows


def is_remote(path: str) -> bool:
    return "://" in path


def _mapped(path: str) -> Array:
    if is_remote(path):
        from etils import epath

        return np.frombuffer(epath.Path(path).read_bytes(), np.uint8)
    import pyarrow as pa

    # Python's mmap keeps a descriptor open for as long as the map lives. Arrow's does not.
    with pa.memory_map(path) as file:
        return np.frombuffer(file.read_buffer(), np.uint8)
