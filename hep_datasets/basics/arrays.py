"""Arrays, batches of them, and the columns that a shard stores."""

from tfds_adapters.encoding.layout import (
    Batch,
    Column,
    Layout,
    as_padded,
    joined,
    nested,
    rebatched,
    rows_in,
    rows_within,
)
from tfds_adapters.native.arrays import Array

__all__ = [
    "Array",
    "Batch",
    "Column",
    "Layout",
    "as_padded",
    "joined",
    "nested",
    "rebatched",
    "rows_in",
    "rows_within",
]
