"""As many examples as fit in memory, and each feature's real values among them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hep_datasets.basics.arrays import Array, Batch, joined, rows_in
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.specs import Specs

_MOST_VALUES, _MOST_EVENTS = 50_000_000, 500_000
_MOST_CLASSES = 10
_FLOAT32_STEP = 2.0**-22


def most_events(specs: Specs) -> int:
    return max(
        1, min(_MOST_EVENTS, _MOST_VALUES // sum(math.prod(group.shape) for group in specs.groups))
    )


def columns_of(examples: Mapping[str, Any]) -> Batch:
    """What the histograms need of a nested batch."""
    columns = {f"inputs/{name}": np.asarray(values) for name, values in examples["inputs"].items()}
    return columns | {
        name: np.asarray(examples[name]) for name in ("label", "weight") if name in examples
    }


def first_events(specs: Specs, batches: Iterable[Mapping[str, Any]]) -> Batch:
    held, wanted = [], most_events(specs)
    for batch in map(columns_of, batches):
        held.append({name: values[:wanted] for name, values in batch.items()})
        if (wanted := wanted - rows_in(batch)) <= 0:
            break
    return (
        joined(held)
        if held
        else {c.name: c.empty(0) for group in specs.groups for c in group.stored()}
    )


@dataclass(frozen=True)
class Classes:
    """The series of a histogram. Labels that are not among `labels` share one more, after these."""

    labels: tuple[float, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, specs: Specs, batch: Batch) -> "Classes":
        """The commonest classes. A label that is a number counts as classes if it takes only a few values."""
        labels, counts = np.unique(batch.get("label", []), return_counts=True)
        if specs.classes and "label" in batch:
            seen = dict(zip(labels.tolist(), counts.tolist(), strict=True))
            kept = sorted(
                sorted(range(len(specs.classes)), key=lambda label: -seen.get(label, 0))[
                    :_MOST_CLASSES
                ]
            )
            return cls(tuple(kept), (*(specs.classes[label] for label in kept), "other classes"))
        if 0 < len(labels) <= _MOST_CLASSES:
            return cls(
                tuple(labels.tolist()), (*(f"label {label}" for label in labels), "other labels")
            )
        return cls((), ("all",))

    def series(self, batch: Batch) -> Array:
        """Each event's position among the names."""
        found = np.full(rows_in(batch), len(self.labels))
        for index, label in enumerate(self.labels):
            found[batch["label"] == label] = index
        return found


@dataclass(frozen=True)
class Values:
    """One feature in a batch, without its padding. The values are in the order of their `events`."""

    group: Group
    feature: Feature
    scaled: Array
    events: Array

    @cached_property
    def physical(self) -> Array:
        """Numbers that were whole before their trip through float32 are whole again."""
        shifted = self.scaled / self.feature.factor
        values = shifted + self.feature.center
        nearest = np.rint(values)
        slack = (np.abs(shifted) + abs(self.feature.center) * _FLOAT32_STEP) * _FLOAT32_STEP
        return np.where(np.abs(values - nearest) <= slack, nearest + 0.0, values)


def features_in(
    specs: Specs, batch: Batch, gaps: Sequence[float] | None = None
) -> Iterator[Values]:
    """`gaps`, where known, is the share of each feature's values that is missing."""
    shares = iter(gaps or ())
    for group in specs.groups:
        stored, mask = (batch[column.name] for column in group.stored())
        if group.kind == "objects":
            objects, events = stored[mask], np.nonzero(mask)[0]
        start = 0
        for index, feature in enumerate(group.features):
            share = next(shares, 0.0)
            if group.kind == "objects":
                real = ~_filled(feature, objects[:, index], share)
                yield Values(group, feature, objects[real, index].astype(np.float64), events[real])
            else:
                places = slice(start, start := start + feature.places)
                real = mask[:, places]
                yield Values(
                    group, feature, stored[:, places][real].astype(np.float64), np.nonzero(real)[0]
                )


def _filled(feature: Feature, scaled: Array, share: float) -> Array:
    """An object's missing value is stored as `fill`, with no mask. It is known where real values are not `fill` too."""
    fill = feature.pad if feature.fill is None else feature.fill
    equal: Array = ~np.isfinite(scaled) | (scaled == np.float32(fill))
    if feature.min is None or feature.max is None:
        impossible = not feature.count or not 0 <= fill < len(feature.vocabulary or ())
    else:
        ends = (np.array([feature.min, feature.max]) - feature.center) * feature.factor
        ends = ends.clip(*feature.clip or (-np.inf, np.inf))
        impossible = not ends.min() <= fill <= ends.max() and bool(
            share or feature.missing or feature.fill is not None
        )
    expected = share * len(scaled)
    if impossible or (share and equal.sum() <= 1.1 * expected + 4 * math.sqrt(expected) + 1):
        return equal
    return ~np.isfinite(scaled)
