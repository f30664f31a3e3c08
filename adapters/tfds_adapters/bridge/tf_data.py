"""tf.data pipelines over shards."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tree

from tfds_adapters.bridge.features import chosen, columns_of
from tfds_adapters.bridge.sources import open_split
from tfds_adapters.errors import Error
from tfds_adapters.formats.shard import Shard
from tfds_adapters.layout import Array, Layout, nested, rows_within
from tfds_adapters.split import Split, stream

_BLOCK_BYTES = 4 << 20
_COUNTING_STEP = 32


def serialised(kind: type[Shard], filename: Any) -> Any:
    """One file's serialised examples."""

    def blocks(path: bytes) -> Iterator[Array]:
        for records in stream(kind, os.fsdecode(path)):
            yield np.fromiter(records, object, len(records))

    path = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
    signature = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(blocks, args=(path,), output_signature=signature).unbatch()


def counted(records: Any, expected: Any, path: Any, *, anonymous_errors: bool) -> Any:
    """Fails, naming the file, unless there are `expected` records. It adds no Python to the pipeline."""

    def step(seen: Any, block: Any) -> tuple[Any, Any]:
        size = tf.size(tf.nest.flatten(block)[0], tf.int64)
        fine = tf.where(size > 0, seen + size <= expected, seen == expected)
        message = tf.strings.join([path, ": missing, damaged or truncated: it does not hold the examples it should"])
        with tf.control_dependencies([tf.debugging.Assert(fine, [message])]):
            return seen + size, tf.nest.map_structure(tf.identity, block)

    if anonymous_errors:
        # TensorFlow's reader leaves a file at its first error. The count then reports it, with the file's name.
        records = records.ignore_errors(log_warning=True)
    end = tf.nest.map_structure(lambda spec: tf.zeros([0], spec.dtype), records.element_spec)
    blocks = records.batch(_COUNTING_STEP).concatenate(tf.data.Dataset.from_tensors(end))
    return blocks.scan(tf.constant(0, tf.int64), step).unbatch()


def column_dataset(
    info: Any,
    layout: Layout,
    split: Any,
    *,
    cache: bool,
    stock: Callable[..., Any],
    batch_size: int | None,
    shuffle_files: bool,
    decoders: Any,
    read_config: Any,
    as_supervised: bool,
) -> Any:
    """What `as_dataset` gives for one split of a dataset written by columns.

    Whole blocks are decoded outside TensorFlow. Shards are read one after another unless the user
    asks for an interleave, so the order is the data source's.
    """
    features, own_decoders = chosen(info.features, decoders)
    instructions = info.splits[split].file_instructions
    if read_config.experimental_interleave_sort_fn:
        instructions = read_config.experimental_interleave_sort_fn(instructions)
    rows = open_split(info, instructions, layout, read_config.file_format)
    default_interleave = isinstance(read_config.interleave_cycle_length, str)  # TFDS's MISSING
    if own_decoders or read_config.add_tfds_id or not default_interleave or not len(rows):
        config = read_config.replace(interleave_cycle_length=1) if default_interleave else read_config
        options = {"batch_size": batch_size, "shuffle_files": shuffle_files, "as_supervised": as_supervised}
        return stock(split, decoders=decoders, read_config=config, **options)
    if as_supervised and not info.supervised_keys:
        raise Error(f"as_supervised=True needs a label, and {info.full_name} has none")

    size = len(rows) if batch_size == -1 else batch_size or 1
    columns = columns_of(features, layout)
    step = max(1, rows_within(layout, _BLOCK_BYTES) // size) * size
    dataset = _ranges(rows, step, shuffle_files, read_config).map(
        _block_reader(rows, columns), num_parallel_calls=2, deterministic=True
    )
    if cache and not read_config.repeat_filenames:
        dataset = dataset.cache()
    if as_supervised:
        dataset = dataset.map(lambda block: tree.map_structure(block.__getitem__, info.supervised_keys))
    if not read_config.skip_prefetch:
        dataset = dataset.prefetch(2)  # of blocks: after unbatching it would cost more than all the rest
    dataset = dataset.rebatch(size) if batch_size else dataset.unbatch()
    if read_config.assert_cardinality and not (read_config.input_context or read_config.repeat_filenames):
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(-(-len(rows) // size)))
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    # Sharding by file would look for TensorFlow's own readers, and find none.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = dataset.with_options(options).with_options(read_config.options)
    return dataset.take(1).get_single_element() if batch_size == -1 else dataset


def _ranges(rows: Split, step: int, shuffle_files: bool, read_config: Any) -> Any:
    """The first and last row of each block, shard by shard."""
    shards = tf.data.Dataset.from_tensor_slices((rows.firsts[:-1], rows.firsts[1:]))
    if context := read_config.input_context:
        if len(rows.spans) < context.num_input_pipelines:
            raise Error(
                f"{len(rows.spans)} shards cannot feed {context.num_input_pipelines} input pipelines; "
                "use tfds.even_splits, or build with a smaller shard size"
            )
        shards = shards.shard(context.num_input_pipelines, context.input_pipeline_id)
    if shuffle_files:
        shards = shards.shuffle(len(rows.spans), read_config.shuffle_seed, read_config.shuffle_reshuffle_each_iteration)
    if read_config.repeat_filenames:
        shards = shards.repeat()

    def blocks(first: Any, last: Any) -> Any:
        return tf.data.Dataset.range(first, last, step).map(lambda start: (start, tf.minimum(start + step, last)))

    return shards.flat_map(blocks)


def _block_reader(rows: Split, columns: Layout) -> Callable[[Any, Any], Any]:
    def read(start: int, stop: int) -> list[Array]:
        batch = rows.columns(np.arange(start, stop), columns)
        return [batch[column.name] for column in columns]

    def tensors(start: Any, stop: Any) -> Any:
        found = tf.numpy_function(read, [start, stop], [tf.as_dtype(c.dtype) for c in columns], stateful=False)
        shaped = zip(columns, tf.nest.flatten(found), strict=True)
        return nested({c.name: tf.ensure_shape(tensor, [None, *c.shape]) for c, tensor in shaped})

    return tensors
