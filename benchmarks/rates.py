"""One measurement in a process of its own. Prints events per second.

python benchmarks/rates.py MEASURE PATH
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

import hep_datasets

BATCH = 1024
Epoch = Callable[[], Iterable[Any]]


def _source(folder: str) -> Any:
    return tfds.builder_from_directory(folder).as_data_source("train")


def _load(folder: str, **options: Any) -> Any:
    path = Path(folder)
    name, config = f"hep_events/{path.parent.name}", tfds.ReadConfig(try_autocache=False)
    return tfds.load(name, data_dir=path.parents[2], split="train", read_config=config, **options)


def tf_batches(folder: str) -> Epoch:
    return _load(folder, batch_size=BATCH).__iter__  # type: ignore[no-any-return]


def tf_examples(folder: str) -> Epoch:
    return _load(folder).batch(BATCH).prefetch(2).__iter__  # type: ignore[no-any-return]


def _epochs(folder: str, **options: Any) -> Epoch:
    """A format that caches decoded blocks gets a new source each epoch, so that none is still in memory."""
    kept = _source(folder)
    return lambda: hep_datasets.batches(
        kept if kept.rows.kind.reads_single_rows else _source(folder), BATCH, **options
    )


def shuffled(folder: str) -> Epoch:
    return _epochs(folder)


def in_order(folder: str) -> Epoch:
    return _epochs(folder, seed=None)


def random_rows(folder: str) -> Epoch:
    """Fully random batches. One is enough where each event costs a block."""
    if _source(folder).rows.kind.reads_single_rows:
        return shuffled(folder)
    return lambda: [_epochs(folder, shuffle="full")()[0]]  # type: ignore[index]


def host_padding(folder: str) -> Epoch:
    import jax

    epoch = shuffled(folder)
    return lambda: (
        batch | {"inputs": jax.block_until_ready(jax.device_put(batch["inputs"]))}
        for batch in epoch()
    )


def device_padding(folder: str) -> Epoch:
    import jax

    batches = hep_datasets.device_batches(_source(folder), BATCH)
    return lambda: map(jax.block_until_ready, batches)


def _best_of(times: int, count: Callable[[], int]) -> float:
    rates = []
    for _ in range(times):
        start = time.perf_counter()
        rates.append(count() / (time.perf_counter() - start))
    return max(rates)


def our_reader(path: str) -> int:
    """Every column of an input file, as pass 1 gets them, with the opening and describing."""
    from hep_datasets import readers
    from hep_datasets.readers.table import Options
    from hep_datasets.storage.location import locate

    found = readers.describe(location := locate(path), Options())
    chunks = readers.read(location, Options(), found.schema, 0, found.entries)
    events = sum(len(next(iter(chunk.values()))) for chunk in chunks)
    readers.close_idle()
    return events


def usual_reader(path: str) -> int:
    """The same through each format's usual library."""
    import fastavro
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet
    import uproot

    with Path(path).open("rb") as file:
        readers: dict[str, Callable[[], int]] = {
            ".root": lambda: len(uproot.open(path, array_cache=None)["Events"].arrays()),
            ".parquet": lambda: len(pyarrow.parquet.read_table(path, use_threads=False)),
            ".avro": lambda: sum(1 for _ in fastavro.reader(file)),
            ".csv": lambda: len(
                pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False))
            ),
            ".jsonl": lambda: len(
                pyarrow.json.read_json(path, pyarrow.json.ReadOptions(use_threads=False))
            ),
        }
        return readers[Path(path).suffix]()


def measure(name: str, path: str) -> float:
    function = globals()[name]
    if function in (our_reader, usual_reader):
        os.sched_setaffinity(
            0, {min(os.sched_getaffinity(0))}
        )  # pyarrow uses threads even when told not to
        return _best_of(5, lambda: function(path))  # each takes a fraction of a second
    epoch = function(path)
    return _best_of(
        2, lambda: sum(batch["origin"]["entry"].shape[0] for batch in epoch())
    )  # as the baselines do


if __name__ == "__main__":
    print(
        json.dumps(
            [measure(name, path) for name, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True)]
        )
    )
