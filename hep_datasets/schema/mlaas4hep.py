"""Reading MLaaS4HEP's specs files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hep_datasets.schema.branches import Branch, quoted
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.specs import SpecsData


def from_document(document: Mapping[str, Any]) -> SpecsData:
    """One vector: the flat branches by name, then the jagged ones by name."""
    features = []
    for name in sorted(document["fkeys"]):
        features.append(_feature(document, name, jagged=False, places=1))
    for name in sorted(document["jkeys"]):
        features.append(_feature(document, name, jagged=True, places=int(document["jdim"][name])))
    branches = {feature.name: Branch("float64", int(feature.jagged)) for feature in features}
    return SpecsData((Group("features", "vector", tuple(features)),), branches=branches)


def _feature(document: Mapping[str, Any], name: str, *, jagged: bool, places: int) -> Feature:
    feature = Feature(name, quoted(name), jagged, places)
    low = float(document["minv"][name])
    high = float(document["maxv"][name])
    if low <= high:  # a branch with no values has its minimum above its maximum
        feature = replace(feature, min=low, max=high)
    if low < high:
        feature = replace(feature, center=low, factor=1 / (high - low))
    return feature
