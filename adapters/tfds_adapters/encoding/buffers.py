"""Batch-sized buffers that are used again, because fresh memory costs a page fault per 4 kB."""

import collections
import weakref

import numpy as np

from tfds_adapters.native.arrays import Array

_SMALLEST = 128 << 10
_LARGEST = 32 << 20
_unused = collections.deque[Array](maxlen=4)


def buffer(size: int) -> Array:
    """Like `np.empty(size, np.uint8)`. Its memory is given out again once no array refers to it."""
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(size, np.uint8)
    memory = _unused_or_new(size)
    # Through a memoryview, so that NumPy makes `lent` the base of every view, and not `memory`.
    lent = np.frombuffer(memory.data, np.uint8)
    give_back = weakref.finalize(lent, _unused.append, memory)
    give_back.atexit = False
    return lent


def _unused_or_new(size: int) -> Array:
    try:
        memory = _unused.pop()  # with no test first, because another thread could come between
    except IndexError:
        return np.empty(size, np.uint8)
    if len(memory) != size:
        return np.empty(size, np.uint8)
    return memory
