"""Pass 2 over all the examples: how many shards each split gets, and which keys go into each."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from hep_datasets.basics.arrays import as_padded
from hep_datasets.basics.names import DATASET
from hep_datasets.building import spill
from hep_datasets.building.merging import merge_where_it_pays
from hep_datasets.building.request import ShardSettings
from hep_datasets.building.runners import Runner
from hep_datasets.building.spill import Run
from hep_datasets.building.tasks import digest
from hep_datasets.building.write import WriteTask, WrittenShard
from hep_datasets.transform.finishing import Finisher
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import shard_name

EXACT_BOUNDARIES = 2_000_000
"""Up to this many examples, shards are equal to within one. Beyond it, their key ranges are."""
_LEAST_EXPECTED_EXAMPLES = 64
"""In a shard that takes an equal range of keys, so that none comes out empty."""


def second_pass(
    finisher: Finisher,
    runs: Sequence[Run],
    splits: Sequence[str],
    settings: ShardSettings,
    work: Path,
    runner: Runner,
) -> list[WrittenShard]:
    """Writes the shards of the splits that have examples, and returns them in order."""
    example_bytes = example_codec(as_padded(finisher.layout)).template.size
    runs_by_split = _by_split(runs, splits)
    sizes = {split: _examples_to_store(own, settings) for split, own in runs_by_split.items()}
    shards = {split: _shard_count(size, example_bytes, settings) for split, size in sizes.items()}
    runs_by_split = merge_where_it_pays(runs_by_split, shards, work, runner)

    all_runs_digest = digest(runs)
    tasks = []
    for split, own_runs in runs_by_split.items():
        count = shards[split]
        rows = [sizes[split] * index // count for index in range(count + 1)]
        for index, keys in enumerate(_key_ranges(own_runs, rows, settings, work)):
            file = shard_name(DATASET, split, settings.file_format, settings.naming, index, count)
            task = WriteTask(
                finisher=finisher,
                all_runs_digest=all_runs_digest,
                shard_class=shard_class(settings.file_format),
                file=file,
                runs=tuple(own_runs),
                keys=keys,
                expected_examples=rows[index + 1] - rows[index],
            )
            tasks.append(task)
    written = list(runner.run(tasks, work, "Pass 2"))

    for split, size in sizes.items():
        stored = sum(shard.events for shard in written if shard.split == split)
        if stored != size:
            raise AssertionError(f"pass 2 stored {stored} events of {split} in place of {size}")
    return written


def _by_split(runs: Sequence[Run], splits: Sequence[str]) -> dict[str, list[Run]]:
    """In the order of the splits, without those that are empty."""
    by_split: dict[str, list[Run]] = {split: [] for split in splits}
    for run in runs:
        by_split[run.split].append(run)
    return {split: own for split, own in by_split.items() if own}


def _examples_to_store(runs: Sequence[Run], settings: ShardSettings) -> int:
    available = sum(run.examples for run in runs)
    return min(available, settings.max_examples_per_split or available)


def _shard_count(examples: int, example_bytes: int, settings: ShardSettings) -> int:
    by_size = math.ceil(Fraction(examples * example_bytes, settings.shard_size))
    most = examples
    if examples > EXACT_BOUNDARIES:
        most = examples // _LEAST_EXPECTED_EXAMPLES
    return min(settings.num_shards or by_size, most)


def _key_ranges(
    runs: Sequence[Run], rows: list[int], settings: ShardSettings, work: Path
) -> list[range]:
    """The keys of each shard. `rows` has where each should start, then the number of examples."""
    *first_rows, examples = rows
    if examples <= EXACT_BOUNDARIES or settings.max_examples_per_split:
        keys = spill.lowest_keys(work, runs, examples)
        edges = [int(keys[row]) for row in first_rows]
        edges.append(int(keys[-1]) + 1)
    else:
        edges = [spill.KEYS * index // len(first_rows) for index in range(len(rows))]
    return [range(low, high) for low, high in itertools.pairwise(edges)]
