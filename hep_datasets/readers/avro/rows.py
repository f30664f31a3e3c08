"""The kernel that walks Avro rows. Its program has a row per node of the schema, with the root first."""

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import copy, kernel, store64

NUMBER, LONG, FIXED, BYTES, RECORD, ARRAY, UNION = range(7)
"""`NUMBER` is a value of a fixed width: null, boolean, float or double."""
_KIND, _SIZE, _FIRST_CHILD, _CHILDREN, _OUTPUT = range(5)
_MAX_DEPTH = 256
_FREE_ITEMS = 1024
"""Items can take no bytes at all, so a count may pass the bytes that are left, but only by this."""
_SHORT_LIST_BYTES = 2 + 63 * 8
"""The most that a list of numbers takes if its count fits in one byte."""


@kernel
def _long(data: Array, at: int) -> tuple[int, int]:
    """A zigzag number and the position after it, which lies past the data if there is none."""
    value = np.uint64(0)
    for index in range(min(10, len(data) - at)):
        digit = data[np.uint64(at + index)]
        value |= np.uint64(digit & 0x7F) << np.uint64(7 * index)
        if digit < 0x80:
            return int(
                np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))
            ), at + index + 1
    return 0, len(data) + 1


@kernel
def _plain_table(program: Array, children: Array) -> Array:
    """For each child that is a number or a list of them: 0 or 1 for which, the width, and the two outputs. Else -1."""
    table = np.full((len(children), 4), -1, np.int64)
    for index, node in enumerate(children):
        is_list = program[node, _KIND] == ARRAY
        item = children[program[node, _FIRST_CHILD]] if is_list else node
        if program[item, _KIND] == NUMBER:
            table[index] = (
                int(is_list),
                program[item, _SIZE],
                program[item, _OUTPUT],
                program[node, _OUTPUT],
            )
    return table


@kernel
def walk(
    program: Array,
    children: Array,
    data: Array,
    rows: int,
    cursors: Array,
    limits: Array,
    out: Array,
) -> bool:
    """Appends to each wanted node's stretch of `out`, and returns whether `data` was exactly `rows` valid rows.

    A number goes as it is. As int64 go a long, a union's option, an array's items so far over all rows, and the
    start and size of bytes. A cursor moves on past its limit without writing, which tells how much room it needs.
    """
    size = len(data)
    if rows > size + _FREE_ITEMS:
        return False
    # A frame is a record and its next field, or an array and the items left in its block.
    frames, items = np.empty((_MAX_DEPTH, 2), np.int64), np.zeros(len(program), np.int64)
    plain, at, depth = _plain_table(program, children), 0, 0
    while depth or rows:
        node, top = 0, np.uint64(depth - 1)
        if not depth:
            rows -= 1
        elif program[np.uint64(frames[top, 0]), _KIND] == RECORD:
            owner = np.uint64(frames[top, 0])
            base = program[owner, _FIRST_CHILD]
            child, stop = base + frames[top, 1], base + program[owner, _CHILDREN]
            # Numbers and short lists of them, which is nearly all of an event, take no frame and hardly a jump.
            while child < stop and at + _SHORT_LIST_BYTES <= size:
                place = np.uint64(child)
                is_list, width, target, ends = (
                    plain[place, 0],
                    plain[place, 1],
                    plain[place, 2],
                    plain[place, 3],
                )
                if is_list < 0:
                    break
                start, nbytes = at, width
                if is_list:
                    head = data[np.uint64(at)]
                    count = int(np.int64(head >> 1))
                    start, nbytes = at + 1, (count & 63) * width
                    if head & 0x81 | data[np.uint64(start + nbytes)] * (
                        count != 0
                    ):  # long, or in several blocks
                        break
                    at += 1 + (count != 0)
                    if ends >= 0:
                        row, cursor = np.uint64(children[place]), cursors[np.uint64(ends)]
                        items[row] += count
                        if cursor + 8 <= limits[np.uint64(ends)]:
                            store64(out, cursor, items[row])
                        cursors[np.uint64(ends)] = cursor + 8
                if target >= 0:
                    cursor, limit = cursors[np.uint64(target)], limits[np.uint64(target)]
                    if nbytes <= 64 <= limit - cursor:
                        copy(
                            out, cursor, data, start, 64
                        )  # a fixed size needs no call, and the excess is overwritten
                    elif cursor + nbytes <= limit:
                        copy(out, cursor, data, start, nbytes)
                    cursors[np.uint64(target)] = cursor + nbytes
                at, child = at + nbytes, child + 1
            if child == stop:
                depth -= 1
                continue
            node, frames[top, 1] = children[np.uint64(child)], child + 1 - base
        elif frames[top, 1]:
            node = children[program[frames[top, 0], _FIRST_CHILD]]
            frames[top, 1] -= 1
        else:
            node, depth = (
                frames[top, 0],
                depth - 1,
            )  # the array's next block starts as its first did

        row = np.uint64(node)
        while program[row, _KIND] == UNION:
            option, at = _long(data, at)
            if at > size or not 0 <= option < program[row, _CHILDREN]:
                return False
            output = program[row, _OUTPUT]
            if output >= 0:
                if cursors[output] + 8 <= limits[output]:
                    store64(out, cursors[output], option)
                cursors[output] += 8
            row = np.uint64(children[program[row, _FIRST_CHILD] + option])

        kind, output, width = program[row, _KIND], program[row, _OUTPUT], program[row, _SIZE]
        first, second, count = 0, -1, 0
        if kind == ARRAY:
            item = np.uint64(children[np.uint64(program[row, _FIRST_CHILD])])
            while True:
                count, at = _long(data, at)
                if count < 0:  # the block's size in bytes follows
                    count = -count
                    _, at = _long(data, at)
                if at > size or not 0 <= count <= size - at + _FREE_ITEMS:
                    return False
                items[row] += count
                if not count or program[item, _KIND] != NUMBER:
                    break
                nbytes, target = count * program[item, _SIZE], program[item, _OUTPUT]
                if nbytes > size - at:
                    return False
                if target >= 0:
                    if cursors[target] + nbytes <= limits[target]:
                        copy(out, cursors[target], data, at, nbytes)
                    cursors[target] += nbytes
                at += nbytes
            first = items[row]
        elif kind == LONG:
            first, at = _long(data, at)
        elif kind != RECORD:
            if kind == BYTES:
                width, at = _long(data, at)
            if not 0 <= width <= size - at:
                return False
            first, second, at = at, width, at + width
        if at > size:
            return False

        if kind == RECORD or count:
            if depth == _MAX_DEPTH:
                return False
            frames[depth, 0], frames[depth, 1] = row, count
            depth += 1
        elif output >= 0:
            cursor = cursors[np.uint64(output)]
            nbytes = width if kind == NUMBER else 8 if second < 0 else 16
            if cursor + nbytes <= limits[np.uint64(output)]:
                if kind == NUMBER:
                    copy(out, cursor, data, first, width)
                else:
                    store64(out, cursor, first)
                    store64(out, cursor + nbytes - 8, first if second < 0 else second)
            cursors[np.uint64(output)] = cursor + nbytes
    return at == size
