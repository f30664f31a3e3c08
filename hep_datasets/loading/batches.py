"""Shuffled batches for a training loop, as a Grain dataset."""

from typing import Any

import grain

from hep_datasets.loading.epochs import Epochs
from tfds_adapters.reading.source import DataSource

_READ_AHEAD = grain.ReadOptions(num_threads=2, prefetch_buffer_size=4)


class Batches(grain.MapDataset):  # type: ignore[misc]
    """Batch `i` is a pure function of `i`, which is what lets Grain share it among workers and resume it."""

    def __init__(self, source: DataSource, epochs: Epochs) -> None:
        super().__init__()
        self._source, self._epochs = source, epochs

    def __len__(self) -> int:
        return self._epochs.steps

    def __str__(self) -> str:
        return f"Batches({self._source!r})"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.slice(index)
        return self._source.read_batch(self._epochs.rows(index))

    def to_iter_dataset(self, read_options: Any = None, **options: Any) -> Any:
        """Grain's own default reads 500 elements ahead, which here would be 500 batches."""
        return super().to_iter_dataset(read_options or _READ_AHEAD, **options)


def batches(
    source: Any,
    batch_size: int,
    seed: int | None = 0,
    shard: tuple[int, int] = (0, 1),
    epochs: int | None = 1,
    drop_remainder: bool = False,
    *,
    shuffle: str | None = None,
) -> Batches:
    """Every event of `source` once per epoch, reshuffled each epoch.

    `shard` is this rank and the number of ranks. With `drop_remainder`, all ranks get equally many full batches.
    `seed=None` keeps the stored order, and `epochs=None` goes on for ever. `shuffle` is "full" or "blocks"; the
    default is "blocks" for the formats that decode many events at a time.
    """
    return Batches(
        source, Epochs.of(source, batch_size, seed, shard, epochs, drop_remainder, shuffle)
    )
