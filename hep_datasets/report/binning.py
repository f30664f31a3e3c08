"""Choosing the bins of a feature's histograms."""

import math
from typing import NamedTuple

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.report.values import FeatureValues
from hep_datasets.schema.groups import Group

BINS = 40
_MOST_WHOLE_NUMBERS = 64
"""Up to this many get a bin each."""
_LARGEST_WHOLE_FLOAT = 2**40
_LARGEST_INTEGER = 2**51
"""Beyond it, a float64 cannot be trusted with an edge halfway between two integers."""
_END_OF_ANY_AXIS = 1e300
"""Beyond it, the width of an axis could overflow."""
_BULK_QUANTILES = (0.01, 0.99)
_BULK_WIDTHS_TO_AN_OUTLIER = 2


class Binning(NamedTuple):
    bins: int
    start: float
    stop: float


def physical_binning(values: FeatureValues) -> Binning:
    """It leaves far outliers to the flow bins."""
    if values.class_names:
        classes = len(values.class_names)
        return Binning(classes, -0.5, classes - 0.5)
    low, high = _range_of(values.physical)
    are_whole = _are_whole(values.physical)
    if not are_whole or high - low >= _MOST_WHOLE_NUMBERS:
        low, high = _range_of_bulk(values.physical, low, high)
    return _binning(low, high, values.group, are_whole=are_whole)


def scaled_binning(values: FeatureValues) -> Binning:
    """It shows all that a model sees."""
    feature = values.feature
    low, high = _range_of(values.physical)
    unscaled = _binning(low, high, values.group, are_whole=_are_whole(values.physical))
    ends = [(end - feature.center) * feature.factor for end in (unscaled.start, unscaled.stop)]
    if values.group.dtype == "float16" and len(values.stored):
        # Rounding can take a stored value beyond the range that its physical one stands for.
        lowest, highest = _range_of(values.scaled)
        ends += [lowest, highest + _margin(lowest, highest)]
    return Binning(unscaled.bins, min(ends), max(ends))


def _range_of(values: Array) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    return values.min(), values.max()


def _are_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _range_of_bulk(values: Array, low: float, high: float) -> tuple[float, float]:
    """The range without values so far out that the rest would share a few bins."""
    # A sentinel may be a large share, but it is one value.
    inner = values[(values > low) & (values < high)]
    if not len(inner):
        return low, high
    first, last = np.quantile(inner, _BULK_QUANTILES, method="nearest")
    if first == last:
        return low, high
    reach = _BULK_WIDTHS_TO_AN_OUTLIER * (last - first)
    return _range_of(values[(values >= first - reach) & (values <= last + reach)])


def _binning(low: float, high: float, group: Group, *, are_whole: bool) -> Binning:
    low, high = np.clip([low, high], -_END_OF_ANY_AXIS, _END_OF_ANY_AXIS).tolist()
    size = max(abs(low), abs(high))
    largest_whole_number = _LARGEST_INTEGER
    if group.is_float:
        largest_whole_number = _LARGEST_WHOLE_FLOAT
    if are_whole and size < largest_whole_number:
        return _binning_of_whole_numbers(low, high)
    if low == high:
        return Binning(1, low - size / 2, high + size / 2)
    margin = _margin(low, high)
    return Binning(BINS, low - margin, high + margin)


def _margin(low: float, high: float) -> float:
    """An axis needs one, because its upper edge belongs to no bin."""
    return (high - low) * 1e-6 + max(abs(low), abs(high)) * 1e-12


def _binning_of_whole_numbers(low: float, high: float) -> Binning:
    """The bins have a whole width, so that none holds more numbers than another."""
    numbers = int(high - low) + 1
    width = 1
    if numbers > _MOST_WHOLE_NUMBERS:
        width = math.ceil(numbers / BINS)
    bins = math.ceil(numbers / width)
    return Binning(bins, low - 0.5, low - 0.5 + bins * width)
