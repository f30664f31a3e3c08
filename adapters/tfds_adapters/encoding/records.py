"""Many byte strings in one buffer, so that kernels can work on them without a Python object each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import copy, kernel


@dataclass(frozen=True)
class Records:
    """Record `i` is `data[starts[i] : starts[i] + sizes[i]]`. Kernels trust these bounds."""

    data: Array
    starts: Array
    sizes: Array

    @classmethod
    def packed(cls, data: Array, sizes: Array) -> "Records":
        return cls(data, np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def of_list(cls, records: list[bytes]) -> "Records":
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        return cls.packed(np.frombuffer(b"".join(records), np.uint8), sizes)

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Records":
        return cls.packed(matrix.reshape(-1), np.full(len(matrix), matrix.shape[1], np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        if len(parts) == 1:
            return parts[0]
        whole = cls.packed(
            np.empty(sum(p.sizes.sum() for p in parts), np.uint8),
            np.concatenate([p.sizes for p in parts]),
        )
        at = 0
        for part in parts:
            at = _append(whole.data, at, part.data, part.starts, part.sizes)
        return whole

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Array | slice) -> "Records":
        return Records(self.data, self.starts[rows], self.sizes[rows])

    def to_list(self) -> list[bytes]:
        view = self.data.data
        return [
            bytes(view[at : at + size])
            for at, size in zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        ]


@kernel
def _append(target: Array, at: int, data: Array, starts: Array, sizes: Array) -> int:
    for i in range(len(starts)):
        copy(target, at, data, starts[i], sizes[i])
        at += sizes[i]
    return at


def in_blocks(records: Iterable[bytes], nbytes: int) -> Iterator[Records]:
    """Groups records until a group reaches `nbytes`."""
    held: list[bytes] = []
    size = 0
    for record in records:
        held.append(record)
        size += len(record) + 16  # empty records must fill a block too
        if size >= nbytes:
            yield Records.of_list(held)
            held, size = [], 0
    if held:
        yield Records.of_list(held)
