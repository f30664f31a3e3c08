"""The heart of pass 2: packed events to scaled, padded, masked tensors."""

from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array, Batch
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import coded, offsets_of
from hep_datasets.schema.specs import Group, SpecsData
from hep_datasets.transform.packing import CAP, JAGGED, WIDTH, Form, Packed, list_at, value_at

SEEN, TRUNCATED, MISSING = range(3)
_START, _PLACES, _WORDS_FROM, _WORDS_TO = range(4)
_CENTER, _FACTOR, _LOW, _HIGH, _FILL = range(5)


@dataclass(frozen=True)
class _Tables:
    """One group, as the kernel takes it."""

    group: Group
    first: int
    slots: Array
    scaling: Array
    codes: Array
    positions: Array
    blank: Array

    @classmethod
    def of(cls, group: Group, first: int) -> "_Tables":
        features = group.features
        places = np.array([feature.places for feature in features])
        starts = np.arange(len(features)) if group.kind == "objects" else offsets_of(places)[:-1]
        codes = [coded(feature.vocabulary or ())[0] for feature in features]
        ends = offsets_of(np.array([len(code) for code in codes]))
        is_text = np.array([feature.vocabulary is not None for feature in features])
        scaling = [
            (
                f.center,
                f.factor,
                *(f.clip or (-np.inf, np.inf)),
                f.pad if f.fill is None else f.fill,
            )
            for f in features
        ]
        return cls(
            group,
            first,
            slots=np.stack([starts, places, np.where(is_text, ends[:-1], -1), ends[1:]], axis=1),
            scaling=np.array(scaling, np.float64),
            codes=np.concatenate([np.sort(code) for code in codes]),
            positions=np.concatenate([np.argsort(code) for code in codes]),
            blank=np.broadcast_to(group.along_last_axis("pad"), group.shape)
            .astype(np.float32)
            .reshape(-1),
        )


class Padder:
    """`counts` adds up, per feature, the values `SEEN`, those `TRUNCATED`, and the `MISSING` among the rest."""

    def __init__(self, specs: SpecsData, form: Form) -> None:
        firsts = offsets_of(np.array([len(group.features) for group in specs.groups])).tolist()
        self._tables = [
            _Tables.of(group, first) for group, first in zip(specs.groups, firsts, strict=False)
        ]
        self._form = form
        self.counts = np.zeros((firsts[-1], 3), np.int64)

    def inputs(self, events: Packed) -> Batch:
        batch = {}
        cursors = events.starts + self._form.head.itemsize
        for tables in self._tables:
            group, own = tables.group, slice(tables.first, tables.first + len(tables.slots))
            stored, mask = group.stored()
            batch[stored.name] = stored.empty(len(events))
            batch[mask.name] = np.zeros((len(events), *mask.shape), bool)
            overflow = _pad(
                (events.data, cursors, self._form.features[own]),
                (tables.slots, tables.scaling, tables.codes, tables.positions, tables.blank),
                group.kind == "objects",
                batch[stored.name].reshape(len(events), len(tables.blank)),
                batch[mask.name],
                self.counts[own],
            )
            if overflow >= 0:
                raise Error(
                    f"inputs.{group.name}: a value of {group.features[overflow].name} is too large for a float32 "
                    "after scaling; give it a clip, or list the value under missing"
                )
        return batch


@kernel
def _pad(
    source: tuple[Array, Array, Array],
    tables: tuple[Array, Array, Array, Array, Array],
    objects: bool,
    out: Array,
    mask: Array,
    counts: Array,
) -> int:
    """Moves each cursor past this group. Returns a feature that overflows, or -1."""
    data, cursors, features = source
    slots, scaling, codes, positions, blank = tables
    stride = len(features) if objects else 1
    for event in range(len(cursors)):
        for column in range(len(blank)):
            out[event, column] = blank[column]
        at = cursors[event]
        for index in range(len(features)):
            length, held, at = list_at(data, at, features[index, JAGGED], features[index, CAP])
            width, kept = features[index, WIDTH], min(held, slots[index, _PLACES])
            counts[index, SEEN] += length
            counts[index, TRUNCATED] += length - kept
            center, factor = scaling[index, _CENTER], scaling[index, _FACTOR]
            low, high = scaling[index, _LOW], scaling[index, _HIGH]
            start, words = slots[index, _START], slots[index, _WORDS_FROM]
            for place in range(kept):
                value = value_at(data, at + place * width, width)
                if words >= 0 and np.isfinite(value):
                    value = _position(codes, positions, words, slots[index, _WORDS_TO], value)
                cell = np.uint64(
                    start + place * stride
                )  # unsigned, so that Numba adds no test for a negative index
                if np.isfinite(value):
                    scaled = np.float32(min(max((value - center) * factor, low), high))
                    if not np.isfinite(scaled):
                        return index
                    out[event, cell] = scaled
                    if not objects:
                        mask[event, cell] = True
                else:
                    counts[index, MISSING] += 1
                    if objects or value == np.inf:
                        out[event, cell] = scaling[index, _FILL]
            if objects and index == 0:
                for place in range(kept):
                    mask[event, place] = True
            at += held * width
        cursors[event] = at
    return -1


@kernel
def _position(codes: Array, positions: Array, start: int, stop: int, code: float) -> float:
    end = stop
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if codes[middle] < code else (start, middle)
    return float(positions[start]) if start < end and codes[start] == code else np.nan
