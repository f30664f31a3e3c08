"""Joining runs, so that pass 2 of a huge build does not make millions of tiny reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.building import spill
from hep_datasets.building.runners import Runner
from hep_datasets.building.spill import Run
from hep_datasets.building.tasks import Task, digest, placed

SMALL_READ_BYTES = 64_000
MANY_READS = 20_000
FAN_IN = 64


@dataclass(frozen=True)
class MergeTask(Task[Run]):
    """Joins runs of one split into one."""

    runs: tuple[Run, ...]
    result_type = Run

    @property
    def name(self) -> str:
        return f"merge-{digest(self.runs)}"

    @property
    def events(self) -> int:
        return sum(run.examples for run in self.runs)

    @property
    def scratch_file(self) -> str:
        return f"{self.name}.spill"

    def run(self, work: Path) -> Run:
        nbytes = sum(run.nbytes for run in self.runs)
        merged = Run(self.scratch_file, self.runs[0].split, 0, self.events, nbytes)
        rows_written = 0
        bytes_written = 0
        with placed(work, merged.file) as path, path.open("wb") as file:
            for part in spill.read_parts(work, self.runs):
                records = part.compact()
                spill.write_stretch(
                    file, merged, records, first_row=rows_written, first_byte=bytes_written
                )
                rows_written += len(records)
                bytes_written += len(records.data)
        return merged


def merge_where_it_pays(
    runs_by_split: dict[str, list[Run]], shard_counts: dict[str, int], work: Path, runner: Runner
) -> dict[str, list[Run]]:
    """The same records in fewer runs. Scratch files that are no longer needed are removed."""
    while True:
        tasks = []
        for split, runs in runs_by_split.items():
            tasks += _merges_needed(runs, shard_counts[split])
        if not tasks:
            return runs_by_split
        merged: dict[str, list[Run]] = {}
        for run in runner.run(tasks, work, "Merging"):
            merged.setdefault(run.split, []).append(run)
        files_before = _files_of(runs_by_split)
        runs_by_split = runs_by_split | merged
        for name in files_before - _files_of(runs_by_split):
            (work / name).unlink(missing_ok=True)


def _merges_needed(runs: Sequence[Run], shards: int) -> list[MergeTask]:
    """Every part of every shard reads from every run. Merging pays if that is many small reads."""
    nbytes = sum(run.nbytes for run in runs)
    reads = len(runs) * max(shards, nbytes // spill.PART_BYTES)
    if len(runs) <= FAN_IN or reads < MANY_READS or nbytes / reads > SMALL_READ_BYTES:
        return []
    starts = range(0, len(runs), FAN_IN)
    return [MergeTask(tuple(runs[start : start + FAN_IN])) for start in starts]


def _files_of(runs_by_split: dict[str, list[Run]]) -> set[str]:
    files: set[str] = set()
    for runs in runs_by_split.values():
        files.update(run.file for run in runs)
    return files
