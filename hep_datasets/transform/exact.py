"""Sums of floats with no rounding, as integers. They do not depend on the order of the terms.

That is why statistics are the same bits whatever the chunks, the workers or the input's format.
"""

from fractions import Fraction

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import kernel

UNIT = Fraction(1, 1 << 1074)
"""Every float64 is a whole multiple of this."""
LIMBS = 136
"""Of 32 bits each, in int64, which leaves room for the carries of a billion terms."""


@kernel
def _add_shifted(limbs: Array, row: int, value: int, shift: int, sign: int) -> None:
    at, bits = shift >> 5, shift & 31
    high = value >> 32 - bits
    limbs[row, at] += sign * (value << bits & 0xFFFFFFFF)
    limbs[row, at + 1] += sign * (high & 0xFFFFFFFF)
    limbs[row, at + 2] += sign * (high >> 32)


@kernel
def _parts(number: float) -> tuple[int, int]:
    """`abs(number)` is `mantissa * 2**shift` units."""
    bits = int(np.float64(number).view(np.int64))
    exponent, fraction = bits >> 52 & 0x7FF, bits & (1 << 52) - 1
    return (fraction | 1 << 52, exponent - 1) if exponent else (fraction, 0)


@kernel
def add(limbs: Array, row: int, number: float) -> None:
    mantissa, shift = _parts(number)
    _add_shifted(limbs, row, mantissa, shift, -1 if number < 0 else 1)


@kernel
def add_square(limbs: Array, row: int, number: float) -> None:
    """In units of `UNIT**2`."""
    mantissa, shift = _parts(number)
    high, low = mantissa >> 27, mantissa & (1 << 27) - 1
    _add_shifted(limbs, row, high * high, 2 * shift + 54, 1)
    _add_shifted(limbs, row, 2 * high * low, 2 * shift + 27, 1)
    _add_shifted(limbs, row, low * low, 2 * shift, 1)


@kernel
def _summed(numbers: Array, bins: Array, count: int) -> Array:
    limbs = np.zeros((count, LIMBS), np.int64)
    for index in range(len(numbers)):
        if np.isfinite(numbers[index]):
            add(limbs, bins[index], numbers[index])
    return limbs


def integers(limbs: Array) -> list[int]:
    totals = [0] * len(limbs)
    for row, at in np.argwhere(limbs).tolist():
        totals[row] += int(limbs[row, at]) << 32 * at
    return totals


def sums_by(numbers: Array, bins: Array, count: int) -> list[int]:
    """The sum of the finite numbers in each of `count` bins, in units of `UNIT`."""
    return integers(
        _summed(np.ascontiguousarray(numbers, np.float64), bins.astype(np.int64), count)
    )
