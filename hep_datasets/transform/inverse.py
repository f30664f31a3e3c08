"""From stored tensors back to physical units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.messages import listing, warn
from hep_datasets.schema.example import ExampleSchema
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.losses import Tally
from hep_datasets.schema.specs import SpecsData

_LARGEST_EXACT_FLOAT64 = 2**53


def in_physical_units(specs: SpecsData, inputs: Mapping[str, Any]) -> dict[str, Array]:
    """Each group unscaled, with NaN wherever it holds no measurement. Masks pass unchanged."""
    mask_names = {f"{group.name}_mask" for group in specs.groups}
    restored = {}
    for name, tensor in inputs.items():
        if name in mask_names:
            restored[name] = np.asarray(tensor)
        else:
            mask = inputs.get(f"{name}_mask")
            restored[name] = _restored_group(specs.group(name), np.asarray(tensor), mask)
    return restored


def _restored_group(group: Group, stored: Array, mask: Any) -> Array:
    if stored.shape[-len(group.shape) :] != group.shape:
        raise Error(
            f"{group.name} has shape {list(stored.shape)}, "
            f"which does not end in {list(group.shape)}"
        )
    values = _unscaled(group, stored)
    if mask is not None:
        values[~np.asarray(mask).astype(bool)] = np.nan
    mask_marks_gaps = group.masks_values and mask is not None
    if group.kind == "objects" and not mask_marks_gaps:
        _blank_out_fills(group, stored, values)
    return values


def _unscaled(group: Group, stored: Array) -> Array:
    if stored.dtype == np.int64:
        too_large = (stored > _LARGEST_EXACT_FLOAT64) | (stored < -_LARGEST_EXACT_FLOAT64)
        if too_large.any() and not group.is_float:
            return stored.astype(np.longdouble)
    values: Array = stored / group.spread("factor") + group.spread("center")
    return values


def _blank_out_fills(group: Group, stored: Array, values: Array) -> None:
    """A mask of objects does not show a missing value, so it is known only by being the fill."""
    ambiguous = []
    for index, feature in enumerate(group.features):
        if not can_hold_fills(feature, group):
            continue
        fill = np.array(feature.fill_or_pad).astype(group.dtype)
        column = values[..., index]
        is_fill = (stored[..., index] == fill) & ~np.isnan(column)
        column[is_fill] = np.nan
        if is_fill.any() and fill_is_a_measurement_too(feature, group):
            ambiguous.append(feature.name)
    if ambiguous:
        warn(
            f"{group.key}: inverse gives NaN for the fill of {listing(ambiguous)}, and so also "
            "for a real value that is stored as the same number; to tell them apart, build with "
            "mask: values, or with a fill outside the scaled range"
        )


def can_hold_fills(feature: Feature, group: Group) -> bool:
    """Whether a real object's value that equals the fill may stand for a missing one."""
    if feature.has_gaps or "missing" in feature.own or "fill" in feature.own:
        return True
    expects_gaps = bool(feature.missing) or feature.fill is not None
    return expects_gaps and not fill_is_a_measurement_too(feature, group)


def fill_is_a_measurement_too(feature: Feature, group: Group) -> bool:
    """Whether the fill lies in the range that real values of `train` are stored in."""
    if feature.vocabulary is not None:
        return 0 <= feature.fill_or_pad < len(feature.vocabulary)
    if feature.min is None or feature.max is None:
        return False
    ends = (np.array([feature.min, feature.max]) - feature.center) * feature.factor
    if feature.clip:
        ends = ends.clip(*feature.clip)
    fill = np.array(feature.fill_or_pad, np.float64)
    if group.is_float:
        ends = ends.astype(group.dtype)
        fill = fill.astype(group.dtype)
    return bool(ends.min() <= fill <= ends.max())


def warn_of_unknown_fills(
    groups: Sequence[Group], schema: ExampleSchema, tallies: Mapping[str, Tally]
) -> None:
    """For new events, which can have gaps in a feature that had none when the specs were made."""
    for group in groups:
        if not group.masks_whole_objects:
            continue
        names = []
        for feature, source in zip(group.features, schema[group.path].sources, strict=True):
            if tallies[source.values.name].missing and not can_hold_fills(feature, group):
                names.append(feature.name)
        if names:
            warn(
                f"{group.key}: {listing(names)} had no missing value when the specs were fitted, "
                "and has now; it is stored as a fill that neither the mask nor inverse can tell "
                "from a measurement, so use mask: values, or give it a fill"
            )
