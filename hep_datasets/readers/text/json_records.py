"""Finding the events in JSON text: the objects at its top level, or in an array there."""

from typing import NamedTuple

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.kernels import kernel

_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_SPACE = ord(" ")
_NEWLINE = ord("\n")
_COMMA = ord(",")
_OPEN_OBJECT = ord("{")
_CLOSE_OBJECT = ord("}")
_OPEN_ARRAY = ord("[")
_CLOSE_ARRAY = ord("]")
_NO_LIMIT = 2**62


class JsonRecords(NamedTuple):
    scanned: int
    """How many bytes were looked at."""
    end: int
    """Where the last whole event ends, or 0 if there is none."""
    first_stray: int
    """The first byte that belongs to no event and is no separator, or -1."""
    unclosed_arrays: int
    """How many more arrays were opened around the events than closed."""


def make_lines(data: Array, enough_objects: int = _NO_LIMIT) -> JsonRecords:
    """Blanks out the brackets and commas between events, which leaves what JSON Lines would be.

    It stops after the event that makes `enough_objects`, counting those inside events too.
    """
    return JsonRecords(*_make_lines(data, enough_objects))


@kernel
def _make_lines(data: Array, enough_objects: int) -> tuple[int, int, int, int]:
    end = 0
    first_stray = -1
    unclosed_arrays = 0
    objects = 0
    depth = 0
    in_text = False
    escaped = False
    for position in range(len(data)):
        byte = data[position]
        if in_text:
            in_text = escaped or byte != _QUOTE
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _OPEN_OBJECT:
            depth += 1
            objects += 1
        elif depth:
            in_text = byte == _QUOTE
            if byte == _CLOSE_OBJECT:
                depth -= 1
                if not depth:
                    end = position + 1
                    if objects >= enough_objects:
                        return end, end, first_stray, unclosed_arrays
        elif byte <= _SPACE or byte in (_OPEN_ARRAY, _CLOSE_ARRAY, _COMMA):
            if byte == _OPEN_ARRAY:
                unclosed_arrays += 1
            elif byte == _CLOSE_ARRAY:
                unclosed_arrays -= 1
            data[position] = _NEWLINE
        elif first_stray < 0:
            first_stray = position
    return len(data), end, first_stray, unclosed_arrays
