"""Pass 1 on one chunk: cut the events, evaluate the features, split, and count."""

from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Chunk, events_in, take_events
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
        flags = self.summary.flags
        events = Events.of(chunk, entries, plan.branches, plan.define, plan.key_paths, flags)
        weights = self._weights(events)
        cuts_passed = self._cuts_passed(events)

        selected_rows = np.flatnonzero(cuts_passed == len(plan.specs.select))
        selected = events.take(selected_rows)
        selected_weights = _take(weights, selected_rows)
        features = evaluate_groups(plan.specs.groups_and_targets, selected)
        is_usable = self._apply_non_finite_rule(selected, features, selected_weights)
        splits = assign_splits(plan, self.file, selected, is_usable)
        has_split = splits != NO_SPLIT
        self._count_cutflow(cuts_passed, is_usable, has_split, weights)

        # Up to here a row is an event. From here on it is an example.
        kept_rows = np.flatnonzero(has_split)
        if not len(kept_rows):
            return {}
        examples = _take_examples(whole_columns(features, plan.schema), kept_rows)
        kept_weights = _take(selected_weights, kept_rows)
        examples |= scalar_columns(plan, self.file, selected.take(kept_rows), kept_weights)

        examples_by_split = _divided(examples, splits[kept_rows], plan.splits.names)
        for split, own_examples in examples_by_split.items():
            self._count_scalars(own_examples, split)
            for group in plan.specs.groups_and_targets:
                # Lengths are measured on whole lists, and statistics on what is left of them.
                self._measure_whole_lists(group, own_examples, split)
                self._make_raw(group, own_examples)
                self._gather_statistics(group, own_examples, split)
        return examples_by_split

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
        self._add_up(weight.generator, generated)
        if weight.summed_in_runs and weight.summed_in_runs != weight.generator:
            self._add_up(weight.summed_in_runs, events.scope.number(weight.summed_in_runs))
        with np.errstate(all="ignore"):
            return weights * generated

    def _add_up(self, expression: str, weights: Array) -> None:
        total, squares = exact.sum_and_squares(weights[np.isfinite(weights)])
        sums = Counts(
            generator_weights={expression: {self.file.index: total}},
            generator_squares={expression: {self.file.index: squares}},
        )
        self.summary.counts.add(sums)

    def _cuts_passed(self, events: Events) -> Array:
        """For each event, how many cuts it passes before it fails one."""
        passed = np.zeros(len(events), np.int64)
        for earlier_cuts, text in enumerate(self.plan.specs.select):
            passed += (passed == earlier_cuts) & events.scope.passes(text)
        return passed

    def _apply_non_finite_rule(
        self, events: Events, evaluated: dict[str, list[EvaluatedFeature]], weights: Array | None
    ) -> Array:
        """Which events it lets through, unless it raises. Targets are masked whatever it says."""
        rule = self.plan.specs.non_finite
        is_finite = np.ones(len(events), bool)
        if rule == "mask":
            return is_finite
        for group in self.plan.specs.groups:
            for item in evaluated[group.path]:
                is_finite &= ~item.is_non_finite(events)
                if rule == "error":
                    key = self.plan.key_paths[item.feature.expression]
                    problem = f"{key}: {item.feature.name} is not finite, and non_finite is error"
                    events.refuse(~is_finite, problem)
        if rule == "drop" and weights is not None:
            is_finite &= np.isfinite(weights)
        return is_finite

    def _count_cutflow(
        self, cuts_passed: Array, is_usable: Array, has_split: Array, weights: Array | None
    ) -> None:
        """`is_usable` and `has_split` are of the events that pass all the cuts."""
        is_selected = cuts_passed == len(self.plan.specs.select)
        steps_passed = cuts_passed.copy()
        # After the cuts, `Plan.steps` has these two.
        if self.plan.specs.non_finite == "drop":
            steps_passed[is_selected] += is_usable
        if self.plan.splits.expressions:
            steps_passed[is_selected] += has_split
        steps = len(self.plan.steps)
        cutflow = counting.count_cutflow(steps, steps_passed, weights, self.file.sample)
        self.summary.counts.add(cutflow)

    def _count_scalars(self, examples: Chunk, split: str) -> None:
        self.summary.counts.add(Counts(examples={split: events_in(examples)}))
        label = self.plan.label
        if label and (label.has_classes or self.plan.balance):
            self.summary.counts.add(counting.count_classes(examples, split, self.file.sample))
        for field in self.plan.schema.fields:
            if field.words is not None:
                self.summary.add_words(field.name, words_in(examples[field.name]))

    def _measure_whole_lists(self, group: Group, examples: Chunk, split: str) -> None:
        """Notes their lengths and their words, which the fit needs."""
        if split not in self.plan.fitted_splits:
            return
        for feature, name in zip(group.features, self._column_names(group), strict=True):
            if feature.vocabulary is not None:
                self.summary.add_words(group.feature_key(feature), words_in(examples[name]))
        if not isinstance(group.length, int):
            self.summary.counts.add(counting.count_lengths(self.plan, group, examples))

    def _make_raw(self, group: Group, examples: Chunk) -> None:
        """Truncates and converts the group's columns, in place."""
        sources = self.plan.schema[group.path].sources
        without_class = make_raw(examples, group, sources, examples[ORIGIN_ENTRY].values)
        if without_class:
            self.summary.counts.add(Counts(without_class={group.name: without_class}))

    def _gather_statistics(self, group: Group, examples: Chunk, split: str) -> None:
        statistics = {}
        for feature, name in zip(group.features, self._column_names(group), strict=True):
            column = examples[name]
            if column.missing is not None and column.missing.any():
                self.summary.with_gaps.setdefault(split, set()).add(name)
            if split in self.plan.fitted_splits:
                statistics[name] = FeatureStatistics.of(column, feature)
        self.summary.add_statistics(split, statistics)

    def _column_names(self, group: Group) -> list[str]:
        return [source.values.name for source in self.plan.schema[group.path].sources]


def _divided(examples: Chunk, splits: Array, names: tuple[str, ...]) -> dict[str, Chunk]:
    """`splits` has each example's position in `names`. An empty split is left out."""
    examples_by_split = {}
    for position, name in enumerate(names):
        rows = np.flatnonzero(splits == position)
        if len(rows):
            examples_by_split[name] = _take_examples(examples, rows)
    return examples_by_split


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
