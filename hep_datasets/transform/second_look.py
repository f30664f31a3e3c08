"""What one sweep cannot tell: quartiles, and statistics of lists whose length is a percentile.

Both take a second look at the raw columns of the fitted splits, and no second read of the inputs.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk
from hep_datasets.planning.plan import Plan
from hep_datasets.schema.groups import Feature
from hep_datasets.transform.statistics import FeatureStatistics, Statistics, merge_statistics
from hep_datasets.transform.truncating import Truncator

QUANTILE_SAMPLE = 1 << 20
"""Quantiles are exact up to this many values of a feature, and else come from about as many."""
_ALL_SAMPLES = 1 << 24
_LAST_KEY = (1 << 64) - 1


@dataclass
class Findings:
    """By the name of a feature's raw column."""

    statistics: Statistics = field(default_factory=dict)
    quantile_values: dict[str, Array] = field(default_factory=dict)


def merged_findings(parts: Iterable[Findings]) -> Findings:
    statistics: Statistics = {}
    quantile_values: dict[str, list[Array]] = {}
    for part in parts:
        merge_statistics(statistics, part.statistics)
        for name, values in part.quantile_values.items():
            quantile_values.setdefault(name, []).append(values)
    joined = {name: np.concatenate(arrays) for name, arrays in quantile_values.items()}
    return Findings(statistics, joined)


@dataclass(frozen=True)
class SecondLook:
    features: dict[str, Feature]
    """Every feature, by the name of its raw column, with the places that it has been given."""
    to_recount: tuple[str, ...]
    """The columns that have turned out to be shorter than pass 1 counted them."""
    last_sampled_key: dict[str, int]
    """For each column that needs quartiles: the examples up to this shuffle key are its sample."""

    @classmethod
    def planned(
        cls, features: dict[str, Feature], to_recount: tuple[str, ...], statistics: Statistics
    ) -> "SecondLook":
        robust = [name for name, feature in features.items() if feature.scale == "robust"]
        sample_size = min(QUANTILE_SAMPLE, _ALL_SAMPLES // max(1, len(robust)))
        last_sampled_key = {}
        for name in robust:
            values = max(1, statistics[name].count)
            last_sampled_key[name] = min(_LAST_KEY, _LAST_KEY * sample_size // values)
        return cls(features, to_recount, last_sampled_key)

    @property
    def last_key(self) -> int:
        """Examples with a higher shuffle key need not be read."""
        if self.to_recount:
            return _LAST_KEY
        return max(self.last_sampled_key.values(), default=0)

    def findings_in(self, examples: Chunk, keys: Array) -> Findings:
        """Looks at the raw columns of some examples, which have these shuffle keys."""
        findings = Findings()
        truncator = Truncator()
        for name in self.to_recount:
            feature = self.features[name]
            kept = truncator.first_items(examples[name], feature.places)
            findings.statistics[name] = FeatureStatistics.of(kept, feature)
        for name, last_key in self.last_sampled_key.items():
            kept = truncator.first_items(examples[name], self.features[name].places)
            sampled = kept.take(np.flatnonzero(keys <= np.uint64(last_key)))
            findings.quantile_values[name] = sampled.real_values().astype(np.float64)
        return findings


def needs_second_look(plan: Plan) -> bool:
    if plan.frozen:
        return False
    for group in plan.specs.groups_and_targets:
        is_robust = any(feature.scale == "robust" for feature in group.features)
        if is_robust or group.has_percentile_length:
            return True
    return False
