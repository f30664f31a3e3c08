"""CMSSW's `preprocess.json`, with reference inputs and outputs to test a port against.

CMSSW computes `clamp((finite_or_replacement(x) - median) * norm_factor, lower, upper)` in float32, then pads.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hep_datasets.basics.errors import Error
from hep_datasets.basics.messages import listing
from hep_datasets.expressions.syntax import is_branch
from hep_datasets.schema.branches import Branch, quoted
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.specs import Specs

_LARGEST = float(np.finfo(np.float32).max)
_TOLERANCE = 1e-4
"""In scaled units: the most that CMSSW's float32 arithmetic may move a value."""


def export(specs: Specs, path: Path) -> Path:
    """Writes `path` and returns the reference file beside it, or refuses with all that stands in the way."""
    problems = [problem for group in specs.groups for problem in _problems(group)]
    if problems:
        raise Error("CMSSW's preprocess.json cannot express:\n  " + "\n  ".join(problems))
    document: dict[str, Any] = {
        "output_names": ["softmax"] if not specs.classes else list(specs.classes),
        "input_names": [],
    }
    for group in specs.groups:
        names, mask = [feature.name for feature in group.features], f"{group.name}_mask"
        length = group.features[0].places
        infos = {feature.name: _info(feature, group) for feature in group.features}
        document[group.name] = {"var_names": names, "var_length": length, "var_infos": infos}
        document["input_names"].append(group.name)
        if group.kind == "objects":
            one = _info(Feature(mask, mask), group)
            document[mask] = {"var_names": [mask], "var_length": length, "var_infos": {mask: one}}
            document["input_names"].append(mask)
    reference = path.with_name(f"{path.stem}_reference.json")
    reference.write_text(
        json.dumps({group.name: _reference(group) for group in specs.groups}) + "\n"
    )
    path.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n")
    return reference


def left_to_the_producer(specs: Specs) -> list[str]:
    """What the file leaves out, and the C++ that fills the variables has to do itself."""
    duties = [f"read {new} from {old}" for old, new in specs.rename.items()]
    duties += [f"apply the cut {cut}" for cut in specs.select]
    duties += [f"define {name} = {text}" for name, text in specs.define.items()]
    duties += ["drop events with a value that is not finite"] * (specs.non_finite != "mask")
    for group in specs.groups:
        if computed := [
            f.name for f in group.features if not is_branch(f.expression, specs.define)
        ]:
            duties.append(
                f"{group.name}: compute {listing(computed, 50)}, and give NaN for a missing value"
            )
        duties += [f"{group.name}: keep only objects with {cut}" for cut in group.where]
        duties += [f"{group.name}: sort objects by ascending {group.sort_by}"] * bool(group.sort_by)
        if group.kind == "objects":
            duties.append(
                f"{group.name}: give 1 per object as {group.name}_mask; tensors are [1, features, length]"
            )
        else:
            duties.append(
                f"{group.name}: derive {group.name}_mask, true where finite, if the model takes it"
            )
    return duties


def _gap(feature: Feature, group: Group) -> float:
    """What is stored for a value that is not finite."""
    return feature.fill if group.kind == "objects" and feature.fill is not None else feature.pad


def _info(feature: Feature, group: Group) -> dict[str, float]:
    low, high = np.clip(feature.clip or (-np.inf, np.inf), -_LARGEST, _LARGEST).tolist()
    return {
        "median": feature.center,
        "norm_factor": feature.factor,
        "replace_inf_value": _gap(feature, group) / feature.factor
        + feature.center,  # CMSSW scales it afterwards
        "lower_bound": low,
        "upper_bound": high,
        "pad": feature.pad,
    }


def _problems(group: Group) -> list[str]:
    found: dict[str, list[str]] = {}
    for feature in group.features:
        info, gap = _info(feature, group), _gap(feature, group)
        physical = (feature.center, info["replace_inf_value"])
        checks = {
            "a list inside a vector; make it a group of objects": group.kind == "vector"
            and feature.jagged,
            "text": feature.vocabulary is not None,
            "missing values other than NaN and infinity; use where() in the feature": bool(
                feature.missing
            ),
            "a pad or fill that is not finite": not math.isfinite(feature.pad + gap),
            "a pad or fill outside clip": any(
                v < info["lower_bound"] or v > info["upper_bound"] for v in (feature.pad, gap)
            ),
            "scaling that needs more than float32; subtract the offset in the feature": math.isfinite(
                gap
            )
            and (
                max(map(abs, physical)) * abs(feature.factor) * 2.0**-23 > _TOLERANCE
                or not 1e-37 < abs(feature.factor) < _LARGEST
            ),
        }
        for problem in filter(checks.__getitem__, checks):
            found.setdefault(problem, []).append(feature.name)
    if group.name in ("input_names", "output_names"):
        found["a group of this name"] = [group.name]
    return [f"inputs.{group.name}: {listing(names)}: {problem}" for problem, names in found.items()]


def _reference(group: Group) -> list[dict[str, Any]]:
    """Made-up values for each variable, and the `[features, length]` tensor that a build stores for them."""
    rng, length = np.random.default_rng(0), group.features[0].places
    sizes = [0, 1, length, length + 2, length] if group.kind == "objects" else [1] * 5
    columns: dict[str, list[Any]] = {}
    for feature in group.features:
        low, high = (
            (feature.min, feature.max)
            if feature.min is not None and feature.max is not None
            else (0, 1)
        )
        events = [
            (low + (high - low) * rng.uniform(-0.2, 1.2, size)).astype(np.float32) for size in sizes
        ]
        events[-1][:3] = np.roll([np.nan, np.inf, -np.inf], len(columns))[: len(events[-1])]
        columns[feature.name] = events
    depth = int(group.kind == "objects")
    plain = [replace(feature, expression=quoted(feature.name)) for feature in group.features]
    alone = Specs(
        (Group(group.name, group.kind, tuple(plain)),),
        branches=dict.fromkeys(columns, Branch("float32", depth)),
    )
    arrays = {name: ak.unflatten(np.concatenate(events), sizes) for name, events in columns.items()}
    stored = alone.transform(
        arrays if depth else {name: values[:, 0] for name, values in arrays.items()}
    )[group.name]
    return [
        {
            "input": {
                name: [v if math.isfinite(v) else str(v) for v in events[i].tolist()]
                for name, events in columns.items()
            },
            "output": stored[i].reshape(length, -1).T.tolist(),
        }
        for i in range(len(sizes))
    ]
