"""The hashes behind stored order and splits. Stored datasets depend on them, so they never change."""

from collections.abc import Iterable

import numpy as np
import xxhash

from hep_datasets.basics.arrays import Array

_SHUFFLE, _SPLIT = 1, 2


def mixed(values: Array) -> Array:
    """SplitMix64's step: a one-to-one map of uint64 that spreads every bit over all others."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> np.uint64(31))


def salt(*numbers: int) -> Array:
    state = np.zeros(1, np.uint64)
    for number in numbers:
        state = mixed(state ^ np.uint64(number))
    return state


def shuffle_keys(seed: int, file_index: int, entries: Array) -> Array:
    """Events are stored in the order of these keys. No two events share one."""
    return mixed(
        mixed(entries.astype(np.uint64) | np.uint64(file_index << 40)) ^ salt(_SHUFFLE, seed)
    )


def split_points(seed: int, identifiers: Iterable[Array]) -> Array:
    """A number in [0, 1) that depends on the identifiers' values and not on their types."""
    state = salt(_SPLIT, seed)
    for values in identifiers:
        if values.dtype.kind == "f":
            wide = values.astype(np.float64)
            whole = (wide == np.floor(wide)) & (np.abs(wide) < 2.0**63)
            bits = np.where(whole, np.where(whole, wide, 0).astype(np.int64), wide.view(np.int64))
        else:
            bits = values
        state = mixed(state ^ bits.astype(np.uint64))
    return (state >> np.uint64(11)) / 2.0**53


def name_code(name: str) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(name.encode(errors="surrogateescape"))], np.uint64)
