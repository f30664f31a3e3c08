"""Examples of fixed shape, seen as named columns."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfds_adapters.native.arrays import Array

Batch = dict[str, Array]
"""Arrays by column name, such as `inputs/jets`. The first axis counts examples."""

_NEEDS_ESCAPE = re.compile(
    r"""
    ^[0-9]                # a digit at the start
    | [^A-Za-z0-9_/]      # a character that some format forbids
    | _(?![A-Za-z0-9])    # an underscore that could be read as half of a slash
    | _(?=x[0-9A-F]{4})   # an underscore that could be read as the start of an escape
    """,
    re.VERBOSE,
)
_ESCAPE_OR_SLASH = re.compile(r"_x([0-9A-F]{4,6})_|__")


@dataclass(frozen=True, order=True)
class Column:
    """One feature of every example. With a `mask` it is ragged: stored without its padding."""

    name: str
    dtype: str
    shape: tuple[int, ...] = ()
    mask: str | None = None
    """The name of the bool column that marks the real places."""
    pad: tuple[str, ...] = ()
    """With `mask`: the values of the other places, repeated over the flattened shape.

    They are text, so that NaN equals itself and a large integer stays exact.
    """
    mask_axes: int = 1
    """With `mask`: how many leading axes of `shape` the mask covers."""

    @property
    def nbytes(self) -> int:
        """The size of one padded example."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return self.shape[: self.mask_axes]

    @property
    def item_shape(self) -> tuple[int, ...]:
        """The shape of what one place of the mask stands for."""
        return self.shape[self.mask_axes :]

    @property
    def field(self) -> str:
        """The name in a Parquet, ROOT or Avro file. It is legal there; `column_name` undoes it."""
        escaped = _NEEDS_ESCAPE.sub(_escaped, self.name)
        return escaped.replace("/", "__")

    def empty(self, rows: int) -> Array:
        return np.empty((rows, *self.shape), self.dtype)


Layout = tuple[Column, ...]


def column_name(field: str) -> str:
    """The inverse of `Column.field`."""
    return _ESCAPE_OR_SLASH.sub(_unescaped, field)


def _escaped(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"


def _unescaped(match: re.Match[str]) -> str:
    if match[0] == "__":
        return "/"
    return chr(int(match[1], 16))


def as_padded(layout: Layout) -> Layout:
    """The same columns, with none of them ragged."""
    return tuple(Column(column.name, column.dtype, column.shape) for column in layout)


def as_stored(layout: Layout | None) -> list[dict[str, Any]] | None:
    """The layout as a shard embeds it in JSON.

    Format version 1 had no `mask_axes`, and an Avro header is compared byte for byte, so the
    default is left out.
    """
    if layout is None:
        return None
    descriptions = []
    for column in layout:
        description = dataclasses.asdict(column)
        if column.mask_axes == 1:
            del description["mask_axes"]
        descriptions.append(description)
    return descriptions


def rows_in(batch: Batch) -> int:
    any_column = next(iter(batch.values()))
    return len(any_column)


def rows_within(layout: Layout, nbytes: int) -> int:
    """How many examples fit in `nbytes`, and at least one."""
    example_bytes = sum(column.nbytes for column in layout)
    return max(1, nbytes // example_bytes)


def selected(batch: Batch, rows: Array | slice) -> Batch:
    return {name: values[rows] for name, values in batch.items()}


def rebatched(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    """The same examples in batches of `rows`. The last may be shorter."""
    pieces: list[Batch] = []
    room = rows
    for batch in batches:
        start = 0
        while start < rows_in(batch):
            piece = selected(batch, slice(start, start + room))
            pieces.append(piece)
            start += rows_in(piece)
            room -= rows_in(piece)
            if room == 0:
                yield joined(pieces)
                pieces = []
                room = rows
    if pieces:
        yield joined(pieces)


def joined(batches: list[Batch]) -> Batch:
    """The examples of all the batches, in one."""
    if len(batches) == 1:
        return batches[0]
    whole = {}
    for name in batches[0]:
        whole[name] = np.concatenate([batch[name] for batch in batches])
    return whole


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
