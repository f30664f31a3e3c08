"""Which events make up each batch of each epoch."""

import functools
import sys
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import offsets_of
from hep_datasets.transform.hashing import salt
from tfds_adapters.reading.source import DataSource

BLOCKS_AT_ONCE = 8
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Epochs:
    events: int
    batch_size: int
    seed: int | None
    first: int
    last: int
    """This rank takes the positions from `first` to `last` of each epoch's order."""
    count: int | None
    blocks: Array | None
    """For a block shuffle: the first row of each block, then the number of events."""

    @classmethod
    def of(
        cls,
        source: DataSource,
        batch_size: int,
        seed: int | None,
        shard: tuple[int, int],
        epochs: int | None,
        drop_remainder: bool,
        shuffle: str | None,
    ) -> "Epochs":
        if not isinstance(source, DataSource):
            raise Error(
                f"expected one split from tfds.data_source or as_data_source, not {type(source).__name__}"
            )
        if np.shape(shard) != (2,) or not 0 <= shard[0] < shard[1]:
            raise Error(
                f"shard must be this rank, counted from 0, and the number of ranks, not {shard!r}"
            )
        (rank, ranks), events = shard, len(source)
        least = {
            "batch_size": (batch_size, 1),
            "epochs": (1 if epochs is None else epochs, 1),
            "seed": (seed or 0, 0),
        }
        for name, (value, bound) in (
            least | {"the rank": (rank, 0), "the number of ranks": (ranks, 1)}
        ).items():
            if not isinstance(value, Integral) or not bound <= value < 1 << 63:
                raise Error(f"{name} must be a whole number of at least {bound}, not {value!r}")
        if shuffle not in (None, "full", "blocks"):
            raise Error(f"shuffle must be full or blocks, not {shuffle!r}")
        if drop_remainder and events < ranks * batch_size:
            raise Error(
                f"{events:,} events make no full batch of {batch_size:,} for each of {ranks} ranks"
            )
        used = events - events % (ranks * batch_size) if drop_remainder else events
        by_blocks = (
            seed is not None
            and events
            and (shuffle == "blocks" if shuffle else not source.rows.kind.reads_single_rows)
        )
        blocks = (
            np.unique(
                np.concatenate([*map(source.rows.block_firsts, range(len(source.rows.spans)))])
            )
            if by_blocks
            else None
        )
        return cls(
            events,
            int(batch_size),
            seed,
            used * rank // ranks,
            used * (rank + 1) // ranks,
            epochs,
            blocks,
        )

    @property
    def steps_per_epoch(self) -> int:
        return -(-(self.last - self.first) // self.batch_size)

    @property
    def steps(self) -> int:
        return (
            self.steps_per_epoch * self.count
            if self.count
            else sys.maxsize * bool(self.steps_per_epoch)
        )

    def positions(self, step: int) -> tuple[int, Array]:
        """The epoch of a step, and which positions of that epoch's order it takes."""
        epoch, within = divmod(step % self.steps if step < 0 else int(step), self.steps_per_epoch)
        start = self.first + within * self.batch_size
        return epoch, np.arange(start, min(start + self.batch_size, self.last))

    def rows(self, step: int) -> Array:
        epoch, positions = self.positions(step)
        if self.seed is None:
            return positions
        if self.blocks is None:
            return permuted(positions, self.events, _key(self.seed, epoch))
        # The blocks are put in a random order, and each run of a few is shuffled as one.
        starts, ends = _block_order(self, epoch)
        edges = np.append(ends[:-1:BLOCKS_AT_ONCE], self.events)
        windows = np.searchsorted(edges, positions, side="right") - 1
        for window in np.unique(windows).tolist():
            inside, low, high = windows == window, edges[window], edges[window + 1]
            positions[inside] = low + permuted(
                positions[inside] - low, high - low, _key(self.seed, epoch, window)
            )
        block = np.searchsorted(ends, positions, side="right") - 1
        rows: Array = starts[block] + positions - ends[block]
        return rows


@functools.lru_cache(maxsize=64)
def _key(*numbers: int) -> np.uint64:
    return np.uint64(salt(*numbers)[0])


@functools.lru_cache(maxsize=8)
def _block_order(epochs: Epochs, epoch: int) -> tuple[Array, Array]:
    """The first row of each block in this epoch's order, and the position at which each begins."""
    assert epochs.blocks is not None
    count = len(epochs.blocks) - 1
    order = permuted(np.arange(count), count, _key(epochs.seed or 0, epoch))
    return epochs.blocks[order], offsets_of(np.diff(epochs.blocks)[order])


@kernel
def permuted(positions: Array, size: int, key: np.uint64) -> Array:
    """Some positions of a random permutation of `range(size)`: a Feistel cipher, repeated until it is in range."""
    bits = 4
    while 1 << 2 * bits < size:
        bits += 1
    half, low_bits = np.uint64(bits), np.uint64((1 << bits) - 1)
    found = np.empty_like(positions)
    for index in range(len(positions)):
        value = np.uint64(positions[index])
        while True:
            left, right = value >> half, value & low_bits
            for step in range(_ROUNDS):
                mixed = (right + key + np.uint64(step << 40)) * np.uint64(0xBF58476D1CE4E5B9)
                mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
                left, right = right, left ^ mixed >> np.uint64(32) & low_bits
            value = left << half | right
            if value < np.uint64(size):
                break
        found[index] = value
    return found
