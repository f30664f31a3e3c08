"""Warnings of values that pass 2 changed, where the recipe can hardly have meant it."""

from collections.abc import Collection, Mapping, Sequence

from hep_datasets.basics.messages import listing
from hep_datasets.schema.example import ExampleSchema
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.losses import Tally


def warnings_of_changed_values(
    groups: Sequence[Group],
    schema: ExampleSchema,
    tallies: Mapping[str, Tally],
    written: Collection[str],
) -> list[str]:
    """`tallies` goes by the name of each feature's raw column. `written` is from the recipe."""
    warnings = []
    for group in groups:
        clipped = {}
        rounded = {}
        for feature, source in zip(group.features, schema[group.path].sources, strict=True):
            tally = tallies[source.values.name]
            if tally.clipped and feature.inherits_clip and feature.is_unscaled:
                clipped[feature.name] = tally.clipped
            if tally.rounded and _may_need_every_digit(feature, written):
                rounded[feature.name] = tally.rounded
        if clipped:
            warnings.append(
                f"{group.key}: an inherited clip changed values of unscaled features: "
                f"{_with_counts(clipped)}; give each a clip of its own, as in "
                f"{{value: {next(iter(clipped))!r}, scale: none, clip: null}}"
            )
        if rounded:
            warnings.append(
                f"{group.key}: {group.dtype} cannot tell neighbouring whole numbers this large "
                f"apart, and rounds values of {_with_counts(rounded)}; put each in a group with "
                f"dtype: int64, or write {next(iter(rounded))} * 1.0 if rounding does no harm"
            )
    return warnings


def _may_need_every_digit(feature: Feature, written: Collection[str]) -> bool:
    """Not if only a pattern took it in, and it is then constant or scaled like a measurement."""
    if feature.name in written or feature.expression in written:
        return True
    return feature.is_unscaled and feature.min != feature.max


def _with_counts(counts: dict[str, int]) -> str:
    return listing(f"{name} ({count:,})" for name, count in counts.items())
