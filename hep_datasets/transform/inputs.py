"""The values of each group's features for a chunk of events: objects cut and sorted, gaps as NaN."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import located
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import Jagged, coded, offsets_of
from hep_datasets.expressions.broadcast import broadcast, collections_differ, numbers, same_lists
from hep_datasets.expressions.scope import Scope
from hep_datasets.expressions.syntax import branches_in
from hep_datasets.schema.specs import Feature, Group


@dataclass(frozen=True)
class Values:
    feature: Feature
    column: Jagged
    absent: bool
    """It reads a branch that this file lacks."""
    length: int | str

    def non_finite(self, scope: Scope) -> Array:
        """Which events have a NaN, an infinity or a null. All of a list counts, unless the recipe fixes its length."""
        column = self.column
        bad = ~np.isfinite(column.values) & ~_is_sentinel(column.values, self.feature.missing)
        if column.missing is not None:
            bad = np.where(
                column.missing, not (self.absent or scope.makes_gaps(self.feature.expression)), bad
            )
        if not column.depth:
            return bad
        starts, stops, before = column.offsets[0][:-1], column.offsets[0][1:], offsets_of(bad)
        stops = np.minimum(stops, starts + self.length) if isinstance(self.length, int) else stops
        in_event: Array = before[stops] > before[starts]
        return in_event

    def with_gaps(self) -> Jagged:
        """With NaN wherever the value is missing or a sentinel."""
        column = self.column
        gaps = column.missing
        if self.feature.missing:
            gaps = _is_sentinel(column.values, self.feature.missing) | (
                False if gaps is None else gaps
            )
        if gaps is None:
            return column
        return Jagged(
            np.where(gaps, np.float32("nan"), column.values), column.offsets, None, column.words
        )


def _is_sentinel(values: Array, sentinels: tuple[float, ...]) -> Array:
    """-999.9 in a recipe also means the float32 that a file stores for it."""
    with np.errstate(over="ignore"):
        rounded = np.array(sentinels if values.dtype.kind == "f" else (), np.float32)
    return np.isin(values, np.concatenate([sentinels, rounded]))


def group_values(
    group: Group, scope: Scope, absent: Collection[str], define: Mapping[str, str]
) -> Iterator[Values]:
    lacking = [
        bool(absent) and any(b in absent for b in branches_in([f.expression], define))
        for f in group.features
    ]
    columns = [
        Jagged(np.zeros(scope.events, np.float32), missing=np.ones(scope.events, bool))
        if lacks
        else scope.value(feature.expression)
        for feature, lacks in zip(group.features, lacking, strict=True)
    ]
    if group.kind == "objects":
        columns = _objects(group, columns, scope)
    for feature, column, lacks in zip(group.features, columns, lacking, strict=True):
        empty = feature.jagged and not column.depth
        kept = (
            column.take(slice(0, 0)).within(np.zeros(scope.events + 1, np.int64))
            if empty
            else column
        )
        yield Values(feature, kept, lacks, group.length)


def _objects(group: Group, columns: list[Jagged], scope: Scope) -> list[Jagged]:
    """One row per object that is kept. A value of the event is repeated for each."""
    extra = [*group.where, *filter(None, [group.sort_by])]
    names = [*(feature.name for feature in group.features), *extra]
    columns = [*columns, *map(scope.value, extra)]
    if not any(
        column.depth for column in columns
    ):  # the lists are absent, and their stand-ins count the objects
        stand_ins = (scope.value(feature.expression) for feature in group.features)
        names, columns = (
            [*names, group.name],
            [*columns, next(column for column in stand_ins if column.depth)],
        )
    lists = [(name, column) for name, column in zip(names, columns, strict=True) if column.depth]
    for name, column in lists:
        if not same_lists(column.offsets, lists[0][1].offsets):
            with located(f"inputs.{group.name}"):
                raise collections_differ(lists[0][0], name)
    offsets = lists[0][1].offsets[0]
    items = [column.inner() for column in broadcast(*columns)]
    features, cuts = items[: len(group.features)], items[len(group.features) :]
    rows = None
    if group.where:
        keep = np.logical_and.reduce([cut.truth() for cut in cuts[: len(group.where)]])
        rows, offsets = np.flatnonzero(keep), offsets_of(keep)[offsets]
    if group.sort_by:
        key = cuts[-1] if rows is None else cuts[-1].take(rows)
        values = numbers(key).astype(np.float64)
        order = _sorted_within(
            np.where(
                np.isnan(values) | (False if key.missing is None else key.missing), np.inf, values
            ),
            offsets,
        )
        rows = order if rows is None else rows[order]
    return [(item if rows is None else item.take(rows)).within(offsets) for item in features]


def positions(codes: Array, vocabulary: tuple[str, ...]) -> Array:
    known = np.append(coded(vocabulary)[0], np.inf)
    order = np.argsort(known)
    found = order[np.searchsorted(known[order], codes).clip(max=len(vocabulary))]
    return np.where((known[found] == codes) & (found < len(vocabulary)), found, np.nan)


@kernel
def _sorted_within(keys: Array, offsets: Array) -> Array:
    """The stable order of each list. Lists are short, and often sorted already."""
    order = np.arange(len(keys))
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        if stop - start > 200:
            order[start:stop] = start + np.argsort(keys[start:stop], kind="mergesort")
            continue
        for item in range(start + 1, stop):
            place = item
            while place > start and keys[order[place - 1]] > keys[item]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = item
    return order
