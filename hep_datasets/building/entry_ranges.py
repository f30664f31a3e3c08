"""Which entries of each file are read, under `entries` and `max_events`."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

from hep_datasets.planning.input_branches import DescribedFile
from hep_datasets.recipe.model import Recipe


def entry_ranges(
    recipe: Recipe, files: Sequence[DescribedFile], max_events: int | None
) -> dict[int, range]:
    """By the index of each file."""
    ranges = _within_samples(recipe, files)
    sizes = {index: len(entries) for index, entries in ranges.items()}
    if not max_events or max_events >= sum(sizes.values()):
        return ranges
    shares = _proportional_shares(sizes, max_events)
    _leave_no_part_empty(shares, _parts(files, sizes))
    return {index: entries[: shares[index]] for index, entries in ranges.items()}


def _within_samples(recipe: Recipe, files: Sequence[DescribedFile]) -> dict[int, range]:
    """A sample's `entries` are counted through its files in order."""
    ranges = {}
    entries_before = [0] * len(recipe.samples)
    for file, description in files:
        start, stop = recipe.samples[file.sample].entries or (0, None)
        start = max(0, start - entries_before[file.sample])
        if stop is not None:
            stop = max(0, stop - entries_before[file.sample])
        ranges[file.index] = range(description.entries)[start:stop]
        entries_before[file.sample] += description.entries
    return ranges


def _proportional_shares(sizes: dict[int, int], events: int) -> dict[int, int]:
    """Whole numbers that add up to `events`."""
    fraction = Fraction(events, sum(sizes.values()))
    shares = {}
    given_out = 0
    for index, size_so_far in zip(sizes, itertools.accumulate(sizes.values()), strict=True):
        shares[index] = math.ceil(size_so_far * fraction) - given_out
        given_out += shares[index]
    return shares


def _parts(files: Sequence[DescribedFile], sizes: dict[int, int]) -> list[list[int]]:
    """The indexes of the files that have entries, for each pair of sample and split."""
    parts: dict[tuple[int, str | None], list[int]] = {}
    for file, _ in files:
        part = parts.setdefault((file.sample, file.split), [])
        if sizes[file.index]:
            part.append(file.index)
    return [part for part in parts.values() if part]


def _leave_no_part_empty(shares: dict[int, int], parts: list[list[int]]) -> None:
    """A sample or split that is too small for a share takes one event from the largest."""

    def events_of(part: list[int]) -> int:
        return sum(shares[index] for index in part)

    for part in parts:
        if events_of(part):
            continue
        largest = max(parts, key=events_of)
        if events_of(largest) > 1:
            donor = max(largest, key=lambda index: shares[index])
            shares[donor] -= 1
            shares[part[0]] = 1
