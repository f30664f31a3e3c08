"""Batch-sized buffers that are used again, because fresh memory costs a page fault for every 4 kB."""

import collections
import contextlib
import weakref

import numpy as np

from tfds_adapters.native.arrays import Array

_SMALLEST, _LARGEST = 1 << 17, 1 << 25
_unused = collections.deque[Array](maxlen=4)


def buffer(size: int) -> Array:
    """Like `np.empty(size, np.uint8)`. Its memory is given out again once no array refers to it."""
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(size, np.uint8)
    memory = np.empty(0, np.uint8)
    with contextlib.suppress(IndexError):
        memory = _unused.pop()
    if len(memory) != size:
        memory = np.empty(size, np.uint8)
    # Through a memoryview, so that NumPy makes `lent` the base of every view, and not `memory`.
    lent = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(lent, _unused.append, memory).atexit = False
    return lent
