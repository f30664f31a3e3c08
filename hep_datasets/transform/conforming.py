"""Making one file's columns look like every other's: the same types, and none absent."""

from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk, Jagged
from hep_datasets.readers.table import empty_column
from hep_datasets.schema.branches import TEXT, Branch, Schema
from hep_datasets.schema.collections import sibling


def conformed(chunk: Chunk, events: int, branches: Schema) -> Chunk:
    """Each of `branches` in its type, with a stand-in for those that the file lacks."""
    columns = {}
    for name, branch in branches.items():
        if name in chunk:
            columns[name] = _in_type(chunk[name], branch, name)
        else:
            columns[name] = _stand_in(branch, _offsets_of_sibling(name, chunk), events)
    return columns


def _in_type(column: Jagged, branch: Branch, name: str) -> Jagged:
    is_text = column.words is not None
    if column.depth != branch.depth or is_text != (branch.dtype == TEXT):
        # It holds only nulls and empty lists in this file, so the reader could not tell its type.
        return _stand_in(branch, column.offsets, len(column))
    if is_text or column.values.dtype == branch.dtype:
        return column
    return replace(column, values=exactly(column.values, branch.dtype, name))


def _offsets_of_sibling(name: str, chunk: Chunk) -> tuple[Array, ...]:
    """An absent list is as long as the other lists of its collection, if the file has any."""
    lists = [other for other, column in chunk.items() if column.depth]
    related = sibling(name, lists)
    if related is None:
        return ()
    return chunk[related].offsets[:1]


def _stand_in(branch: Branch, known_offsets: tuple[Array, ...], events: int) -> Jagged:
    """False throughout if boolean, else missing. Lists are empty below the known levels."""
    offsets = list(known_offsets[: branch.depth])
    size = events
    if offsets:
        size = int(offsets[-1][-1])
    while len(offsets) < branch.depth:
        offsets.append(np.zeros(size + 1, np.int64))
        size = 0
    missing = None
    if branch.dtype != "bool":
        missing = np.ones(size, bool)
    empty = empty_column(branch)
    return Jagged(np.zeros(size, empty.values.dtype), tuple(offsets), missing, empty.words)


def exactly(values: Array, dtype: str, name: str) -> Array:
    """`values` in another type, or an error if that changes a whole number or a condition."""
    with np.errstate(all="ignore"):
        cast = values.astype(dtype, copy=False)
    if cast is not values and (values.dtype.kind in "iu" or dtype == "bool"):
        changed = changed_by_cast(values, cast)
        if changed.any():
            value = values[changed][0]
            raise Error(f"{name} has to be held as {dtype}, which cannot hold its value {value}")
    return cast


def changed_by_cast(values: Array, cast: Array) -> Array:
    """Where `cast` is another number than `values`. The way back alone would miss a sign."""
    with np.errstate(all="ignore"):
        changed: Array = (cast.astype(values.dtype) != values) | ((cast < 0) != (values < 0))
    return changed
