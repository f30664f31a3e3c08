"""What pass 1 learns. Any two summaries merge, in any order, to the same bits."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hep_datasets.basics import limits
from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.transform import exact
from hep_datasets.transform.packing import CAP, JAGGED, WIDTH, Form, Packed, list_at, value_at


@dataclass
class Tally:
    """Per feature, of the values that are kept. `sums` and `squares` are in `exact.UNIT` and its square."""

    longest: list[int]
    count: list[int]
    low: list[float]
    high: list[float]
    sums: list[int]
    squares: list[int]

    @classmethod
    def of(cls, events: Packed, form: Form, places: Array, moments: Array) -> "Tally":
        """Looks at the first `places` values of each list, and adds up the features marked in `moments`."""
        counts, bounds, sums, squares = _tally(
            events.data, events.starts + form.head.itemsize, form.features, places, moments
        )
        return cls(
            *counts.T.tolist(), *bounds.T.tolist(), exact.integers(sums), exact.integers(squares)
        )  # type: ignore[call-arg]

    def merged(self, other: "Tally | None") -> "Tally":
        if other is None:
            return self
        rules: dict[str, Callable[[Any, Any], Any]] = {"longest": max, "low": min, "high": max}
        pairs = {name: (mine, getattr(other, name)) for name, mine in vars(self).items()}
        return Tally(
            **{
                name: list(map(rules.get(name, operator.add), *pair))
                for name, pair in pairs.items()
            }
        )


@dataclass
class Summary:
    tally: Tally | None = None
    """Of the train split."""
    sums: dict[str, int] = field(default_factory=dict)
    """Counts, and exact sums in `exact.UNIT`, under the keys that `key` makes."""
    words: dict[str, set[str]] = field(default_factory=dict)

    def add(self, amount: int, *name: object) -> None:
        self.sums[key(*name)] = self.get(*name) + amount

    def get(self, *name: object) -> int:
        return self.sums.get(key(*name), 0)

    def under(self, *prefix: object) -> dict[str, int]:
        """The sums whose keys start so, by the rest of the key."""
        start = key(*prefix, "")
        return {
            name.removeprefix(start): amount
            for name, amount in self.sums.items()
            if name.startswith(start)
        }

    def add_words(self, name: str, words: Iterable[str]) -> None:
        self.words.setdefault(name, set()).update(words)
        if len(self.words[name]) > limits.VOCABULARY:
            raise Error(
                f"{name} has more than {limits.VOCABULARY:,} different texts, the limit for a vocabulary"
            )

    def absorb(self, other: "Summary") -> None:
        self.tally = other.tally.merged(self.tally) if other.tally else self.tally
        for name, amount in other.sums.items():
            self.add(amount, name)
        for name, words in other.words.items():
            self.add_words(name, words)


def key(*parts: object) -> str:
    return "/".join(map(str, parts))


@kernel
def _tally(
    data: Array, starts: Array, features: Array, places: Array, moments: Array
) -> tuple[Array, Array, Array, Array]:
    counts = np.zeros((len(features), 2), np.int64)
    bounds = np.empty((len(features), 2))
    bounds[:, 0], bounds[:, 1] = np.inf, -np.inf
    sums = np.zeros((len(features), exact.LIMBS if moments.any() else 0), np.int64)
    squares = np.zeros_like(sums)
    for start in starts:
        at = start
        for index in range(len(features)):
            length, held, at = list_at(data, at, features[index, JAGGED], features[index, CAP])
            width = features[index, WIDTH]
            counts[index, 0] = max(counts[index, 0], length)
            for place in range(min(held, places[index])):
                value = (
                    value_at(data, at + place * width, width) + 0.0
                )  # -0.0 becomes 0.0, so order cannot matter
                if np.isfinite(value):
                    counts[index, 1] += 1
                    bounds[index, 0] = min(bounds[index, 0], value)
                    bounds[index, 1] = max(bounds[index, 1], value)
                    if moments[index]:
                        exact.add(sums, index, value)
                        exact.add_square(squares, index, value)
            at += held * width
    return counts, bounds, sums, squares


@kernel
def sampled(
    data: Array, starts: Array, keys: Array, features: Array, places: Array, last_keys: Array
) -> list[Array]:
    """Each feature's finite values, from the events whose key is below its `last_keys`, or equal and not 0."""
    ends = np.zeros(len(features) + 1, np.int64)
    values = np.empty(0)
    for filling in (False, True):
        for event in range(len(starts)):
            at = starts[event]
            for index in range(len(features)):
                _, held, at = list_at(data, at, features[index, JAGGED], features[index, CAP])
                width = features[index, WIDTH]
                for place in range(
                    min(held, places[index])
                    if last_keys[index] and keys[event] <= last_keys[index]
                    else 0
                ):
                    value = value_at(data, at + place * width, width)
                    if np.isfinite(value):
                        if filling:
                            values[ends[index + 1]] = value
                        ends[index + 1] += 1
                at += held * width
        if not filling:
            values = np.empty(ends.sum())
            ends[1:] = np.cumsum(ends)[:-1]
    return [values[ends[index] : ends[index + 1]] for index in range(len(features))]
