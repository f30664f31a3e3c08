"""Events as unpadded records, which is how they wait between the passes.

A record is the event's exact values, then each feature in turn: for a list its full length as a uint32,
then the values that are kept, as float32 where that is exact and else as float64.
A missing value is NaN, and a value from a branch that the file lacks is infinity.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import copy, kernel, load32, load_double, load_float, store32
from hep_datasets.columns.jagged import Jagged, offsets_of
from hep_datasets.planning.plan import Plan
from hep_datasets.schema.branches import TEXT

ORIGIN_FILE, ORIGIN_ENTRY, LABEL, WEIGHT = "origin/file", "origin/entry", "label", "weight"
JAGGED, WIDTH, CAP, _LISTS, _FIRST, _STOP = range(6)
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
        head = np.dtype(
            [(name, "float64" if dtype == TEXT else dtype) for name, dtype in exact.items()]
        )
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


def pack(
    form: Form, heads: Array, columns: Sequence[Jagged], absent: Array, keys: Array, order: Array
) -> Packed:
    """The events in the given order, back to back. `columns` has a column per feature, with NaN for missing."""
    one_each = np.arange(len(heads) + 1)
    # Neighbouring features with the same lists, width and cap form a stretch, which the kernel sizes up once.
    lists = [column.offsets[0] if column.offsets else one_each for column in columns]
    kinds = [(id(own), *row) for own, row in zip(lists, form.features.tolist(), strict=True)]
    firsts = [index for index, kind in enumerate(kinds) if not index or kind != kinds[index - 1]]
    distinct = {id(own): own for own in lists}
    column_of = {identity: place for place, identity in enumerate(distinct)}
    stretches = np.column_stack(
        [
            form.features[firsts],
            [column_of[kinds[first][0]] for first in firsts],
            firsts,
            [*firsts[1:], len(kinds)],
        ]
    )

    widths = form.features[:, WIDTH]
    starts = offsets_of(np.array([len(column.values) for column in columns]) * widths + 7 & ~7)
    pool = np.empty(starts[-1], np.uint8)
    for column, start, width, lacks in zip(
        columns, starts.tolist(), widths.tolist(), absent.tolist(), strict=False
    ):
        values = np.frombuffer(pool, f"f{width}", len(column.values), start)
        values[:] = np.inf if lacks else column.values
        if not lacks and column.values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            values[infinite] = np.nan
    head_bytes = heads.view(np.uint8).reshape(len(heads), form.head.itemsize)
    data, ends = _packed(
        stretches, head_bytes, np.stack(list(distinct.values()), axis=1), pool, starts, order
    )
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
    stretches: Array, heads: Array, offsets: Array, pool: Array, pooled_at: Array, order: Array
) -> tuple[Array, Array]:
    events, head_size = heads.shape
    sizes = np.full(events, head_size)
    for event in range(events):
        for row in range(len(stretches)):
            lists, features = stretches[row, _LISTS], stretches[row, _STOP] - stretches[row, _FIRST]
            kept = min(offsets[event + 1, lists] - offsets[event, lists], stretches[row, CAP])
            sizes[event] += features * (4 * stretches[row, JAGGED] + kept * stretches[row, WIDTH])
    ends, starts = np.zeros(events + 1, np.int64), np.empty(events, np.int64)
    for place in range(events):
        starts[order[place]] = ends[place]
        ends[place + 1] = ends[place] + sizes[order[place]]

    # In file order, so that every column is read front to back and each record is written in one go.
    data = np.empty(ends[-1], np.uint8)
    for event in range(events):
        copy(data, starts[event], heads, event * head_size, head_size)
        at = starts[event] + head_size
        for row in range(len(stretches)):
            lists, width, jagged = (
                stretches[row, _LISTS],
                stretches[row, WIDTH],
                stretches[row, JAGGED],
            )
            first = offsets[event, lists]
            length = offsets[event + 1, lists] - first
            nbytes = min(length, stretches[row, CAP]) * width
            for index in range(np.uint64(stretches[row, _FIRST]), np.uint64(stretches[row, _STOP])):
                source = pooled_at[index] + first * width
                if jagged:
                    store32(data, at, length)
                    copy(data, at + 4, pool, source, nbytes)
                    at += 4
                elif width == 4:
                    copy(data, at, pool, source, 4)
                else:
                    copy(data, at, pool, source, 8)
                at += nbytes
    return data, ends
