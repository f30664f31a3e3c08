"""The heart of pass 2: from the raw columns of a group to its scaled, padded and masked tensor."""

import collections

import numpy as np

from hep_datasets.basics.arrays import Batch
from hep_datasets.columns.jagged import Chunk, Jagged, events_in
from hep_datasets.schema.example import Field, Source
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.losses import Tally
from hep_datasets.transform.classes import positions_of_words, with_unlisted_missing
from hep_datasets.transform.scaling import scaled_values
from hep_datasets.transform.tensor import GroupTensor
from hep_datasets.transform.truncating import Truncator

Tallies = collections.defaultdict[str, Tally]
"""By the name of a feature's raw column."""


def padded_group(group: Group, field: Field, examples: Chunk, tallies: Tallies) -> Batch:
    """The group's values and its mask. What they leave out is added to `tallies`."""
    tensor = GroupTensor(group, field, events_in(examples))
    truncator = Truncator()
    for feature, source in zip(group.features, field.sources, strict=True):
        whole = examples[source.values.name]
        kept = truncator.first_items(whole, feature.places)
        tally = tallies[source.values.name]
        stored = _as_stored(kept, feature, group, tally)
        if stored.missing is not None:
            _fill_gaps(stored, feature, group, source, examples)
        tensor.place_next(stored, feature.places)
        _count_losses(tally, whole, stored, source, examples)
    return tensor.as_batch()


def _as_stored(column: Jagged, feature: Feature, group: Group, tally: Tally) -> Jagged:
    """In the group's dtype, and in an array of its own."""
    if feature.vocabulary is not None:
        positions = positions_of_words(column.values, feature.vocabulary)
        column = with_unlisted_missing(column, positions)
    if not group.is_scaled:
        return Jagged(column.values.astype(group.dtype), column.offsets, column.missing)
    return Jagged(scaled_values(column, feature, group, tally), column.offsets, column.missing)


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
    tally: Tally, whole: Jagged, stored: Jagged, source: Source, examples: Chunk
) -> None:
    values = len(whole.values)
    if source.truncated:
        values += int(examples[source.truncated.name].values.sum())
    tally.values += values
    tally.truncated += values - len(stored.values)
    if stored.missing is not None:
        tally.missing += int(np.count_nonzero(stored.missing))
