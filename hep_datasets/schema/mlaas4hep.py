"""Reading MLaaS4HEP's specs files."""

from collections.abc import Mapping
from typing import Any

from hep_datasets.schema.branches import Branch, quoted
from hep_datasets.schema.specs import Feature, Group, SpecsData


def from_document(document: Mapping[str, Any]) -> SpecsData:
    features = []
    for jagged, keys in enumerate((document["fkeys"], document["jkeys"])):
        for name in sorted(keys):
            low, high = float(document["minv"][name]), float(document["maxv"][name])
            bounds: dict[str, Any] = {"min": low, "max": high} if low <= high else {}
            bounds |= {"center": low, "factor": 1 / (high - low)} if low < high else {}
            features.append(
                Feature(
                    name,
                    quoted(name),
                    bool(jagged),
                    int(document["jdim"][name]) if jagged else 1,
                    **bounds,
                )
            )
    branches = {feature.name: Branch("float64", int(feature.jagged)) for feature in features}
    return SpecsData((Group("features", "vector", tuple(features)),), branches=branches)
