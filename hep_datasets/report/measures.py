"""The statistics behind the findings. None looks at weights."""

import math
import re

import numpy as np

from hep_datasets.basics.arrays import Array

_ENOUGH_TO_SEPARATE, _MOST_TO_SEPARATE = 20, 5000
_CONVENTIONAL = re.compile(
    r"-9|-?9{2,}(\.9+)?|-10+|-?10{3,}|-?1e\+\d+|-?3\.40282e\+38|-?2\.14748e\+09|4\.29497e\+09"
)


def bulk_width(ascending: Array) -> float:
    """The range of the central 98% of the values."""
    outside = min(math.ceil(len(ascending) / 100), (len(ascending) - 1) // 2)
    return float(ascending[-1 - outside] - ascending[outside])


def sentinels(ascending: Array) -> list[tuple[float, int]]:
    """Round numbers at either end that stand apart from all other values, and how often each occurs."""
    found, rest = list[tuple[float, int]](), ascending
    # A second sentinel at the same end hides the gap beyond the first, so each end is tried with two and with one.
    for side, distinct in ((1, 2), (1, 1), (-1, 2), (-1, 1)):
        others, taken = rest[::side], list[tuple[float, int]]()
        while len(others) and len(taken) < distinct:
            count = int((others == others[0]).sum())
            taken.append((float(others[0]), count))
            others = others[count:]
        if len(others) and all(
            _stands_apart(value, count, others[::side]) for value, count in taken
        ):
            found, rest = found + taken, others[::side]
    return found


def _stands_apart(value: float, count: int, others: Array) -> bool:
    gap, width = max(others[0] - value, value - others[-1]), bulk_width(others)
    other_sign = value < 0 <= others[0]
    continuous = np.count_nonzero(np.diff(others)) >= 20 and bool((others != np.rint(others)).any())
    if _CONVENTIONAL.fullmatch(f"{value:.6g}") and (continuous or abs(value) >= 99):
        return bool(
            (count > 1 or abs(value) >= 999) and (other_sign or gap > max(width, abs(value) / 2))
        )
    common = count >= max(5, len(others) / 100)
    return bool(
        continuous
        and common
        and value.is_integer()
        and (other_sign or (value != 0 and gap > width))
    )


def separation(per_event: Array, inside: Array) -> float:
    """How well one number tells the events `inside` from the rest: the mean of the two sides' accuracies.

    Bins are labelled on half of the events and judged on the other half, so that a class may lie in the
    middle of the range, and chance does not pass for separation.
    """
    sides = [per_event[chosen][:_MOST_TO_SEPARATE] for chosen in (inside, ~inside)]
    if min(map(len, sides)) < _ENOUGH_TO_SEPARATE:
        return 0.5
    learnt = [np.sort(side[::2]) for side in sides]
    edges = np.unique(
        np.concatenate([side[np.linspace(0, len(side) - 1, 101).astype(int)] for side in learnt])
    )

    def bins(values: Array) -> Array:
        """A value that is an edge has a bin of its own."""
        found: Array = np.searchsorted(edges, values, "left") + np.searchsorted(
            edges, values, "right"
        )
        return found

    own, other = (
        np.bincount(bins(side), minlength=2 * len(edges) + 1) / len(side) for side in learnt
    )
    filled = np.flatnonzero(own + other)
    places = np.interp(np.arange(len(own)), 2 * np.arange(len(edges)) + 1, edges)
    right = []
    for side, sign in zip(sides, (1, -1), strict=True):
        judged = side[1::2]
        seen = (own + other)[at := bins(judged)] > 0
        vote = np.where(
            seen, (own - other)[at], np.interp(judged, places[filled], np.sign(own - other)[filled])
        )
        right.append(np.mean(sign * vote > 0) + np.mean(vote == 0) / 2)
    return float(np.mean(right))


def disagreement(first: Array, second: Array, events: tuple[Array, Array]) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance of two samples, and about how likely chance is to give one as large.

    `events` has each value's event. The values of one event count as if they were all the same, which errs
    on the side of silence.
    """
    if not len(first) or not len(second):
        return 0.0, 1.0
    first, second = np.sort(first), np.sort(second)
    steps = [np.searchsorted(first, second, side) / len(first) for side in ("left", "right")]
    own = [np.searchsorted(second, second, side) / len(second) for side in ("left", "right")]
    distance = float(np.abs(np.subtract(steps, own)).max())
    independent = 1 / sum(
        float(np.square(np.bincount(side)).sum()) / len(side) ** 2 for side in events
    )
    return distance, min(1.0, 2 * math.exp(-2 * independent * distance**2))
