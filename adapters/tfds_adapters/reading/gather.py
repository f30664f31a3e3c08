"""Rows from many open shards in one call of a kernel, so that a shuffled batch costs no Python per shard."""

import os
import time
from collections.abc import Sequence

import numpy as np

from tfds_adapters.encoding.records import Records
from tfds_adapters.formats.shard import Frames, Shard, is_remote
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.memory import load64

_FEW = 8
"""The sizes of up to this many files are checked before every read, and those of more once a second."""


class Gather:
    """Row `firsts[i]` is row `skips[i]` of `shards[i]`. Every shard has `frames`."""

    def __init__(self, shards: Sequence[Shard], firsts: Array, skips: Sequence[int]) -> None:
        self._shards, self._firsts, self._due = shards, firsts, 0.0
        self._sizes = {shard.path: len(shard.data) for shard in shards if not is_remote(shard.path)}
        indexes = [
            shard.frames if isinstance(shard.frames, np.ndarray) else None for shard in shards
        ]
        # One array from the lowest map or index to the end of the highest. What lies between them is never touched.
        arrays = [
            *(shard.data for shard in shards),
            *(index.view(np.uint8) for index in indexes if index is not None),
        ]
        lowest = min(arrays, key=_address)
        size = max(_address(array) + len(array) for array in arrays) - _address(lowest)
        self._memory = np.lib.stride_tricks.as_strided(lowest, (size,), writeable=False)
        self._table = np.array(
            [
                (
                    _address(shard.data) - _address(lowest),
                    len(shard.data),
                    skip - first,
                    *(
                        (shard.frames, 0)
                        if index is None
                        else (0, _address(index) - _address(lowest))
                    ),
                )
                for shard, index, first, skip in zip(shards, indexes, firsts, skips, strict=False)
            ],
            np.int64,
        )

    def read(self, rows: Array) -> Records | None:
        """None if anything is amiss. Reading shard by shard then says what."""
        if len(self._sizes) <= _FEW or time.monotonic() > self._due:
            try:
                if any(os.stat(path).st_size != size for path, size in self._sizes.items()):  # noqa: PTH116
                    return None
            except OSError:
                return None
            self._due = time.monotonic() + 1
        return self._shards[0].gather(
            self._memory, Frames(*_located(self._memory, self._firsts, self._table, rows))
        )


def _address(array: Array) -> int:
    return int(array.ctypes.data)


@kernel
def _located(memory: Array, firsts: Array, table: Array, rows: Array) -> Array:
    found = np.empty((4, len(rows)), np.int64)
    for i in range(len(rows)):
        shard, count = 0, len(table)
        while count > 1:  # a binary search without branches, which random rows would defeat
            half = count >> 1
            shard += half * (firsts[shard + half] <= rows[i])
            count -= half
        row, stride, index = rows[i] + table[shard, 2], table[shard, 3], table[shard, 4]
        found[0, i], found[1, i] = table[shard, 0], table[shard, 1]
        if stride:
            found[2, i], found[3, i] = row * stride, (row + 1) * stride
        else:
            found[2, i], found[3, i] = (
                load64(memory, index + 8 * row),
                load64(memory, index + 8 * row + 8),
            )
    return found
