"""Pass 2 over all the events: each task gathers a range of shuffle keys and writes it as one shard."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.basics.arrays import Batch, as_padded, rows_within
from hep_datasets.basics.names import DATASET
from hep_datasets.building import spill
from hep_datasets.building.request import Storage
from hep_datasets.building.runners import Runner
from hep_datasets.building.tasks import Task, digest, placed
from hep_datasets.building.workspace import STAGED
from hep_datasets.transform.finishing import Finisher
from hep_datasets.transform.padding import Padder
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import shard_name
from tfds_adapters.formats.shard import Shard
from tfds_adapters.reading import manifest

EXACT_BOUNDARIES = 2_000_000
"""Up to this many events, a split's shards are equal to within one. Beyond it, they take equal ranges of keys."""


@dataclass
class Written:
    file: str
    split: str
    events: int
    nbytes: int
    checksum: str
    counts: list[list[int]]
    """The padder's."""


@dataclass(frozen=True)
class Write(Task[Written]):
    finisher: Finisher
    tag: str
    kind: type[Shard]
    file: str
    runs: tuple[spill.Run, ...]
    keys: tuple[int, int]
    expected: int
    result_type = Written

    @property
    def name(self) -> str:
        return f"write-{digest(self.tag, self.file, self.keys)}"

    @property
    def events(self) -> int:
        return self.expected

    def is_done(self, work: Path) -> bool:
        shard = work / STAGED / self.file
        return (
            super().is_done(work)
            and shard.exists()
            and shard.stat().st_size == self.result(work).nbytes
        )

    def run(self, work: Path) -> Written:
        layout, split = self.finisher.layout, self.runs[0].split
        padder = Padder(self.finisher.specs, self.finisher.form)
        step, done = rows_within(layout, self.kind.block_bytes), 0

        def batches() -> Iterator[Batch]:
            nonlocal done
            for part in spill.parts(work, self.runs, *self.keys):
                # Cut where the format's blocks end, so that it seldom has to join two batches.
                for start, stop in itertools.pairwise(
                    [0, *range(step - done % step, len(part), step), len(part)]
                ):
                    yield self.finisher.examples(part.take(slice(start, stop)), split, padder)
                done += len(part)

        with placed(work, f"{STAGED}/{self.file}") as path:
            self.kind.write_columns(str(path), layout, batches())
            return Written(
                self.file,
                split,
                done,
                path.stat().st_size,
                manifest.checksum(path),
                padder.counts.tolist(),
            )


def second_pass(
    finisher: Finisher,
    runs: Sequence[spill.Run],
    splits: Sequence[str],
    storage: Storage,
    work: Path,
    runner: Runner,
) -> list[Written]:
    """The shards of the splits that have events, in order."""
    kind, tag = shard_class(storage.file_format), digest(runs)
    example_size = example_codec(as_padded(finisher.layout)).template.size
    by_split = {
        split: own for split in splits if (own := [run for run in runs if run.split == split])
    }
    sizes, shards = {}, {}
    for split, own in by_split.items():
        sizes[split] = min(
            sum(run.events for run in own), storage.max_examples_per_split or spill.KEYS
        )
        most = (
            sizes[split] if sizes[split] <= EXACT_BOUNDARIES else sizes[split] // 64
        )  # so that none is empty
        shards[split] = min(
            storage.num_shards or -(-sizes[split] * example_size // storage.shard_size), most
        )
    by_split = _merged(by_split, shards, work, runner)

    tasks = []
    for split, own in by_split.items():
        size, count = sizes[split], shards[split]
        edges = [spill.KEYS * index // count for index in range(count + 1)]
        if size <= EXACT_BOUNDARIES or storage.max_examples_per_split:
            keys = spill.lowest_keys(work, own, size)
            edges = [
                *(int(keys[size * index // count]) for index in range(count)),
                int(keys[-1]) + 1,
            ]
        for index, (low, high) in enumerate(itertools.pairwise(edges)):
            file = shard_name(DATASET, split, kind.name, storage.naming, index, count)
            expected = size * (index + 1) // count - size * index // count
            tasks.append(Write(finisher, tag, kind, file, tuple(own), (low, high), expected))
    written = list(runner.run(tasks, work, "Pass 2"))
    for split, size in sizes.items():
        if (stored := sum(shard.events for shard in written if shard.split == split)) != size:
            raise AssertionError(f"pass 2 stored {stored} events of {split} in place of {size}")
    return written


def _merged(
    by_split: dict[str, list[spill.Run]], shards: dict[str, int], work: Path, runner: Runner
) -> dict[str, list[spill.Run]]:
    while tasks := [
        task for split, runs in by_split.items() for task in spill.Merge.needed(runs, shards[split])
    ]:
        merged = list(runner.run(tasks, work, "Merging"))
        before = {run.file for runs in by_split.values() for run in runs}
        by_split = {
            split: [run for run in merged if run.split == split] or runs
            for split, runs in by_split.items()
        }
        for name in before - {run.file for runs in by_split.values() for run in runs}:
            (work / name).unlink(missing_ok=True)
    return by_split
