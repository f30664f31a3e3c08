"""The one interface through which every input format is read."""

import abc
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from hep_datasets.columns.jagged import Chunk, Jagged
from hep_datasets.storage.stream import Stream

if TYPE_CHECKING:
    from hep_datasets.readers.preproc import Preprocessor

TEXT = "text"


@dataclass(frozen=True)
class Branch:
    """What a branch holds. `dtype` is a NumPy name or `TEXT`, and `depth` counts its levels of lists."""

    dtype: str = ""
    depth: int = 0
    inner: int = 0
    """In a list of fixed-size arrays, their size."""
    problem: str = ""
    """Why it cannot be used, if it cannot."""
    doubtful: bool = False
    """With a problem: it looks numeric, so a pattern must not skip it."""
    hint: str = ""
    """What a reader of text found out about it, and needs again to read it."""
    untyped: bool = False
    """It holds nothing but nulls and empty lists, so `dtype` is only a stand-in."""

    def empty(self) -> Jagged:
        values = np.empty(0, np.float64 if self.dtype == TEXT else self.dtype)
        return Jagged(
            values, (np.zeros(1, np.int64),) * self.depth, words={} if self.dtype == TEXT else None
        )

    def like(self, fitted: "Branch") -> "Branch":
        """The type to read it in, given the one in some specs. A condition selects where a number would index."""
        changes_meaning = (self.dtype == "bool") != (fitted.dtype == "bool") and TEXT not in (
            self.dtype,
            fitted.dtype,
        )
        if self.untyped:
            return fitted
        return replace(self, dtype=fitted.dtype) if changes_meaning and not fitted.untyped else self


Schema = dict[str, Branch]


def listed(dtype: str, sizes: tuple[int | None, ...], *, untyped: bool = False) -> Branch:
    """A value inside lists. `sizes` has, outermost first, each list's fixed size or None."""
    fixed = [size for size in sizes[1:] if size]
    if len(sizes) > 1 and len(fixed) == len(sizes) - 1:
        return Branch(dtype, 2, inner=math.prod(fixed), untyped=untyped)
    return Branch(dtype, len(sizes), untyped=untyped)


@dataclass(frozen=True)
class Options:
    tree: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    columns: tuple[str, ...] | None = None
    encoding: str = "utf-8"
    preproc: "Preprocessor | None" = None
    seeks: tuple[tuple[int, int], ...] = ()
    """From the file's description."""


@dataclass
class Description:
    """What a file's metadata says."""

    schema: Schema
    nbytes: list[int]
    """The decompressed size of each branch, in the schema's order."""
    clusters: list[int]
    """Entry numbers, from 0 to the number of entries, at which reading can start at no extra cost."""
    divisible: bool = False
    """Whether part of a cluster can be read without decoding all of it."""
    tree: str | None = None
    sum_weights: float | None = None
    """The sum of `Runs.genEventSumw`."""
    identifiers: list[str] = field(default_factory=list)
    """Branches that the file itself marks as its index."""
    seeks: list[tuple[int, int]] = field(default_factory=list)
    """For text: the entry and the byte at which each cluster starts."""

    @property
    def entries(self) -> int:
        return self.clusters[-1]


class Table(abc.ABC):
    """One open input. Methods raise whatever their library raises; callers add the file's name."""

    def __init__(self, stream: Stream, options: Options) -> None:
        self.stream, self.options = stream, options

    @abc.abstractmethod
    def describe(self) -> Description: ...

    @abc.abstractmethod
    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        """The entries from `start` to `stop`, in order, in one or more chunks."""

    def close(self) -> None:
        self.stream.close()
