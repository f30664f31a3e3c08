"""An Avro schema as a tree of nodes, each of which says how a part of a row is encoded."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from hep_datasets.basics.errors import Error
from hep_datasets.readers.arrow import Fields
from hep_datasets.readers.avro.rows import ARRAY, BYTES, FIXED, LONG, NUMBER, RECORD, UNION

RECURSIVE = "holds a recursive record"
_MAX_NODES = 100_000
_FIXED_SIZE_LIMIT = 2**31
_NUMBER_SIZES = {"null": 0, "boolean": 1, "float": 4, "double": 8}
_VARIABLE_KINDS = {"int": LONG, "long": LONG, "bytes": BYTES, "string": BYTES}
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "float": pa.float32(),
    "double": pa.float64(),
    "int": pa.int32(),
    "long": pa.int64(),
    "string": pa.large_string(),
    "enum": pa.dictionary(pa.int64(), pa.string()),
    # The logical types of an int or a long.
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    "timestamp-millis": pa.timestamp("ms"),
    "timestamp-micros": pa.timestamp("us"),
    "timestamp-nanos": pa.timestamp("ns"),
    "local-timestamp-millis": pa.timestamp("ms"),
    "local-timestamp-micros": pa.timestamp("us"),
    "local-timestamp-nanos": pa.timestamp("ns"),
}


@dataclass(eq=False)
class AvroNode:
    kind: int
    """How it is encoded: one of the kinds in `rows`."""
    size: int = 0
    """The bytes of a `NUMBER` or a `FIXED`."""
    children: list["AvroNode"] = field(default_factory=list)
    """A record's fields, a union's options, or an array's item."""
    schema: Any = None
    """Its part of the schema's JSON."""
    arrow_type: Any = None
    """None for what is only skipped."""
    problem: str = ""
    """Why it is only skipped."""


class RequestedField(NamedTuple):
    name: str
    node: AvroNode
    paths: set[Fields]
    """From this field to the leaves that are asked for."""


def requested_fields(record: AvroNode, paths: Collection[Fields]) -> list[RequestedField]:
    """The fields of a record that `paths` lead through, in the schema's order."""
    paths_below: dict[str, set[Fields]] = {}
    for path in paths:
        paths_below.setdefault(path[0], set()).add(path[1:])
    requested = []
    for field_schema, node in zip(record.schema["fields"], record.children, strict=True):
        name = field_schema["name"]
        if name in paths_below:
            requested.append(RequestedField(name, node, paths_below[name]))
    return requested


def parse_schema(schema: Any) -> list[AvroNode]:
    """Every node, with the root first. Rows that are not records get one field, `values`."""
    if not (isinstance(schema, dict) and schema.get("type") == "record"):
        schema = {"type": "record", "name": "row", "fields": [{"name": "values", "type": schema}]}
    parser = _SchemaParser()
    parser.parse(schema, namespace="")
    return parser.nodes


class _NamedType(NamedTuple):
    schema: Any
    namespace: str
    """The one in which it was defined."""


class _SchemaParser:
    """A named type gets new nodes wherever it is used, so that each leaf has its own output."""

    def __init__(self) -> None:
        self.nodes: list[AvroNode] = []
        self._named_types: dict[str, _NamedType] = {}
        self._unfinished_records: dict[str, AvroNode] = {}

    def parse(self, schema: Any, namespace: str) -> AvroNode:
        if not isinstance(schema, dict):
            schema = {"type": schema}
        avro_type = schema["type"]
        if isinstance(avro_type, dict):
            return self.parse(avro_type, namespace)
        if len(self.nodes) > _MAX_NODES:
            raise Error(f"its schema has more than {_MAX_NODES:,} parts")
        if isinstance(avro_type, list):
            return self._union(schema, namespace)

        name = self._known_name(avro_type, namespace)
        if name in self._unfinished_records:
            record = self._unfinished_records[name]
            return self._add(AvroNode(RECORD, children=[record], problem=RECURSIVE))
        if name:
            named_type = self._named_types[name]
            return self.parse(named_type.schema, named_type.namespace)

        if avro_type == "array":
            return self._array(schema, namespace)
        if avro_type == "map":
            return self._map(schema, namespace)
        if avro_type in ("record", "error"):
            return self._record(schema, namespace)
        if avro_type == "enum":
            self._define(schema, namespace)
            return self._leaf(schema, LONG)
        if avro_type == "fixed":
            return self._fixed(schema, namespace)
        if avro_type in _NUMBER_SIZES:
            return self._leaf(schema, NUMBER, _NUMBER_SIZES[avro_type])
        return self._leaf(schema, _VARIABLE_KINDS[avro_type])

    def _add(self, node: AvroNode) -> AvroNode:
        self.nodes.append(node)
        return node

    def _define(self, schema: Any, namespace: str) -> str:
        """Notes a named type for later use, and returns its full name."""
        name: str = schema["name"]
        if "." not in name:
            stated_namespace = schema.get("namespace", namespace) or ""
            name = f"{stated_namespace}.{name}"
        self._named_types[name] = _NamedType(schema, namespace)
        return name

    def _known_name(self, avro_type: str, namespace: str) -> str:
        """The full name of the type defined earlier that this refers to, or an empty text."""
        for name in (f"{namespace}.{avro_type}", f".{avro_type}", avro_type):
            if name in self._named_types:
                return name
        return ""

    def _union(self, schema: Any, namespace: str) -> AvroNode:
        """Only a union of one type, with or without null, can be read."""
        union = self._add(AvroNode(UNION, schema=schema))
        union.children = [self.parse(option, namespace) for option in schema["type"]]
        not_null = [option for option in union.children if not _is_null(option)]
        if len(not_null) == 1:
            union.arrow_type = not_null[0].arrow_type
            union.problem = not_null[0].problem
        elif not_null:
            union.problem = "holds values of several types"
        else:
            union.problem = "holds only nulls"
        return union

    def _array(self, schema: Any, namespace: str) -> AvroNode:
        array = self._add(AvroNode(ARRAY, schema=schema))
        item = self.parse(schema["items"], namespace)
        array.children = [item]
        array.problem = item.problem
        if item.arrow_type is not None:
            array.arrow_type = pa.large_list(item.arrow_type)
        return array

    def _map(self, schema: Any, namespace: str) -> AvroNode:
        """A map is encoded as an array of records, each of a key and a value."""
        array = self._add(AvroNode(ARRAY, schema=schema, problem="holds a map"))
        value = self.parse(schema["values"], namespace)
        key = self._add(AvroNode(BYTES))
        pair = self._add(AvroNode(RECORD, children=[key, value]))
        array.children = [pair]
        return array

    def _record(self, schema: Any, namespace: str) -> AvroNode:
        record = self._add(AvroNode(RECORD, schema=schema))
        name = self._define(schema, namespace)
        inner_namespace = name.rpartition(".")[0]
        self._unfinished_records[name] = record
        arrow_fields = []
        for field_schema in schema["fields"]:
            child = self.parse(field_schema["type"], inner_namespace)
            record.children.append(child)
            arrow_fields.append(_arrow_field(field_schema["name"], child))
        del self._unfinished_records[name]
        record.arrow_type = pa.struct(arrow_fields)
        return record

    def _fixed(self, schema: Any, namespace: str) -> AvroNode:
        name = self._define(schema, namespace)
        size = int(schema["size"])
        if not 0 <= size < _FIXED_SIZE_LIMIT:
            raise Error(f"its schema gives {name} an impossible size")
        return self._leaf(schema, FIXED, size)

    def _leaf(self, schema: Any, kind: int, size: int = 0) -> AvroNode:
        leaf = self._add(AvroNode(kind, size, schema=schema, arrow_type=_leaf_type(schema)))
        if leaf.arrow_type is None:
            leaf.problem = _leaf_problem(schema)
        return leaf


def _is_null(node: AvroNode) -> bool:
    return node.schema is not None and node.schema["type"] == "null"


def _arrow_field(name: str, node: AvroNode) -> Any:
    if node.arrow_type is None:
        return pa.field(name, pa.null(), metadata={"problem": node.problem})
    return pa.field(name, node.arrow_type)


def _leaf_type(schema: Any) -> Any:
    avro_type = schema["type"]
    logical_type = schema.get("logicalType")
    if avro_type in ("bytes", "fixed") and logical_type == "decimal":
        return pa.decimal256(schema["precision"], schema.get("scale", 0))
    if avro_type in ("int", "long") and logical_type in _ARROW_TYPES:
        return _ARROW_TYPES[logical_type]
    return _ARROW_TYPES.get(avro_type)


def _leaf_problem(schema: Any) -> str:
    if schema["type"] == "null":
        return "holds only nulls"
    if schema.get("logicalType") == "duration":
        return "holds a duration"
    return "holds raw bytes"
