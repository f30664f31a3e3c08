"""The part of a stored dataset that a report looks at."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hep_datasets.basics.arrays import Array, Batch
from hep_datasets.datasets.catalog import Build
from hep_datasets.report.sample import Classes, Values, columns_of, features_in, most_events
from hep_datasets.schema.losses import Losses
from hep_datasets.specs import Specs

_STEPS = 16


@dataclass(frozen=True)
class Sampled:
    build: Build
    specs: Specs
    batch: Batch
    splits: dict[str, range]
    """The rows of the batch that each split gave."""

    @classmethod
    def of(cls, directory: Path) -> "Sampled":
        """The start of each split, which is a random sample because the stored order is a shuffle."""
        build, specs = Build.at(directory), Specs.load(directory)
        import tensorflow_datasets as tfds

        builder, sizes, most = (
            tfds.builder_from_directory(directory),
            build.record.splits,
            most_events(specs),
        )
        splits, events = {}, 0
        for name, size in sizes.items():
            # A small split gets more than its share, or it could not be compared with train.
            taken = min(
                size, max(1, size * most // sum(sizes.values()), most // max(10, len(sizes)))
            )
            splits[name] = range(events, events := events + taken)
        batch: Batch = {}
        for name, rows in splits.items():
            source = builder.as_data_source(split=name)
            for indices in np.array_split(np.arange(len(rows)), -(-len(rows) * _STEPS // events)):
                for key, values in columns_of(source.read_batch(indices)).items():
                    if key not in batch:
                        batch[key] = np.empty((events, *values.shape[1:]), values.dtype)
                    batch[key][rows.start + indices] = values
        return cls(build, specs, batch, splits)

    @property
    def events(self) -> int:
        return sum(map(len, self.splits.values()))

    @property
    def whole(self) -> bool:
        return self.events == sum(self.build.record.splits.values())

    @property
    def frozen(self) -> bool:
        """Whether the specs were fitted on other events."""
        return "specs" in self.build.record.recipe

    @cached_property
    def classes(self) -> Classes:
        return Classes.of(self.specs, self.batch)

    @cached_property
    def series(self) -> Array:
        return self.classes.series(self.batch)

    @cached_property
    def losses(self) -> list[Losses]:
        """Of each feature, in the whole dataset."""
        recorded = self.build.record.features
        return [
            recorded[group.name][feature.name]
            for group in self.specs.groups
            for feature in group.features
        ]

    def class_counts(self) -> dict[str, dict[str, int]]:
        """By split. A build counts named classes only, so labels that are plain numbers are counted here."""
        if any(self.build.record.classes.values()) or not self.classes.labels:
            return self.build.record.classes
        names = self.classes.names[:-1]
        return {
            split: dict(
                zip(names, np.bincount(self.series[rows.start : rows.stop]).tolist(), strict=False)
            )
            for split, rows in self.splits.items()
        }

    def features(self) -> Iterator[tuple[Values, Losses]]:
        gaps = [item.missing / max(1, item.values - item.truncated) for item in self.losses]
        return zip(features_in(self.specs, self.batch, gaps), self.losses, strict=True)
