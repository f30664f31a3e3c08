"""tf.data over single files of serialised examples, which is how TFDS reads any dataset."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfds_adapters.formats.shard import Shard
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading.split import stream

_COUNTING_STEP = 32


def serialised(kind: type[Shard], filename: Any) -> Any:
    """One file's serialised examples."""

    def blocks(path: bytes) -> Iterator[Array]:
        for records in stream(kind, os.fsdecode(path)):
            yield np.fromiter(records, object, len(records))

    path = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
    signature = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(
        blocks, args=(path,), output_signature=signature
    ).unbatch()


def counted(records: Any, expected: Any, path: Any, *, anonymous_errors: bool) -> Any:
    """Fails, naming the file, unless there are `expected` records. It adds no Python to the pipeline."""

    def step(seen: Any, block: Any) -> tuple[Any, Any]:
        size = tf.size(tf.nest.flatten(block)[0], tf.int64)
        fine = tf.where(size > 0, seen + size <= expected, seen == expected)
        message = tf.strings.join(
            [path, ": missing, damaged or truncated: it does not hold the examples it should"]
        )
        with tf.control_dependencies([tf.debugging.Assert(fine, [message])]):
            return seen + size, tf.nest.map_structure(tf.identity, block)

    if anonymous_errors:
        # TensorFlow's reader leaves a file at its first error. The count then reports it, with the file's name.
        records = records.ignore_errors(log_warning=True)
    end = tf.nest.map_structure(lambda spec: tf.zeros([0], spec.dtype), records.element_spec)
    blocks = records.batch(_COUNTING_STEP).concatenate(tf.data.Dataset.from_tensors(end))
    return blocks.scan(tf.constant(0, tf.int64), step).unbatch()
