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
from hep_datasets.building.spill import Bundle
from hep_datasets.building.tasks import digest
from hep_datasets.building.write import WriteTask, WrittenShard
from hep_datasets.transform.finishing import Finisher
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import shard_name

MOST_EXAMPLES_FOR_EQUAL_SHARDS = 2_000_000
"""Up to this many examples, shards are equal to within one. Beyond it, their key ranges are."""
_LEAST_EXPECTED_EXAMPLES = 64
"""In a shard that takes an equal range of keys, so that none comes out empty."""


def second_pass(
    finisher: Finisher,
    bundles: Sequence[Bundle],
    splits: Sequence[str],
    settings: ShardSettings,
    work: Path,
    runner: Runner,
) -> list[WrittenShard]:
    """Writes the shards of the splits that have examples, and returns them in order."""
    example_bytes = example_codec(as_padded(finisher.layout)).template.size
    bundles_by_split = _by_split(bundles, splits)
    example_counts = {}
    shard_counts = {}
    for split, own_bundles in bundles_by_split.items():
        example_counts[split] = _examples_to_store(own_bundles, settings)
        shard_counts[split] = _shard_count(example_counts[split], example_bytes, settings)
    bundles_by_split = merge_where_it_pays(bundles_by_split, shard_counts, work, runner)

    all_bundles_digest = digest(bundles)
    tasks = []
    for split, own_bundles in bundles_by_split.items():
        count = shard_counts[split]
        row_edges = [example_counts[split] * index // count for index in range(count + 1)]
        for index, keys in enumerate(_key_ranges(own_bundles, row_edges, settings, work)):
            file = shard_name(DATASET, split, settings.file_format, settings.naming, index, count)
            task = WriteTask(
                finisher=finisher,
                all_bundles_digest=all_bundles_digest,
                shard_class=shard_class(settings.file_format),
                file=file,
                bundles=tuple(own_bundles),
                keys=keys,
                expected_examples=row_edges[index + 1] - row_edges[index],
            )
            tasks.append(task)
    written = list(runner.run(tasks, work, "Pass 2"))

    for split, size in example_counts.items():
        stored = sum(shard.events for shard in written if shard.split == split)
        if stored != size:
            raise AssertionError(f"pass 2 stored {stored} events of {split} in place of {size}")
    return written


def _by_split(bundles: Sequence[Bundle], splits: Sequence[str]) -> dict[str, list[Bundle]]:
    """In the order of the splits, without those that are empty."""
    by_split: dict[str, list[Bundle]] = {split: [] for split in splits}
    for bundle in bundles:
        by_split[bundle.split].append(bundle)
    return {split: own for split, own in by_split.items() if own}


def _examples_to_store(bundles: Sequence[Bundle], settings: ShardSettings) -> int:
    available = sum(bundle.examples for bundle in bundles)
    return min(available, settings.max_examples_per_split or available)


def _shard_count(examples: int, example_bytes: int, settings: ShardSettings) -> int:
    by_size = math.ceil(Fraction(examples * example_bytes, settings.shard_size))
    most = examples
    if examples > MOST_EXAMPLES_FOR_EQUAL_SHARDS:
        most = examples // _LEAST_EXPECTED_EXAMPLES
    return min(settings.num_shards or by_size, most)


def _key_ranges(
    bundles: Sequence[Bundle], row_edges: list[int], settings: ShardSettings, work: Path
) -> list[range]:
    """The keys of each shard. Shard `i` should hold the rows from `row_edges[i]` to the next."""
    shard_count = len(row_edges) - 1
    examples = row_edges[-1]
    if examples <= MOST_EXAMPLES_FOR_EQUAL_SHARDS or settings.max_examples_per_split:
        keys = spill.lowest_keys(work, bundles, examples)
        key_edges = [int(keys[row]) for row in row_edges[:-1]]
        key_edges.append(int(keys[-1]) + 1)
    else:
        key_edges = [spill.KEYS * index // shard_count for index in range(shard_count + 1)]
    return [range(low, high) for low, high in itertools.pairwise(key_edges)]
