"""Joining bundles, so that pass 2 of a huge build does not make millions of tiny reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.building import spill
from hep_datasets.building.runners import Runner
from hep_datasets.building.spill import Bundle
from hep_datasets.building.tasks import Task, digest, placed

SMALL_READ_BYTES = 64_000
MANY_READS = 20_000
FAN_IN = 64


@dataclass(frozen=True)
class MergeTask(Task[Bundle]):
    """Joins bundles of one split into one."""

    bundles: tuple[Bundle, ...]
    result_type = Bundle

    @property
    def name(self) -> str:
        return f"merge-{digest(self.bundles)}"

    @property
    def progress(self) -> int:
        return sum(bundle.examples for bundle in self.bundles)

    @property
    def scratch_file(self) -> str:
        return f"{self.name}.spill"

    def run(self, work: Path) -> Bundle:
        nbytes = sum(bundle.nbytes for bundle in self.bundles)
        examples = sum(bundle.examples for bundle in self.bundles)
        merged = Bundle(self.scratch_file, self.bundles[0].split, 0, examples, nbytes)
        rows_written = 0
        bytes_written = 0
        with placed(work, merged.file) as path, path.open("wb") as file:
            for part in spill.read_parts(work, self.bundles):
                records = part.compact()
                spill.write_stretch(
                    file, merged, records, first_row=rows_written, first_byte=bytes_written
                )
                rows_written += len(records)
                bytes_written += len(records.data)
        return merged


def merge_where_it_pays(
    bundles_by_split: dict[str, list[Bundle]],
    shard_counts: dict[str, int],
    work: Path,
    runner: Runner,
) -> dict[str, list[Bundle]]:
    """The same records in fewer bundles. Scratch files that are no longer needed are removed."""
    while True:
        tasks = []
        for split, bundles in bundles_by_split.items():
            tasks += _merges_needed(bundles, shard_counts[split])
        if not tasks:
            return bundles_by_split
        merged: dict[str, list[Bundle]] = {}
        for bundle in runner.run(tasks, work, "Merging"):
            merged.setdefault(bundle.split, []).append(bundle)
        files_before = _files_of(bundles_by_split)
        bundles_by_split = bundles_by_split | merged
        for name in files_before - _files_of(bundles_by_split):
            (work / name).unlink(missing_ok=True)


def _merges_needed(bundles: Sequence[Bundle], shards: int) -> list[MergeTask]:
    """Each part of each shard reads from every bundle. Merging pays if those reads are small."""
    nbytes = sum(bundle.nbytes for bundle in bundles)
    reads = len(bundles) * max(shards, nbytes // spill.PART_BYTES)
    if len(bundles) <= FAN_IN or reads < MANY_READS or nbytes / reads > SMALL_READ_BYTES:
        return []
    starts = range(0, len(bundles), FAN_IN)
    return [MergeTask(tuple(bundles[start : start + FAN_IN])) for start in starts]


def _files_of(bundles_by_split: dict[str, list[Bundle]]) -> set[str]:
    files: set[str] = set()
    for bundles in bundles_by_split.values():
        files.update(bundle.file for bundle in bundles)
    return files
