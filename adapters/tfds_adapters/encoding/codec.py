"""Batches to records and back: a template for the columns of fixed size, then a tail for each ragged one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfds_adapters.encoding import ragged
from tfds_adapters.encoding.layout import Batch, Column, Layout, rows_in
from tfds_adapters.encoding.records import Records
from tfds_adapters.encoding.template import Template
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.memory import copy, kernel


@dataclass(frozen=True)
class Tail:
    """`heads[count]`, then each item with `before` and `after` around it, then `end` if there was an item."""

    column: Column
    heads: Array
    before: bytes = b""
    after: bytes = b""
    end: bytes = b""

    @property
    def stride(self) -> int:
        return len(self.before) + ragged.item_bytes(self.column) + len(self.after)

    def sizes(self, counts: Array) -> Array:
        sizes: Array = self.heads.shape[1] + counts * self.stride + (counts > 0) * len(self.end)
        return sizes

    def items_at(self, starts: Array) -> Array:
        items: Array = starts + self.heads.shape[1] + len(self.before)
        return items


class Codec:
    def __init__(self, layout: Layout, template: Template, tails: Sequence[Tail] = ()) -> None:
        self.layout, self.template, self.tails = layout, template, tails
        self.size = None if tails else template.size
        """Of every record, if they all have one size."""

    def encode(self, batch: Batch) -> Records:
        fixed = self.template.encode(batch)
        if not self.tails:
            return Records.of_matrix(fixed)
        masks = [np.ascontiguousarray(batch[str(tail.column.mask)]) for tail in self.tails]
        counts = [ragged.counts_in(mask) for mask in masks]
        sizes = self.template.size + np.sum(
            [tail.sizes(own) for tail, own in zip(self.tails, counts, strict=True)], axis=0
        )
        records = Records.packed(np.empty(sizes.sum(), np.uint8), sizes)
        _scatter(records.data, records.starts, fixed, np.arange(rows_in(batch)))
        starts = records.starts + self.template.size
        for tail, mask, own in zip(self.tails, masks, counts, strict=True):
            _scatter(records.data, starts, tail.heads, own)
            if tail.end:
                item = np.frombuffer(
                    tail.before + bytes(ragged.item_bytes(tail.column)) + tail.after, np.uint8
                )
                _frame(
                    records.data,
                    starts + tail.heads.shape[1],
                    own,
                    item,
                    np.frombuffer(tail.end, np.uint8),
                )
            values, size = (
                np.ascontiguousarray(batch[tail.column.name]),
                ragged.item_bytes(tail.column),
            )
            ragged.move_items(
                values, mask, records.data, tail.items_at(starts), size, tail.stride, True
            )
            starts = starts + tail.sizes(own)
        return records

    def decode(self, pieces: Sequence[tuple[Records, Array]], columns: Layout) -> Batch:
        """Each piece is some records and the rows of the batch that they become."""
        rows, size = sum(len(places) for _, places in pieces), self.template.size
        if not self.tails:
            return self.template.decode(pieces, rows, columns)
        order = np.argsort(np.concatenate([places for _, places in pieces]))
        records = Records.joined([part for part, _ in pieces]).take(order)
        masks = {tail.column.mask for tail in self.tails}
        fixed = tuple(
            column
            for column in self.layout
            if column.name in masks or (column in columns and not column.mask)
        )
        heads = Records(records.data, records.starts, np.minimum(records.sizes, size))
        batch = self.template.decode([(heads, np.arange(rows))], rows, fixed)
        bounds = [records.starts + size]
        counts = [ragged.counts_in(batch[str(tail.column.mask)]) for tail in self.tails]
        for tail, own in zip(self.tails, counts, strict=True):
            bounds.append(bounds[-1] + tail.sizes(own))
        if (bounds[-1] != records.starts + records.sizes).any():
            raise Error("a record's size does not fit the dataset's features")
        for tail, starts in zip(self.tails, bounds, strict=False):
            if tail.column in columns:
                mask = batch[str(tail.column.mask)]
                batch[tail.column.name] = ragged.restored(
                    tail.column, mask, records.data, tail.items_at(starts), tail.stride
                )
        return {column.name: batch[column.name] for column in columns}

    def split(self, data: Array) -> Records:
        """Finds the records that lie back to back in `data`, from the masks in each."""
        if self.size:
            return Records.of_matrix(data.reshape(-1, self.size))
        rules = [
            (
                self.template.offset_of(str(t.column.mask)),
                t.column.shape[0],
                t.heads.shape[1],
                t.stride,
                len(t.end),
            )
            for t in self.tails
        ]
        records = Records.packed(data, _sizes(data, self.template.size, np.array(rules)))
        if records.sizes.sum() != len(data):
            raise Error("damaged: a block's records do not add up")
        return records


@kernel
def _scatter(data: Array, starts: Array, matrix: Array, rows: Array) -> None:
    for index in range(len(starts)):
        copy(data, starts[index], matrix, rows[index] * matrix.shape[1], matrix.shape[1])


@kernel
def _frame(data: Array, starts: Array, counts: Array, item: Array, end: Array) -> None:
    for row in range(len(starts)):
        for place in range(counts[row]):
            copy(data, starts[row] + place * len(item), item, 0, len(item))
        if counts[row]:
            copy(data, starts[row] + counts[row] * len(item), end, 0, len(end))


@kernel
def _sizes(data: Array, fixed: int, rules: Array) -> Array:
    sizes = np.empty(len(data) // fixed, np.int64)
    at = found = 0
    while at + fixed <= len(data):
        size = fixed
        for rule in range(len(rules)):
            mask_at, count = at + rules[rule, 0], 0
            for place in range(rules[rule, 1]):
                count += 1 if data[np.uint64(mask_at + place)] else 0
            size += rules[rule, 2] + count * rules[rule, 3] + (rules[rule, 4] if count else 0)
        sizes[found], found, at = size, found + 1, at + size
    return sizes[:found]
