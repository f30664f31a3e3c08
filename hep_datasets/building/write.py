"""The task of pass 2: from a range of shuffle keys in the scratch files to one shard."""

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.basics.arrays import Batch, rows_in, rows_within
from hep_datasets.basics.documents import checksum
from hep_datasets.building import spill
from hep_datasets.building.commit import flushed_meanwhile
from hep_datasets.building.scratch_layout import ScratchLayout
from hep_datasets.building.tasks import Task, digest, placed
from hep_datasets.building.workspace import STAGED
from hep_datasets.schema.losses import Losses
from hep_datasets.transform.finishing import Finisher
from tfds_adapters.formats.shard import Shard


@dataclass
class WrittenShard:
    file: str
    split: str
    events: int
    nbytes: int
    checksum: str
    losses: dict[str, Losses]
    """By the name of each feature's raw column."""


@dataclass(frozen=True)
class WriteTask(Task[WrittenShard]):
    finisher: Finisher
    all_runs_digest: str
    """The finisher depends on all the runs, and not only on this split's."""
    shard_class: type[Shard]
    file: str
    runs: tuple[spill.Run, ...]
    keys: range
    expected_examples: int
    result_type = WrittenShard

    @property
    def name(self) -> str:
        return f"write-{digest(self.all_runs_digest, self.file, self.keys)}"

    @property
    def events(self) -> int:
        return self.expected_examples

    def is_done(self, work: Path) -> bool:
        """No later task reads the shard, so one that an earlier run left is checked here."""
        shard = work / STAGED / self.file
        if not super().is_done(work) or not shard.exists():
            return False
        return checksum(shard) == self.result(work).checksum

    def run(self, work: Path) -> WrittenShard:
        losses = collections.defaultdict[str, Losses](Losses)
        batch_sizes = []

        def counted_batches() -> Iterator[Batch]:
            for batch in self._batches(work, losses):
                batch_sizes.append(rows_in(batch))
                yield batch

        with placed(work, f"{STAGED}/{self.file}") as path, flushed_meanwhile(path):
            self.shard_class.write_columns(str(path), self.finisher.layout, counted_batches())
            return WrittenShard(
                file=self.file,
                split=self.runs[0].split,
                events=sum(batch_sizes),
                nbytes=path.stat().st_size,
                checksum=checksum(path),
                losses=dict(losses),
            )

    def _batches(self, work: Path, losses: collections.defaultdict[str, Losses]) -> Iterator[Batch]:
        """Cut where the format's blocks end, so that it seldom has to join two batches."""
        scratch_layout = ScratchLayout(self.finisher.schema)
        block_size = rows_within(self.finisher.layout, self.shard_class.block_bytes)
        batch_size = block_size * max(1, self.finisher.batch_size // block_size)
        examples_before = 0
        for part in spill.read_parts(work, self.runs, self.keys.start, self.keys.stop):
            first_end = batch_size - examples_before % block_size
            edges = [0, *range(first_end, len(part), batch_size), len(part)]
            for start, stop in itertools.pairwise(edges):
                examples = scratch_layout.decode(part.take(slice(start, stop)))
                yield self.finisher.finish(examples, self.runs[0].split, losses)
            examples_before += len(part)
