"""Decoding the baskets of a plain tree, with no uproot object for a branch or a basket."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import uproot

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk, Jagged, offsets_of
from hep_datasets.readers.root.baskets import NeededBaskets, prefetched_ranges
from hep_datasets.readers.root.file import StreamSource
from hep_datasets.readers.root.plain import NotPlainError, PlainBranch, PlainTree

_STORED_REAL_AND_HEADER_SIZES = struct.Struct(">i2xi4xh")
_EVENTS_AND_END_OF_VALUES = struct.Struct(">iix")
"""The last bytes of a basket's header."""
_LONGEST_LIST = 2**31 - 1


class _CountedLists(NamedTuple):
    """Where a chunk's lists lie among the values of the baskets that hold them."""

    offsets: Array
    first_value: int
    values_in_baskets: int


class PlainReader:
    """Reads some branches of a plain tree, once, and decompresses no basket twice."""

    def __init__(self, source: StreamSource, tree: PlainTree, names: Iterable[str]) -> None:
        self._source = source
        self._branches = tree.branches
        self._names = list(names)
        self._lists_by_counter: dict[str, list[str]] = {}
        for name in self._names:
            counter = self._branches[name].counter
            if counter:
                self._lists_by_counter.setdefault(counter, []).append(name)
        # The values of baskets that will be needed again, by branch and basket number.
        self._kept: dict[tuple[str, int], Array] = {}

    def chunks(self, start: int, stop: int) -> Iterator[Chunk]:
        basket_numbers = self._basket_numbers(start, stop)
        needed = [self._needed(name, numbers) for name, numbers in basket_numbers.items()]
        for first, end in prefetched_ranges(self._source, needed, start, stop):
            if first != start or end != stop:
                basket_numbers = self._basket_numbers(first, end)
                self._forget_baskets_before(basket_numbers)
            yield self._chunk(basket_numbers, first, end)

    def _basket_numbers(self, start: int, stop: int) -> dict[str, range]:
        """The baskets that these entries need, of the branches and of their counters.

        A basket of lists can be checked and divided only with the counts of all its entries.
        """
        numbers = {name: self._branches[name].baskets.holding(start, stop) for name in self._names}
        for counter, lists in self._lists_by_counter.items():
            first_counted = start
            end_counted = stop
            for name in lists:
                first, end = self._branches[name].baskets.entries_in(numbers[name])
                first_counted = min(first_counted, first)
                end_counted = max(end_counted, end)
            numbers[counter] = self._branches[counter].baskets.holding(first_counted, end_counted)
        return numbers

    def _needed(self, name: str, numbers: range) -> NeededBaskets:
        """A basket of counts is needed as soon as any basket of lists that it counts."""
        baskets = self._branches[name].baskets.needed(numbers)
        needed_from = baskets.needed_from
        for list_name in self._lists_by_counter.get(name, []):
            list_starts = self._branches[list_name].baskets.first_entries
            list_baskets = list_starts.searchsorted(baskets.needed_from, "right") - 1
            needed_from = np.minimum(needed_from, list_starts[list_baskets])
        return NeededBaskets(needed_from, baskets.seeks, baskets.stored_sizes)

    def _forget_baskets_before(self, basket_numbers: dict[str, range]) -> None:
        for name, number in list(self._kept):
            if number < basket_numbers[name].start:
                del self._kept[name, number]

    def _chunk(self, basket_numbers: dict[str, range], start: int, stop: int) -> Chunk:
        """The branches of a collection share the offsets from their counter."""
        counted: dict[tuple[str, tuple[int, int]], _CountedLists] = {}
        chunk = {}
        for name in self._names:
            branch = self._branches[name]
            numbers = basket_numbers[name]
            if not branch.counter:
                chunk[name] = Jagged(self._one_per_event(name, numbers, start, stop))
                continue
            basket_entries = branch.baskets.entries_in(numbers)
            key = (branch.counter, basket_entries)
            if key not in counted:
                counted[key] = self._count(branch.counter, basket_entries, start, stop)
            chunk[name] = self._lists(name, numbers, counted[key], stop)
        return chunk

    def _one_per_event(self, name: str, numbers: range, start: int, stop: int) -> Array:
        branch = self._branches[name]
        origin, _ = branch.baskets.entries_in(numbers)
        baskets = self._values(name, numbers, stop)
        return _joined(baskets, start - origin, stop - origin, branch.dtype)

    def _count(
        self, counter: str, basket_entries: tuple[int, int], start: int, stop: int
    ) -> _CountedLists:
        first, end = basket_entries
        numbers = self._branches[counter].baskets.holding(first, end)
        counts = self._one_per_event(counter, numbers, first, end).astype(np.int64)
        if counts.min(initial=0) < 0 or counts.max(initial=0) > _LONGEST_LIST:
            raise NotPlainError
        all_offsets = offsets_of(counts)
        first_value = int(all_offsets[start - first])
        offsets = all_offsets[start - first : stop - first + 1] - first_value
        return _CountedLists(offsets, first_value, int(all_offsets[-1]))

    def _lists(self, name: str, numbers: range, lists: _CountedLists, stop: int) -> Jagged:
        baskets = self._values(name, numbers, stop)
        if sum(len(values) for values in baskets) != lists.values_in_baskets:
            raise NotPlainError
        end_value = lists.first_value + lists.offsets.item(-1)
        values = _joined(baskets, lists.first_value, end_value, self._branches[name].dtype)
        return Jagged(values, (lists.offsets,))

    def _values(self, name: str, numbers: range, stop: int) -> list[Array]:
        """The values of each basket. Counts are kept, and so is a basket that goes past `stop`."""
        branch = self._branches[name]
        is_counter = name in self._lists_by_counter
        baskets = []
        for number in numbers:
            values = self._kept.get((name, number))
            if values is None:
                stored = self._source.chunk(*branch.baskets.byte_range(number))
                first, end = branch.baskets.entries_in(range(number, number + 1))
                values = _decoded(stored, branch, end - first)
                if is_counter or end > stop:
                    self._kept[name, number] = values
            baskets.append(values)
        return baskets


def _decoded(basket: Any, branch: PlainBranch, expected_events: int) -> Array:
    """The values in one of uproot's chunks of bytes, still big-endian."""
    stored = basket.raw_data
    stored_size, real_size, header_size = _STORED_REAL_AND_HEADER_SIZES.unpack_from(stored)
    header_tail = header_size - _EVENTS_AND_END_OF_VALUES.size
    events, end_of_values = _EVENTS_AND_END_OF_VALUES.unpack_from(stored, header_tail)
    # After the values come the entries' offsets, which the counter also gives.
    value_bytes = end_of_values - header_size
    if stored_size != len(stored) or events != expected_events:
        raise NotPlainError
    if not 0 <= value_bytes <= real_size or value_bytes % branch.dtype.itemsize != 0:
        raise NotPlainError
    if not branch.counter and value_bytes != events * branch.dtype.itemsize:
        raise NotPlainError

    compressed_size = stored_size - header_size
    if compressed_size == real_size:
        data = stored[header_size:]
    else:
        cursor = uproot.Cursor(basket.start + header_size)
        decompressed = uproot.compression.decompress(basket, cursor, {}, compressed_size, real_size)
        data = decompressed.raw_data
    values: Array = data[:value_bytes]
    if branch.dtype == bool:
        return values.view(np.uint8)  # so that any byte but 0 becomes a proper True
    return values.view(branch.dtype)


def _joined(baskets: list[Array], start: int, stop: int, dtype: np.dtype[Any]) -> Array:
    """The baskets' values from `start` to `stop`, copied once, in this machine's byte order."""
    parts = []
    position = 0
    for values in baskets:
        parts.append(values[max(start - position, 0) : max(stop - position, 0)])
        position += len(values)
    return np.concatenate(parts, dtype=dtype.newbyteorder("="), casting="unsafe")
