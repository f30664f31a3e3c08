"""What a physicist should know of a feature before training on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hep_datasets.recipe.model import TRAIN
from hep_datasets.report import measures
from hep_datasets.report.dataset import Sampled
from hep_datasets.report.sample import Values
from hep_datasets.schema.losses import Losses

_SEPARATED = 0.97
_NOTICEABLE_DISTANCE, _FALSE_ALARMS = 0.03, 1e-3
_SQUASHED = {"minmax": 0.05, "standard": 1.0}
"""The width, after scaling, below which the central 98% of the values count as squashed."""


@dataclass(frozen=True)
class Kind:
    title: str
    badge: str
    advice: str


KINDS = {
    "separation": Kind(
        "Separates the classes alone", "separates", "Check that it is not truth or a sample's tag."
    ),
    "drift": Kind(
        "Splits disagree", "splits disagree", "Check how the events were divided among the splits."
    ),
    "sentinel": Kind(
        "Likely sentinels", "sentinel", "If the value stands for no value, list it under missing."
    ),
    "outliers": Kind(
        "Outliers squash the scale",
        "outliers",
        "Take a logarithm, or use scale: robust with a clip.",
    ),
    "missing": Kind(
        "Missing values",
        "missing",
        "In a vector they are masked; in objects they are stored as fill.",
    ),
    "empty": Kind("Empty features", "empty", "They hold no value, so leave them out."),
    "constant": Kind(
        "Constant features", "constant", "A model can learn nothing from them, so leave them out."
    ),
}
"""In the order of the page."""


def findings(values: Values, losses: Losses, data: Sampled) -> dict[str, str]:
    """What there is to say of one feature, by kind."""
    kept = losses.values - losses.truncated
    if losses.missing == kept:
        return {"empty": f"all {kept:,} values are missing" if kept else "no event has a value"}
    found = (
        {"missing": f"{losses.missing:,} of {kept:,} values ({share(losses.missing / kept)})"}
        if losses.missing
        else {}
    )
    return found | dict(_distribution(values, data)) | dict(_comparisons(values, data))


def share(fraction: float) -> str:
    return f"{100 * fraction:.3g}%" if fraction >= 1e-5 else "under 0.001%"


def _distribution(values: Values, data: Sampled) -> Iterator[tuple[str, str]]:
    feature, ascending = values.feature, np.sort(values.physical)
    if not len(ascending):
        return
    # The specs know the extremes of all of train, which a sample can lack.
    extremes = [
        end
        for end in (feature.min, feature.max)
        if end is not None and not data.frozen and not data.whole
    ]
    if ascending[0] == ascending[-1] and len(set(extremes)) < 2:
        words, value = feature.vocabulary, ascending[0]
        yield (
            "constant",
            f"always {words[int(value)] if words and 0 <= value < len(words) else f'{value:.6g}'}",
        )
        return
    if feature.vocabulary is not None:
        return
    seen, width = len(ascending), measures.bulk_width(ascending) * feature.factor
    beyond = [
        end
        for end in extremes
        if np.abs(ascending[[0, -1]] - end).min() > 1e-6 * abs(end) and not feature.clip
    ]
    limits = [limit / feature.factor + feature.center for limit in feature.clip or ()]
    marks = measures.sentinels(np.sort(np.append(ascending, beyond)) if beyond else ascending)
    if marks := [(value, count) for value, count in marks if not np.isclose(value, limits).any()]:
        yield (
            "sentinel",
            "; ".join(
                f"{value:.6g} is {share(count / seen)} of the values" for value, count in marks
            ),
        )
    elif seen >= 30 and feature.count and 0 < width < _SQUASHED.get(feature.scale, 0):
        reach = f"{feature.min:.4g} to {feature.max:.4g}"
        yield (
            "outliers",
            f"98% of the values span only {width:.2g} after {feature.scale} scaling; train spans {reach}",
        )


def _comparisons(values: Values, data: Sampled) -> Iterator[tuple[str, str]]:
    if not len(values.scaled):
        return
    counts = np.bincount(values.events, minlength=data.events)
    means = np.bincount(values.events, values.scaled, data.events) / np.maximum(counts, 1)
    means[counts == 0] = (
        values.scaled.min() - 1 - abs(values.scaled.min())
    )  # having no value can tell classes apart too
    present = np.flatnonzero(np.bincount(data.series)[: len(data.classes.labels)]).tolist()
    scores = {
        i: measures.separation(means, data.series == i)
        for i in (present[-1:] if len(present) == 2 else present)
    }
    if scores and scores[best := max(scores, key=scores.__getitem__)] >= _SEPARATED:
        yield (
            "separation",
            f"alone it tells {data.classes.names[best]} from the rest with {scores[best]:.1%} accuracy",
        )

    parts = {
        name: slice(*np.searchsorted(values.events, [r.start, r.stop]))
        for name, r in data.splits.items()
    }
    train, drifts = parts.pop(TRAIN, slice(0)), []
    for name, part in parts.items():
        distance, chance = measures.disagreement(
            values.scaled[train], values.scaled[part], (values.events[train], values.events[part])
        )
        if (
            distance >= _NOTICEABLE_DISTANCE
            and chance * len(parts) * len(data.losses) < _FALSE_ALARMS
        ):
            drifts.append(
                f"{name} differs from train by a Kolmogorov-Smirnov distance of {distance:.2f}"
            )
    if drifts:
        yield "drift", "; ".join(drifts)
