"""The kernel that walks Avro rows. Its program has a row per node of the schema, with the root first."""

from typing import Any

import numpy as np

from tfds_adapters.layout import Array
from tfds_adapters.native.memory import kernel, load32, load64

NUMBER, LONG, FIXED, BYTES, RECORD, ARRAY, UNION = range(7)
"""`NUMBER` is a value of a fixed width: null, boolean, float or double."""
_KIND, _SIZE, _FIRST_CHILD, _CHILDREN, _OUTPUT = range(5)
_MAX_DEPTH = 256
_FREE_ITEMS = 1024
"""Items can take no bytes at all, so a count may pass the bytes that are left, but only by this."""


@kernel
def _long(data: Array, at: int) -> tuple[int, int]:
    """A zigzag number and the position after it, which lies past the data if there is none."""
    value = np.uint64(0)
    for index in range(min(10, len(data) - at)):
        digit = data[np.uint64(at + index)]
        value |= np.uint64(digit & 0x7F) << np.uint64(7 * index)
        if digit < 0x80:
            return int(np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))), at + index + 1
    return 0, len(data) + 1


@kernel
def _bits(data: Array, at: int, width: int) -> Any:
    if width == 8:
        return load64(data, at)
    return np.int64(load32(data, at) if width == 4 else data[at])


@kernel
def walk(program: Array, children: Array, data: Array, rows: int, cursors: Array, out: Array) -> bool:
    """Appends a number to each wanted node's output: a value, its bits, a count, an option, or a start and a size.

    With an empty `out` it only moves the cursors. Returns whether `data` was exactly `rows` valid rows.
    """
    filling, size = len(out) > 0, len(data)
    if rows > size + _FREE_ITEMS:
        return False
    # A frame is a record and its next field, or an array, the items left in its block and its items so far.
    frames = np.empty((_MAX_DEPTH, 3), np.int64)
    at = depth = 0
    while depth or rows:
        node, repeats = 0, 1
        if not depth:
            rows -= 1
        else:
            top = depth - 1
            owner = frames[top, 0]
            if program[owner, _KIND] == RECORD:
                if frames[top, 1] == program[owner, _CHILDREN]:
                    depth = top
                    continue
                node = children[program[owner, _FIRST_CHILD] + frames[top, 1]]
                frames[top, 1] += 1
            else:
                if not frames[top, 1]:
                    count, at = _long(data, at)
                    if count < 0:  # the block's size in bytes follows
                        count = -count
                        _, at = _long(data, at)
                    if at > size or not 0 <= count <= size - at + _FREE_ITEMS:
                        return False
                    if not count:
                        output = program[owner, _OUTPUT]
                        if output >= 0:
                            if filling:
                                out[cursors[output]] = frames[top, 2]
                            cursors[output] += 1
                        depth = top
                        continue
                    frames[top, 1] = count
                    frames[top, 2] += count
                node = children[program[owner, _FIRST_CHILD]]
                if program[node, _KIND] == NUMBER:
                    repeats = frames[top, 1]
                frames[top, 1] -= repeats

        while program[node, _KIND] == UNION:
            option, at = _long(data, at)
            if at > size or not 0 <= option < program[node, _CHILDREN]:
                return False
            output = program[node, _OUTPUT]
            if output >= 0:
                if filling:
                    out[cursors[output]] = option
                cursors[output] += 1
            node = children[program[node, _FIRST_CHILD] + option]

        kind, output, width = program[node, _KIND], program[node, _OUTPUT], program[node, _SIZE]
        if kind == NUMBER:
            if repeats * width > size - at:
                return False
            if output >= 0:
                for item in range(repeats if filling else 0):
                    out[cursors[output] + item] = _bits(data, at + item * width, width)
                cursors[output] += repeats
            at += repeats * width
        elif kind == LONG:
            value, at = _long(data, at)
            if at > size:
                return False
            if output >= 0:
                if filling:
                    out[cursors[output]] = value
                cursors[output] += 1
        elif kind <= BYTES:
            if kind == BYTES:
                width, at = _long(data, at)
            if not 0 <= width <= size - at:
                return False
            if output >= 0:
                if filling:
                    out[cursors[output]], out[cursors[output] + 1] = at, width
                cursors[output] += 2
            at += width
        elif depth == _MAX_DEPTH:
            return False
        else:
            frames[depth, 0], frames[depth, 1], frames[depth, 2] = node, 0, 0
            depth += 1
    return at == size
