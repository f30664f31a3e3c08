"""What a user should know of freshly fitted specs."""

from hep_datasets.basics.messages import listing
from hep_datasets.schema.specs import SpecsData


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
