"""The kernel that walks Avro rows, and copies out the values that are asked for.

Its `program` has a row per node of the schema, with the root first. `children` holds the rows of
each node's children, one node after another.

Each node that is asked for has an output: a stretch of `buffer` from its cursor to its limit. A
cursor moves on past its limit without writing, which tells how much room the output needs.

Every step returns the position after what it read, or one past the data if the data is invalid.
Indices are cast to `np.uint64` where speed matters: Numba checks a signed one for being negative.
"""

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import copy, kernel, store64

# The kinds of node, and what the output of each gets.
NUMBER = 0  # a null, boolean, float or double: its bytes as they are
LONG = 1  # an int, long or enum: its value, as an int64
FIXED = 2  # its start in the data and its size, as two int64s
BYTES = 3  # bytes or a string: the same
RECORD = 4  # nothing
ARRAY = 5  # its items so far over all rows, as an int64
UNION = 6  # the option taken, as an int64

NO_OUTPUT = -1
INT64_BYTES = 8

# The columns of the program.
_KIND, _SIZE, _FIRST_CHILD, _CHILD_COUNT, _OUTPUT = range(5)
# The columns of the stack. A record's progress is its next field, and an array's is the number of
# items left in its block.
_NODE, _PROGRESS = range(2)
# The columns of the table of simple fields, and the values of the first.
_FORM, _VALUE_SIZE, _VALUES_OUTPUT, _OFFSETS_OUTPUT = range(4)
_NOT_SIMPLE, _ONE_NUMBER, _LIST_OF_NUMBERS = -1, 0, 1

_ROOT = 0
_MAX_DEPTH = 256
_FREE_ITEMS = 1024
"""Items can take no bytes at all, so a count may pass the bytes that are left, but only by this."""

# A long takes seven bits from each byte, and its lowest bit is the sign.
_MAX_LONG_BYTES = 10
_DIGIT_BITS = 7
_DIGIT_MASK = 0x7F
_MORE_DIGITS = 0x80
_NEGATIVE = 0x01

_SHORT_COUNT_MASK = 0x3F
"""Also the largest count that fits in one byte."""
_SHORT_LIST_BYTES = 2 + _SHORT_COUNT_MASK * 8
"""The most that a list of numbers takes if its count fits in one byte."""
_SHORT_COPY_BYTES = 64


@kernel
def _read_long(data: Array, position: int) -> tuple[int, int]:
    """A zigzag number, and the position after it."""
    zigzag = np.uint64(0)
    for index in range(min(_MAX_LONG_BYTES, len(data) - position)):
        digit = data[np.uint64(position + index)]
        zigzag |= np.uint64(digit & _DIGIT_MASK) << np.uint64(_DIGIT_BITS * index)
        if digit < _MORE_DIGITS:
            magnitude = np.int64(zigzag >> np.uint64(1))
            sign = -np.int64(zigzag & np.uint64(_NEGATIVE))
            return int(magnitude ^ sign), position + index + 1
    return 0, len(data) + 1


@kernel
def _simple_fields(program: Array, children: Array) -> Array:
    """A row for each of `children`, with all that is needed to read a number or a list of them."""
    simple = np.full((len(children), 4), _NOT_SIMPLE, np.int64)
    for child, node in enumerate(children):
        form = _ONE_NUMBER
        number = node
        if program[node, _KIND] == ARRAY:
            form = _LIST_OF_NUMBERS
            number = children[program[node, _FIRST_CHILD]]
        if program[number, _KIND] == NUMBER:
            simple[child, _FORM] = form
            simple[child, _VALUE_SIZE] = program[number, _SIZE]
            simple[child, _VALUES_OUTPUT] = program[number, _OUTPUT]
            simple[child, _OFFSETS_OUTPUT] = program[node, _OUTPUT]
    return simple


@kernel
def walk(
    program: Array,
    children: Array,
    data: Array,
    rows: int,
    cursors: Array,
    limits: Array,
    buffer: Array,
) -> bool:
    """Appends to the outputs, and returns whether `data` was exactly `rows` valid rows.

    Its steps are inner functions, with the loop over the rows below them. As kernels of their own
    they run five times slower, because Numba counts references to each array at every call.
    """
    end = len(data)
    invalid = end + 1
    simple = _simple_fields(program, children)
    item_counts = np.zeros(len(program), np.int64)  # of each array, over all rows so far

    def append_int64(output: int, value: int) -> None:
        if output >= 0:
            cursor = cursors[np.uint64(output)]
            if cursor + INT64_BYTES <= limits[np.uint64(output)]:
                store64(buffer, cursor, value)
            cursors[np.uint64(output)] = cursor + INT64_BYTES

    def append_bytes(output: int, start: int, size: int) -> None:
        if output >= 0:
            cursor = cursors[np.uint64(output)]
            if cursor + size <= limits[np.uint64(output)]:
                copy(buffer, cursor, data, start, size)
            cursors[np.uint64(output)] = cursor + size

    def append_few_bytes(output: int, start: int, size: int) -> None:
        """Faster, but the data must go on for `_SHORT_COPY_BYTES` from `start`."""
        if output >= 0:
            cursor = cursors[np.uint64(output)]
            room = limits[np.uint64(output)] - cursor
            if size <= _SHORT_COPY_BYTES <= room:
                # A fixed size needs no call, and the excess is overwritten.
                copy(buffer, cursor, data, start, _SHORT_COPY_BYTES)
                cursors[np.uint64(output)] = cursor + size
            else:
                # Not a second `copy` here: LLVM would merge the two into one call.
                append_bytes(output, start, size)

    def read_bytes(node: np.uint64, position: int) -> int:
        """Reads a `NUMBER`, a `FIXED` or a `BYTES`."""
        size: int = program[node, _SIZE]
        if program[node, _KIND] == BYTES:
            size, position = _read_long(data, position)
        if not 0 <= size <= end - position:
            return invalid
        output = program[node, _OUTPUT]
        if program[node, _KIND] == NUMBER:
            append_bytes(output, position, size)
        else:
            append_int64(output, position)
            append_int64(output, size)
        return position + size

    def read_array(array: np.uint64, position: int) -> tuple[int, int]:
        """Reads an array's blocks up to its end, or up to a block of anything but numbers.

        Returns how many items that block has, or 0 at the array's end, and the position.
        """
        item = np.uint64(children[np.uint64(program[array, _FIRST_CHILD])])
        while True:
            count, position = _read_long(data, position)
            if count < 0:  # the block's size in bytes follows
                count = -count
                _, position = _read_long(data, position)
            if position > end or not 0 <= count <= end - position + _FREE_ITEMS:
                return 0, invalid
            if not count:
                append_int64(program[array, _OUTPUT], item_counts[array])
                return 0, position
            item_counts[array] += count
            if program[item, _KIND] != NUMBER:
                return count, position
            size = count * program[item, _SIZE]
            if size > end - position:
                return 0, invalid
            append_bytes(program[item, _OUTPUT], position, size)
            position += size

    def read_simple_fields(child: int, stop: int, position: int) -> tuple[int, int]:
        """A shortcut through a record's fields, while they are numbers or short lists of them.

        That is nearly all of an event, and here it takes no place on the stack and hardly a jump.
        Returns the first of the children before `stop` that was not read, and the position.
        """
        # Far enough from the data's end, nothing has to be checked against it.
        while child < stop and position + _SHORT_LIST_BYTES <= end:
            field = np.uint64(child)
            form = simple[field, _FORM]
            if form == _NOT_SIMPLE:
                break
            start = position
            size = simple[field, _VALUE_SIZE]
            if form == _LIST_OF_NUMBERS:
                count_byte = data[np.uint64(position)]
                count = int(np.int64(count_byte >> 1))
                start += 1
                size *= count & _SHORT_COUNT_MASK
                # A count of 0 ends a list. Multiplying spares the jump for an empty one.
                has_items = count != 0
                next_count = data[np.uint64(start + size)] * has_items
                if (count_byte & (_MORE_DIGITS | _NEGATIVE)) | next_count:
                    break  # it is long, or in several blocks
                position += 1 + has_items
                offsets_output = simple[field, _OFFSETS_OUTPUT]
                if offsets_output >= 0:
                    array = np.uint64(children[field])
                    item_counts[array] += count
                    append_int64(offsets_output, item_counts[array])
            append_few_bytes(simple[field, _VALUES_OUTPUT], start, size)
            position += size
            child += 1
        return child, position

    if rows > end + _FREE_ITEMS:
        return False
    stack = np.empty((_MAX_DEPTH, 2), np.int64)  # the records and arrays that are being read
    depth = 0
    position = 0
    while depth or rows:
        # Find the node that comes next.
        top = np.uint64(depth - 1)
        if not depth:
            next_node = _ROOT
            rows -= 1
        elif program[np.uint64(stack[top, _NODE]), _KIND] == RECORD:
            record = np.uint64(stack[top, _NODE])
            first_child = program[record, _FIRST_CHILD]
            stop = first_child + program[record, _CHILD_COUNT]
            child = first_child + stack[top, _PROGRESS]
            child, position = read_simple_fields(child, stop, position)
            if child == stop:
                depth -= 1
                continue
            next_node = children[np.uint64(child)]
            stack[top, _PROGRESS] = child + 1 - first_child
        elif stack[top, _PROGRESS]:
            next_node = children[program[stack[top, _NODE], _FIRST_CHILD]]
            stack[top, _PROGRESS] -= 1
        else:
            next_node = stack[top, _NODE]  # the array's next block starts as its first did
            depth -= 1

        # A union says which of its options follows.
        node = np.uint64(next_node)
        while program[node, _KIND] == UNION:
            option, position = _read_long(data, position)
            if position > end or not 0 <= option < program[node, _CHILD_COUNT]:
                return False
            append_int64(program[node, _OUTPUT], option)
            node = np.uint64(children[program[node, _FIRST_CHILD] + option])

        # Read as much of it as needs no place on the stack.
        kind = program[node, _KIND]
        items_ahead = 0
        if kind == LONG:
            value, position = _read_long(data, position)
            append_int64(program[node, _OUTPUT], value)
        elif kind == ARRAY:
            items_ahead, position = read_array(node, position)
        elif kind != RECORD:
            position = read_bytes(node, position)
        if position > end:
            return False

        if kind == RECORD or items_ahead:
            if depth == _MAX_DEPTH:
                return False
            stack[depth, _NODE] = node
            stack[depth, _PROGRESS] = items_ahead
            depth += 1
    return position == end
