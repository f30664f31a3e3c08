"""tf.data over single files of serialised examples, which is how TFDS reads any dataset."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfds_adapters.formats.shard import Shard
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading.split import stream

_RECORDS_COUNTED_AT_ONCE = 32


def serialised(kind: type[Shard], filename: Any) -> Any:
    """One file's serialised examples. `filename` may be a tensor."""

    def read_blocks(path: bytes) -> Iterator[Array]:
        for records in stream(kind, os.fsdecode(path)):
            yield np.fromiter(records, object, len(records))

    if isinstance(filename, os.PathLike):
        filename = os.fspath(filename)
    blocks = tf.data.Dataset.from_generator(
        read_blocks, args=(filename,), output_signature=tf.TensorSpec([None], tf.string)
    )
    return blocks.unbatch()


def counted(records: Any, expected: Any, path: Any, *, anonymous_errors: bool) -> Any:
    """The same records, but fails, naming the file, unless there are `expected` of them.

    It adds no Python to the pipeline. `anonymous_errors` says that the reader's own errors do not
    name the file.
    """

    def count_block(seen: Any, block: Any) -> tuple[Any, Any]:
        size = tf.size(tf.nest.flatten(block)[0], tf.int64)
        count_is_right = tf.where(size > 0, seen + size <= expected, seen == expected)
        message = tf.strings.join(
            [path, ": missing, damaged or truncated: it does not hold the examples it should"]
        )
        with tf.control_dependencies([tf.debugging.Assert(count_is_right, [message])]):
            return seen + size, tf.nest.map_structure(tf.identity, block)

    if anonymous_errors:
        # TensorFlow's reader leaves a file at its first error. The count then reports that, with
        # the file's name.
        records = records.ignore_errors(log_warning=True)
    # An empty block marks the end, where the count must be complete.
    empty_block = tf.nest.map_structure(
        lambda spec: tf.zeros([0], spec.dtype), records.element_spec
    )
    blocks = records.batch(_RECORDS_COUNTED_AT_ONCE)
    blocks = blocks.concatenate(tf.data.Dataset.from_tensors(empty_block))
    return blocks.scan(tf.constant(0, tf.int64), count_block).unbatch()
