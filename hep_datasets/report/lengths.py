"""How long the lists are, and where they are cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import hist
import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.report.dataset import Sampled
from hep_datasets.report.histograms import BINS
from hep_datasets.schema.collections import by_collection
from hep_datasets.schema.groups import Group


@dataclass(frozen=True)
class Lengths:
    name: str
    places: int
    histogram: Any
    padding: float
    truncated: float
    """The share of the objects, in the whole dataset."""


def list_lengths(data: Sampled) -> Iterator[Lengths]:
    """For each group of objects, and each collection in a vector."""
    for group in data.specs.groups:
        for name, feature, mask in _lists(group, data.batch[group.stored()[1].name]):
            places, losses = mask.shape[1], data.build.record.features[group.name][feature]
            lengths = np.where(mask.any(axis=1), places - mask[:, ::-1].argmax(axis=1), 0)
            width = -(-(places + 1) // (2 * BINS))
            bins = -(-(places + 1) // width)
            histogram = hist.Hist(
                hist.axis.Regular(bins, places + 0.5 - bins * width, places + 0.5),
                hist.axis.Integer(0, len(data.classes.names), underflow=False, overflow=False),
            ).fill(lengths, data.series)
            yield Lengths(
                name,
                places,
                histogram,
                1 - lengths.mean() / places,
                losses.truncated / max(1, losses.values),
            )


def _lists(group: Group, mask: Array) -> Iterator[tuple[str, str, Array]]:
    """A title, the feature that stands for the list, and its mask."""
    if group.kind == "objects":
        yield group.name, group.features[0].name, mask
        return
    ends = np.cumsum([feature.places for feature in group.features]).tolist()
    masks = {
        feature.name: mask[:, end - feature.places : end]
        for feature, end in zip(group.features, ends, strict=True)
        if feature.jagged and feature.places
    }
    for collection, members in by_collection(masks).items():
        # A missing value is masked like padding, so the fullest feature knows the lengths best.
        for name in [max(members, key=lambda name: masks[name].sum())] if collection else members:
            yield f"{group.name}: {collection or name}", name, masks[name]
