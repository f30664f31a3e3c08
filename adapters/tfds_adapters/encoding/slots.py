"""Where the values of one column lie in a record of fixed size, and how each is written."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfds_adapters.encoding.layout import Column
from tfds_adapters.native import halves, varint
from tfds_adapters.native.arrays import Array

# The codings of a value. They are plain integers because kernels read them from a table.
RAW = 0  # the little-endian bytes of the column's dtype
VARINT = 1  # protobuf's integer
ZIGZAG = 2  # Avro's integer: a varint with the sign in its lowest bit
BIG_ENDIAN = 3  # a uint64, most significant byte first
WIDENED = 4  # a float16, as the float32 of the same value


class Stretch(NamedTuple):
    """`length` values that lie `stride` bytes apart, from byte `offset` of a record on."""

    offset: int
    length: int
    stride: int


@dataclass(frozen=True)
class Slot:
    """The value at index `(i, j)` takes `width` bytes at `offset + i*strides[0] + j*strides[1]`.

    A `matrix` here is a uint8 array with one record in each row.
    """

    column: Column
    coding: int
    width: int
    offset: int
    strides: tuple[int, ...]

    @classmethod
    def contiguous(cls, column: Column, coding: int, width: int, offset: int) -> "Slot":
        """A slot whose values follow one another with nothing in between."""
        strides = []
        for axis in range(len(column.shape)):
            strides.append(width * math.prod(column.shape[axis + 1 :]))
        return cls(column, coding, width, offset, tuple(strides))

    def bytes_in(self, matrix: Array) -> Array:
        """A view of the slot's bytes, as [records, *shape, width]."""
        shape = (len(matrix), *self.column.shape, self.width)
        strides = (matrix.shape[1], *self.strides, 1)
        return np.ndarray(shape, np.uint8, matrix, self.offset, strides)

    def write(self, matrix: Array, values: Array) -> None:
        if self.coding == RAW:
            self._values_in(matrix, self.column.dtype)[...] = values
        elif self.coding == BIG_ENDIAN:
            self._values_in(matrix, ">u8")[...] = values
        elif self.coding == WIDENED:
            self._values_in(matrix, "<f4")[...] = halves.widened(values)
        else:
            self.bytes_in(matrix)[...] = self._varints(values)

    def stretches(self) -> list[Stretch]:
        """All the values in row-major order, as few stretches of one length."""
        if not self.column.shape:
            return [Stretch(self.offset, 1, self.width)]
        outer_shape = list(self.column.shape)
        outer_strides = list(self.strides)
        length = outer_shape.pop()
        stride = outer_strides.pop()
        while outer_shape and outer_strides[-1] == length * stride:  # this axis leaves no gaps
            length *= outer_shape.pop()
            outer_strides.pop()
        stretches = []
        for index in np.ndindex(*outer_shape):
            steps = [count * step for count, step in zip(index, outer_strides, strict=True)]
            stretches.append(Stretch(self.offset + sum(steps), length, stride))
        return stretches

    def _values_in(self, matrix: Array, dtype: str) -> Array:
        shape = (len(matrix), *self.column.shape)
        strides = (matrix.shape[1], *self.strides)
        return np.ndarray(shape, dtype, matrix, self.offset, strides)

    def _varints(self, values: Array) -> Array:
        numbers = values.astype(np.int64).reshape(-1)
        if self.coding == ZIGZAG:
            numbers = (numbers << 1) ^ (numbers >> 63)
        digits = varint.spread(numbers.view(np.uint64), self.width)
        return digits.reshape(*values.shape, self.width)
