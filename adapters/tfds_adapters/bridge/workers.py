"""Sharing a split among the workers of a `tf.distribute` strategy.

TensorFlow shares a pipeline by file if it finds one of its own file readers in it. Otherwise every
worker reads everything and keeps each n-th batch. That loses and repeats examples as soon as the
workers' orders differ, as after any shuffle without a seed. So our pipelines hold such a reader,
which is given no file.
"""

from typing import Any

import tensorflow as tf

_MOST_WORKERS = 1 << 31


def after_a_file_reader(dataset: Any) -> Any:
    """The same scalars. A `flat_map` or `interleave` that returns this has its input shared."""

    def zeros(line: Any) -> Any:
        return tf.nest.map_structure(lambda spec: tf.zeros([], spec.dtype), dataset.element_spec)

    no_lines = tf.data.TextLineDataset(tf.constant([], tf.string))
    return no_lines.map(zeros).concatenate(dataset)


def own_share(firsts: Any, lasts: Any) -> Any:
    """A dataset of (start, stop) pairs: this worker's part of each range of rows.

    Without a strategy these are the whole ranges. Each range is cut, so that there may be more
    workers than shards. The workers' totals differ by at most one row.
    """

    def share_of(numbers: Any) -> Any:
        worker = numbers[0]
        workers = numbers[1] - numbers[0]
        starts = firsts + _dealt(lasts, worker, workers) - _dealt(firsts, worker, workers)
        stops = firsts + _dealt(lasts, worker + 1, workers) - _dealt(firsts, worker + 1, workers)
        return tf.data.Dataset.from_tensor_slices((starts, stops))

    return _first_two_numbers().flat_map(share_of)


def _first_two_numbers() -> Any:
    """TensorFlow takes 0, 1, 2, ... for files, and gives worker i of n the numbers i, i + n, ..."""
    numbers = tf.data.Dataset.range(2 * _MOST_WORKERS)
    own_numbers = numbers.flat_map(
        lambda number: after_a_file_reader(tf.data.Dataset.from_tensors(number))
    )
    return own_numbers.take(2).batch(2)


def _dealt(rows: Any, worker: Any, workers: Any) -> Any:
    """If `rows` were dealt out like cards, how many the workers before this one would hold."""
    return rows // workers * worker + tf.minimum(rows % workers, worker)
