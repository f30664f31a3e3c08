"""What the page says of one feature."""

from dataclasses import dataclass

from hep_datasets.report.dataset import DatasetSample
from hep_datasets.report.findings import findings
from hep_datasets.report.histograms import FeatureHistograms
from hep_datasets.report.values import FeatureValues
from hep_datasets.schema.groups import Feature

_MOST_WORDS = 64


@dataclass(frozen=True)
class Card:
    histograms: FeatureHistograms
    facts: str
    words: tuple[str, ...]
    """What the axis says in place of 0, 1, 2 and so on."""
    findings: dict[str, str]
    """By kind."""

    @classmethod
    def of(cls, values: FeatureValues, sample: DatasetSample) -> "Card":
        histograms = FeatureHistograms.suited_to(values, sample.classes)
        histograms.fill(values, sample.series, sample.batch)
        facts = _facts_on_values(values) + _facts_on_scaling(values.feature)
        words = (values.feature.vocabulary or ())[:_MOST_WORDS]
        return cls(histograms, " · ".join(facts), words, findings(values, sample))


def _facts_on_values(values: FeatureValues) -> list[str]:
    vocabulary = values.feature.vocabulary
    physical = values.physical
    facts = [f"{len(physical):,} values"]
    if vocabulary is not None:
        facts.append(f"text, {len(vocabulary):,} different")
    elif len(physical):
        facts.append(f"{physical.min():.4g} to {physical.max():.4g}")
        facts.append(f"mean {physical.mean():.4g}")
    return facts


def _facts_on_scaling(feature: Feature) -> list[str]:
    facts = []
    if feature.center == 0 and feature.factor == 1:
        facts.append("unscaled")
    else:
        facts.append(f"{feature.scale} scaling")
    if feature.clip:
        low, high = feature.clip
        facts.append(f"clipped to [{low:g}, {high:g}] after scaling, in both plots")
    return facts
