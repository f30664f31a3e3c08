"""One branch or expression over a chunk of events, as flat arrays.

Awkward's arrays are turned into this at the door. The kernels need flat buffers anyway, and on a
thousand branches Awkward's cost per call would exceed the work.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from hep_datasets.basics.arrays import Array

Words = Mapping[float, str]


@dataclass(frozen=True, eq=False)
class Jagged:
    """`offsets` has an int64 array from 0 per level of lists, outermost first: none for one value per event.

    Where `missing` is true, `values` means nothing. Text is held as codes, which `words` translates.
    """

    values: Array
    offsets: tuple[Array, ...] = ()
    missing: Array | None = None
    words: Words | None = None

    @property
    def depth(self) -> int:
        return len(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets[0]) - 1 if self.offsets else len(self.values)

    def inner(self) -> "Jagged":
        """The items of the outermost lists, as if each were an event."""
        return Jagged(self.values, self.offsets[1:], self.missing, self.words)

    def within(self, offsets: Array) -> "Jagged":
        """The inverse of `inner`."""
        return Jagged(self.values, (offsets, *self.offsets), self.missing, self.words)

    def at_depth(self, depth: int) -> "Jagged":
        """With its innermost levels joined, so that a fixed array of several dimensions is one list, row by row."""
        offsets = self.offsets
        while len(offsets) > depth:
            offsets = (*offsets[:-2], offsets[-1][offsets[-2]])
        return self if offsets is self.offsets else replace(self, offsets=offsets)

    def take(
        self, rows: Array | slice, shared: "dict[int, tuple[Array, Array | slice]] | None" = None
    ) -> "Jagged":
        """`shared` lets the branches of one collection, taken with the same rows, share the work."""
        if not self.offsets:
            return Jagged(
                self.values[rows],
                (),
                None if self.missing is None else self.missing[rows],
                self.words,
            )
        shared = {} if shared is None else shared
        outer = self.offsets[0]
        if id(outer) not in shared:
            if isinstance(rows, slice):
                kept = outer[rows.start : rows.stop + 1]
                shared[id(outer)] = kept - kept[0], slice(int(kept[0]), int(kept[-1]))
            else:
                shared[id(outer)] = spans(outer[rows], outer[rows + 1] - outer[rows])
        offsets, items = shared[id(outer)]
        return self.inner().take(items).within(offsets)

    def unusable(self) -> Array:
        """Which values are missing, NaN or infinite."""
        bad: Array = ~np.isfinite(self.values)
        return bad if self.missing is None else bad | self.missing

    def truth(self) -> Array:
        """Which values count as true: neither zero, NaN nor missing."""
        true: Array = (
            self.values if self.values.dtype == bool else (self.values > 0) | (self.values < 0)
        )
        return true if self.missing is None else true & ~self.missing


Chunk = dict[str, Jagged]


def take_events(chunk: Chunk, rows: Array | slice) -> Chunk:
    shared: dict[int, tuple[Array, Array | slice]] = {}
    return {name: column.take(rows, shared) for name, column in chunk.items()}


def offsets_of(counts: Array) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def spans(starts: Array, counts: Array) -> tuple[Array, Array]:
    """The offsets of lists with these counts, and the index of each of their items, counted from `starts`."""
    offsets = offsets_of(counts)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def share_offsets(chunk: Chunk) -> Chunk:
    """Makes equal outer offsets one object, which later steps recognise by identity."""
    seen: dict[int, Array] = {}
    by_identity: dict[int, Array] = {}
    shared = {}
    for name, column in chunk.items():
        if column.offsets and id(outer := column.offsets[0]) not in by_identity:
            by_identity[id(outer)] = seen.setdefault(xxhash.xxh3_128_intdigest(outer.data), outer)
        shared[name] = (
            column.inner().within(by_identity[id(column.offsets[0])]) if column.offsets else column
        )
    return shared


def word_code(word: str) -> float:
    """A code that is the same in every process and exact in a float64."""
    return float(xxhash.xxh3_64_intdigest(word.encode(errors="surrogatepass")) >> 11)


def coded(words: Iterable[str]) -> tuple[Array, dict[float, str]]:
    words = list(words)
    codes = [word_code(word) for word in words]
    return np.array(codes, np.float64), dict(zip(codes, words, strict=True))
