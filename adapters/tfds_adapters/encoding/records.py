"""Many byte strings in one buffer, so that kernels can work on them with no Python object each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfds_adapters.native.arrays import Array, starts_of
from tfds_adapters.native.buffer_table import BufferTable, buffer_of
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.memory import copy

_RECORD_OVERHEAD = 16
"""Counted for each record, so that empty records fill a block too."""


@dataclass(frozen=True)
class Records:
    """Record `i` is `data[starts[i] : starts[i] + sizes[i]]`. Kernels trust these bounds."""

    data: Array
    starts: Array
    sizes: Array

    @classmethod
    def packed(cls, data: Array, sizes: Array) -> "Records":
        """Records that lie back to back in `data`."""
        return cls(data, starts_of(sizes), sizes)

    @classmethod
    def empty(cls, sizes: Array) -> "Records":
        """Records of these sizes, whose bytes are still to be written."""
        return cls.packed(np.empty(sizes.sum(), np.uint8), sizes)

    @classmethod
    def of_list(cls, records: list[bytes]) -> "Records":
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        return cls.packed(np.frombuffer(b"".join(records), np.uint8), sizes)

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Records":
        """Each row of a uint8 matrix as a record."""
        count, size = matrix.shape
        return cls.packed(matrix.reshape(-1), np.full(count, size, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        if len(parts) == 1:
            return parts[0]
        whole = cls.empty(np.concatenate([part.sizes for part in parts]))
        first = 0
        for part in parts:
            part.copy_to(whole.data, whole.starts[first : first + len(part)])
            first += len(part)
        return whole

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Array | slice) -> "Records":
        return Records(self.data, self.starts[rows], self.sizes[rows])

    def copy_to(self, target: Array, target_starts: Array) -> None:
        copy_ranges(target, target_starts, self.data, self.starts, self.sizes)

    def to_list(self) -> list[bytes]:
        memory = self.data.data
        bounds = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [bytes(memory[start : start + size]) for start, size in bounds]


@dataclass(frozen=True)
class ScatteredRecords:
    """Records that are decoded where they lie, each in its own one of `buffers`, with no copy."""

    buffers: BufferTable
    starts: Array
    sizes: Array

    @property
    def data(self) -> Array:
        """What a kernel takes in place of `Records.data`. `buffer_of` reads either."""
        return self.buffers.rows

    def __len__(self) -> int:
        return len(self.starts)


@kernel
def copy_ranges(
    target: Array, target_starts: Array, source: Array, source_starts: Array, sizes: Array
) -> None:
    for index in range(len(sizes)):
        buffer = buffer_of(source, index)
        copy(target, target_starts[index], buffer, source_starts[index], sizes[index])


def in_blocks(records: Iterable[bytes], nbytes: int) -> Iterator[Records]:
    """Groups records until a group reaches `nbytes`."""
    block: list[bytes] = []
    size = 0
    for record in records:
        block.append(record)
        size += len(record) + _RECORD_OVERHEAD
        if size >= nbytes:
            yield Records.of_list(block)
            block = []
            size = 0
    if block:
        yield Records.of_list(block)
