"""From the recipe's `targets` to checked targets."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.columns.jagged import Jagged
from hep_datasets.planning.checker import Checker, IfAbsent
from hep_datasets.planning.groups import unscaled, value_or_list
from hep_datasets.planning.input_branches import common_dtype
from hep_datasets.recipe.model import RequestedFeature, RequestedTarget
from hep_datasets.schema.branches import quoted
from hep_datasets.schema.groups import Feature, Group, Target


def target_expression(requested: RequestedFeature, checker: Checker) -> str:
    """An exact name comes first, as in a group."""
    name = requested.text
    expression = name
    if name in checker.inputs or name in checker.define or name in checker.inputs.in_specs:
        expression = quoted(name)
    checker.key_paths.setdefault(expression, requested.key)
    return expression


def stated_target(requested: RequestedTarget, groups: Sequence[Group], checker: Checker) -> Target:
    """The target, with its dtype, its padding and, if it has one, its group's selection."""
    features: list[Feature] = []
    for item in requested.features:
        if item.text in [feature.name for feature in features]:
            raise Error(f"{item.key}: {item.text!r} is in this target twice")
        feature = Feature(item.text, target_expression(item, checker), **item.settings)
        features.append(unscaled(feature))
    target = Target(
        name=requested.name,
        kind="vector",
        features=tuple(features),
        length=requested.length or "max",
        of=requested.of,
        classes=requested.classes,
        single=requested.single,
    )
    if requested.of:
        group = _group_of_objects(target, groups)
        target = replace(
            target, kind="objects", where=group.where, sort_by=group.sort_by, length=group.length
        )

    columns = checked_columns(target, checker)
    _check_lengths(requested, columns)
    dtype = _dtype(requested, columns)
    features = []
    for feature, column in zip(target.features, columns, strict=True):
        feature = replace(feature, jagged=bool(column.depth or target.of))
        if "pad" not in feature.own and np.dtype(dtype).kind == "i":
            feature = replace(feature, pad=-1.0)
        features.append(feature)
    return replace(target, features=tuple(features), dtype=dtype)


def _group_of_objects(target: Target, groups: Sequence[Group]) -> Group:
    of_objects = {group.name: group for group in groups if group.kind == "objects"}
    if target.of not in of_objects:
        hint = suggestion(str(target.of), of_objects)
        raise Error(f"{target.key}.of: inputs has no group of objects called {target.of!r}.{hint}")
    return of_objects[target.of]


def checked_columns(target: Target, checker: Checker) -> list[Jagged]:
    """The column of each of its features for no events. Text must go with classes of text."""
    classes_are_text = bool(target.classes and isinstance(target.classes[0], str))
    columns = []
    for feature in target.features:
        column = value_or_list(feature, checker, IfAbsent.MASK)
        is_text = column.words is not None
        if is_text and not classes_are_text:
            raise Error(f"{target.key}: {feature.name} is text; list its texts under classes")
        if classes_are_text and not is_text:
            raise Error(
                f"{target.key}.classes: {feature.name} is a number; list its values, not names"
            )
        columns.append(column)
    return columns


def _check_lengths(requested: RequestedTarget, columns: list[Jagged]) -> None:
    """A list needs a length or a group, and only a list can have a length."""
    lists = [item for item, column in zip(requested.features, columns, strict=True) if column.depth]
    if lists and not (requested.length or requested.of):
        raise Error(
            f"{lists[0].key}: {lists[0].text!r} is a list per event; write "
            "{value: ..., of: GROUP} for one value per object, or {value: ..., length: N}"
        )
    if requested.length and not lists:
        raise Error(f"targets.{requested.name}.length: the value is not a list per event")


def _dtype(requested: RequestedTarget, columns: list[Jagged]) -> str:
    if requested.classes:
        if requested.dtype and requested.dtype.startswith("float"):
            raise Error(f"targets.{requested.name}.dtype: classes are stored as int32 or int64")
        return requested.dtype or "int64"
    if requested.dtype:
        return requested.dtype
    return functools.reduce(common_dtype, [column.values.dtype.name for column in columns])
