"""Avro rows to Arrow columns.

The libraries that decode Avro by columns stop at a duration or a union anywhere in the schema, even in a field
that is not wanted. Here the schema becomes a table of nodes, which one kernel walks for every row.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import offsets_of, spans
from hep_datasets.readers.avro.rows import ARRAY, BYTES, FIXED, LONG, NUMBER, RECORD, UNION, walk

_MAX_NODES = 100_000
_RECURSIVE = "holds a recursive record"
_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}
_TYPES = {
    "boolean": pa.bool_(),
    "float": pa.float32(),
    "double": pa.float64(),
    "int": pa.int32(),
    "long": pa.int64(),
}
_TYPES |= {
    "string": pa.large_string(),
    "enum": pa.dictionary(pa.int64(), pa.string()),
    "date": pa.date32(),
}
_TYPES |= {"time-millis": pa.time32("ms"), "time-micros": pa.time64("us")}
_TYPES |= {
    f"{zone}timestamp-{name}": pa.timestamp(unit)
    for zone in ("", "local-")
    for name, unit in (("millis", "ms"), ("micros", "us"), ("nanos", "ns"))
}


@dataclass(eq=False)
class _Node:
    kind: int
    size: int = 0
    children: list["_Node"] = field(default_factory=list)
    schema: Any = None
    type: Any = None
    """The Arrow type, or None for what is only skipped."""
    problem: str = ""


class Decoder:
    def __init__(self, schema: Any) -> None:
        self._named: dict[str, tuple[Any, str]] = {}
        self._open: dict[str, _Node] = {}
        self._nodes: list[_Node] = []
        self._bytes_per_row: dict[frozenset[tuple[str, ...]], Array] = {}
        if not (isinstance(schema, dict) and schema.get("type") == "record"):
            schema = {
                "type": "record",
                "name": "row",
                "fields": [{"name": "values", "type": schema}],
            }
        self._root = self._node(schema, "")
        self.type = self._root.type

    def _node(self, schema: Any, space: str) -> _Node:
        """A named type gets new nodes wherever it is used, so that each leaf has an output of its own."""
        schema = schema if isinstance(schema, dict) else {"type": schema}
        kind = schema["type"]
        if isinstance(kind, dict):
            return self._node(kind, space)
        if len(self._nodes) > _MAX_NODES:
            raise Error(f"its schema has more than {_MAX_NODES:,} parts")
        if isinstance(kind, str) and (
            name := next(
                (n for n in (f"{space}.{kind}", f".{kind}", kind) if n in self._named), None
            )
        ):
            if name not in self._open:
                return self._node(*self._named[name])
            self._nodes.append(_Node(RECORD, children=[self._open[name]], problem=_RECURSIVE))
            return self._nodes[-1]
        self._nodes.append(node := _Node(FIXED, schema=schema))
        if isinstance(kind, list):
            self._union(node, [self._node(option, space) for option in kind])
        elif kind in ("array", "map"):
            item = self._node(schema["items" if kind == "array" else "values"], space)
            if kind == "map":
                self._nodes += [
                    key := _Node(BYTES),
                    item := _Node(RECORD, children=[key, item], problem="holds a map"),
                ]
            node.kind, node.children, node.problem = ARRAY, [item], item.problem
            node.type = item.type and pa.large_list(item.type)
        elif kind in ("record", "error", "enum", "fixed"):
            self._named_type(node, space)
        else:
            node.kind = (
                NUMBER
                if kind in _WIDTHS
                else {"int": LONG, "long": LONG, "bytes": BYTES, "string": BYTES}[kind]
            )
            node.size = _WIDTHS.get(kind, 0)
            _set_leaf_type(node)
        return node

    def _named_type(self, node: _Node, outer: str) -> None:
        schema = node.schema
        name = (
            schema["name"]
            if "." in schema["name"]
            else f"{schema.get('namespace', outer) or ''}.{schema['name']}"
        )
        self._named[name] = schema, outer
        if schema["type"] in ("enum", "fixed"):
            node.kind, node.size = (
                (LONG, 0) if schema["type"] == "enum" else (FIXED, int(schema["size"]))
            )
            if not 0 <= node.size < 1 << 31:
                raise Error(f"its schema gives {name} an impossible size")
            _set_leaf_type(node)
            return
        self._open[name] = node
        node.kind, node.children = (
            RECORD,
            [self._node(f["type"], name.rpartition(".")[0]) for f in schema["fields"]],
        )
        del self._open[name]
        members = zip(schema["fields"], node.children, strict=True)
        node.type = pa.struct([_field(member["name"], child) for member, child in members])

    @staticmethod
    def _union(node: _Node, options: list[_Node]) -> None:
        values = [
            option for option in options if not (option.schema and option.schema["type"] == "null")
        ]
        node.kind, node.children = UNION, options
        if len(values) == 1:
            node.type, node.problem = values[0].type, values[0].problem
        else:
            node.problem = "holds values of several types" if values else "holds only nulls"

    def decode(self, data: Array, rows: int, wanted: Collection[tuple[str, ...]]) -> Any:
        """A struct array with the leaves at the `wanted` paths. `data` must be exactly `rows` rows."""
        outputs: list[_Node] = []
        _collect(self._root, wanted, outputs)
        number = {id(node): index for index, node in enumerate(self._nodes)}
        output = {id(node): index for index, node in enumerate(outputs)}
        firsts = offsets_of(np.array([len(node.children) for node in self._nodes])).tolist()
        table = np.array(
            [
                (n.kind, n.size, firsts[i], len(n.children), output.get(id(n), -1))
                for i, n in enumerate(self._nodes)
            ]
        )
        # The program is there twice, the second time without outputs, and a record inside itself leads to that copy.
        links = np.array(
            [(number[id(c)], n.problem == _RECURSIVE) for n in self._nodes for c in n.children],
            np.int64,
        )
        silent = np.column_stack(
            [table[:, :2], table[:, 2] + len(links), table[:, 3], np.full(len(table), -1)]
        )
        children = np.concatenate(
            [links[:, 0] + links[:, 1] * len(table), links[:, 0] + len(table)]
        )
        program, key = np.concatenate([table, silent]), frozenset(wanted)
        # The room for each output is guessed from the last call. Where it falls short, the rows are walked again.
        needed, used = (
            (self._bytes_per_row.get(key, np.zeros(len(outputs))) * 1.3 * rows).astype(np.int64),
            None,
        )
        leading = np.array(
            [8 * (node.kind == ARRAY) for node in outputs], np.int64
        )  # offsets start with a 0
        while used is None or (used > needed).any():
            needed = needed if used is None else used
            bounds = offsets_of(needed + 15 & ~7)
            cursors, out = bounds[:-1] + leading, np.empty(bounds[-1], np.uint8)
            out.view(np.int64)[bounds[:-1][leading > 0] // 8] = 0
            if not walk(program, children, data, rows, cursors, bounds[1:], out):
                raise Error("damaged: a block's rows do not follow the schema")
            used = cursors - bounds[:-1]
        self._bytes_per_row[key] = used / rows
        found = {
            id(node): out[bounds[index] : cursors[index]] for index, node in enumerate(outputs)
        }
        return _array(self._root, wanted, found, data)


def _field(name: str, node: _Node) -> Any:
    return (
        pa.field(name, pa.null(), metadata={"problem": node.problem})
        if node.type is None
        else pa.field(name, node.type)
    )


def _set_leaf_type(node: _Node) -> None:
    kind, logical = node.schema["type"], node.schema.get("logicalType")
    if logical == "decimal" and kind in ("bytes", "fixed"):
        node.type = pa.decimal256(node.schema["precision"], node.schema.get("scale", 0))
    else:
        node.type = _TYPES.get(logical if kind in ("int", "long") and logical in _TYPES else kind)
    if node.type is None:
        node.problem = (
            "holds only nulls"
            if kind == "null"
            else "holds a duration"
            if logical == "duration"
            else "holds raw bytes"
        )


def _members(
    node: _Node, wanted: Collection[tuple[str, ...]]
) -> list[tuple[str, _Node, set[tuple[str, ...]]]]:
    below: dict[str, set[tuple[str, ...]]] = {}
    for path in wanted:
        below.setdefault(path[0], set()).add(path[1:])
    members = zip(node.schema["fields"], node.children, strict=True)
    return [
        (member["name"], child, below[member["name"]])
        for member, child in members
        if member["name"] in below
    ]


def _collect(node: _Node, wanted: Collection[tuple[str, ...]], outputs: list[_Node]) -> None:
    if node.kind == RECORD:
        for _, child, below in _members(node, wanted):
            _collect(child, below, outputs)
        return
    outputs.append(node)
    for child in node.children:
        if child.type is not None:
            _collect(child, wanted, outputs)


def _array(
    node: _Node, wanted: Collection[tuple[str, ...]], found: dict[int, Array], data: Array
) -> Any:
    if node.kind == RECORD:
        members = _members(node, wanted)
        return pa.StructArray.from_arrays(
            [_array(c, below, found, data) for _, c, below in members], [m[0] for m in members]
        )
    if node.kind == NUMBER:
        return pa.array(
            found[id(node)] != 0 if node.size == 1 else found[id(node)].view(f"f{node.size}")
        )
    numbers = found[id(node)].view(np.int64)
    if node.kind == ARRAY:
        return pa.LargeListArray.from_arrays(numbers, _array(node.children[0], wanted, found, data))
    if node.kind == UNION:
        option = next(index for index, child in enumerate(node.children) if child.type is not None)
        values, there = _array(node.children[option], wanted, found, data), numbers == option
        return values if there.all() else values.take(pa.array(np.cumsum(there) - 1, mask=~there))
    return _leaf(node, numbers, data)


def _leaf(node: _Node, numbers: Array, data: Array) -> Any:
    kind = node.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(
            numbers, pa.array(node.schema["symbols"], pa.string())
        )
    if node.kind == LONG:
        return pa.array(numbers).cast(f"int{kind.bit_width}").view(kind)
    starts, sizes = numbers[::2], numbers[1::2]
    if pa.types.is_decimal(kind):
        if sizes.max(initial=0) > 32:
            raise Error("a decimal is wider than 256 bits")
        return pa.Array.from_buffers(
            kind, len(starts), [None, pa.py_buffer(_little_endian(data, starts, sizes))]
        )
    offsets, places = spans(starts, sizes)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data[places])]
    return pa.Array.from_buffers(pa.large_binary(), len(starts), buffers).cast(kind)


@kernel
def _little_endian(data: Array, starts: Array, sizes: Array) -> Array:
    wide = np.zeros((len(starts), 32), np.uint8)
    for row in range(len(starts)):
        if sizes[row] and data[starts[row]] & 0x80:
            wide[row] = 0xFF
        for byte in range(sizes[row]):
            wide[row, byte] = data[starts[row] + sizes[row] - 1 - byte]
    return wide
