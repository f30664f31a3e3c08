"""Avro rows to Arrow columns.

The libraries that decode Avro by columns stop at a duration or a union anywhere in the schema, even
in a field that is not wanted. Here the schema becomes a table of nodes, which one kernel walks for
every row.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import offsets_of
from hep_datasets.readers.arrow import Fields
from hep_datasets.readers.avro.arrays import WalkedRows
from hep_datasets.readers.avro.nodes import RECURSIVE, AvroNode, requested_fields
from hep_datasets.readers.avro.rows import ARRAY, INT64_BYTES, NO_OUTPUT, RECORD, walk

_SPARE_ROOM = 1.3


class Decoder:
    """Decodes the leaves at `paths` of a schema, which is given as its nodes."""

    def __init__(self, nodes: Sequence[AvroNode], paths: Collection[Fields]) -> None:
        self._root = nodes[0]
        self._paths = paths
        self._output_nodes = _output_nodes(self._root, paths)
        self._program, self._children = _program(nodes, self._output_nodes)
        self._is_offsets = np.array([node.kind == ARRAY for node in self._output_nodes], bool)
        self._output_per_input_byte = np.zeros(len(self._output_nodes))
        self.has_decoded = False

    def decode(self, data: Array, rows: int) -> Any:
        """A struct array of `data`, which must be exactly `rows` rows."""
        # The room for each output is guessed from the last call. Where it falls short, the rows
        # are walked again.
        room = (self._output_per_input_byte * _SPARE_ROOM * len(data)).astype(np.int64)
        outputs, needed = self._walk(data, rows, room)
        if (needed > room).any():
            outputs, needed = self._walk(data, rows, needed)
        self._output_per_input_byte = needed / max(1, len(data))
        self.has_decoded = True
        walked = WalkedRows(data, dict(zip(self._output_nodes, outputs, strict=True)))
        return walked.to_arrow(self._root, self._paths)

    def _walk(self, data: Array, rows: int, room: Array) -> tuple[list[Array], Array]:
        """Each output, and the bytes that it needs. It is complete only if it had that `room`."""
        # Every output starts at a multiple of eight bytes, and has room for an int64 at least.
        int64s = (room + INT64_BYTES - 1) // INT64_BYTES + 1
        bounds = offsets_of(int64s * INT64_BYTES)
        starts = bounds[:-1]
        limits = bounds[1:]
        buffer = np.empty(bounds[-1], np.uint8)

        # The kernel writes where each list ends. Offsets also have a 0 before those.
        buffer.view(np.int64)[starts[self._is_offsets] // INT64_BYTES] = 0
        cursors = starts.copy()
        cursors[self._is_offsets] += INT64_BYTES

        if not walk(self._program, self._children, data, rows, cursors, limits, buffer):
            raise Error("damaged: a block's rows do not follow the schema")
        outputs = [buffer[start:stop] for start, stop in zip(starts, cursors, strict=True)]
        return outputs, cursors - starts


def _output_nodes(node: AvroNode, paths: Collection[Fields]) -> list[AvroNode]:
    """The leaves at `paths`, and the arrays and unions on the way to them."""
    if node.kind == RECORD:
        outputs = []
        for field in requested_fields(node, paths):
            outputs += _output_nodes(field.node, field.paths)
        return outputs
    outputs = [node]
    for child in node.children:
        if child.arrow_type is not None:
            outputs += _output_nodes(child, paths)
    return outputs


def _program(nodes: Sequence[AvroNode], outputs: Sequence[AvroNode]) -> tuple[Array, Array]:
    """The kernel's program, with a row per node, and the rows of all the nodes' children.

    Every node is there twice, the second time without an output. A record inside itself leads to
    that silent copy, so that its inner levels are skipped and only the outermost is kept.
    """
    row_of = {node: row for row, node in enumerate(nodes)}
    silent_row_of = {node: len(nodes) + row for row, node in enumerate(nodes)}
    output_of = {node: output for output, node in enumerate(outputs)}
    program = []
    children: list[int] = []
    for node in nodes:
        output = output_of.get(node, NO_OUTPUT)
        program.append([node.kind, node.size, len(children), len(node.children), output])
        if node.problem == RECURSIVE:
            children += [silent_row_of[child] for child in node.children]
        else:
            children += [row_of[child] for child in node.children]
    for node in nodes:
        program.append([node.kind, node.size, len(children), len(node.children), NO_OUTPUT])
        children += [silent_row_of[child] for child in node.children]
    return np.array(program, np.int64), np.array(children, np.int64)
