"""The heart of pass 2: from the raw columns of a group to its scaled, padded and masked tensor."""

import collections
import math

import numpy as np

from hep_datasets.basics.arrays import Array, Batch
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import Chunk, Jagged, events_in
from hep_datasets.schema.example import Field, Source
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.losses import Losses
from hep_datasets.transform.classes import positions_of_words, with_unlisted_missing
from hep_datasets.transform.truncating import Truncator

LossesByColumn = collections.defaultdict[str, Losses]
"""By the name of a feature's raw column."""


def padded_group(group: Group, field: Field, examples: Chunk, losses: LossesByColumn) -> Batch:
    """The group's values and its mask. What they leave out is added to `losses`."""
    tensor = _Tensor(group, field, events_in(examples))
    truncator = Truncator()
    with np.errstate(all="ignore"):
        for feature, source in zip(group.features, field.sources, strict=True):
            whole = examples[source.values.name]
            kept = truncator.first_items(whole, feature.places)
            stored = _as_stored(kept, feature, group)
            if stored.missing is not None:
                _fill_gaps(stored, feature, group, source, examples)
            tensor.place_next(stored, feature.places)
            _count_losses(losses[source.values.name], whole, stored, source, examples)
    return tensor.as_batch()


def _as_stored(column: Jagged, feature: Feature, group: Group) -> Jagged:
    """In the group's dtype, and in an array of its own."""
    if feature.vocabulary is not None:
        positions = positions_of_words(column.values, feature.vocabulary)
        column = with_unlisted_missing(column, positions)
    if not group.is_scaled:
        return Jagged(column.values.astype(group.dtype), column.offsets, column.missing)

    scaled = np.subtract(column.values, feature.center, dtype=np.float64)
    scaled *= feature.factor
    if feature.clip:
        scaled.clip(*feature.clip, out=scaled)
    if column.missing is not None:
        scaled[column.missing] = 0
    values = scaled.astype(group.dtype, copy=False)
    if not np.isfinite(values).all():
        raise Error(
            f"{group.key}: a value of {feature.name} is too large for a {group.dtype} "
            "after scaling; give it a clip, or list the value under missing"
        )
    return Jagged(values, column.offsets, column.missing)


def _fill_gaps(
    stored: Jagged, feature: Feature, group: Group, source: Source, examples: Chunk
) -> None:
    """An object's missing value gets `fill`. In a vector, only an absent branch does."""
    if group.kind == "objects":
        stored.values[stored.missing] = feature.fill_or_pad
        return
    stored.values[stored.missing] = feature.pad
    if source.absent:
        stored.values[examples[source.absent.name].values] = feature.fill_or_pad


def _count_losses(
    losses: Losses, whole: Jagged, stored: Jagged, source: Source, examples: Chunk
) -> None:
    values = len(whole.values)
    if source.truncated:
        values += int(examples[source.truncated.name].values.sum())
    losses.values += values
    losses.truncated += values - len(stored.values)
    if stored.missing is not None:
        losses.missing += int(np.count_nonzero(stored.missing))


class _Tensor:
    """A group's values and mask, as a flat row for each example. Features fill it in turn.

    In a vector, a feature's places follow each other. In a group of objects, each object's
    features do, so one feature's places lie as far apart as there are features.
    """

    def __init__(self, group: Group, field: Field, examples: int) -> None:
        self._field = field
        self._is_vector = group.kind == "vector"
        self._stride = 1
        if not self._is_vector:
            self._stride = len(group.features)
        self._first_cell = 0
        self._values = np.empty((examples, group.width), group.dtype)
        self._values[:] = field.blank
        self._masks_values = not group.has_unmasked_fills
        self._mask = np.zeros((examples, math.prod(group.mask_shape)), bool)

    def place_next(self, column: Jagged, places: int) -> None:
        """Writes the next feature. No list of it may be longer than `places`."""
        if column.depth:
            self._place_lists(column)
        else:
            self._place_values(column)
        if self._is_vector:
            self._first_cell += places
        else:
            self._first_cell += 1

    def _place_values(self, column: Jagged) -> None:
        self._values[:, self._first_cell] = column.values
        if column.missing is None:
            self._mask[:, self._first_cell] = True
        else:
            self._mask[:, self._first_cell] = ~column.missing

    def _place_lists(self, column: Jagged) -> None:
        # The kernel only moves bits, so one compilation serves all types of a size.
        bits = f"u{self._values.itemsize}"
        items = column.values.view(bits)
        rows = self._values.view(bits)
        offsets = column.offsets[0]
        if not self._masks_values:
            _place(items, offsets, rows, self._first_cell, self._stride, None, None)
            if self._first_cell == 0:
                places = np.arange(self._mask.shape[1])
                self._mask[:] = places < np.diff(offsets)[:, None]
            return
        missing = column.missing
        if missing is None:
            missing = np.zeros(len(items), bool)
        _place(items, offsets, rows, self._first_cell, self._stride, missing, self._mask)

    def as_batch(self) -> Batch:
        examples = len(self._values)
        return {
            self._field.name: self._values.reshape(examples, *self._field.shape),
            self._field.mask_name: self._mask.reshape(examples, *(self._field.mask_shape or ())),
        }


@kernel
def _place(
    items: Array,
    offsets: Array,
    rows: Array,
    first_cell: int,
    stride: int,
    missing: Array | None,
    mask: Array | None,
) -> None:
    """Writes each list into its row, and marks its real items in `mask` if one is given."""
    for row in range(len(rows)):
        # Unsigned, so that Numba adds no test for a negative index.
        cell = np.uint64(first_cell)
        for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            rows[row, cell] = items[item]
            if mask is not None and missing is not None:
                mask[row, cell] = not missing[item]
            cell += np.uint64(stride)
