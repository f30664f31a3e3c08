"""The type of every array, whatever its dtype, and the forms in which kernels take arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_bytes(values: Array) -> Array:
    """The array's memory as flat uint8. It is a view if the array is contiguous."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def starts_of(sizes: Array) -> Array:
    """Where each of some pieces starts, if they lie back to back."""
    starts: Array = np.cumsum(sizes) - sizes
    return starts
