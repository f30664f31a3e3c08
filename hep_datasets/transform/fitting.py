"""Between the passes: from the merged statistics to specs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, located
from hep_datasets.basics.messages import listing
from hep_datasets.columns.jagged import coded
from hep_datasets.planning.labels import check_class_name
from hep_datasets.planning.plan import Plan
from hep_datasets.schema.specs import Feature, Group, SpecsData
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.packing import LABEL, Form, Packed
from hep_datasets.transform.statistics import Summary, Tally, sampled

QUANTILE_SAMPLE = 1 << 20
"""Quantiles are exact up to this many values of a feature, and else come from a random sample of about as many."""
_ALL_SAMPLES = 1 << 24
_LAST_KEY = (1 << 64) - 1

Findings = tuple[Tally | None, list[Array]]


@dataclass(frozen=True)
class SecondLook:
    """What cannot be known in one sweep: quantiles, and statistics of lists whose length is a percentile."""

    form: Form
    places: Array
    moments: Array | None
    """None if the first tally stands."""
    last_keys: Array

    @property
    def last_key(self) -> int:
        """Events with a higher key need not be read."""
        return _LAST_KEY if self.moments is not None else int(self.last_keys.max())

    def at(self, events: Packed) -> Findings:
        starts = events.starts + self.form.head.itemsize
        tally = (
            None if self.moments is None else Tally.of(events, self.form, self.places, self.moments)
        )
        return tally, sampled(
            events.data, starts, events.keys, self.form.features, self.places, self.last_keys
        )

    def merged(self, findings: Iterable[Findings]) -> Findings:
        total, samples = None, [[np.empty(0)] for _ in self.places]
        for tally, values in findings:
            total = tally.merged(total) if tally else total
            for sample, more in zip(samples, values, strict=True):
                sample.extend([more] if len(more) else [])
        return total, [np.concatenate(sample) for sample in samples]


def needs_second_look(plan: Plan) -> bool:
    return not plan.frozen and any(
        f.scale == "robust" or _is_percentile(group) for group, f in plan.features
    )


def _is_percentile(group: Group) -> bool:
    return isinstance(group.length, str) and group.length != "max"


def fit(plan: Plan, summary: Summary, look_again: Callable[[SecondLook], Findings]) -> SpecsData:
    """`look_again` applies its argument to the train events."""
    with located(plan.source):
        classes = plan.specs.classes
        if plan.label and plan.label.has_classes and not classes:
            classes = vocabulary(summary, LABEL)
            for name in classes:
                check_class_name(name)
        if plan.frozen:
            return replace(plan.specs, classes=classes)
        assert summary.tally
        tally, samples = summary.tally, [np.empty(0)] * len(plan.features)
        places = [_places(*pair, index, tally, summary) for index, pair in enumerate(plan.features)]
        _with_features(
            plan.specs,
            (replace(f, places=n) for (_, f), n in zip(plan.features, places, strict=True)),
        ).check()
    if needs_second_look(plan):
        again, samples = look_again(_second_look(plan, tally, places))
        tally = again or tally
    features = []
    for index, (group, feature) in enumerate(plan.features):
        bounds = (tally.low[index], tally.high[index]) if tally.count[index] else (None, None)
        fitted = replace(
            feature, places=places[index], count=tally.count[index], min=bounds[0], max=bounds[1]
        )
        if feature.vocabulary is not None:
            words = vocabulary(summary, f"inputs.{group.name}: {feature.name}")
            fitted = replace(fitted, vocabulary=words, min=None, max=None)
        features.append(_scaled(fitted, tally.sums[index], tally.squares[index], samples[index]))
    specs = replace(_with_features(plan.specs, features), classes=classes)
    with located(plan.source):
        specs.check()
    return specs


def vocabulary(summary: Summary, name: str) -> tuple[str, ...]:
    words = tuple(sorted(summary.words.get(name, ())))
    if len(coded(words)[1]) < len(words):
        raise Error(
            f"{name}: two different texts have the same hash; change the spelling of the rarer ones"
        )
    return words


def _with_features(specs: SpecsData, features: Iterable[Feature]) -> SpecsData:
    supply = iter(features)
    groups = [
        replace(group, features=tuple(next(supply) for _ in group.features))
        for group in specs.groups
    ]
    return replace(specs, groups=tuple(groups))


def _places(group: Group, feature: Feature, index: int, tally: Tally, summary: Summary) -> int:
    if not feature.jagged:
        return 1
    if isinstance(group.length, int):
        return group.length
    length = tally.longest[index]
    if _is_percentile(group):
        counts = {int(length): count for length, count in summary.under("length", index).items()}
        wanted, covered = Fraction(group.length[1:]) / 100 * sum(counts.values()), 0
        for length in sorted(counts):
            if (covered := covered + counts[length]) >= wanted:
                break
    return max(length, 1) if group.kind == "objects" else length


def _second_look(plan: Plan, tally: Tally, places: list[int]) -> SecondLook:
    scales = np.array([feature.scale for _, feature in plan.features])
    size = min(QUANTILE_SAMPLE, _ALL_SAMPLES // max(1, int((scales == "robust").sum())))
    last_keys = [
        min(_LAST_KEY, _LAST_KEY * size // max(1, count)) if scale == "robust" else 0
        for scale, count in zip(scales, tally.count, strict=True)
    ]
    moments = scales == "standard" if any(map(_is_percentile, plan.specs.groups)) else None
    return SecondLook(Form.of(plan), np.array(places), moments, np.array(last_keys, np.uint64))


def _scaled(feature: Feature, total: int, squares: int, sample: Array) -> Feature:
    if feature.scale in ("none", "manual") or feature.min is None or feature.max is None:
        return feature
    center, spread = feature.min, feature.max - feature.min
    if feature.scale == "standard":
        mean = total * UNIT / feature.count
        variance = squares * UNIT**2 / feature.count - mean**2
        center, spread = (
            float(mean),
            float((Decimal(variance.numerator) / variance.denominator).sqrt()),
        )
    elif feature.scale == "robust":
        lower, center, upper = (
            np.percentile(sample + 0.0, [25, 50, 75]).tolist() if len(sample) else (0, 0, 0)
        )
        spread = upper - lower
    if not spread:
        return feature
    if not 0 < 1 / spread < math.inf:
        raise Error(
            f"{feature.name} ranges from {feature.min} to {feature.max}, which cannot be scaled"
        )
    return replace(feature, center=center, factor=1 / spread)


def remarks(specs: SpecsData) -> list[str]:
    """What a user should know of freshly fitted specs."""
    features = [feature for group in specs.groups for feature in group.features]
    unscaled = [
        f for f in features if f.scale not in ("none", "manual") and (f.center, f.factor) == (0, 1)
    ]
    found = {
        "no finite value in train": [f.name for f in features if not f.count],
        "no spread in train, so they pass unscaled": [
            f.name for f in unscaled if f.count and (f.min == f.max or f.scale == "robust")
        ],
    }
    return [f"these have {what}: {listing(names)}" for what, names in found.items() if names]
