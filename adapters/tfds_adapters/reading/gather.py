"""Rows from many open shards in one call of a kernel.

A shuffled batch then costs no Python per shard.
"""

import os
import time
from collections.abc import Sequence

import numpy as np

from tfds_adapters.encoding.records import Records, ScatteredRecords
from tfds_adapters.formats.shard import FrameLocations, Shard, is_remote
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.buffer_table import BufferTable, buffer_of
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.memory import load64

_FEW_FILES = 8
"""The sizes of up to this many files are checked before every read."""
_SECONDS_BETWEEN_CHECKS = 1
"""For more files than that."""


class Gather:
    """Row `firsts[i]` of a split is row `skips[i]` of `shards[i]`. Every shard has `frames`."""

    def __init__(self, shards: Sequence[Shard], firsts: Array, skips: Sequence[int]) -> None:
        self._gather = shards[0].gather
        self._firsts = firsts[: len(shards)]
        self._skips = np.array(skips, np.int64)
        self._files = BufferTable.of(shard.data for shard in shards)

        # A shard has an index of its frames, or else one size for them all.
        indexes = []
        self._frame_sizes = np.zeros(len(shards), np.int64)
        for number, shard in enumerate(shards):
            if isinstance(shard.frames, np.ndarray):
                indexes.append(shard.frames)
            else:
                assert shard.frames is not None
                indexes.append(np.empty(0, np.int64))
                self._frame_sizes[number] = shard.frames
        self._indexes = BufferTable.of(indexes)

        local_shards = [shard for shard in shards if not is_remote(shard.path)]
        self._file_sizes = {shard.path: len(shard.data) for shard in local_shards}
        self._next_check = 0.0

    def read(self, rows: Array) -> Records | ScatteredRecords | None:
        """None if anything is amiss. Reading shard by shard then says what."""
        if len(self._file_sizes) <= _FEW_FILES or time.monotonic() > self._next_check:
            if not self._files_keep_their_sizes():
                return None
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        shards, begins, ends = _locate(
            rows, self._firsts, self._skips, self._frame_sizes, self._indexes.rows
        )
        return self._gather(FrameLocations(self._files.take(shards), begins, ends))

    def _files_keep_their_sizes(self) -> bool:
        """Touching a map beyond the end of its file kills the process."""
        try:
            for path, size in self._file_sizes.items():
                if os.stat(path).st_size != size:  # noqa: PTH116
                    return False
        except OSError:
            return False
        return True


@kernel
def _locate(
    rows: Array, firsts: Array, skips: Array, frame_sizes: Array, indexes: Array
) -> tuple[Array, Array, Array]:
    """The shard of each row, and where the row's frame begins and ends in it."""
    shards = np.empty(len(rows), np.int64)
    begins = np.empty(len(rows), np.int64)
    ends = np.empty(len(rows), np.int64)
    for place in range(len(rows)):
        shard = _last_at_most(firsts, rows[place])
        row = rows[place] - firsts[shard] + skips[shard]
        shards[place] = shard
        if frame_sizes[shard]:
            begins[place] = row * frame_sizes[shard]
            ends[place] = (row + 1) * frame_sizes[shard]
        else:
            index = buffer_of(indexes, shard)
            begins[place] = load64(index, 8 * row)
            ends[place] = load64(index, 8 * (row + 1))
    return shards, begins, ends


@kernel
def _last_at_most(ascending: Array, value: int) -> int:
    """`np.searchsorted(ascending, value, side="right") - 1`.

    This binary search has no branches, which random values would defeat.
    """
    lowest = 0
    candidates = len(ascending)
    while candidates > 1:
        half = candidates // 2
        lowest += half * (ascending[lowest + half] <= value)
        candidates -= half
    return lowest
