"""Each feature's histograms by class, in physical units and as scaled, and their ROOT file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hist
import numpy as np
import uproot

from hep_datasets.basics.arrays import Array, Batch
from hep_datasets.report.replacing import placed
from hep_datasets.report.sample import Classes, Values, columns_of, features_in, first_events
from hep_datasets.specs import Specs

BINS = 40
_MOST_WHOLE_NUMBERS = 64


@dataclass(frozen=True)
class Pair:
    """One feature. Both histograms have a series per class along their second axis."""

    group: str
    name: str
    physical: Any
    scaled: Any

    @classmethod
    def suited_to(cls, values: Values, classes: Classes) -> "Pair":
        """Empty. The physical axis leaves far outliers to its flow bins; the scaled one shows all that a model sees."""
        feature, physical = values.feature, values.physical
        whole = bool((physical == np.rint(physical)).all())
        low, high = (physical.min(), physical.max()) if len(physical) else (0.0, 0.0)
        bulk = (
            (low, high)
            if whole and high - low < _MOST_WHOLE_NUMBERS
            else _bulk(physical, low, high)
        )
        bins, start, stop = _binning(low, high, whole)
        ends = sorted((end - feature.center) * feature.factor for end in (start, stop))
        series = hist.axis.Integer(0, len(classes.names), underflow=False, overflow=False)
        return cls(
            values.group.name,
            feature.name,
            *(
                hist.Hist(
                    hist.axis.Regular(*binning, label=label), series, storage=hist.storage.Weight()
                )
                for binning, label in [
                    (_binning(*bulk, whole), feature.name),
                    ((bins, *ends), f"{feature.name}, scaled"),
                ]
            ),
        )

    def fill(self, values: Values, series: Array, batch: Batch) -> None:
        weights = batch["weight"][values.events] if "weight" in batch else None
        self.physical.fill(values.physical, series[values.events], weight=weights)
        self.scaled.fill(values.scaled, series[values.events], weight=weights)


def _bulk(values: Array, low: float, high: float) -> tuple[float, float]:
    """The range without values so far out that the rest would share a few bins."""
    inner = values[
        (values > low) & (values < high)
    ]  # a sentinel may be a large share, but it is one value
    first, last = np.quantile(inner, [0.01, 0.99], method="nearest") if len(inner) else (low, low)
    if first == last:
        return low, high
    near = values[(values >= first - 2 * (last - first)) & (values <= last + 2 * (last - first))]
    return near.min(), near.max()


def _binning(low: float, high: float, whole: bool) -> tuple[int, float, float]:
    """Whole numbers get bins of a whole width, so that none holds more of them than another."""
    size = max(abs(low), abs(high))
    if whole and size < 2**40:
        count = int(high - low) + 1
        width = 1 if count <= _MOST_WHOLE_NUMBERS else -(-count // BINS)
        return -(-count // width), low - 0.5, low - 0.5 + -(-count // width) * width
    if low == high:
        return 1, low - size / 2, high + size / 2
    margin = (high - low) * 1e-6 + size * 1e-12  # the upper edge belongs to no bin
    return BINS, low - margin, high + margin


def save(pairs: Iterable[Pair], classes: Classes, path: Path) -> None:
    """A TH1D at `physical/GROUP/CLASS/FEATURE` and at `scaled/GROUP/CLASS/FEATURE`."""
    pairs, found = list(pairs), dict[str, Any]()
    folders = list(_root_names(classes.names))
    used = [
        i
        for i in range(len(folders))
        if i < max(1, len(classes.labels)) or any(_has(p, i) for p in pairs)
    ]
    for group in dict.fromkeys(pair.group for pair in pairs):
        own = [pair for pair in pairs if pair.group == group]
        for pair, name in zip(own, _root_names(pair.name for pair in own), strict=True):
            for units in ("physical", "scaled"):
                found |= {
                    f"{units}/{group}/{folders[i]}/{name}": getattr(pair, units)[:, i] for i in used
                }
    # Opened here because uproot would read "::" or "://" in a path as a URL.
    with placed(path) as scratch, scratch.open("w+b") as sink, uproot.recreate(sink) as file:
        file.update(found)


def _has(pair: Pair, series: int) -> bool:
    return bool(pair.physical.variances(flow=True)[:, series].any())


def _root_names(names: Iterable[str]) -> Iterator[str]:
    """Distinct, and legal in ROOT. The axis title keeps the exact name."""
    taken = set()
    for name in names:
        legal = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:200] or "unnamed"
        while legal in taken:
            legal += "_"
        taken.add(legal)
        yield legal


def write_histograms(
    specs: Specs, batches: Callable[[], Iterable[Mapping[str, Any]]], path: Path
) -> None:
    """Histograms of all the examples, as a ROOT file. `batches` is called twice: the first events choose the bins."""
    first = first_events(specs, batches())
    classes = Classes.of(specs, first)
    pairs = [Pair.suited_to(values, classes) for values in features_in(specs, first)]
    for batch in map(columns_of, batches()):
        series = classes.series(batch)
        for pair, values in zip(pairs, features_in(specs, batch), strict=True):
            pair.fill(values, series, batch)
    save(pairs, classes, path)
