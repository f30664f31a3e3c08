"""The parts of a recipe that say what becomes a tensor: `inputs`, `targets` and their settings."""

import math
import re
from typing import Any, Literal

from hep_datasets.basics.errors import Error
from hep_datasets.recipe.model import RequestedFeature, RequestedGroup, RequestedTarget, Settings
from hep_datasets.recipe.nodes import Node
from hep_datasets.schema.example import Number

_TENSOR_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)
_LARGEST_EXACT_FLOAT = 2**53


def read_groups(top: Node, top_settings: Settings) -> tuple[RequestedGroup, ...]:
    inputs = top.child("inputs")
    return tuple(_group(name, inputs.child(name), top_settings) for name in inputs.content)


def _check_name(section: str, name: str, what: str) -> None:
    if not _TENSOR_NAME.fullmatch(name) or name.endswith("_mask"):
        raise Error(
            f"{section}: {name!r} cannot name {what}; use letters, digits, _ and -, "
            "and do not end in _mask"
        )


def _group(name: str, node: Node, top_settings: Settings) -> RequestedGroup:
    _check_name("inputs", name, "a group")
    kind = _kind_of_group(name, node)
    shape = None
    if "shape" in node:
        shape = tuple(int(size) for size in node.get("shape"))
    return RequestedGroup(
        name=name,
        kind=kind,
        features=_features(node, kind, top_settings),
        where=node.expressions("where"),
        sort_by=node.expression("sort_by"),
        length=_length(node),
        dtype=node.get("dtype"),
        mask=node.get("mask"),
        shape=shape,
    )


def _features(group: Node, kind: str, top_settings: Settings) -> tuple[RequestedFeature, ...]:
    group_settings = read_settings(group)
    features = []
    for path, item in group.items(kind).items():
        if not isinstance(item, dict):
            item = {"value": item}
        if ("value" in item) == ("pattern" in item):
            raise Error(f"{path}: give either value or pattern")
        own = group_settings | read_settings(group.at(path, item))
        text = str(item.get("value", item.get("pattern")))
        settings = _inheriting(top_settings, own)
        settings["inherits_clip"] = "clip" in settings and "clip" not in item
        features.append(RequestedFeature(path, text, settings, is_pattern="pattern" in item))

    # The clip of a group that scales nothing can only be meant in physical units.
    scales_nothing = all(feature.settings.get("scale") == "none" for feature in features)
    if "clip" in group and scales_nothing:
        for feature in features:
            feature.settings["inherits_clip"] = False
    return tuple(features)


def _kind_of_group(name: str, node: Node) -> Literal["vector", "objects"]:
    if ("vector" in node) == ("objects" in node):
        raise Error(f"inputs.{name}: give either vector or objects")
    if "objects" in node:
        if "shape" in node:
            raise Error(f"{node.prefix}shape: only a vector can have it")
        return "objects"
    for key in ("where", "sort_by"):
        if key in node:
            raise Error(f"{node.prefix}{key}: only a group of objects can have it")
    if node.get("mask") == "objects":
        raise Error(f"{node.prefix}mask: a vector has no objects; its mask marks each value")
    return "vector"


def _length(node: Node) -> int | str | None:
    length: int | float | str | None = node.get("length")
    if isinstance(length, float):
        return int(length)
    return length


def _inheriting(top_settings: Settings, own: Settings) -> Settings:
    return top_settings | own | {"own": tuple(sorted(own))}


def read_targets(top: Node, top_settings: Settings) -> tuple[RequestedTarget, ...]:
    """Of the top level's settings, only `missing` reaches a target."""
    inherited = {}
    if "missing" in top_settings:
        inherited["missing"] = top_settings["missing"]
    targets = top.child("targets")
    return tuple(_target(name, targets, inherited) for name in targets.content)


def _target(name: str, targets: Node, inherited: Settings) -> RequestedTarget:
    _check_name("targets", name, "a target")
    if isinstance(targets.get(name), dict):
        options = targets.child(name)
        value = options.get("value")
        items = options.items("value")
    else:
        options = Node({})
        value = targets.get(name)
        items = targets.items(name)
    if "of" in options and "length" in options:
        raise Error(f"{options.prefix}length: a target has the length of the group that it is of")

    settings = _inheriting(inherited, read_settings(options))
    return RequestedTarget(
        name=name,
        features=tuple(RequestedFeature(path, str(item), settings) for path, item in items.items()),
        single=not isinstance(value, list),
        of=options.get("of"),
        length=_length(options),
        dtype=options.get("dtype"),
        classes=_classes(options),
    )


def _classes(target: Node) -> tuple[Number | str, ...] | None:
    if "classes" not in target:
        return None
    classes: list[Any] = []
    for value in target.get("classes"):
        if isinstance(value, bool):
            value = int(value)
        classes.append(value)
    if len({isinstance(value, str) for value in classes}) > 1:
        raise Error(f"{target.prefix}classes: list either numbers or texts, not both")
    numbers = [value for value in classes if not isinstance(value, str)]
    if len(set(classes)) < len(classes) or not all(math.isfinite(value) for value in numbers):
        raise Error(f"{target.prefix}classes: they must be finite, and differ from each other")
    return tuple(classes)


def read_settings(node: Node) -> Settings:
    """The scaling and padding that a recipe, a group, a feature or a target states itself."""
    settings: Settings = {}
    for key in ("pad", "fill"):
        if key in node:
            settings[key] = _number(node.get(key))
    if "scale" in node:
        settings |= _scaling(node)
    if "clip" in node:
        settings["clip"] = _clip(node)
    if "missing" in node:
        settings["missing"] = tuple(_number(value) for value in node.items("missing").values())
    return settings


def _number(value: Number) -> Number:
    """As a float, unless it is a whole number so large that floats confuse it with others."""
    if isinstance(value, int) and abs(value) >= _LARGEST_EXACT_FLOAT:
        return value
    return float(value)


def _scaling(node: Node) -> Settings:
    scale = node.get("scale")
    if not isinstance(scale, dict):
        return {"scale": scale, "center": 0.0, "factor": 1.0}
    center = float(scale.get("center", 0))
    factor = float(scale.get("factor", 1))
    if factor == 0 or math.isnan(center) or math.isnan(factor):
        raise Error(
            f"{node.prefix}scale: center and factor must be numbers, and factor cannot be 0"
        )
    return {"scale": "manual", "center": center, "factor": factor}


def _clip(node: Node) -> tuple[float, float] | None:
    stated = node.get("clip")
    if stated is None:
        return None
    if isinstance(stated, list):
        low, high = stated
    else:
        low, high = -stated, stated
    if not low < high:
        raise Error(f"{node.prefix}clip: the lower limit must be below the upper one")
    return float(low), float(high)
