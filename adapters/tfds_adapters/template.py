"""Records of one fixed size: constant bytes with slots for values.

Examples of fixed shape serialise, as `tf.Example` or as Avro, to the same bytes apart from their values,
provided that every varint is written at full width. Writing a batch is then copying columns into slots.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tfds_adapters.errors import Error
from tfds_adapters.layout import Array, Batch, Column, rows_in
from tfds_adapters.native import varint
from tfds_adapters.native.memory import kernel

Coding = Literal["raw", "varint", "zigzag", "big_endian"]


@dataclass(frozen=True)
class Slot:
    """Where a column's values lie in a record. Each value takes `width` bytes."""

    column: Column
    coding: Coding
    width: int
    offset: int
    strides: tuple[int, ...]

    def bytes_in(self, matrix: Array) -> Array:
        shape = (len(matrix), *self.column.shape, self.width)
        return np.ndarray(shape, np.uint8, matrix, self.offset, (matrix.shape[1], *self.strides, 1))

    def _values_in(self, matrix: Array) -> Array:
        shape = (len(matrix), *self.column.shape)
        dtype = ">u8" if self.coding == "big_endian" else self.column.dtype
        return np.ndarray(shape, dtype, matrix, self.offset, (matrix.shape[1], *self.strides))

    def write(self, matrix: Array, values: Array) -> None:
        if self.coding in ("raw", "big_endian"):
            self._values_in(matrix)[...] = values
            return
        wide = values.astype(np.int64).reshape(-1)
        if self.coding == "zigzag":
            wide = wide << 1 ^ wide >> 63
        self.bytes_in(matrix)[...] = varint.spread(wide.view(np.uint64), self.width).reshape(*values.shape, -1)

    def read(self, matrix: Array) -> Array:
        if self.coding in ("raw", "big_endian"):
            return self._values_in(matrix).astype(self.column.dtype, order="C")
        wide = varint.gather(self.bytes_in(matrix).reshape(-1, self.width))
        if self.coding == "zigzag":
            wide = wide >> 1 ^ -(wide & 1)
        return wide.view(np.int64).astype(self.column.dtype, copy=False).reshape(len(matrix), *self.column.shape)


class Template:
    """Turns batches into matrices with one record per row, and back."""

    def __init__(self, skeleton: bytes, slots: Iterable[Slot]) -> None:
        self.size = len(skeleton)
        self._slots = {slot.column.name: slot for slot in slots}
        self._skeleton = np.frombuffer(skeleton, np.uint8)[None].copy()
        self._constant_bits = np.full_like(self._skeleton, 0xFF)
        for slot in self._slots.values():
            slot.write(self._skeleton, np.zeros((1, *slot.column.shape), slot.column.dtype))
            slot.bytes_in(self._constant_bits)[...] = 0x80 if slot.coding in ("varint", "zigzag") else 0

    def offset_of(self, name: str) -> int:
        return self._slots[name].offset

    def encode(self, batch: Batch) -> Array:
        matrix = np.repeat(self._skeleton, rows_in(batch), axis=0)
        for name, slot in self._slots.items():
            slot.write(matrix, batch[name])
        return matrix

    def check(self, matrix: Array) -> None:
        if matrix.shape[1] != self.size or not _fits(matrix, self._skeleton[0], self._constant_bits[0]):
            raise Error("a record does not fit the dataset's features")

    def decode(self, matrix: Array, columns: Iterable[Column]) -> Batch:
        return {column.name: self._slots[column.name].read(matrix) for column in columns}


@kernel
def _fits(matrix: Array, skeleton: Array, constant_bits: Array) -> bool:
    wrong = np.uint8(0)
    for row in range(len(matrix)):
        for at in range(len(skeleton)):
            wrong = np.uint8(wrong | (matrix[row, at] ^ skeleton[at]) & constant_bits[at])
    return not wrong
