"""Shuffled batches for a training loop, as a Grain dataset."""

from typing import Any

import grain

from hep_datasets.loading.epochs import Epochs
from tfds_adapters.reading.source import DataSource

_READ_AHEAD = grain.ReadOptions(num_threads=2, prefetch_buffer_size=4)


class Batches(grain.MapDataset):  # type: ignore[misc]
    """Batch `i` is a pure function of `i`, so Grain can share them among workers and resume."""

    def __init__(self, source: DataSource, epochs: Epochs) -> None:
        super().__init__()
        self._source = source
        self._epochs = epochs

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
    """Every event of `source` once per epoch, in batches of NumPy arrays, reshuffled each epoch.

    Args:
        source: One split, from `tfds.data_source` or `as_data_source`.
        batch_size: The number of events in a batch. The last of an epoch may have fewer.
        seed: Decides the order of every epoch. None keeps the stored order.
        shard: This rank, counted from 0, and the number of ranks. Ranks share no event.
        epochs: How many times to go through the events. None goes on for ever.
        drop_remainder: Gives all ranks equally many batches, all of them full.
        shuffle: "full", or "blocks", which mixes the events of a few stored blocks at a time.
            The default is "blocks" for the formats that decode many events at once.

    Returns:
        A `grain.MapDataset`, which can be indexed, iterated, shared among workers and resumed.

    Example:
        >>> import tensorflow_datasets as tfds
        >>> import hep_datasets
        >>> source = tfds.data_source("hep_events", split="train[:1000]")
        >>> for batch in hep_datasets.batches(source, 400):
        ...     print(batch["inputs"]["jets"].shape)
        (400, 8, 5)
        (400, 8, 5)
        (200, 8, 5)
    """
    order = Epochs.of(source, batch_size, seed, shard, epochs, drop_remainder, shuffle)
    return Batches(source, order)
