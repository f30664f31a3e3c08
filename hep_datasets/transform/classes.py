"""From numbers and texts to their positions in a list of classes, or in a vocabulary."""

import functools
from collections.abc import Sequence

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Jagged, coded
from hep_datasets.schema.example import Number
from hep_datasets.schema.groups import fits_in

NOT_LISTED = -1


def positions_of_words(codes: Array, words: tuple[str, ...]) -> Array:
    """For each code, the position of its text in `words`, or `NOT_LISTED`."""
    return _positions(codes, _codes_of(words), np.arange(len(words)))


@functools.lru_cache(maxsize=256)
def _codes_of(words: tuple[str, ...]) -> Array:
    return coded(words)[0]


def positions_of_numbers(values: Array, numbers: Sequence[Number]) -> Array:
    """For each value, its position in `numbers`, or `NOT_LISTED`.

    The numbers are brought into the values' type, so large integers compare exactly, and 0.1
    finds the float32 that a file stores for it.
    """
    dtype = values.dtype.name
    positions = [index for index, number in enumerate(numbers) if fits_in(number, dtype)]
    listed = np.array([numbers[index] for index in positions], dtype)
    return _positions(values, listed, np.array(positions, np.int64))


def _positions(values: Array, listed: Array, positions: Array) -> Array:
    if not len(listed):
        return np.full(len(values), NOT_LISTED)
    order = np.argsort(listed, kind="stable")
    nearest = order[np.searchsorted(listed[order], values).clip(max=len(listed) - 1)]
    return np.where(listed[nearest] == values, positions[nearest], NOT_LISTED)


def with_unlisted_missing(column: Jagged, positions: Array) -> Jagged:
    """The column with these positions for values, and missing also where there is none."""
    missing = positions == NOT_LISTED
    if column.missing is not None:
        missing |= column.missing
    if not missing.any():
        return Jagged(positions, column.offsets)
    return Jagged(positions, column.offsets, missing)


def words_in(column: Jagged) -> list[str]:
    """The different texts in a column."""
    if column.words is None:
        return []
    return [column.words[code] for code in np.unique(column.real_values()).tolist()]
