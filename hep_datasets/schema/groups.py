"""Features, and the groups of them that become one tensor: an input or a target."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from hep_datasets.basics.arrays import Array, Column
from hep_datasets.schema.example import Field, Number, Role

GROUP_DTYPES = ("float16", "float32", "float64", "int32", "int64")
"""What a recipe may ask for. A target that asks for none has its value's own type."""


@dataclass(frozen=True)
class Feature:
    """A stored value is `clip((x - center) * factor)`. The statistics are of `train`."""

    name: str
    expression: str
    jagged: bool = False
    places: int = 0
    scale: Literal["minmax", "standard", "robust", "none", "manual"] = "minmax"
    center: float = 0.0
    factor: float = 1.0
    clip: tuple[float, float] | None = None
    pad: Number = 0.0
    fill: Number | None = None
    missing: tuple[Number, ...] = ()
    count: int = 0
    min: float | None = None
    max: float | None = None
    vocabulary: tuple[str, ...] | None = None
    """For text: the stored value is the position in this list."""
    own: tuple[str, ...] = ()
    """The settings stated on it or its group. The top of a later recipe does not replace them."""
    has_gaps: bool = field(default=False, compare=False)
    """Whether a value is known to have been missing. Only `inverse` asks, so equality does not."""
    inherits_clip: bool = field(default=False, compare=False)
    """Whether its `clip` may have been meant for other features. Only a warning asks."""

    @property
    def is_unscaled(self) -> bool:
        """Whether it keeps its physical units, other than by a stated center and factor."""
        return self.scale != "manual" and (self.center, self.factor) == (0, 1)

    @property
    def fill_or_pad(self) -> Number:
        """What is stored for a real object's missing value."""
        if self.fill is None:
            return self.pad
        return self.fill


@dataclass(frozen=True)
class Group:
    """Features that are stored as one input tensor, with a mask."""

    name: str
    kind: Literal["vector", "objects"]
    features: tuple[Feature, ...]
    where: tuple[str, ...] = ()
    sort_by: str | None = None
    length: int | str = "max"
    dtype: str = "float32"
    masks_values: bool = False
    """For objects: the mask marks each value, and not each object."""
    stated_shape: tuple[int, ...] | None = None
    """For a vector: the shape that its row is folded into."""

    @property
    def role(self) -> Role:
        return Role.INPUT

    @property
    def key(self) -> str:
        """Where it stands in a recipe."""
        return f"inputs.{self.name}"

    @property
    def path(self) -> str:
        """Where it stands in an example."""
        return f"inputs/{self.name}"

    @property
    def collection(self) -> str | None:
        """The group whose objects lie along the first axis, if any do."""
        if self.kind == "objects":
            return self.name
        return None

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")

    @cached_property
    def is_scaled(self) -> bool:
        """Whether `center`, `factor` and `clip` apply."""
        return self.role is Role.INPUT and self.is_float

    @cached_property
    def masks_whole_objects(self) -> bool:
        """Whether its mask marks whole objects, and so does not show an object's missing value."""
        return self.role is Role.INPUT and self.kind == "objects" and not self.masks_values

    @property
    def has_lists(self) -> bool:
        return any(feature.jagged for feature in self.features)

    @property
    def has_percentile_length(self) -> bool:
        return isinstance(self.length, str) and self.length != "max"

    @property
    def expressions(self) -> list[str]:
        """Those of its features, its cuts and its order."""
        expressions = [feature.expression for feature in self.features]
        expressions += self.where
        if self.sort_by:
            expressions.append(self.sort_by)
        return expressions

    @cached_property
    def width(self) -> int:
        """The number of values in one example."""
        return sum(feature.places for feature in self.features)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        if self.kind == "objects":
            return (self.features[0].places, len(self.features))
        return self.stated_shape or (self.width,)

    @property
    def mask_shape(self) -> tuple[int, ...]:
        if self.masks_whole_objects:
            return self.shape[:1]
        return self.shape

    def feature_key(self, feature: Feature) -> str:
        """What messages call one of its features."""
        return f"{self.key}: {feature.name}"

    def with_length(self, length: int) -> Self:
        """With that many places for each list, and one for every other feature."""
        features = []
        for feature in self.features:
            if feature.jagged:
                features.append(replace(feature, places=length))
            else:
                features.append(replace(feature, places=1))
        return replace(self, features=tuple(features))

    def features_in_order(self) -> list[Feature]:
        """The feature at each place of a vector, or at each place of one object."""
        if self.kind == "objects":
            return list(self.features)
        in_order = []
        for feature in self.features:
            in_order += [feature] * feature.places
        return in_order

    def spread(self, setting: str, dtype: str = "float64") -> Array:
        """A setting of the features, such as `center`, at each place of the group's shape."""
        values = [getattr(feature, setting) for feature in self.features_in_order()]
        return np.resize(np.array(values, dtype), self.shape)

    def as_field(self) -> Field:
        """Its field in the example schema, without the raw columns, which take a plan."""
        return Field(
            name=self.path,
            role=self.role,
            dtype=self.dtype,
            shape=self.shape,
            collection=self.collection,
            mask_shape=self.mask_shape,
            padding=self._padding(),
            hides_values=self._masks_a_fill(),
        )

    def stored(self, *, ragged: bool = False) -> tuple[Column, Column]:
        """The columns of its values and of its mask."""
        values, mask = self.as_field().columns(ragged=ragged)
        return values, mask

    def _padding(self) -> tuple[Number, ...]:
        if len({str(feature.pad) for feature in self.features}) == 1:
            return (self.features[0].pad,)
        return tuple(feature.pad for feature in self.features_in_order())

    def _masks_a_fill(self) -> bool:
        """Whether a masked place can hold a fill that differs from the padding."""
        if self.masks_whole_objects:
            return False
        for feature in self.features:
            in_a_list_of_a_vector = self.kind == "vector" and feature.jagged
            if not in_a_list_of_a_vector and not same_number(feature.fill_or_pad, feature.pad):
                return True
        return False


@dataclass(frozen=True)
class Target(Group):
    """A group that a model is to predict. It is never scaled, and its mask marks each value.

    A target of objects has the `where`, `sort_by` and `length` of the group that it is `of`.
    """

    of: str | None = None
    classes: tuple[Number | str, ...] | None = None
    """The stored value is the position in this list."""
    single: bool = False
    """It is one expression and not a list of them, so it has no axis of features."""

    @property
    def role(self) -> Role:
        return Role.TARGET

    @property
    def key(self) -> str:
        return f"targets.{self.name}"

    @property
    def path(self) -> str:
        return f"targets/{self.name}"

    @property
    def collection(self) -> str | None:
        return self.of

    @cached_property
    def shape(self) -> tuple[int, ...]:
        first = self.features[0]
        if not self.single:
            return super().shape
        if first.jagged:
            return (first.places,)
        return ()


def same_number(first: Number, second: Number) -> bool:
    """Like `==`, except that NaN is the same as NaN."""
    return first == second or (math.isnan(first) and math.isnan(second))


def fits_in(value: Number, dtype: str) -> bool:
    """Whether a pad or a fill can be stored. A float type may round it, and no other may."""
    if dtype.startswith("float"):
        return not math.isfinite(value) or abs(value) <= float(np.finfo(dtype).max)
    if not math.isfinite(value) or value != int(value):
        return False
    if dtype == "bool":
        return value in (0, 1)
    return np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max
