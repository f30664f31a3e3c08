"""Specs: all that is needed to turn events into the same tensors again."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hep_datasets.basics import limits
from hep_datasets.basics.arrays import Array, Column
from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.schema.branches import Branch


@dataclass(frozen=True)
class Feature:
    """A stored value is `clip((x - center) * factor)`. The statistics are of the kept values in `train`."""

    name: str
    expression: str
    jagged: bool = False
    places: int = 0
    scale: Literal["minmax", "standard", "robust", "none", "manual"] = "minmax"
    center: float = 0.0
    factor: float = 1.0
    clip: tuple[float, float] | None = None
    pad: float = 0.0
    fill: float | None = None
    missing: tuple[float, ...] = ()
    count: int = 0
    min: float | None = None
    max: float | None = None
    vocabulary: tuple[str, ...] | None = None
    """For text: the stored value is the position in this list."""
    own: tuple[str, ...] = ()
    """The settings stated on it or its group, which those at the top of a later recipe do not replace."""


@dataclass(frozen=True)
class Group:
    name: str
    kind: Literal["vector", "objects"]
    features: tuple[Feature, ...]
    where: tuple[str, ...] = ()
    sort_by: str | None = None
    length: int | str = "max"

    @cached_property
    def shape(self) -> tuple[int, ...]:
        if self.kind == "objects":
            return self.features[0].places, len(self.features)
        return (sum(feature.places for feature in self.features),)

    def stored(self, *, ragged: bool = False) -> tuple[Column, Column]:
        """The values and their mask."""
        name, mask = (
            f"inputs/{self.name}",
            Column(f"inputs/{self.name}_mask", "bool", self.shape[:1]),
        )
        if not ragged:
            return Column(name, "float32", self.shape), mask
        pad = tuple(map(str, self.along_last_axis("pad").tolist()))
        return Column(
            name, "float32", self.shape, mask.name, pad if len(set(pad)) > 1 else pad[:1]
        ), mask

    def along_last_axis(self, attribute: str) -> Array:
        values = np.array([getattr(feature, attribute) for feature in self.features], np.float64)
        return (
            values
            if self.kind == "objects"
            else np.repeat(values, [feature.places for feature in self.features])
        )


@dataclass(frozen=True, repr=False)
class SpecsData:
    """The inputs of a dataset: their definitions, shapes and scaling."""

    groups: tuple[Group, ...]
    define: dict[str, str] = field(default_factory=dict)
    select: tuple[str, ...] = ()
    non_finite: str = "mask"
    classes: tuple[str, ...] | None = None
    """The name of each label value."""
    branches: dict[str, Branch] = field(default_factory=dict)
    """The branches that the groups and cuts read."""
    rename: dict[str, str] = field(default_factory=dict)
    """For those that every sample took from a branch of another name: that name, and theirs."""

    def __repr__(self) -> str:
        return f"Specs({', '.join(f'{group.name}: {list(group.shape)}' for group in self.groups)})"

    def check(self) -> None:
        """Refuses shapes that the kernels, which trust them, must not get."""
        if not self.groups or len({group.name for group in self.groups}) < len(self.groups):
            raise Error("the groups must have distinct names, and there must be one")
        for group in self.groups:
            places = {feature.places for feature in group.features}
            flat = {feature.places for feature in group.features if not feature.jagged}
            if (
                not places
                or min(places) < 0
                or flat - {1}
                or (group.kind == "objects" and (flat or len(places) > 1))
            ):
                raise Error(f"inputs.{group.name}: its features' places do not fit together")
            if not all(group.shape):
                raise Error(f"inputs.{group.name}: all its lists are empty in every train event")
            if not all(
                math.isfinite(item.center) and 0 < abs(item.factor) < math.inf
                for item in group.features
            ):
                raise Error(
                    f"inputs.{group.name}: a feature's range is too large or too small to scale"
                )
        widest = max(self.groups, key=lambda group: math.prod(group.shape))
        if (values := sum(math.prod(group.shape) for group in self.groups)) > limits.EXAMPLE_VALUES:
            raise Error(
                f"inputs.{widest.name}: an example would hold {values:,} values, and the limit is "
                f"{limits.EXAMPLE_VALUES:,}; give the group a smaller length"
            )

    def group(self, name: str | None = None) -> Group:
        by_name = {group.name: group for group in self.groups}
        if name is None and len(by_name) == 1:
            return self.groups[0]
        if name is None:
            raise Error(f"name one of the groups: {', '.join(by_name)}")
        if name not in by_name:
            raise Error(
                f"no group {name!r}; there are {', '.join(by_name)}.{suggestion(str(name), by_name)}"
            )
        return by_name[name]

    def columns(self, group: str | None = None) -> list[str]:
        """The names along a group's last axis. In a vector, the places of a list read `Jet_pt[0]`."""
        chosen = self.group(group)
        if chosen.kind == "objects":
            return [feature.name for feature in chosen.features]
        return [
            _place_name(feature, place)
            for feature in chosen.features
            for place in range(feature.places)
        ]

    def inverse(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """One example's or a batch's `inputs` in physical units, as float64 with NaN in masked places."""
        restored = {name: np.asarray(values) for name, values in inputs.items()}
        for name in [name for name in restored if not name.endswith("_mask")]:
            group, values = self.group(name), restored[name]
            if values.shape[-len(group.shape) :] != group.shape:
                raise Error(
                    f"{name} has shape {list(values.shape)}, which does not end in {list(group.shape)}"
                )
            values = values / group.along_last_axis("factor") + group.along_last_axis("center")
            if (mask := restored.get(f"{name}_mask")) is not None:
                values[~mask.astype(bool)] = np.nan
            restored[name] = values
        return restored


def _place_name(feature: Feature, place: int) -> str:
    if not feature.jagged:
        return feature.name
    if component := re.fullmatch(r"(.*)\[:, (\d+)\]", feature.name):
        return f"{component[1]}[{place}][{component[2]}]"
    return f"{feature.name}[{place}]"
