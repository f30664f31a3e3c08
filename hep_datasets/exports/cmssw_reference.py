"""Made-up inputs, and the tensors that a build stores for them, to test a CMSSW producer with."""

import math
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.schema.branches import Branch, quoted
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.specs import Specs

_CASES = 5
_BEYOND_THE_RANGE = (-0.2, 1.2)
"""In units of a feature's range in `train`."""
_NOT_FINITE = (np.nan, np.inf, -np.inf)

ValuesByFeature = dict[str, list[Array]]
"""For each feature, its values in each case."""


def mask_variable(group: Group, feature_name: str) -> str:
    """What `preprocess.json` calls the mask of one feature, under `mask: values`."""
    return f"{group.name}_mask[{feature_name}]"


def reference_cases(group: Group) -> dict[str, list[dict[str, Any]]]:
    """The cases of the group, and of its mask if that marks each value of an object.

    Each case has values for every variable, and their `[features, length]` tensor.
    """
    length = group.features[0].places
    sizes = [1] * _CASES
    if group.kind == "objects":
        sizes = [0, 1, length, length + 2, length]

    random = np.random.default_rng(0)
    values: ValuesByFeature = {}
    for index, feature in enumerate(group.features):
        cases = [_made_up_values(feature, size, random) for size in sizes]
        last_case = cases[-1]
        last_case[: len(_NOT_FINITE)] = np.roll(_NOT_FINITE, index)[: len(last_case)]
        values[feature.name] = cases

    tensors = _transformed(group, values, sizes)
    cases_by_input = {group.name: _cases(values, tensors[group.name], length)}
    if group.kind == "objects" and group.masks_values:
        mask_name = f"{group.name}_mask"
        masks = tensors[mask_name].astype(np.float32)
        cases_by_input[mask_name] = _cases(_mask_values(group, values), masks, length)
    return cases_by_input


def _mask_values(group: Group, values: ValuesByFeature) -> ValuesByFeature:
    """What the producer has to give for the mask's variables."""
    flags = {}
    for name, cases in values.items():
        flags[mask_variable(group, name)] = [np.isfinite(case).astype(np.float32) for case in cases]
    return flags


def _made_up_values(feature: Feature, size: int, random: np.random.Generator) -> Array:
    low, high = 0.0, 1.0
    if feature.min is not None and feature.max is not None:
        low, high = feature.min, feature.max
    values = low + (high - low) * random.uniform(*_BEYOND_THE_RANGE, size)
    return values.astype(np.float32)


def _transformed(group: Group, values: ValuesByFeature, sizes: list[int]) -> dict[str, Array]:
    """As a build would store them, if each feature were a branch and no object cut or moved."""
    features = []
    for feature in group.features:
        # The gaps are put there on purpose, so they need no warning.
        features.append(replace(feature, expression=quoted(feature.name), has_gaps=True))
    plain_group = replace(group, features=tuple(features), where=(), sort_by=None)
    branch = Branch("float32", int(group.kind == "objects"))
    specs = Specs((plain_group,), branches=dict.fromkeys(values, branch))

    events = {}
    for name, cases in values.items():
        events[name] = np.concatenate(cases)
        if group.kind == "objects":
            events[name] = ak.unflatten(events[name], sizes)
    return specs.transform(events)


def _cases(values: ValuesByFeature, tensors: Array, length: int) -> list[dict[str, Any]]:
    cases = []
    for index, tensor in enumerate(tensors):
        inputs = {name: _as_json(by_case[index]) for name, by_case in values.items()}
        cases.append({"input": inputs, "output": tensor.reshape(length, -1).T.tolist()})
    return cases


def _as_json(values: Array) -> list[float | str]:
    """JSON has no NaN and no infinity, so they become text."""
    items: list[float | str] = []
    for value in values.tolist():
        if math.isfinite(value):
            items.append(value)
        else:
            items.append(str(value))
    return items
