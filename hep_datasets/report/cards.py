"""What the page says of one feature."""

from dataclasses import dataclass

from hep_datasets.basics.messages import listing
from hep_datasets.report.dataset import DatasetSample
from hep_datasets.report.findings import findings
from hep_datasets.report.histograms import FeatureHistograms
from hep_datasets.report.values import FeatureValues
from hep_datasets.schema.groups import Feature, Target

_MOST_WORDS = 64
_MOST_LISTED_CLASSES = 20
_DIGITS = 4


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
        facts = _facts_on_values(values)
        if isinstance(values.group, Target):
            facts += _facts_on_losses(values.group, values.feature, sample)
        else:
            facts += _facts_on_scaling(values.feature)
        vocabulary = values.feature.vocabulary or ()
        words = values.class_names or vocabulary[:_MOST_WORDS]
        return cls(histograms, " · ".join(facts), words, findings(values, sample))

    @property
    def is_target(self) -> bool:
        return isinstance(self.histograms.group, Target)


def _facts_on_values(values: FeatureValues) -> list[str]:
    vocabulary = values.feature.vocabulary
    facts = [f"{len(values.stored):,} values"]
    if values.group.dtype != "float32":
        facts.append(values.group.dtype)
    if values.class_names:
        facts.append(f"classes {listing(values.class_names, _MOST_LISTED_CLASSES)}")
    elif vocabulary is not None:
        facts.append(f"text, {len(vocabulary):,} different")
    elif len(values.stored):
        lowest = values.as_text(values.exact.min(), _DIGITS)
        highest = values.as_text(values.exact.max(), _DIGITS)
        facts.append(f"{lowest} to {highest}")
        facts.append(f"mean {values.physical.mean():.{_DIGITS}g}")
    return facts


def _facts_on_losses(target: Target, feature: Feature, sample: DatasetSample) -> list[str]:
    """In the whole dataset."""
    losses = sample.losses(target, feature)
    facts = [f"{losses.missing:,} missing"]
    if target.classes:
        # The build counts these for the target as a whole.
        without_class = sample.build.record.without_class.get(target.name, 0)
        facts.append(f"{without_class:,} without a class in this target, masked as missing")
    if losses.truncated:
        facts.append(f"{losses.truncated:,} truncated")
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
