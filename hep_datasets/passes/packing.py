"""Events as unpadded records, which is how they wait between the passes.

A record is the event's exact values, then each feature in turn: for a list its full length as a uint32,
then the values that are kept, as float32 where that is exact and else as float64.
A missing value is NaN, and a value from a branch that the file lacks is infinity.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hep_datasets.jagged import Jagged, offsets_of
from hep_datasets.planning.plan import Plan
from hep_datasets.readers.table import TEXT
from tfds_adapters.layout import Array
from tfds_adapters.native.memory import (
    copy,
    kernel,
    load32,
    load_double,
    load_float,
    store32,
    store_double,
    store_float,
)

ORIGIN_FILE, ORIGIN_ENTRY, LABEL, WEIGHT = "origin/file", "origin/entry", "label", "weight"
JAGGED, WIDTH, CAP = range(3)
NO_CAP = 1 << 32


@dataclass(frozen=True)
class Form:
    head: np.dtype[np.void]
    features: Array
    """A row per feature: whether it is a list, the bytes per value, and the most values that are kept."""

    @classmethod
    def of(cls, plan: Plan) -> "Form":
        exact = {ORIGIN_FILE: "int32", ORIGIN_ENTRY: "int64"}
        exact |= {item.name: item.dtype for item in (*plan.identifiers, *plan.observers)}
        if plan.label:
            exact[LABEL] = plan.label.dtype
        if plan.weights:
            exact[WEIGHT] = "float64"
        rows = []
        for (group, feature), narrow in zip(plan.features, plan.narrow, strict=True):
            fixed = feature.places if plan.frozen else group.length
            cap = 1 if not feature.jagged else fixed if isinstance(fixed, int) else NO_CAP
            rows.append((feature.jagged, 4 if narrow else 8, cap))
        head = np.dtype([(name, "float64" if dtype == TEXT else dtype) for name, dtype in exact.items()])
        return cls(head, np.array(rows, np.int64))


@dataclass(frozen=True)
class Packed:
    """Record `i` has `keys[i]`, and is `data[starts[i] : stops[i]]`."""

    keys: Array
    starts: Array
    stops: Array
    data: Array

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Array | slice) -> "Packed":
        return Packed(self.keys[rows], self.starts[rows], self.stops[rows], self.data)

    def heads(self, form: Form) -> Array:
        """The exact values, as a structured array."""
        return _gathered(self.data, self.starts, self.starts + form.head.itemsize).view(form.head)

    def compact(self) -> "Packed":
        """With its records back to back, in order, in a buffer of their own."""
        ends = offsets_of(self.stops - self.starts)
        return Packed(self.keys, ends[:-1], ends[1:], _gathered(self.data, self.starts, self.stops))


def in_key_order(parts: Sequence[Packed]) -> Packed:
    shifts = offsets_of(np.array([len(part.data) for part in parts])).tolist()
    whole = Packed(
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=False)]),
        np.concatenate([part.stops + shift for part, shift in zip(parts, shifts, strict=False)]),
        np.concatenate([part.data for part in parts]),
    )
    return whole.take(np.argsort(whole.keys))


def pack(form: Form, heads: Array, columns: Sequence[Jagged], absent: Array, keys: Array, order: Array) -> Packed:
    """The events in the given order, back to back. `columns` has a column per feature, with NaN for missing."""
    lists = {id(column.offsets[0]): column.offsets[0] for column in columns if column.offsets}
    row_of = {identity: row for row, identity in enumerate(lists)}
    offsets = np.stack([np.arange(len(heads) + 1), *lists.values()], axis=1)
    sources = np.empty((len(columns), 2), np.int64)
    sources[:, 0] = [row_of[id(column.offsets[0])] + 1 if column.offsets else 0 for column in columns]
    pools = []
    for dtype in (np.float32, np.float64):
        members = np.flatnonzero(form.features[:, WIDTH] == dtype().itemsize)
        arrays = [columns[index].values for index in members]
        sources[members, 1] = offsets_of(np.array([len(array) for array in arrays], np.int64))[:-1]
        pools.append(np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype))
    head_bytes = heads.view(np.uint8).reshape(len(heads), form.head.itemsize)
    data, ends = _packed(form.features, head_bytes, offsets, sources, absent, pools[0], pools[1], order)
    return Packed(keys[order], ends[:-1], ends[1:], data)


@kernel
def list_at(data: Array, at: int, jagged: int, cap: int) -> tuple[int, int, int]:
    """A feature's full length, how many of its values the record holds, and where those start."""
    if not jagged:
        return 1, 1, at
    length = int(np.int64(load32(data, at)))
    return length, min(length, cap), at + 4


@kernel
def value_at(data: Array, at: int, width: int) -> float:
    return float(np.float64(load_float(data, at)) if width == 4 else load_double(data, at))


@kernel
def _gathered(data: Array, starts: Array, stops: Array) -> Array:
    gathered = np.empty((stops - starts).sum(), np.uint8)
    at = 0
    for index in range(len(starts)):
        copy(gathered, at, data, starts[index], stops[index] - starts[index])
        at += stops[index] - starts[index]
    return gathered


@kernel
def _packed(
    features: Array,
    heads: Array,
    offsets: Array,
    sources: Array,
    absent: Array,
    narrow: Array,
    wide: Array,
    order: Array,
) -> tuple[Array, Array]:
    events, head_size = heads.shape
    sizes = np.full(events, head_size + 4 * features[:, JAGGED].sum())
    for event in range(events):
        for index in range(len(features)):
            length = offsets[event + 1, sources[index, 0]] - offsets[event, sources[index, 0]]
            sizes[event] += min(length, features[index, CAP]) * features[index, WIDTH]
    ends, starts = np.zeros(events + 1, np.int64), np.empty(events, np.int64)
    for place in range(events):
        starts[order[place]] = ends[place]
        ends[place + 1] = ends[place] + sizes[order[place]]

    # In file order, so that every column is read front to back and each record is written in one go.
    data = np.empty(ends[-1], np.uint8)
    for event in range(events):
        copy(data, starts[event], heads, event * head_size, head_size)
        at = starts[event] + head_size
        for index in range(len(features)):
            first = offsets[event, sources[index, 0]]
            length = offsets[event + 1, sources[index, 0]] - first
            first += sources[index, 1]
            if features[index, JAGGED]:
                store32(data, at, length)
                at += 4
            gap = np.inf if absent[index] else np.nan
            for item in range(np.uint64(first), np.uint64(first + min(length, features[index, CAP]))):
                if features[index, WIDTH] == 4:
                    store_float(data, at, narrow[item] if np.isfinite(narrow[item]) else np.float32(gap))
                else:
                    store_double(data, at, wide[item] if np.isfinite(wide[item]) else gap)
                at += features[index, WIDTH]
    return data, ends
