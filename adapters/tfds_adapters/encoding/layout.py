"""Examples of fixed shape, seen as named columns."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfds_adapters.native.arrays import Array

Batch = dict[str, Array]
"""Arrays by column name, such as `inputs/jets`. The first axis counts examples."""


@dataclass(frozen=True, order=True)
class Column:
    name: str
    dtype: str
    shape: tuple[int, ...] = ()
    mask: str | None = None
    """For a column that is stored without padding: the column that marks its real places."""
    pad: tuple[str, ...] = ()
    """With `mask`: the padding along the last axis, or one for all. As text, so that NaN equals itself."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def field(self) -> str:
        """The name in a columnar file: legal in Parquet, ROOT and Avro, and undone by `column_name`."""
        unsafe = r"^[0-9]|[^A-Za-z0-9_/]|_(?![A-Za-z0-9])|_(?=x[0-9A-F]{4})"
        return re.sub(unsafe, lambda found: f"_x{ord(found[0]):04X}_", self.name).replace("/", "__")

    def empty(self, rows: int) -> Array:
        return np.empty((rows, *self.shape), self.dtype)


Layout = tuple[Column, ...]


def column_name(field: str) -> str:
    """The inverse of `Column.field`."""
    return re.sub(
        r"_x([0-9A-F]{4,6})_|__", lambda found: chr(int(found[1], 16)) if found[1] else "/", field
    )


def as_padded(layout: Layout) -> Layout:
    return tuple(Column(column.name, column.dtype, column.shape) for column in layout)


def rows_in(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def rows_within(layout: Layout, nbytes: int) -> int:
    """How many examples fit in `nbytes`, and at least one."""
    return max(1, nbytes // sum(column.nbytes for column in layout))


def rebatched(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    """The same examples in batches of `rows`. The last may be shorter."""
    held: list[Batch] = []
    count = 0
    for batch in batches:
        start = 0
        while start < rows_in(batch):
            held.append(
                {name: values[start : start + rows - count] for name, values in batch.items()}
            )
            start += rows_in(held[-1])
            count += rows_in(held[-1])
            if count == rows:
                yield joined(held)
                held, count = [], 0
    if held:
        yield joined(held)


def joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a/b": x}` as `{"a": {"b": x}}`."""
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *parents, leaf = name.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree
