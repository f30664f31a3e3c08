"""Sums of floats with no rounding, as integers. They do not depend on the order of the terms.

That is why statistics are the same bits whatever the chunks, the workers or the input's format.
Every float64 is a whole multiple of `UNIT`. While a kernel adds them up, the huge total is held
as digits of 32 bits, each in an int64, which leaves room for the carries of a billion terms.
"""

from fractions import Fraction

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import kernel

UNIT = Fraction(1, 1 << 1074)

_DIGITS = 136
_DIGIT_BITS = 32
_DIGIT_MASK = (1 << _DIGIT_BITS) - 1
_FRACTION_BITS = 52
_EXPONENT_MASK = 0x7FF
_HALF_MANTISSA_BITS = 27


def sums_by_bin(numbers: Array, bins: Array, count: int) -> list[int]:
    """The sum of the finite numbers in each of `count` bins, in `UNIT`."""
    numbers = np.ascontiguousarray(numbers, np.float64)
    return _as_integers(_sum_digits_by_bin(numbers, bins.astype(np.int64), count))


def sum_and_squares(numbers: Array) -> tuple[int, int]:
    """Of finite numbers: their sum in `UNIT`, and the sum of their squares in `UNIT**2`."""
    total, squares = _as_integers(_moment_digits(np.ascontiguousarray(numbers, np.float64)))
    return total, squares


def _as_integers(digits: Array) -> list[int]:
    """The number that each row of digits stands for."""
    totals = [0] * len(digits)
    for row, place in np.argwhere(digits).tolist():
        totals[row] += int(digits[row, place]) << (_DIGIT_BITS * place)
    return totals


@kernel
def _sum_digits_by_bin(numbers: Array, bins: Array, count: int) -> Array:
    digits = np.zeros((count, _DIGITS), np.int64)
    for index in range(len(numbers)):
        if np.isfinite(numbers[index]):
            _add(digits, bins[index], numbers[index])
    return digits


@kernel
def _moment_digits(numbers: Array) -> Array:
    digits = np.zeros((2, _DIGITS), np.int64)
    for number in numbers:
        _add(digits, 0, number)
        _add_square(digits, 1, number)
    return digits


@kernel
def _add(digits: Array, row: int, number: float) -> None:
    mantissa, shift = _mantissa_and_shift(number)
    sign = 1 - 2 * int(number < 0)
    _add_shifted(digits, row, mantissa, shift, sign)


@kernel
def _add_square(digits: Array, row: int, number: float) -> None:
    """The mantissa is split in two, so that each product fits in an int64."""
    mantissa, shift = _mantissa_and_shift(number)
    high = mantissa >> _HALF_MANTISSA_BITS
    low = mantissa - (high << _HALF_MANTISSA_BITS)
    _add_shifted(digits, row, high * high, 2 * shift + 2 * _HALF_MANTISSA_BITS, 1)
    _add_shifted(digits, row, 2 * high * low, 2 * shift + _HALF_MANTISSA_BITS, 1)
    _add_shifted(digits, row, low * low, 2 * shift, 1)


@kernel
def _mantissa_and_shift(number: float) -> tuple[int, int]:
    """`abs(number)` is `mantissa * 2**shift` units."""
    bits = int(np.float64(number).view(np.int64))
    exponent = (bits >> _FRACTION_BITS) & _EXPONENT_MASK
    fraction = bits & ((1 << _FRACTION_BITS) - 1)
    if exponent == 0:  # zero, or so small that it has no leading 1
        return fraction, 0
    return fraction | (1 << _FRACTION_BITS), exponent - 1


@kernel
def _add_shifted(digits: Array, row: int, value: int, shift: int, sign: int) -> None:
    """Adds `sign * value * 2**shift`, which touches three digits."""
    place = shift // _DIGIT_BITS
    bits = shift % _DIGIT_BITS
    above = value >> (_DIGIT_BITS - bits)
    digits[row, place] += sign * ((value << bits) & _DIGIT_MASK)
    digits[row, place + 1] += sign * (above & _DIGIT_MASK)
    digits[row, place + 2] += sign * (above >> _DIGIT_BITS)
