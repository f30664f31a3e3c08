"""Records of one fixed size: constant bytes with slots for values.

Examples of fixed shape serialise, as `tf.Example` or as Avro, to the same bytes apart from their values,
provided that every varint is written at full width. Writing a batch is then copying columns into slots.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tfds_adapters.encoding.buffers import buffer
from tfds_adapters.encoding.layout import Batch, Column, Layout, rows_in
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import copy, kernel, load64, store32, store64

RAW, VARINT, ZIGZAG, BIG_ENDIAN = range(4)
_CODING, _SOURCE, _COUNT, _STRIDE, _WIDTH, _ITEM_SIZE, _ROW_BYTES, _TARGET, _COLUMN = range(9)
_TILE = 16  # records decoded together, so that they stay in the nearest cache


@dataclass(frozen=True)
class Slot:
    """Where a column's values lie in a record. Each value takes `width` bytes."""

    column: Column
    coding: int
    width: int
    offset: int
    strides: tuple[int, ...]

    def bytes_in(self, matrix: Array) -> Array:
        shape = (len(matrix), *self.column.shape, self.width)
        return np.ndarray(shape, np.uint8, matrix, self.offset, (matrix.shape[1], *self.strides, 1))

    def write(self, matrix: Array, values: Array) -> None:
        if self.coding in (RAW, BIG_ENDIAN):
            dtype = ">u8" if self.coding == BIG_ENDIAN else self.column.dtype
            np.ndarray(values.shape, dtype, matrix, self.offset, (matrix.shape[1], *self.strides))[
                ...
            ] = values
            return
        wide = values.astype(np.int64).reshape(-1)
        if self.coding == ZIGZAG:
            wide = wide << 1 ^ wide >> 63
        self.bytes_in(matrix)[...] = varint.spread(wide.view(np.uint64), self.width).reshape(
            *values.shape, -1
        )

    def runs(self) -> Iterator[tuple[int, ...]]:
        """Stretches of evenly spaced values, each as a row of the kernel's table up to `_TARGET`."""
        shape, strides = list(self.column.shape or (1,)), list(self.strides or (self.width,))
        count, stride, item_size = shape.pop(), strides.pop(), np.dtype(self.column.dtype).itemsize
        while shape and strides[-1] == count * stride:
            count, _ = count * shape.pop(), strides.pop()
        for number, index in enumerate(np.ndindex(*shape)):
            source = self.offset + sum(map(math.prod, zip(index, strides, strict=True)))
            yield (
                self.coding,
                source,
                count,
                stride,
                self.width,
                item_size,
                self.column.nbytes,
                number * count * item_size,
            )


class Template:
    """Turns batches into matrices with one record per row, and records back into batches."""

    def __init__(self, skeleton: bytes, slots: Iterable[Slot]) -> None:
        self.size = len(skeleton)
        self._slots = {slot.column.name: slot for slot in slots}
        self._skeleton = np.frombuffer(skeleton, np.uint8)[None].copy()
        constant_bits = np.full_like(self._skeleton, 0xFF)
        for slot in self._slots.values():
            slot.write(self._skeleton, np.zeros((1, *slot.column.shape), slot.column.dtype))
            slot.bytes_in(constant_bits)[...] = 0x80 if slot.coding in (VARINT, ZIGZAG) else 0
        # The position, value and constant bits of each eight-byte word that has any. The last may overlap.
        places = np.unique(np.minimum(np.flatnonzero(constant_bits[0]) & ~7, self.size - 8))
        places = places[places >= 0]
        words = [
            row[0, places[:, None] + np.arange(8)].view(np.int64)
            for row in (self._skeleton, constant_bits)
        ]
        self._words = np.column_stack([places, *words])
        self._runs = functools.lru_cache(maxsize=16)(self._table)

    def offset_of(self, name: str) -> int:
        return self._slots[name].offset

    def encode(self, batch: Batch) -> Array:
        matrix = np.repeat(self._skeleton, rows_in(batch), axis=0)
        for name, slot in self._slots.items():
            slot.write(matrix, batch[name])
        return matrix

    def _table(self, columns: Layout) -> tuple[Array, list[int]]:
        """The kernel's table, and the bytes per example that come before each column and after the last."""
        before = np.cumsum([0, *(column.nbytes + 7 & ~7 for column in columns)]).tolist()
        rows = [
            (*run, start)
            for column, start in zip(columns, before, strict=False)
            for run in self._slots[column.name].runs()
        ]
        return np.array(rows, np.int64).reshape(-1, _COLUMN + 1), before

    def decode(self, pieces: Iterable[tuple[Records, Array]], rows: int, columns: Layout) -> Batch:
        """Each piece is some records and the rows that they become. Together they cover all `rows`."""
        runs, before = self._runs(columns)
        arena = buffer(rows * before[-1])
        for records, places in pieces:
            if not _decode(
                records.data,
                records.starts,
                records.sizes,
                places,
                self.size,
                self._words,
                runs,
                rows,
                arena,
            ):
                raise Error("a record does not fit the dataset's features")
        batch = {}
        for column, start, stop in zip(columns, before, before[1:], strict=False):
            values = np.ndarray((rows, *column.shape), column.dtype, arena, rows * start)
            # Small columns are copied, so that keeping the labels does not keep the whole batch.
            batch[column.name] = values if 8 * (stop - start) > before[-1] else values.copy()
        return batch


@kernel
def _decode(
    data: Array,
    starts: Array,
    sizes: Array,
    places: Array,
    size: int,
    words: Array,
    runs: Array,
    rows: int,
    arena: Array,
) -> bool:
    if (sizes != size).any():
        return False
    wrong = 0
    for first in range(0, len(starts), _TILE):
        stop = min(first + _TILE, len(starts))
        for word in range(len(words)):
            at, constant, bits = words[word, 0], words[word, 1], words[word, 2]
            for record in range(first, stop):
                wrong |= (load64(data, starts[np.uint64(record)] + at) ^ constant) & bits
        for run in range(len(runs)):
            coding, count, stride, width = (
                runs[run, _CODING],
                runs[run, _COUNT],
                runs[run, _STRIDE],
                runs[run, _WIDTH],
            )
            offset, item_size, row_bytes = (
                runs[run, _SOURCE],
                runs[run, _ITEM_SIZE],
                runs[run, _ROW_BYTES],
            )
            column = rows * runs[run, _COLUMN] + runs[run, _TARGET]
            for record in range(first, stop):
                source, target = (
                    starts[np.uint64(record)] + offset,
                    column + places[np.uint64(record)] * row_bytes,
                )
                if coding == RAW:
                    copy(arena, target, data, source, count * item_size)
                    continue
                for _ in range(count):
                    _store(arena, target, item_size, _number(data, source, coding, width))
                    source, target = source + stride, target + item_size
    return not wrong


@kernel
def _number(data: Array, at: int, coding: int, width: int) -> int:
    value = 0
    for digit in range(width):
        byte = int(np.int64(data[np.uint64(at + digit)]))
        value = (
            value << 8 | byte if coding == BIG_ENDIAN else value | (byte & 0x7F) << (7 * digit & 63)
        )
    return (value >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(value & 1) if coding == ZIGZAG else value


@kernel
def _store(arena: Array, at: int, size: int, value: int) -> None:
    if size == 8:
        store64(arena, at, value)
    elif size == 4:
        store32(arena, at, value)
    else:
        for place in range(size):
            arena[at + place] = value >> 8 * place
