"""Random access to a split: a sequence of row ranges in shards."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import cachetools
import numpy as np

from tfds_adapters.encoding.codec import Codec
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.encoding.layout import Batch, Layout, as_padded, rows_in
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error, reading
from tfds_adapters.formats.shard import Block, Shard, as_slice, is_remote, runs
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading.gather import Gather

BLOCK_CACHE_BYTES = 256 << 20
SHARD_CACHE_BYTES = 512 << 20
_MAX_MAPS = 8192  # Linux allows a process 65,530

Value = TypeVar("Value")


class Span(NamedTuple):
    """`take` rows after `skip`, in a shard that the metadata says has `length`."""

    path: str
    skip: int
    take: int
    length: int


class _CommonPath(list[str]):
    """Worked out only if there is an error to show it in."""

    def __str__(self) -> str:
        return os.path.commonpath(self)


class _Cache:
    """Least recently used, by bytes. The newest item always stays, and two threads never make the same one."""

    def __init__(self, budget: int, weigh: Callable[[Any], int]) -> None:
        self._items = cachetools.LRUCache[Hashable, Any](
            budget, lambda item: min(budget, weigh(item))
        )
        self._making: set[Hashable] = set()
        self._changed = threading.Condition()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._changed:
            while key in self._making:
                self._changed.wait()
            item: Value | None = self._items.get(key)
            if item is not None:
                return item
            self._making.add(key)
        try:
            item = make()
            return item
        finally:
            with self._changed:
                if item is not None:
                    self._items[key] = item
                self._making.remove(key)
                self._changed.notify_all()

    def all_of(self, keys: Collection[Hashable]) -> dict[Hashable, Any] | None:
        """The items, if it holds these and no others."""
        with self._changed:
            return (
                {key: self._items[key] for key in keys} if len(self._items) == len(keys) else None
            )


def _block_bytes(block: Block) -> int:
    arrays = (
        [block.data, block.starts, block.sizes] if isinstance(block, Records) else block.values()
    )
    return 1000 + sum(array.nbytes for array in arrays)


def _shard_bytes(shard: Shard) -> int:
    return max(
        SHARD_CACHE_BYTES // _MAX_MAPS, shard.footprint + is_remote(shard.path) * len(shard.data)
    )


class Split:
    """Reads any rows in any order, from several threads. It pickles, and reopens its files after a fork.

    `layout` is None for a dataset whose records are not of one fixed shape.
    """

    def __init__(self, kind: type[Shard], spans: Sequence[Span], layout: Layout | None) -> None:
        self.kind, self.spans, self.layout = kind, list(spans), layout
        self.firsts = np.cumsum([0, *(span.take for span in spans)])
        self._paths = {span.path for span in spans}
        self._codec = example_codec(layout) if layout else None
        self._forget()

    def _forget(self) -> None:
        self._shards, self._blocks = (
            _Cache(SHARD_CACHE_BYTES, _shard_bytes),
            _Cache(BLOCK_CACHE_BYTES, _block_bytes),
        )
        self._pid = os.getpid()
        self._gather: Gather | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Split, (self.kind, self.spans, self.layout)

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def records(self, rows: Array) -> list[bytes]:
        """Serialised examples, in the form that the dataset's features describe: ragged ones come padded."""
        if self.layout:
            return serialised(self.columns(rows, self.layout), self.layout)
        found = [b""] * len(rows)
        for places, _, block in self._read(rows, None):
            assert isinstance(block, Records)
            for place, record in zip(places.tolist(), block.to_list(), strict=True):
                found[place] = record
        return found

    def columns(self, rows: Array, columns: Layout) -> Batch:
        """Some or all of the layout's columns."""
        assert self._codec
        if (
            len(rows) > 1
            and (gather := self._gather)
            and (gathered := gather.read(rows)) is not None
        ):
            with contextlib.suppress(Error):  # it comes again below, with the file's name
                return self._codec.decode([(gathered, np.arange(len(rows)))], columns)
        pieces = list(self._read(rows, columns))
        self._join()
        if records := [
            (block, places) for places, _, block in pieces if isinstance(block, Records)
        ]:
            with reading(_CommonPath([shard.path for _, shard, _ in pieces])):
                if len({shard.layout is None for _, shard, _ in pieces}) > 1:
                    raise Error("some shards hold columns and others records")
                return (pieces[0][1].codec or self._codec).decode(records, columns)
        batch = {column.name: column.empty(len(rows)) for column in columns}
        for places, _, block in pieces:
            assert not isinstance(block, Records)
            target = as_slice(places)
            for name, values in block.items():
                batch[name][target] = values
        return batch

    def block_firsts(self, index: int) -> Array:
        """Row numbers of the split that cut its span `index` into the pieces that decode together."""
        span = self.spans[index]
        with reading(span.path):
            inner = self._shard(span).spans()
        cuts: Array = np.unique(inner.clip(span.skip, span.skip + span.take))
        return cuts + int(self.firsts[index] - span.skip)

    def _join(self) -> None:
        """Once every shard has been opened, and all fit the cache, they can be read as one."""
        if (
            self._gather
            or not self.kind.reads_single_rows
            or not (opened := self._shards.all_of(self._paths))
        ):
            return
        if all(shard.frames is not None and shard.length for shard in opened.values()):
            shards = [opened[span.path] for span in self.spans]
            self._gather = Gather(shards, self.firsts, [span.skip for span in self.spans])

    def _read(self, rows: Array, columns: Layout | None) -> Iterator[tuple[Array, Shard, Block]]:
        """Pieces that together hold `rows`, each with the places in `rows` that it answers."""
        order = np.argsort(rows)
        ascending = rows[order]
        for index, part in runs(np.searchsorted(self.firsts, ascending, side="right") - 1):
            span, done = self.spans[index], part.start

            with reading(span.path):
                shard = self._shard(span)
                inner = ascending[part] + (span.skip - self.firsts[index])
                blocks = list(
                    shard.read(
                        inner,
                        columns if shard.layout else None,
                        functools.partial(self._block, span.path),
                    )
                )
            for block in blocks:
                count = len(block) if isinstance(block, Records) else rows_in(block)
                yield order[done : done + count], shard, block
                done += count

    def _block(self, path: str, key: Hashable, decode: Callable[[], Block]) -> Block:
        return self._blocks.get((path, key), decode)

    def _shard(self, span: Span) -> Shard:
        if self._pid != os.getpid():
            self._forget()  # a lock may have been held at the fork
        shard = self._shards.get(span.path, lambda: self._open(span))
        # Touching a map beyond the end of its file kills the process.
        if not is_remote(span.path) and os.stat(span.path).st_size != len(shard.data):  # noqa: PTH116
            raise Error("the file changed while it was being read")
        return shard

    def _open(self, span: Span) -> Shard:
        shard = self.kind(span.path, self._codec.size if self._codec else None)
        if shard.length != span.length:
            raise Error(
                f"damaged or truncated: it holds {shard.length} examples and should hold {span.length}"
            )
        if shard.layout not in (None, self.layout):
            raise Error("its columns are not the dataset's")
        return shard


def serialised(block: Block, layout: Layout | None, codec: Codec | None = None) -> list[bytes]:
    if isinstance(block, Records):
        if not codec:
            return block.to_list()
        block = codec.decode([(block, np.arange(len(block)))], codec.layout)
    assert layout
    return example_codec(as_padded(layout)).encode(block).to_list() if rows_in(block) else []


def stream(kind: type[Shard], path: str) -> Iterator[list[bytes]]:
    """The serialised examples of one file, block by block, with no need of the dataset's metadata."""
    with reading(path):
        shard = kind(path)
        cuts = shard.spans()
        for index in range(len(cuts) - 1):
            blocks = shard.read(
                np.arange(cuts[index], cuts[index + 1]), shard.layout, lambda _, decode: decode()
            )
            yield [
                record
                for block in blocks
                for record in serialised(block, shard.layout, shard.codec)
            ]
