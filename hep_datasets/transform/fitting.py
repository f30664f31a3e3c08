"""Between the passes: from the summary of pass 1 to specs."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, located
from hep_datasets.columns.jagged import coded
from hep_datasets.planning.labels import ClassNames, check_class_name
from hep_datasets.planning.plan import Plan
from hep_datasets.schema.example import LABEL
from hep_datasets.schema.groups import Feature, Group
from hep_datasets.schema.specs import SpecsData
from hep_datasets.transform.exact import UNIT
from hep_datasets.transform.second_look import Findings, SecondLook, needs_second_look
from hep_datasets.transform.statistics import FeatureStatistics
from hep_datasets.transform.summary import Summary

Features = dict[str, Feature]
"""By the name of each one's raw column."""


def fit(plan: Plan, summary: Summary, look_again: Callable[[SecondLook], Findings]) -> SpecsData:
    """The plan's specs, complete. `look_again` applies its argument to the fitted splits."""
    with located(plan.source):
        specs = replace(plan.specs, classes=_classes(plan, summary))
    specs = with_gaps_noted(specs, plan, summary.columns_with_gaps(plan.fitted_splits))
    if plan.frozen:
        return specs

    features = _with_places_and_words(specs, plan, summary)
    specs = _with_features(specs, plan, features)
    with located(plan.source):
        specs.check()  # so that a length past the limit is refused before any second look

    statistics = summary.statistics_of(plan.fitted_splits)
    quantile_values = {}
    if needs_second_look(plan):
        findings = look_again(SecondLook.planned(features, _columns_to_recount(plan), statistics))
        statistics |= findings.statistics
        quantile_values = findings.quantile_values
    for name, feature in features.items():
        values = quantile_values.get(name, np.empty(0))
        features[name] = _with_scaling(feature, statistics[name], values)

    specs = _with_features(specs, plan, features)
    with located(plan.source):
        specs.check()
    return specs


def _classes(plan: Plan, summary: Summary) -> ClassNames | None:
    """Those of a text label without `classes` are known only now."""
    if plan.specs.classes or not (plan.label and plan.label.has_classes):
        return plan.specs.classes
    classes = vocabulary(summary, LABEL)
    for name in classes:
        check_class_name(name)
    return classes


def vocabulary(summary: Summary, name: str) -> tuple[str, ...]:
    words = tuple(sorted(summary.words.get(name, ())))
    _, word_of_code = coded(words)
    if len(word_of_code) < len(words):
        raise Error(
            f"{name}: two different texts have the same hash; change the spelling of the rarer ones"
        )
    return words


def _features_of(group: Group, plan: Plan) -> Features:
    names = [source.values.name for source in plan.schema[group.path].sources]
    return dict(zip(names, group.features, strict=True))


def _with_features(specs: SpecsData, plan: Plan, features: Features) -> SpecsData:
    def replaced(group: Group) -> tuple[Feature, ...]:
        return tuple(features.get(name, old) for name, old in _features_of(group, plan).items())

    groups = tuple(replace(group, features=replaced(group)) for group in specs.groups)
    targets = tuple(replace(target, features=replaced(target)) for target in specs.targets)
    return replace(specs, groups=groups, targets=targets)


def with_gaps_noted(specs: SpecsData, plan: Plan, raw_columns: Collection[str]) -> SpecsData:
    """The specs, knowing that these raw columns have missing values. `inverse` needs that."""
    with_gaps = {}
    for group in specs.groups_and_targets:
        for name, feature in _features_of(group, plan).items():
            if name in raw_columns:
                with_gaps[name] = replace(feature, has_gaps=True)
    return _with_features(specs, plan, with_gaps)


def _with_places_and_words(specs: SpecsData, plan: Plan, summary: Summary) -> Features:
    """A target of a group has that group's lists, and so measures the same length."""
    features = {}
    for group in specs.groups_and_targets:
        for feature, source in zip(group.features, plan.schema[group.path].sources, strict=True):
            if source.values.lists is None:
                places = 1
            elif isinstance(group.length, int):
                places = group.length
            else:
                places = _measured_length(group, summary.counts.list_lengths[source.values.lists])
            feature = replace(feature, places=places)
            if feature.vocabulary is not None:
                words = vocabulary(summary, group.feature_key(feature))
                feature = replace(feature, vocabulary=words)
            features[source.values.name] = feature
    return features


def _measured_length(group: Group, examples_by_length: dict[int, int]) -> int:
    length = max(examples_by_length)
    if group.has_percentile_length:
        percent = Fraction(str(group.length).removeprefix("p"))
        length = _percentile(examples_by_length, percent)
    if group.kind == "objects":
        return max(length, 1)
    return length


def _percentile(examples_by_length: dict[int, int], percent: Fraction) -> int:
    """The least length that holds that share of the lists whole."""
    needed = percent / 100 * sum(examples_by_length.values())
    covered = 0
    for length in sorted(examples_by_length):
        covered += examples_by_length[length]
        if covered >= needed:
            break
    return length


def _columns_to_recount(plan: Plan) -> tuple[str, ...]:
    """The raw columns that pass 1 had to count whole, although they will be cut short."""
    names: list[str] = []
    for group in plan.specs.groups_and_targets:
        if group.has_percentile_length:
            names += _features_of(group, plan)
    return tuple(names)


def _with_scaling(feature: Feature, statistics: FeatureStatistics, values: Array) -> Feature:
    feature = replace(feature, count=statistics.count)
    if not statistics.count or feature.vocabulary is not None:
        return feature
    feature = replace(feature, min=statistics.low, max=statistics.high)
    if feature.scale == "minmax":
        center = statistics.low
        spread = statistics.high - statistics.low
    elif feature.scale == "standard":
        center, spread = _mean_and_deviation(statistics)
    elif feature.scale == "robust":
        center, spread = _median_and_quartile_distance(values)
    else:
        return feature
    if spread == 0:
        return feature
    if not 0 < 1 / spread < math.inf:
        raise Error(
            f"{feature.name} ranges from {feature.min} to {feature.max}, which cannot be scaled"
        )
    return replace(feature, center=center, factor=1 / spread)


def _mean_and_deviation(statistics: FeatureStatistics) -> tuple[float, float]:
    mean = statistics.total * UNIT / statistics.count
    variance = statistics.squares * UNIT**2 / statistics.count - mean**2
    deviation = (Decimal(variance.numerator) / variance.denominator).sqrt()
    return float(mean), float(deviation)


def _median_and_quartile_distance(values: Array) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    # Adding zero turns -0.0 into 0.0, so that the order of the values cannot matter.
    lower, median, upper = np.percentile(values + 0.0, [25, 50, 75]).tolist()
    return median, upper - lower
