"""Base-128 integers, as protobuf, Riegeli and Avro write them."""

import numpy as np

from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import kernel


def encoded(value: int) -> bytes:
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])


def decoded(data: memoryview, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and the position after it."""
    value = 0
    for index, digit in enumerate(data[at : at + 10]):
        value |= (digit & 0x7F) << 7 * index
        if digit < 0x80:
            return value, at + index + 1
    raise Error(f"damaged or truncated: no valid number at byte {at}")


@kernel
def put(data: Array, at: int, value: int) -> int:
    """Writes a number that is not negative, and returns the position after it."""
    while value > 0x7F:
        data[at] = value & 0x7F | 0x80
        value >>= 7
        at += 1
    data[at] = value
    return at + 1


@kernel
def get(data: Array, at: int, stop: int) -> tuple[int, int]:
    """The number at `at` and the position after it. The number is -1 if it passes `stop` or 63 bits."""
    value = 0
    for index in range(min(9, stop - at)):
        digit = int(np.int64(data[at + index]))
        value |= (digit & 0x7F) << 7 * index
        if digit < 0x80:
            return value, at + index + 1
    return -1, stop


@kernel
def put_all(values: Array) -> Array:
    data = np.empty(9 * len(values), np.uint8)
    at = 0
    for value in values:
        at = put(data, at, value)
    return data[:at]


@kernel
def get_all(data: Array) -> Array:
    values = np.empty(len(data), np.int64)
    at = count = 0
    while at < len(data):
        values[count], at = get(data, at, len(data))
        count += 1
    return values[:count].copy()


@kernel
def spread(values: Array, width: int) -> Array:
    """Each uint64 as exactly `width` digits. Parsers accept the leading zeros."""
    digits = np.empty((len(values), width), np.uint8)
    for row in range(len(values)):
        for index in range(width):
            digit = values[row] >> np.uint64(7 * index) & np.uint64(0x7F)
            digits[row, index] = digit | np.uint64(0x80 if index < width - 1 else 0)
    return digits
