"""float16 as float32 and back, for the formats that have no half floats.

Every bit survives the round trip. NumPy's cast does not promise that for a signalling NaN, and
shards carry checksums of their values.
"""

import functools

import numpy as np

from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel

_HALF_SIGN = 0x8000
_HALF_EXPONENT = 0x7C00
_HALF_FRACTION = 0x03FF
_SINGLE_EXPONENT = 0x7F800000
_SINGLE_FRACTION = 0x007FFFFF
_EXTRA_FRACTION_BITS = 13
_BIAS_DIFFERENCE = 127 - 15


def widened(halves: Array) -> Array:
    singles: Array = _single_of_each_half()[halves.view(np.uint16)]
    return singles.view(np.float32)


def narrowed(singles: Array) -> Array:
    """The inverse of `widened`."""
    bits = np.ascontiguousarray(singles).reshape(-1).view(np.uint32)
    return _narrow_all(bits).view(np.float16).reshape(singles.shape)


@functools.cache
def _single_of_each_half() -> Array:
    """The bits of the float32, indexed by the bits of the float16."""
    bits = np.arange(1 << 16, dtype=np.uint32)
    with np.errstate(invalid="ignore"):
        numbers = bits.astype(np.uint16).view(np.float16).astype(np.float32)
    sign = (bits & _HALF_SIGN) << 16
    payload = (bits & _HALF_FRACTION) << _EXTRA_FRACTION_BITS
    return np.where(np.isnan(numbers), sign | _SINGLE_EXPONENT | payload, numbers.view(np.uint32))


@kernel
def half_bits(single: int) -> int:
    """The bits of the float16 that was widened to the float32 with these bits."""
    sign = (single >> 16) & _HALF_SIGN
    fraction = single & _SINGLE_FRACTION
    if (single & _SINGLE_EXPONENT) == _SINGLE_EXPONENT:  # infinite, or NaN
        return sign | _HALF_EXPONENT | (fraction >> _EXTRA_FRACTION_BITS)
    exponent = ((single & _SINGLE_EXPONENT) >> 23) - _BIAS_DIFFERENCE
    if exponent > 0:
        return sign | (exponent << 10) | (fraction >> _EXTRA_FRACTION_BITS)
    if exponent > -10:  # subnormal as a float16, which has to store the leading 1
        significand = (1 << 23) | fraction
        return sign | (significand >> (_EXTRA_FRACTION_BITS + 1 - exponent))
    return sign


@kernel
def _narrow_all(singles: Array) -> Array:
    halves = np.empty(len(singles), np.uint16)
    for index in range(len(singles)):
        halves[index] = half_bits(int(np.int64(singles[index])))
    return halves
