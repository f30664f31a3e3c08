"""Each feature's real values in a batch: no padding, and nothing that stands for a gap."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hep_datasets.basics.arrays import Array, Batch
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.specs import Specs

_FLOAT32_STEP = 2.0**-22
# A sample may hold this many more fills than the whole dataset's share of gaps predicts.
_EXCESS_OF_FILLS = 1.1
_STANDARD_DEVIATIONS = 4


@dataclass(frozen=True)
class FeatureValues:
    """One feature in a batch, without its padding."""

    group: Group
    feature: Feature
    stored: Array
    events: Array
    """For each value, the row of its event. They ascend."""

    @cached_property
    def scaled(self) -> Array:
        """The stored values as float64."""
        return self.stored.astype(np.float64)

    @cached_property
    def physical(self) -> Array:
        """Numbers that were whole before their trip through float32 are whole again."""
        shifted = self.scaled / self.feature.factor
        values = shifted + self.feature.center
        nearest = np.rint(values)
        slack = (np.abs(shifted) + abs(self.feature.center) * _FLOAT32_STEP) * _FLOAT32_STEP
        # Adding zero turns -0.0 into 0.0.
        return np.where(np.abs(values - nearest) <= slack, nearest + 0.0, values)


def features_in(
    specs: Specs, batch: Batch, missing_shares: dict[str, Sequence[float]] | None = None
) -> Iterator[FeatureValues]:
    """Every feature of the specs, in their order.

    Args:
        specs: Those of the batch.
        batch: Its columns.
        missing_shares: Where it is known, the share of each feature's values that is missing, by
            the path of its group.
    """
    for group in specs.groups:
        stored, mask = (batch[column.name] for column in group.stored())
        if group.kind == "vector":
            yield from _features_of_vector(group, stored, mask)
            continue
        shares: Sequence[float] = [0.0] * len(group.features)
        if missing_shares:
            shares = missing_shares[group.path]
        yield from _features_with_fills(group, stored, mask, shares)


def places_by_feature(vector: Group) -> list[slice]:
    """Where each of its features lies in a vector's row."""
    places = []
    start = 0
    for feature in vector.features:
        places.append(slice(start, start + feature.places))
        start += feature.places
    return places


def _features_of_vector(group: Group, stored: Array, mask: Array) -> Iterator[FeatureValues]:
    for feature, places in zip(group.features, places_by_feature(group), strict=True):
        is_real = mask[:, places]
        yield FeatureValues(group, feature, stored[:, places][is_real], np.nonzero(is_real)[0])


def _features_with_fills(
    group: Group, stored: Array, mask: Array, missing_shares: Sequence[float]
) -> Iterator[FeatureValues]:
    """For objects whose mask does not show a missing value."""
    objects = stored[mask]
    events = np.nonzero(mask)[0]
    for index, feature in enumerate(group.features):
        is_real = ~_is_fill(feature, objects[:, index], missing_shares[index])
        yield FeatureValues(group, feature, objects[is_real, index], events[is_real])


def _is_fill(feature: Feature, stored: Array, missing_share: float) -> Array:
    """An object's missing value is stored as `fill`, with no mask.

    It can be recognised only if real values are not `fill` too.
    """
    is_not_finite: Array = ~np.isfinite(stored)
    equals_fill: Array = is_not_finite | (stored == np.float32(feature.fill_or_pad))
    if _only_a_gap_gives_the_fill(feature, missing_share):
        return equals_fill
    expected = missing_share * len(stored)
    most_gaps = _EXCESS_OF_FILLS * expected + _STANDARD_DEVIATIONS * math.sqrt(expected) + 1
    if missing_share and equals_fill.sum() <= most_gaps:
        return equals_fill
    return is_not_finite


def _only_a_gap_gives_the_fill(feature: Feature, missing_share: float) -> bool:
    fill = feature.fill_or_pad
    if feature.min is None or feature.max is None:
        return not feature.count or not 0 <= fill < len(feature.vocabulary or ())
    ends = (np.array([feature.min, feature.max]) - feature.center) * feature.factor
    if feature.clip:
        ends = ends.clip(*feature.clip)
    expects_gaps = bool(missing_share or feature.missing or feature.fill is not None)
    return expects_gaps and not ends.min() <= fill <= ends.max()
