"""What square brackets do: `Jet_pt[0]`, `Jet_pt[Muon_jetIdx]`, `Jet_pt[Jet_pt > 30]` and slices."""

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged, offsets_of, spans
from hep_datasets.expressions.broadcast import (
    LengthsDifferError,
    is_constant,
    numbers,
    same_lists,
    signed,
)
from hep_datasets.expressions.operators import is_condition


def index(operand: Jagged, key: Jagged) -> Jagged:
    """By a mask, or by positions. A position that a list does not have gives a missing value."""
    _require_list(operand)
    if is_condition(key):
        return _by_mask(operand, key)
    if key.values.dtype.kind == "f" or key.depth > 1:
        raise Error("an index must be a whole number, a list of them, or a condition")
    return _by_position(operand, key)


def sliced(operand: Jagged, start: int | None, stop: int | None) -> Jagged:
    """`[start:stop]` of each event's list, as Python slices a list."""
    _require_list(operand)
    offsets = operand.offsets[0]
    counts = np.diff(offsets)
    starts = _slice_bound(start or 0, counts)
    stops = counts
    if stop is not None:
        stops = _slice_bound(stop, counts)
    kept_counts = np.maximum(stops - starts, 0)
    kept_offsets, kept_items = spans(offsets[:-1] + starts, kept_counts)
    return operand.inner().take(kept_items).within(kept_offsets)


def _require_list(operand: Jagged) -> None:
    if not operand.depth:
        raise Error("only a list can be indexed, and this is one value per event")


def _slice_bound(position: int, counts: Array) -> Array:
    """Where one end of a slice falls in each list. A negative one counts from the end."""
    if position < 0:
        bound: Array = np.clip(counts + position, 0, counts)
    else:
        bound = np.clip(position, 0, counts)
    return bound


def _by_mask(operand: Jagged, mask: Jagged) -> Jagged:
    if not 0 < mask.depth <= operand.depth:
        raise Error("a mask needs one condition per item of the list that it selects from")
    if not same_lists(operand.offsets, mask.offsets):
        raise LengthsDifferError.between(0, 1)
    offsets = operand.offsets[0]
    if mask.depth > 1:
        return _by_mask(operand.inner(), mask.inner()).within(offsets)
    keep = mask.truth()
    kept_items = operand.inner().take(np.flatnonzero(keep))
    return kept_items.within(offsets_of(keep)[offsets])


def _by_position(operand: Jagged, key: Jagged) -> Jagged:
    offsets = operand.offsets[0]
    starts = offsets[:-1]
    counts = np.diff(offsets)
    positions = signed(numbers(key))
    if key.depth:
        keys_per_event = np.diff(key.offsets[0])
        starts = np.repeat(starts, keys_per_event)
        counts = np.repeat(counts, keys_per_event)
    elif is_constant(positions) and positions < 0:
        # Only a literal counts from the end: in a branch such as Muon_jetIdx, -1 is "none".
        positions = counts + positions

    absent = (positions < 0) | (positions >= counts)
    if key.missing is not None:
        absent = absent | key.missing
    items = _with_absent_item(operand.inner())
    picked = items.take(np.where(absent, len(items) - 1, starts + positions))
    if key.depth:
        return picked.within(key.offsets[0])
    return picked


def _with_absent_item(items: Jagged) -> Jagged:
    """With a last item that stands for all that are absent: an empty list, or a missing value."""
    if items.depth:
        offsets = items.offsets[0]
        return items.inner().within(np.append(offsets, offsets[-1]))
    missing = items.missing
    if missing is None:
        missing = np.zeros(len(items), bool)
    values = np.append(items.values, np.zeros(1, items.values.dtype))
    return Jagged(values, (), np.append(missing, True), items.words)
