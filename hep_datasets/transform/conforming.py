"""Making one file's columns look like every other's: the same names, the same types, none absent."""

from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk, Jagged
from hep_datasets.readers.table import empty_column
from hep_datasets.schema.branches import TEXT, Branch, Schema
from hep_datasets.schema.collections import sibling


def conformed(chunk: Chunk, events: int, branches: Schema) -> tuple[Chunk, set[str]]:
    """The plan's branches, and the names of those that are made up because the file lacks them.

    A boolean branch that is absent is false, and does not count as made up.
    """
    columns, absent = {}, set()
    for name, branch in branches.items():
        if name not in chunk:
            like = sibling(name, (other for other, column in chunk.items() if column.depth))
            columns[name] = _stand_in(branch, chunk[like].offsets[:1] if like else (), events)
            absent |= set() if branch.dtype == "bool" else {name}
        elif (chunk[name].depth, chunk[name].words is None) != (branch.depth, branch.dtype != TEXT):
            columns[name] = _stand_in(
                branch, chunk[name].offsets, events
            )  # it is untyped in this file
        elif branch.dtype in (TEXT, chunk[name].values.dtype):
            columns[name] = chunk[name]
        else:
            columns[name] = replace(
                chunk[name], values=exactly(chunk[name].values, branch.dtype, name)
            )
    return columns, absent


def exactly(values: Array, dtype: str, name: str) -> Array:
    """`values` in another type, or an error if that changes any."""
    with np.errstate(all="ignore"):
        cast = values.astype(dtype, copy=False)
        if (values.dtype.kind in "iu" or dtype == "bool") and cast is not values:
            changed = (cast.astype(values.dtype) != values) | ((cast < 0) != (values < 0))
            if changed.any():
                raise Error(
                    f"{name} has to be held as {dtype}, which cannot hold its value {values[changed][0]}"
                )
    return cast


def _stand_in(branch: Branch, known: tuple[Array, ...], events: int) -> Jagged:
    """False or missing throughout. Lists are empty below the levels whose offsets are `known`."""
    offsets: list[Array] = []
    size = events
    for level in range(branch.depth):
        offsets.append(known[level] if level < len(known) else np.zeros(size + 1, np.int64))
        size = int(offsets[-1][-1])
    missing = None if branch.dtype == "bool" else np.ones(size, bool)
    return replace(
        empty_column(branch),
        values=np.zeros(size, empty_column(branch).values.dtype),
        offsets=tuple(offsets),
        missing=missing,
    )
