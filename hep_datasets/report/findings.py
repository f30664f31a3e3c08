"""What a physicist should know of a feature before training on it."""

from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.recipe.model import TRAIN
from hep_datasets.report import measures
from hep_datasets.report.dataset import DatasetSample
from hep_datasets.report.unscaling import physical_values
from hep_datasets.report.values import FeatureValues
from hep_datasets.schema.groups import Target

_SEPARATING_ACCURACY = 0.97
_NOTICEABLE_DISTANCE = 0.03
_FALSE_ALARMS_PER_REPORT = 1e-3
_SQUASHED_WIDTH = {"minmax": 0.05, "standard": 1.0}
"""The width, after scaling, below which the central 98% of the values count as squashed."""
_ENOUGH_FOR_OUTLIERS = 30
_SAME_EXTREME = 1e-6
_SMALLEST_SHARE = 1e-5
_DIGITS = 6


@dataclass(frozen=True)
class FindingKind:
    title: str
    badge: str
    advice: str


KINDS = {
    "separation": FindingKind(
        title="Separates the classes alone",
        badge="separates",
        advice="Check that it is not truth or a sample's tag.",
    ),
    "drift": FindingKind(
        title="Splits disagree",
        badge="splits disagree",
        advice="Check how the events were divided among the splits.",
    ),
    "sentinel": FindingKind(
        title="Likely sentinels",
        badge="sentinel",
        advice="If the value stands for no value, list it under missing.",
    ),
    "outliers": FindingKind(
        title="Outliers squash the scale",
        badge="outliers",
        advice="Take a logarithm, or use scale: robust with a clip.",
    ),
    "missing": FindingKind(
        title="Missing values",
        badge="missing",
        advice="In a vector they are masked; in objects they are stored as fill.",
    ),
    "empty": FindingKind(
        title="Empty features",
        badge="empty",
        advice="They hold no value, so leave them out.",
    ),
    "constant": FindingKind(
        title="Constant features",
        badge="constant",
        advice="A model can learn nothing from them, so leave them out.",
    ),
}
"""In the order of the page."""


def findings(values: FeatureValues, sample: DatasetSample) -> dict[str, str]:
    """What there is to say of one feature, by kind."""
    losses = sample.losses(values.group, values.feature)
    kept = losses.values - losses.truncated
    if not kept:
        return {"empty": "no event has a value"}
    if losses.missing == kept:
        return {"empty": f"all {kept:,} values are missing"}

    texts: dict[str, str | None] = {}
    if losses.missing:
        missing_share = share_text(losses.missing / kept)
        texts["missing"] = f"{losses.missing:,} of {kept:,} values ({missing_share})"
    if len(values.stored):
        texts |= _on_the_distribution(values, sample)
        # A target may well follow the label, and a model never gets to see it.
        if not isinstance(values.group, Target):
            texts["separation"] = _on_separation(values, sample)
        texts["drift"] = _on_drift(values, sample)
    return {kind: text for kind, text in texts.items() if text}


def share_text(fraction: float) -> str:
    if fraction < _SMALLEST_SHARE:
        return "under 0.001%"
    return f"{100 * fraction:.3g}%"


def _on_the_distribution(values: FeatureValues, sample: DatasetSample) -> dict[str, str | None]:
    """At most one finding, since each would cause the next."""
    ascending = np.sort(values.physical)
    extremes = _extremes_of_train(values, sample)
    if values.exact.min() == values.exact.max() and len(set(extremes)) < 2:
        return {"constant": f"always {_constant_text(values)}"}
    if values.feature.vocabulary is not None or values.class_names:
        return {}
    sentinels = _on_sentinels(values, ascending, extremes)
    if sentinels:
        return {"sentinel": sentinels}
    if not values.group.is_scaled:
        return {}
    return {"outliers": _on_outliers(values, ascending)}


def _extremes_of_train(values: FeatureValues, sample: DatasetSample) -> list[float]:
    """The specs know the extremes of all of train, which a sample can lack."""
    if sample.has_frozen_specs or sample.is_whole_dataset:
        return []
    return [end for end in (values.feature.min, values.feature.max) if end is not None]


def _constant_text(values: FeatureValues) -> str:
    words = values.feature.vocabulary or values.class_names
    value = values.exact[0]
    if words and 0 <= value < len(words):
        return words[int(value)]
    return values.as_text(value, _DIGITS)


def _on_sentinels(values: FeatureValues, ascending: Array, extremes: list[float]) -> str:
    feature = values.feature
    unseen = [end for end in extremes if not _is_an_end_of(ascending, end)]
    with_extremes = ascending
    if unseen and not feature.clip:
        with_extremes = np.sort(np.append(ascending, unseen))

    stored_limits = np.array(feature.clip or ()).astype(values.group.dtype)
    clip_limits = physical_values(stored_limits, feature, values.group)
    texts = []
    for sentinel in measures.sentinels(with_extremes):
        if not np.isclose(sentinel.value, clip_limits).any():
            share = share_text(sentinel.occurrences / len(ascending))
            texts.append(f"{values.as_text(sentinel.value, _DIGITS)} is {share} of the values")
    return "; ".join(texts)


def _is_an_end_of(ascending: Array, value: float) -> bool:
    distance = min(abs(ascending[0] - value), abs(ascending[-1] - value))
    return bool(distance <= _SAME_EXTREME * abs(value))


def _on_outliers(values: FeatureValues, ascending: Array) -> str | None:
    feature = values.feature
    if len(ascending) < _ENOUGH_FOR_OUTLIERS or not feature.count:
        return None
    width = measures.bulk_width(ascending) * feature.factor
    if not 0 < width < _SQUASHED_WIDTH.get(feature.scale, 0):
        return None
    return (
        f"98% of the values span only {width:.2g} after {feature.scale} scaling; "
        f"train spans {feature.min:.4g} to {feature.max:.4g}"
    )


def _on_separation(values: FeatureValues, sample: DatasetSample) -> str | None:
    events_by_class = np.bincount(sample.series)[: len(sample.classes.labels)]
    classes = np.flatnonzero(events_by_class).tolist()
    if not classes:
        return None
    if len(classes) == 2:
        classes = classes[1:]  # each is the other's rest

    means = _mean_of_each_event(values, sample.events)
    accuracies = [measures.separation(means, sample.series == series) for series in classes]
    accuracy = max(accuracies)
    if accuracy < _SEPARATING_ACCURACY:
        return None
    name = sample.classes.names[classes[accuracies.index(accuracy)]]
    return f"alone it tells {name} from the rest with {accuracy:.1%} accuracy"


def _mean_of_each_event(values: FeatureValues, events: int) -> Array:
    counts = np.bincount(values.events, minlength=events)
    means: Array = np.bincount(values.events, values.scaled, events) / np.maximum(counts, 1)
    # Having no value can tell classes apart too, so it gets a number below all others.
    lowest = values.scaled.min()
    means[counts == 0] = lowest - 1 - abs(lowest)
    return means


def _on_drift(values: FeatureValues, sample: DatasetSample) -> str:
    parts = {}
    for split, rows in sample.splits.items():
        start, stop = np.searchsorted(values.events, [rows.start, rows.stop])
        parts[split] = slice(start, stop)
    train = parts.pop(TRAIN, slice(0))
    comparisons = len(parts) * sample.feature_count

    texts = []
    for split, part in parts.items():
        events = (values.events[train], values.events[part])
        distance, chance = measures.disagreement(values.stored[train], values.stored[part], events)
        if distance >= _NOTICEABLE_DISTANCE and chance * comparisons < _FALSE_ALARMS_PER_REPORT:
            texts.append(
                f"{split} differs from train by a Kolmogorov-Smirnov distance of {distance:.2f}"
            )
    return "; ".join(texts)
