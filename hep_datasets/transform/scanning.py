"""Pass 1 on one chunk: cut, derive, split, count, and pack the events that are left."""

from dataclasses import dataclass

import numpy as np

from hep_datasets.basics import limits
from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk, Jagged, take_events
from hep_datasets.expressions.scope import Scope
from hep_datasets.planning.plan import TRAIN, Plan
from hep_datasets.recipe.files import InputFile
from hep_datasets.transform import exact, hashing
from hep_datasets.transform.conforming import conformed
from hep_datasets.transform.heads import Origin, heads_of, present_words
from hep_datasets.transform.inputs import Values, group_values
from hep_datasets.transform.packing import CAP, LABEL, NO_CAP, WEIGHT, Form, Packed, pack
from hep_datasets.transform.statistics import Summary, Tally


@dataclass(frozen=True)
class Scanner:
    """Scans the chunks of one file into `summary`."""

    plan: Plan
    form: Form
    file: InputFile
    summary: Summary

    def scan(self, chunk: Chunk, entries: Array) -> dict[str, Packed]:
        """The surviving events of each split that has any, in the order of their shuffle keys."""
        plan = self.plan
        columns, absent = conformed(chunk, len(entries), plan.branches)
        scope = Scope(columns, len(entries), plan.define, plan.keys)
        weights = self._weights(scope, Origin(entries))
        reached = np.zeros(
            len(entries), np.int64
        )  # how many steps of the cutflow an event has passed
        for step, text in enumerate(plan.specs.select):
            reached += (reached == step) & scope.passes(text)
        rows = np.flatnonzero(reached == len(plan.specs.select))
        scope = scope.take(rows)
        values = [
            found
            for group in plan.specs.groups
            for found in group_values(group, scope, absent, plan.define)
        ]

        keep = self._finite(
            scope, values, None if weights is None else weights[rows], Origin(entries[rows])
        )
        reached[rows] += keep & (plan.specs.non_finite == "drop")
        splits = self._splits(scope, Origin(entries[rows]), keep)
        keep &= splits >= 0
        reached[rows] += keep & bool(plan.splits.expressions)
        self._count_steps(reached, weights)

        kept = np.flatnonzero(keep)
        features = {str(index): found.with_gaps() for index, found in enumerate(values)}
        if len(kept) < len(rows):
            scope, rows, splits, features = (
                scope.take(kept),
                rows[kept],
                splits[kept],
                take_events(features, kept),
            )
        if not len(rows):
            return {}
        origin = Origin(entries[rows])
        heads = heads_of(
            plan,
            self.form,
            self.file,
            scope,
            origin,
            None if weights is None else weights[rows],
            self.summary,
        )
        self._count_classes(heads, splits)
        keys = hashing.shuffle_keys(plan.seed, self.file.index, origin.entries)
        order = np.argsort(keys)
        if len(plan.splits.names) > 1:
            order = order[np.argsort(splits[order].astype(np.int16), kind="stable")]
        lacking = np.array([found.absent for found in values])
        if not plan.frozen and TRAIN in plan.splits.names:
            self._study_lists(
                list(features.values()), splits == plan.splits.names.index(TRAIN), origin
            )
        packed = pack(self.form, heads, list(features.values()), lacking, keys, order)
        bounds = np.searchsorted(splits[order], np.arange(len(plan.splits.names) + 1)).tolist()
        by_split = {
            name: packed.take(slice(*bounds[i : i + 2])) for i, name in enumerate(plan.splits.names)
        }
        for name, events in by_split.items():
            self.summary.add(len(events), "split", name)
        if not plan.frozen:
            moments = np.array([feature.scale == "standard" for _, feature in plan.features])
            tally = Tally.of(by_split[TRAIN], self.form, self.form.features[:, CAP].copy(), moments)
            self.summary.tally = tally.merged(self.summary.tally)
        return {name: events for name, events in by_split.items() if len(events)}

    def _weights(self, scope: Scope, origin: Origin) -> Array | None:
        """Before the cross section is applied, which needs the whole sample's sum of generator weights."""
        if not self.plan.weights:
            return None
        weight = self.plan.weights[self.file.sample]
        weights = scope.number(weight.expression)
        if weight.generator:
            generated = scope.number(weight.generator)
            with scope.blaming(weight.generator):
                origin.refuse(
                    ~np.isfinite(generated), "the generator weight is missing or not finite"
                )
            self.summary.add(
                exact.sums_by(generated, np.zeros(len(generated)), 1)[0],
                "generated",
                self.file.index,
            )
            with np.errstate(all="ignore"):
                weights = weights * generated
        return weights

    def _finite(
        self, scope: Scope, values: list[Values], weights: Array | None, origin: Origin
    ) -> Array:
        plan = self.plan
        keep = np.ones(len(origin.entries), bool)
        if plan.specs.non_finite != "mask":
            for found in values:
                keep &= ~found.non_finite(scope)
                if plan.specs.non_finite == "error":
                    where = plan.keys[found.feature.expression]
                    origin.refuse(
                        ~keep,
                        f"{where}: {found.feature.name} is not finite, and non_finite is error",
                    )
        if weights is not None and plan.specs.non_finite == "drop":
            keep &= np.isfinite(weights)
        return keep

    def _splits(self, scope: Scope, origin: Origin, alive: Array) -> Array:
        """Each event's position among the splits, or -1."""
        splits, seed = self.plan.splits, self.plan.seed
        found = np.full(scope.events, splits.names.index(self.file.split) if self.file.split else 0)
        if splits.expressions:
            found[:] = -1
            for index, text in enumerate(splits.expressions):
                inside = scope.passes(text)
                if (twice := inside & (found >= 0) & alive).any():
                    both = f"{splits.names[found[twice][0]]} and {splits.names[index]}"
                    origin.refuse(
                        twice, f"splits: the expressions overlap: both {both} take the event"
                    )
                found[inside] = index
        elif len(splits.fractions) > 1:
            identifiers = [scope.value(item.expression).values for item in self.plan.identifiers]
            points = hashing.split_points(
                seed, identifiers or [hashing.name_code(self.file.location.name), origin.entries]
            )
            # By name, so that the order of a recipe's keys moves no event.
            order = np.lexsort((splits.names, [name != TRAIN for name in splits.names]))
            edges = np.cumsum(np.take(splits.fractions, order))
            found = order[np.searchsorted(edges[:-1] / edges[-1], points, side="right")]
        return found

    def _count_steps(self, reached: Array, weights: Array | None) -> None:
        steps = len(self.plan.steps)
        counts = np.bincount(reached, minlength=steps).tolist()
        sums = exact.sums_by(weights, reached, steps) if weights is not None else [0] * steps
        for step in range(steps):
            self.summary.add(sum(counts[step:]), "events", self.file.sample, step)
            self.summary.add(sum(sums[step:]), "weights", self.file.sample, step)

    def _count_classes(self, heads: Array, splits: Array) -> None:
        plan = self.plan
        if not plan.label or not (plan.label.has_classes or plan.balance):
            return
        labels, inverse = np.unique(heads[LABEL], return_inverse=True)
        if len(labels) > limits.VOCABULARY:
            raise Error(
                f"label: it has more than {limits.VOCABULARY:,} different values, too many for classes"
            )
        pairs, bins, counts = np.unique(
            splits * len(labels) + inverse, return_inverse=True, return_counts=True
        )
        sums = exact.sums_by(
            heads[WEIGHT] if plan.weights else np.ones(len(heads)), bins, len(pairs)
        )
        for pair, count, total in zip(pairs.tolist(), counts.tolist(), sums, strict=True):
            split, label = plan.splits.names[pair // len(labels)], int(labels[pair % len(labels)])
            self.summary.add(count, "class", split, label)
            self.summary.add(total, "class_weight", split, label, self.file.sample)

    def _study_lists(self, columns: list[Jagged], train: Array, origin: Origin) -> None:
        """Notes the train events' words, and their lists' lengths where a percentile of those is wanted."""
        seen: dict[int, Array] = {}
        for index, ((group, feature), column) in enumerate(
            zip(self.plan.features, columns, strict=True)
        ):
            if column.words:
                kept = column.take(np.flatnonzero(train))
                self.summary.add_words(
                    f"inputs.{group.name}: {feature.name}", present_words(kept.values, column.words)
                )
            if not column.depth or self.form.features[index, CAP] != NO_CAP:
                continue
            if is_new := id(column.offsets[0]) not in seen:
                seen[id(column.offsets[0])] = np.diff(column.offsets[0])
            lengths = seen[id(column.offsets[0])]
            if group.length != "max":
                for length, count in zip(
                    *np.unique(lengths[train], return_counts=True), strict=True
                ):
                    self.summary.add(int(count), "length", index, length)
            if group.length == "max" and (is_new or len(self.plan.specs.groups) > 1):
                longest = lengths[train].max(initial=0)
                origin.refuse(
                    train & (lengths > limits.LONGEST_LIST),
                    f"{self.plan.keys[feature.expression]}: {feature.name} has {longest:,} items, and "
                    f"length: max allows {limits.LONGEST_LIST:,}; put it in a group under inputs, with a length such "
                    "as 128 or p99.9",
                )
