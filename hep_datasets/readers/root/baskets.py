"""A TTree's baskets: where they lie, and how many of them can be decoded at once.

A tree's metadata has only the compressed size of each basket. The real size is in the basket's
own header. So baskets are fetched in runs that are small enough while compressed, and each such
run is divided again by its headers. That takes no request that reading would not take anyway.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.readers.chunk_size import bounded_runs, entries_of_run
from hep_datasets.readers.root.file import StreamSource
from hep_datasets.storage.stream import Range

_DECOMPRESSED_SIZE = slice(6, 10)
"""Where a basket's header holds `fObjlen`."""


class NeededBaskets(NamedTuple):
    """Baskets that a read needs. Each array has an item for each basket."""

    needed_from: Array
    """The first entry that cannot be read without it."""
    seeks: Array
    stored_sizes: Array

    def take(self, positions: Array | slice) -> "NeededBaskets":
        return NeededBaskets(
            self.needed_from[positions], self.seeks[positions], self.stored_sizes[positions]
        )

    def byte_ranges(self) -> list[Range]:
        ends = self.seeks + self.stored_sizes
        return list(zip(self.seeks.tolist(), ends.tolist(), strict=True))


class BranchBaskets(NamedTuple):
    """All the baskets of one branch."""

    first_entries: Array
    """The first entry of each basket, then the number of entries."""
    seeks: Array
    """The byte of the file at which each starts."""
    stored_sizes: Array

    def holding(self, start: int, stop: int) -> range:
        """The numbers of the baskets that hold the entries from `start` to `stop`."""
        first = int(self.first_entries.searchsorted(start, "right")) - 1
        end = int(self.first_entries.searchsorted(stop, "left"))
        return range(first, end)

    def entries_in(self, numbers: range) -> tuple[int, int]:
        """The entries at which these baskets start and stop."""
        return self.first_entries.item(numbers.start), self.first_entries.item(numbers.stop)

    def byte_range(self, number: int) -> Range:
        seek = self.seeks.item(number)
        return seek, seek + self.stored_sizes.item(number)

    def needed(self, numbers: range) -> NeededBaskets:
        part = slice(numbers.start, numbers.stop)
        return NeededBaskets(self.first_entries[part], self.seeks[part], self.stored_sizes[part])


def prefetched_ranges(
    source: StreamSource, branches: Sequence[NeededBaskets], start: int, stop: int
) -> Iterator[tuple[int, int]]:
    """Divides the entries from `start` to `stop` into ranges that are small enough to decode.

    When a range is yielded, `source` holds the baskets that no earlier range needed. A basket
    that reaches into the next range is not fetched again: the caller keeps what it decoded.
    """
    baskets = _in_order_of_need(branches, start)
    for stored_run in bounded_runs(baskets.needed_from, baskets.stored_sizes):
        run_start, run_stop = entries_of_run(stored_run, baskets.needed_from, start, stop)
        fetched = baskets.take(stored_run)
        real_sizes = _prefetch(source, fetched.byte_ranges())
        for run in bounded_runs(fetched.needed_from, real_sizes):
            yield entries_of_run(run, fetched.needed_from, run_start, run_stop)


def _in_order_of_need(branches: Sequence[NeededBaskets], start: int) -> NeededBaskets:
    needed_from = np.concatenate([branch.needed_from for branch in branches], dtype=np.int64)
    seeks = np.concatenate([branch.seeks for branch in branches], dtype=np.int64)
    stored_sizes = np.concatenate([branch.stored_sizes for branch in branches], dtype=np.int64)
    baskets = NeededBaskets(np.maximum(needed_from, start), seeks, stored_sizes)
    return baskets.take(baskets.needed_from.argsort(kind="stable"))


def _prefetch(source: StreamSource, byte_ranges: list[Range]) -> Array:
    """Fetches the baskets, and returns the size that each will have once decompressed."""
    stored = source.prefetch(sorted(byte_ranges))
    sizes = [int.from_bytes(stored[basket][_DECOMPRESSED_SIZE], "big") for basket in byte_ranges]
    return np.array(sizes, np.int64)
