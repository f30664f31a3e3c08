"""Packed events on disk, in runs sorted by shuffle key. Reading a key range from every run shuffles them all."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.building.tasks import Task, digest, placed
from hep_datasets.columns.jagged import offsets_of
from hep_datasets.transform.packing import Packed

KEYS = 1 << 64
PART_BYTES = 24_000_000
SMALL_READ_BYTES = 64_000
MANY_READS = 20_000
FAN_IN = 64


@dataclass(frozen=True)
class Run:
    """At `offset` lie the keys, then where each record starts and the last ends, then the records."""

    file: str
    split: str
    offset: int
    events: int
    nbytes: int

    @property
    def ends_at(self) -> int:
        return self.offset + 8 * self.events

    @property
    def data_at(self) -> int:
        return self.ends_at + 8 * (self.events + 1)

    def keys(self, work: Path) -> Array:
        if (work / self.file).stat().st_size < self.data_at + self.nbytes:
            raise Error(
                f"{work / self.file}: this scratch file was cut short; run the command again"
            )
        return np.memmap(work / self.file, np.uint64, "r", self.offset, (self.events,))


def append(file: BinaryIO, name: str, split: str, events: Packed) -> Run:
    """`events` lie back to back."""
    first, last = int(events.starts[0]), int(events.stops[-1])
    run = Run(name, split, file.tell(), len(events), last - first)
    file.writelines(
        [
            events.keys.data,
            (np.append(events.starts, last) - first).data,
            events.data[first:last].data,
        ]
    )
    return run


def parts(work: Path, runs: Sequence[Run], low: int = 0, high: int = KEYS) -> Iterator[Packed]:
    """The events with `low <= key < high`, in order, a bounded number at a time. Each part reuses the last's memory."""
    count = 1 + sum(run.nbytes for run in runs) * (high - low) // KEYS // PART_BYTES
    edges = [low + (high - low) * index // count for index in range(count + 1)]
    inside = np.array([edge for edge in edges if edge < KEYS], np.uint64)
    rows = [[*np.searchsorted(run.keys(work), inside).tolist(), run.events] for run in runs]
    buffer = np.empty(0, np.uint8)
    for index in range(count):
        slices = [
            (run, row[index], row[index + 1])
            for run, row in zip(runs, rows, strict=True)
            if row[index] < row[index + 1]
        ]
        if not slices:
            continue
        keys = [
            _read(work, run.file, run.offset + 8 * a, np.empty(b - a, np.uint64))
            for run, a, b in slices
        ]
        ends = [
            _read(work, run.file, run.ends_at + 8 * a, np.empty(b - a + 1, np.int64))
            for run, a, b in slices
        ]
        bounds = offsets_of(np.concatenate([np.diff(end) for end in ends]))
        if len(buffer) < bounds[-1]:
            buffer = np.empty(bounds[-1] * 9 // 8, np.uint8)
        at = 0
        for (run, _, _), end in zip(slices, ends, strict=True):
            at += len(
                _read(work, run.file, run.data_at + int(end[0]), buffer[at : at + end[-1] - end[0]])
            )
        whole = Packed(np.concatenate(keys), bounds[:-1], bounds[1:], buffer)
        yield whole.take(np.argsort(whole.keys))


def _read(work: Path, name: str, offset: int, into: Array) -> Array:
    with (work / name).open("rb") as file:
        file.seek(offset)
        file.readinto(into.data)
    return into


def lowest_keys(work: Path, runs: Sequence[Run], count: int) -> Array:
    """The `count` lowest keys, in order."""
    held: list[Array] = []
    size = 0
    for run in runs:
        held.append(np.array(run.keys(work)[:count]))
        if (size := size + len(held[-1])) > 2 * count:
            held, size = [np.sort(np.concatenate(held))[:count]], count
    return np.sort(np.concatenate(held))[:count]


@dataclass(frozen=True)
class Merge(Task[Run]):
    """Joins runs of one split into one."""

    runs: tuple[Run, ...]
    result_type = Run

    @classmethod
    def needed(cls, runs: Sequence[Run], shards: int) -> list["Merge"]:
        """Every part of every shard reads from every run. Merging pays once those reads are many and small."""
        nbytes = sum(run.nbytes for run in runs)
        reads = len(runs) * max(shards, nbytes // PART_BYTES)
        if len(runs) <= FAN_IN or reads < MANY_READS or nbytes / reads > SMALL_READ_BYTES:
            return []
        return [cls(tuple(runs[start : start + FAN_IN])) for start in range(0, len(runs), FAN_IN)]

    @property
    def name(self) -> str:
        return f"merge-{digest(self.runs)}"

    @property
    def events(self) -> int:
        return sum(run.events for run in self.runs)

    def run(self, work: Path) -> Run:
        merged = Run(
            f"{self.name}.spill",
            self.runs[0].split,
            0,
            self.events,
            sum(run.nbytes for run in self.runs),
        )
        events = nbytes = 0
        with placed(work, merged.file) as path, path.open("wb") as file:
            for part in map(Packed.compact, parts(work, self.runs)):
                ends = np.append(0, part.stops) + nbytes
                places = (8 * events, merged.ends_at + 8 * events, merged.data_at + nbytes)
                for offset, array in zip(places, (part.keys, ends, part.data), strict=True):
                    file.seek(offset)
                    file.write(array.data)
                events, nbytes = events + len(part), int(ends[-1])
        return merged


def grouped(runs: Sequence[Run], nbytes: int) -> list[tuple[Run, ...]]:
    """Neighbouring runs, about `nbytes` to a group."""
    starts = offsets_of(np.array([run.nbytes for run in runs]))[:-1] // nbytes
    return [
        tuple(run for run, _ in group)
        for _, group in itertools.groupby(zip(runs, starts, strict=True), lambda pair: pair[1])
    ]
