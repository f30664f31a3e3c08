"""The statistics of features in some examples. They merge, in any order, to the same bits."""

import math
from dataclasses import dataclass

from hep_datasets.columns.jagged import Jagged
from hep_datasets.schema.groups import Feature
from hep_datasets.transform import exact


@dataclass(frozen=True)
class FeatureStatistics:
    """Of the values that are not missing. The defaults are those of no values."""

    count: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: int = 0
    """Their sum in `exact.UNIT`, if the feature's scaling needs it."""
    squares: int = 0
    """Likewise the sum of their squares, in `exact.UNIT**2`."""

    @classmethod
    def of(cls, column: Jagged, feature: Feature) -> "FeatureStatistics":
        values = column.real_values()
        if not len(values):
            return cls()
        # Adding zero turns -0.0 into 0.0, so that the order of the values cannot matter.
        low = float(values.min()) + 0.0
        high = float(values.max()) + 0.0
        if feature.scale != "standard":
            return cls(len(values), low, high)
        return cls(len(values), low, high, *exact.sum_and_squares(values))

    def merged(self, other: "FeatureStatistics") -> "FeatureStatistics":
        return FeatureStatistics(
            count=self.count + other.count,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            total=self.total + other.total,
            squares=self.squares + other.squares,
        )


Statistics = dict[str, FeatureStatistics]
"""By the name of the feature's raw column."""


def merge_statistics(total: Statistics, more: Statistics) -> None:
    """Adds `more` to `total`."""
    for name, statistics in more.items():
        if name in total:
            statistics = total[name].merged(statistics)
        total[name] = statistics
