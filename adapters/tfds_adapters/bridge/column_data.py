"""tf.data over a dataset that was written by columns. Whole blocks are checked and decoded outside TensorFlow."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import numpy as np
import tensorflow as tf
import tree

from tfds_adapters.bridge.features import chosen, columns_of
from tfds_adapters.bridge.sources import open_split
from tfds_adapters.encoding.layout import Layout, nested, rows_within
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading.split import Split

_BLOCK_BYTES = 4 << 20


def column_dataset(
    info: Any,
    layout: Layout,
    split: Any,
    *,
    cache: bool,
    batch_size: int | None,
    shuffle_files: bool,
    decoders: Any,
    read_config: Any,
    as_supervised: bool,
) -> Any:
    """What `as_dataset` gives for one split.

    Shards are read one after another unless the user asks for an interleave, so the order is the data source's.
    """
    instructions = info.splits[split].file_instructions
    if read_config.experimental_interleave_sort_fn:
        instructions = read_config.experimental_interleave_sort_fn(instructions)
    rows = open_split(info, instructions, layout, read_config.file_format)
    if not len(rows):
        raise Error(f"{info.data_dir}: the split {split!r} has no examples")
    if as_supervised and not info.supervised_keys:
        raise Error(f"as_supervised=True needs a label, and {info.full_name} has none")

    features, own_decoders = chosen(info.features, decoders)
    size = len(rows) if batch_size == -1 else batch_size or 1
    shards = _shards(rows, shuffle_files, read_config)
    interleaved = not isinstance(
        read_config.interleave_cycle_length, str
    )  # TFDS's MISSING is a string
    singly = own_decoders or read_config.add_tfds_id or interleaved
    if singly:
        dataset = _examples(
            rows,
            shards,
            lambda record: features.deserialize_example(record, decoders=own_decoders),
            read_config,
            interleaved,
        )
    else:
        columns = columns_of(features, layout)
        # Whole batches spare `rebatch` a copy. Whole stored blocks let two threads decode side by side.
        unit = size if rows.kind.reads_single_rows else rows_within(layout, rows.kind.block_bytes)
        step = max(1, rows_within(layout, _BLOCK_BYTES) // unit) * unit
        ranges = shards.flat_map(lambda first, last: _ranges(first, last, step))
        dataset = ranges.map(_block_reader(rows, columns), num_parallel_calls=2, deterministic=True)
    if cache and not read_config.repeat_filenames:
        dataset = dataset.cache()
    if as_supervised:
        dataset = dataset.map(
            lambda example: tree.map_structure(example.__getitem__, info.supervised_keys)
        )
    if singly:
        dataset = dataset.batch(size) if batch_size else dataset
    else:
        # Blocks are prefetched. After unbatching, that would cost more than all the rest.
        dataset = dataset if read_config.skip_prefetch else dataset.prefetch(2)
        dataset = dataset.rebatch(size) if batch_size else dataset.unbatch()
    if read_config.assert_cardinality and not (
        read_config.input_context or read_config.repeat_filenames
    ):
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(-(-len(rows) // size)))
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    # Sharding by file would look for TensorFlow's own readers, and find none.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = dataset.with_options(options).with_options(read_config.options)
    return dataset.take(1).get_single_element() if batch_size == -1 else dataset


def _shards(rows: Split, shuffle_files: bool, read_config: Any) -> Any:
    """The row at which each shard starts, and the one after its last."""
    shards = tf.data.Dataset.from_tensor_slices((rows.firsts[:-1], rows.firsts[1:]))
    if context := read_config.input_context:
        if len(rows.spans) < context.num_input_pipelines:
            raise Error(
                f"{len(rows.spans)} shards cannot feed {context.num_input_pipelines} input pipelines; "
                "use tfds.even_splits, or build with a smaller shard size"
            )
        shards = shards.shard(context.num_input_pipelines, context.input_pipeline_id)
    if shuffle_files:
        shards = shards.shuffle(
            len(rows.spans), read_config.shuffle_seed, read_config.shuffle_reshuffle_each_iteration
        )
    return shards.repeat() if read_config.repeat_filenames else shards


def _ranges(first: Any, last: Any, step: int) -> Any:
    return tf.data.Dataset.range(first, last, step).map(
        lambda start: (start, tf.minimum(start + step, last))
    )


def _block_reader(rows: Split, columns: Layout) -> Callable[[Any, Any], Any]:
    def read(start: int, stop: int) -> list[Array]:
        batch = rows.columns(np.arange(start, stop), columns)
        return [batch[column.name] for column in columns]

    def tensors(start: Any, stop: Any) -> Any:
        found = tf.numpy_function(
            read, [start, stop], [tf.as_dtype(c.dtype) for c in columns], stateful=False
        )
        shaped = zip(columns, tf.nest.flatten(found), strict=True)
        return nested({c.name: tf.ensure_shape(tensor, [None, *c.shape]) for c, tensor in shaped})

    return tensors


def _examples(
    rows: Split, shards: Any, parse: Callable[[Any], Any], read_config: Any, interleaved: bool
) -> Any:
    """One example at a time through TFDS's own parser, for the options that are defined per example."""

    def read(start: int, stop: int) -> tuple[Array, Array]:
        index = int(np.searchsorted(rows.firsts, start, side="right")) - 1
        span, wanted = rows.spans[index], np.arange(start, stop)
        ids = np.char.add(
            f"{PurePath(span.path).name}__", (wanted - rows.firsts[index] + span.skip).astype(str)
        )
        return np.fromiter(rows.records(wanted), object, len(wanted)), ids.astype(object)

    def block(start: Any, stop: Any) -> tuple[Any, ...]:
        found = tf.numpy_function(read, [start, stop], [tf.string, tf.string], stateful=False)
        return tuple(tf.ensure_shape(tensor, [None]) for tensor in found)

    step = rows_within(rows.layout or (), _BLOCK_BYTES // 4)
    records = shards.interleave(
        lambda first, last: _ranges(first, last, step).map(block).unbatch(),
        read_config.interleave_cycle_length if interleaved else 1,
        read_config.interleave_block_length,
    )
    return records.map(
        lambda record, name: parse(record) | ({"tfds_id": name} if read_config.add_tfds_id else {})
    )
