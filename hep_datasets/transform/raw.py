"""From a group's evaluated features to its raw columns, as the example schema declares them."""

from collections.abc import Mapping, Sequence

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error, located
from hep_datasets.columns.jagged import Chunk, Jagged
from hep_datasets.schema.example import ExampleSchema, Source
from hep_datasets.schema.groups import Feature, Group, Target
from hep_datasets.transform.classes import (
    positions_of_numbers,
    positions_of_words,
    with_unlisted_missing,
)
from hep_datasets.transform.conforming import changed_by_cast
from hep_datasets.transform.features import EvaluatedFeature
from hep_datasets.transform.truncating import Truncator

_LARGEST_EXACT_FLOAT64 = 2.0**53


def whole_columns(
    evaluated: Mapping[str, Sequence[EvaluatedFeature]], schema: ExampleSchema
) -> Chunk:
    """Each feature's column under its name in the schema, with all its items and in its type."""
    columns = {}
    for path, features in evaluated.items():
        for feature, source in zip(features, schema[path].sources, strict=True):
            columns[source.values.name] = feature.with_gaps_marked()
            if source.absent:
                columns[source.absent.name] = Jagged(np.full(len(feature.column), feature.absent))
    return columns


def shorten_lists(examples: Chunk, group: Group, sources: Sequence[Source]) -> None:
    """Where the length is already known, cuts a group's lists to it and notes what each lost."""
    truncator = Truncator()
    for feature, source in zip(group.features, sources, strict=True):
        if not source.truncated:
            continue
        places = feature.places
        if isinstance(group.length, int):
            places = group.length
        whole = examples[source.values.name]
        kept = truncator.first_items(whole, places)
        examples[source.values.name] = kept
        if source.truncated.name not in examples:
            lost = np.diff(whole.offsets[0] - kept.offsets[0])
            examples[source.truncated.name] = Jagged(lost.astype(source.truncated.dtype))


def number_classes(examples: Chunk, target: Target, sources: Sequence[Source]) -> int:
    """Replaces a target's values by their classes' positions. Returns how many had no class."""
    classes = target.classes or ()
    words = tuple(value for value in classes if isinstance(value, str))
    numbers = [value for value in classes if not isinstance(value, str)]
    without_class = 0
    for source in sources:
        column = examples[source.values.name]
        if words:
            positions = positions_of_words(column.values, words)
        else:
            positions = positions_of_numbers(column.values, numbers)
        numbered = with_unlisted_missing(column, positions)
        without_class += len(column.real_values()) - len(numbered.real_values())
        examples[source.values.name] = numbered
    return without_class


def convert_types(examples: Chunk, group: Group, sources: Sequence[Source], entries: Array) -> None:
    """Gives each column of a group its raw type, or refuses a value that does not fit in it."""
    for feature, source in zip(group.features, sources, strict=True):
        column = examples[source.values.name]
        if column.values.dtype != source.values.dtype:
            with located(group.key):
                converted = _converted(column, source.values.dtype, feature, entries)
            examples[source.values.name] = converted


def _converted(column: Jagged, dtype: str, feature: Feature, entries: Array) -> Jagged:
    values = column.values
    if column.missing is not None:
        values = np.where(column.missing, np.zeros(1, values.dtype), values)
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)

    problem = f"which does not fit in {dtype}"
    if values.dtype.kind == "f" and cast.dtype.kind == "f":
        is_bad = ~np.isfinite(cast)
    else:
        is_bad = changed_by_cast(values, cast)
    if values.dtype == np.float64 and cast.dtype.kind in "iu" and not is_bad.any():
        is_bad = np.abs(values) >= _LARGEST_EXACT_FLOAT64
        problem = "but is held as floats, which cannot tell whole numbers this large apart"

    if is_bad.any():
        item = int(np.argmax(is_bad))
        example = item
        if column.depth:
            example = int(np.searchsorted(column.offsets[0], item, side="right")) - 1
        raise Error(
            f"{feature.name} has the value {values[item]}, {problem}; choose another dtype, "
            f"or list the value under missing (entry {entries[example]})"
        )
    return Jagged(cast, column.offsets, column.missing)


def make_raw(examples: Chunk, group: Group, sources: Sequence[Source], entries: Array) -> int:
    """Turns a group's whole columns into raw ones, in place.

    Returns the number of values that were masked for being none of a target's classes.
    """
    shorten_lists(examples, group, sources)
    without_class = 0
    if isinstance(group, Target) and group.classes:
        without_class = number_classes(examples, group, sources)
    convert_types(examples, group, sources, entries)
    return without_class
