"""A short cut for trees such as NanoAOD, in which every branch is one number or one counted array of numbers.

uproot builds an object for each branch and leaf when it opens a tree, which for a thousand branches takes
longer than reading 100,000 events. This walks the same metadata for the few fields that matter.
Anything that it does not know exactly raises `NotPlainError`, and is then left to uproot.
"""

import queue
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import uproot

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk, Jagged, offsets_of

_BYTE_COUNT, _NEW_CLASS, _KNOWN_CLASS, _REFERENCED = 0x40000000, 0xFFFFFFFF, 0x80000000, 1 << 4
_LEAF_TYPES = {b"TLeafO": "?", b"TLeafB": "i1", b"TLeafS": "i2", b"TLeafI": "i4", b"TLeafL": "i8"}
_LEAF_TYPES |= {b"TLeafF": "f4", b"TLeafD": "f8"}
_WORD, _HEAD, _OBJECT = struct.Struct(">I"), struct.Struct(">IH"), struct.Struct(">6xI")
_TREE, _LEAF = struct.Struct(">q56xI48x"), struct.Struct(">i9x?")
_BRANCH_START, _BRANCH_REST = struct.Struct(">12xi8x"), struct.Struct(">4xI4xqqq8x")
_KEY, _BASKET = struct.Struct(">i2xi4xh"), struct.Struct(">iix")


class NotPlainError(Exception):
    pass


@dataclass(frozen=True)
class PlainBranch:
    dtype: np.dtype[Any]
    counter: str | None
    nbytes: int
    firsts: Array
    """The first entry of each basket, then the number of entries."""
    seeks: Array
    sizes: Array


class _Walker:
    """A position in a TTree's serialised form. Class and object references count from `origin`."""

    def __init__(self, data: bytes, origin: int) -> None:
        self.data, self.at, self._origin = data, 0, origin
        self._classes: dict[int, bytes] = {}

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        self.at += layout.size
        return layout.unpack_from(self.data, self.at - layout.size)

    def enter(self, *versions: int) -> tuple[int, int]:
        """The version of the object that starts here, and where it ends."""
        count, version = self.unpack(_HEAD)
        if not count & _BYTE_COUNT or (versions and version not in versions):
            raise NotPlainError
        return version, self.at - 2 + (count ^ _BYTE_COUNT)

    def skip(self) -> None:
        self.at = self.enter()[1]

    def text(self) -> bytes:
        size, self.at = self.data[self.at], self.at + 1
        if size == 255:
            (size,) = self.unpack(_WORD)
        self.at += size
        return self.data[self.at - size : self.at]

    def _past_object(self) -> None:
        if self.unpack(_OBJECT)[0] & _REFERENCED:
            raise NotPlainError

    def named(self) -> tuple[bytes, bytes]:
        self.enter(1)
        self._past_object()
        return self.text(), self.text()

    def collection(self) -> tuple[int, int]:
        """The length of the `TObjArray` that starts here, and where it ends."""
        _, end = self.enter(3)
        self._past_object()
        self.text()
        (size,) = self.unpack(_WORD)
        self.at += 4
        return size, end

    def member(self) -> tuple[bytes, int]:
        """The class of the object behind a pointer, and the number by which later pointers refer to it."""
        reference = self.at - self._origin + 2
        (count,), (tag,) = self.unpack(_WORD), self.unpack(_WORD)
        if not count & _BYTE_COUNT or not tag & _KNOWN_CLASS:
            raise NotPlainError
        if tag == _NEW_CLASS:
            end = self.data.index(0, self.at)
            tag = _KNOWN_CLASS | reference + 4
            self._classes[tag], self.at = self.data[self.at : end], end + 1
        return self._classes[tag], reference

    def array(self, dtype: str, size: int) -> Array:
        values = np.frombuffer(self.data, dtype, size, self.at + 1)
        self.at += 1 + values.nbytes
        return values


def plain_tree(key: Any) -> tuple[int, dict[str, PlainBranch]]:
    """The number of entries and the branches of the tree under one of uproot's keys."""
    if key.fClassName not in ("TTree", "TNtuple", "TNtupleD"):
        raise NotPlainError
    chunk, cursor = key.get_uncompressed_chunk_cursor()
    walker = _Walker(chunk.raw_data[cursor.index - chunk.start :].tobytes(), -key.fKeylen)
    try:
        if key.fClassName != "TTree":
            walker.enter()
        version, _ = walker.enter(19, 20)
        for _ in range(4):  # TNamed, TAttLine, TAttFill, TAttMarker
            walker.skip()
        entries, cluster_ranges = walker.unpack(_TREE)
        walker.at += 2 * (1 + 8 * cluster_ranges)
        if version == 20:
            walker.skip()
        size, end = walker.collection()
        leaves: dict[int, str] = {}
        branches = dict(_branch(walker, entries, leaves) for _ in range(size))
    except (struct.error, LookupError, ValueError) as error:
        raise NotPlainError from error
    counters = [branches[branch.counter] for branch in branches.values() if branch.counter]
    if (
        walker.at != end
        or len(branches) != size
        or any(c.counter or c.dtype.kind not in "iu" for c in counters)
    ):
        raise NotPlainError
    return entries, branches


def _branch(walker: _Walker, entries: int, leaves: dict[int, str]) -> tuple[str, PlainBranch]:
    if walker.member()[0] != b"TBranch":
        raise NotPlainError
    version, end = walker.enter(12, 13)
    name = walker.named()[0].decode()
    walker.skip()
    (baskets,) = walker.unpack(_BRANCH_START)
    if version == 13:
        walker.skip()
    capacity, own_entries, first_entry, nbytes = walker.unpack(_BRANCH_REST)
    if (
        walker.collection()[0] != 0 or walker.collection()[0] != 1
    ):  # no branches inside, and one leaf
        raise NotPlainError

    kind, reference = walker.member()
    _, leaf_end = walker.enter(1)
    walker.enter(2)
    title = walker.named()[1]
    length, unsigned = walker.unpack(_LEAF)
    (pointer,) = walker.unpack(_WORD)
    counter = leaves[pointer] if pointer else None
    leaves[reference], walker.at = name, leaf_end
    code = _LEAF_TYPES[kind]

    walker.skip()  # baskets kept inside the tree, which the test on `firsts` rules out
    sizes, firsts, seeks = (walker.array(dtype, capacity) for dtype in (">i4", ">i8", ">i8"))
    in_other_file = walker.text()
    shape_is_plain = length == 1 and title.count(b"[") == bool(counter) and "[" not in name
    all_on_disk = own_entries == entries == firsts[baskets] and not (
        first_entry or firsts[0] or in_other_file
    )
    if walker.at != end or not shape_is_plain or not all_on_disk:
        raise NotPlainError
    dtype = np.dtype(">" + (code.replace("i", "u") if unsigned else code))
    return name, PlainBranch(
        dtype, counter, nbytes, firsts[: baskets + 1], seeks[:baskets], sizes[:baskets]
    )


def read_plain(
    source: Any, branches: Mapping[str, PlainBranch], names: Iterable[str], start: int, stop: int
) -> Chunk:
    """Reads through uproot's `source`. The branches of a collection share the offsets from their counter."""
    spans = {name: _baskets(branches[name], start, stop) for name in names}
    bounds = {
        name: (int(branches[name].firsts[span.start]), int(branches[name].firsts[span.stop]))
        for name, span in spans.items()
    }
    for name, (first, last) in bounds.items():
        if counter := branches[name].counter:
            more = _baskets(branches[counter], first, last)
            known = spans.get(counter, more)
            spans[counter] = range(min(known.start, more.start), max(known.stop, more.stop))
    places = {
        name: [
            (int(branches[name].seeks[i]), int(branches[name].seeks[i] + branches[name].sizes[i]))
            for i in span
        ]
        for name, span in spans.items()
    }
    wanted = sorted(place for own in places.values() for place in own)
    fetched = dict(zip(wanted, source.chunks(wanted, queue.Queue()), strict=True))
    values = {
        name: _values(branches[name], span, [fetched.pop(place) for place in places[name]])
        for name, span in spans.items()
    }

    def flat(name: str, first: int, last: int) -> Array:
        origin = branches[name].firsts[spans[name].start]
        return values[name][first - origin : last - origin]

    offsets: dict[tuple[str, int, int], tuple[Array, Array]] = {}
    chunk = {}
    for name, (first, last) in bounds.items():
        if not (counter := branches[name].counter):
            chunk[name] = Jagged(flat(name, start, stop))
            continue
        if (counter, first, last) not in offsets:
            counts = flat(counter, first, last).astype(np.int64)
            if counts.min(initial=0) < 0 or counts.max(initial=0) >> 31:
                raise NotPlainError
            whole = offsets_of(counts)
            offsets[counter, first, last] = (
                whole,
                whole[start - first : stop - first + 1] - whole[start - first],
            )
        whole, own = offsets[counter, first, last]
        if whole[-1] != len(values[name]):
            raise NotPlainError
        chunk[name] = Jagged(values[name][whole[start - first] : whole[stop - first]], (own,))
    return chunk


def _baskets(branch: PlainBranch, start: int, stop: int) -> range:
    return range(
        int(branch.firsts.searchsorted(start, "right")) - 1,
        int(branch.firsts.searchsorted(stop, "left")),
    )


def _values(branch: PlainBranch, span: range, baskets: list[Any]) -> Array:
    parts = []
    for index, basket in zip(span, baskets, strict=True):
        raw = basket.raw_data
        nbytes, size, key_size = _KEY.unpack_from(raw)
        events, last = _BASKET.unpack_from(raw, key_size - _BASKET.size)
        used = (
            last - key_size
        )  # what follows are the entries' offsets, which the counter also gives
        expected = branch.firsts[index + 1] - branch.firsts[index]
        fits = (
            used % branch.dtype.itemsize == 0
            if branch.counter
            else used == events * branch.dtype.itemsize
        )
        if nbytes != len(raw) or events != expected or not 0 <= used <= size or not fits:
            raise NotPlainError
        if size == nbytes - key_size:
            data = raw[key_size:]
        else:
            cursor = uproot.Cursor(basket.start + key_size)
            data = uproot.compression.decompress(
                basket, cursor, {}, nbytes - key_size, size
            ).raw_data
        parts.append(data[:used].view(np.uint8 if branch.dtype == bool else branch.dtype))
    return np.concatenate(parts, dtype=branch.dtype.name, casting="unsafe")
