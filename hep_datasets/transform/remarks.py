"""What a user should know of freshly fitted specs."""

from hep_datasets.basics.messages import listing
from hep_datasets.planning.plan import Plan
from hep_datasets.schema.groups import Group, Target
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.summary import Counts

_HARMLESS_LENGTH = 200
_OUTLIER_FACTOR = 20
"""A list is an outlier if it is this many times as long as the mean."""


def remarks_on_scaling(specs: SpecsData) -> list[str]:
    empty = []
    constant = []
    mostly_constant = []
    for group in specs.groups:
        for feature in group.features:
            if not feature.count:
                empty.append(feature.name)
            elif feature.scale == "none" or not feature.is_unscaled:
                continue
            elif feature.min == feature.max:
                constant.append(feature.name)
            elif feature.scale == "robust":
                mostly_constant.append(f"{feature.name} ({feature.min:g} to {feature.max:g})")
    for target in specs.targets:
        empty += [target.feature_key(item) for item in target.features if not item.count]

    lines = []
    if empty:
        lines.append(f"these have no finite value in train: {listing(empty)}")
    if constant:
        lines.append(f"these have no spread in train, so they pass unscaled: {listing(constant)}")
    if mostly_constant:
        lines.append(
            "robust divides by the distance between the quartiles, but these have one value in "
            f"over half of train, so they pass unscaled: {listing(mostly_constant)}; give each "
            "scale: standard, or list that value under missing if it stands for no value"
        )
    return lines


def remarks_on_lengths(plan: Plan, counts: Counts) -> list[str]:
    """Under `length: max`, a few huge lists decide the size of every example."""
    lines = []
    for group in plan.specs.groups_and_targets:
        follows_a_group = isinstance(group, Target) and group.of
        if group.length != "max" or follows_a_group:
            continue
        names_by_lists: dict[str, str] = {}
        for feature, source in zip(group.features, plan.schema[group.path].sources, strict=True):
            if source.values.lists is not None:
                names_by_lists.setdefault(source.values.lists, feature.name)
        lines += _remark_on_outliers(group, names_by_lists, counts)
    return lines


def _remark_on_outliers(group: Group, names_by_lists: dict[str, str], counts: Counts) -> list[str]:
    """Of the group's longest list, if that is an outlier."""
    if not names_by_lists:
        return []
    lists = max(names_by_lists, key=lambda lists: max(counts.list_lengths[lists]))
    examples_by_length = counts.list_lengths[lists]
    examples = sum(examples_by_length.values())
    mean = sum(length * count for length, count in examples_by_length.items()) / examples
    longest = max(examples_by_length)
    limit = max(_HARMLESS_LENGTH, _OUTLIER_FACTOR * mean)
    if longest <= limit:
        return []

    usual_lengths = [length for length in examples_by_length if length <= limit]
    outliers = examples - sum(examples_by_length[length] for length in usual_lengths)
    return [
        f"{group.key}: length: max gives {names_by_lists[lists]} {longest:,} places in every "
        f"example, although its lists hold {mean:.3g} values on average; write length: "
        f"{max(1, *usual_lengths)} on its group, which truncates {outliers:,} of {examples:,} "
        f"in train, or length: {longest} to keep them whole"
    ]
