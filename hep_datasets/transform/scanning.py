"""Pass 1 on one chunk: cut the events, evaluate the features, split, and count."""

from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk, Jagged, events_in, take_events
from hep_datasets.planning.plan import Plan
from hep_datasets.recipe.files import InputFile
from hep_datasets.schema.example import ORIGIN_ENTRY
from hep_datasets.schema.groups import Group
from hep_datasets.transform import counting, exact
from hep_datasets.transform.classes import words_in
from hep_datasets.transform.events import Events
from hep_datasets.transform.features import EvaluatedFeature, evaluate_groups
from hep_datasets.transform.raw import make_raw, whole_columns
from hep_datasets.transform.scalars import scalar_columns
from hep_datasets.transform.splits import NO_SPLIT, assign_splits
from hep_datasets.transform.statistics import FeatureStatistics
from hep_datasets.transform.summary import Counts, Summary


@dataclass(frozen=True)
class Scanner:
    """Scans chunks of one file, and adds what it learns to `summary`."""

    plan: Plan
    file: InputFile
    summary: Summary

    def scan(self, chunk: Chunk, entries: Array) -> dict[str, Chunk]:
        """For each split that gets any examples, the raw columns of the plan's schema."""
        plan = self.plan
        events = Events.of(chunk, entries, plan.branches, plan.define, plan.keys)
        weights = self._weights(events)
        last_step = self._last_cut_passed(events)

        selected_rows = np.flatnonzero(last_step == len(plan.specs.select))
        selected = events.take(selected_rows)
        evaluated = evaluate_groups(plan.specs.groups_and_targets, selected)
        is_finite = self._is_finite(selected, evaluated, _take(weights, selected_rows))
        splits = assign_splits(plan, self.file, selected, is_finite)

        if plan.specs.non_finite == "drop":
            last_step[selected_rows] += is_finite
        if plan.splits.expressions:
            last_step[selected_rows] += splits != NO_SPLIT
        cutflow = counting.count_cutflow(len(plan.steps), last_step, weights, self.file.sample)
        self.summary.counts.add(cutflow)

        # Up to here a row is an event. From here on it is an example.
        kept_rows = np.flatnonzero(splits != NO_SPLIT)
        if not len(kept_rows):
            return {}
        examples = _take_examples(whole_columns(evaluated, plan.schema), kept_rows)
        kept_weights = _take(weights, selected_rows[kept_rows])
        examples |= scalar_columns(plan, self.file, selected.take(kept_rows), kept_weights)
        return self._by_split(examples, splits[kept_rows])

    def _weights(self, events: Events) -> Array | None:
        """Without the cross section, which needs the whole sample's sum of generator weights."""
        if not self.plan.weights:
            return None
        weight = self.plan.weights[self.file.sample]
        weights = events.scope.number(weight.expression)
        if not weight.generator:
            return weights
        generated = events.scope.number(weight.generator)
        with events.scope.blaming(weight.generator):
            events.refuse(~np.isfinite(generated), "the generator weight is missing or not finite")
        (total,) = exact.sums_by_bin(generated, np.zeros(len(events)), 1)
        self.summary.counts.add(Counts(generator_weights={self.file.index: total}))
        with np.errstate(all="ignore"):
            return weights * generated

    def _last_cut_passed(self, events: Events) -> Array:
        """For each event, how many cuts it passes before it fails one."""
        passed = np.zeros(len(events), np.int64)
        for earlier_cuts, text in enumerate(self.plan.specs.select):
            passed += (passed == earlier_cuts) & events.scope.passes(text)
        return passed

    def _is_finite(
        self, events: Events, evaluated: dict[str, list[EvaluatedFeature]], weights: Array | None
    ) -> Array:
        """Which events `non_finite` lets through. It never looks at targets, which are masked."""
        rule = self.plan.specs.non_finite
        is_finite = np.ones(len(events), bool)
        if rule == "mask":
            return is_finite
        for group in self.plan.specs.groups:
            for item in evaluated[group.path]:
                is_finite &= ~item.is_non_finite(events)
                if rule == "error":
                    key = self.plan.keys[item.feature.expression]
                    problem = f"{key}: {item.feature.name} is not finite, and non_finite is error"
                    events.refuse(~is_finite, problem)
        if rule == "drop" and weights is not None:
            is_finite &= np.isfinite(weights)
        return is_finite

    def _by_split(self, examples: Chunk, splits: Array) -> dict[str, Chunk]:
        by_split = {}
        for position, split in enumerate(self.plan.splits.names):
            rows = np.flatnonzero(splits == position)
            if not len(rows):
                continue
            by_split[split] = _take_examples(examples, rows)
            self._count_scalars(by_split[split], split)
            for group in self.plan.specs.groups_and_targets:
                self._finish_group(group, by_split[split], split)
        return by_split

    def _count_scalars(self, examples: Chunk, split: str) -> None:
        self.summary.counts.add(Counts(examples={split: events_in(examples)}))
        label = self.plan.label
        if label and (label.has_classes or self.plan.balance):
            self.summary.counts.add(counting.count_classes(examples, split, self.file.sample))
        for field in self.plan.schema.fields:
            if field.words is not None:
                self.summary.add_words(field.name, words_in(examples[field.name]))

    def _finish_group(self, group: Group, examples: Chunk, split: str) -> None:
        """Makes the group's columns raw, and takes from them what the fit will need."""
        sources = self.plan.schema[group.path].sources
        names = [source.values.name for source in sources]
        is_fitted = split in self.plan.fitted_splits
        if is_fitted:
            self._collect_words(group, [examples[name] for name in names])
        if is_fitted and not isinstance(group.length, int):
            self.summary.counts.add(counting.count_lengths(self.plan, group, examples))

        without_class = make_raw(examples, group, sources, examples[ORIGIN_ENTRY].values)
        if without_class:
            self.summary.counts.add(Counts(without_class={group.name: without_class}))

        statistics = {}
        for feature, name in zip(group.features, names, strict=True):
            column = examples[name]
            if column.missing is not None and column.missing.any():
                self.summary.with_gaps.setdefault(split, set()).add(name)
            if is_fitted:
                statistics[name] = FeatureStatistics.of(column, feature)
        self.summary.add_statistics(split, statistics)

    def _collect_words(self, group: Group, columns: list[Jagged]) -> None:
        """A vocabulary has the words of whole lists, even where they are then cut short."""
        for feature, column in zip(group.features, columns, strict=True):
            if feature.vocabulary is not None:
                self.summary.add_words(group.feature_key(feature), words_in(column))


def _take(weights: Array | None, rows: Array) -> Array | None:
    if weights is None:
        return None
    taken: Array = weights[rows]
    return taken


def _take_examples(examples: Chunk, rows: Array) -> Chunk:
    """A chunk of its own with some ascending rows. Taking all of them copies no values."""
    if len(rows) == events_in(examples):
        return dict(examples)
    return take_events(examples, rows)
