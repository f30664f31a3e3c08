"""JSON Lines, and JSON arrays of objects.

Lists are jagged branches, and absent keys are missing values.
"""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.text import cells, json_types
from hep_datasets.readers.text.evidence import Evidence, branches_of
from hep_datasets.readers.text.json_records import JsonRecords, make_lines
from hep_datasets.readers.text.json_types import INTO_LIST, Steps
from hep_datasets.readers.text.table import TextBlock, TextTable
from hep_datasets.schema.branches import Branch, Schema

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_SHOWN_BYTES = 30
_CHANGES_SHAPE = Branch(
    problem="is a list, an object or a value in different events", doubtful=True
)


class _JsonHint(NamedTuple):
    """What describing found out about a branch, and reading needs again."""

    steps: Steps
    leaf_type: str
    """The type to tell pyarrow."""
    cell_hint: str
    """For a leaf of text, the hint with which `cells` converts it."""

    @classmethod
    def of(cls, branch: Branch) -> "_JsonHint":
        steps, leaf_type, cell_hint = json.loads(branch.hint)
        return cls(tuple(steps), leaf_type, cell_hint)


class JsonTable(TextTable):
    _unclosed_arrays = 0
    """In the blocks described so far."""

    def whole_records(self, data: bytes) -> int:
        return make_lines(_writable(_without_byte_order_mark(data))).end

    def parse_all(self, block: TextBlock) -> Any:
        lines = _text_of(block)
        records = make_lines(lines)
        _check_records(records, lines, block, offset=0)
        self._unclosed_arrays += records.unclosed_arrays
        if not records.end:
            return pa.table({})
        return json_types.parse_everything(lines)

    def parse_branches(self, block: TextBlock, branches: Mapping[str, Branch]) -> Iterator[Any]:
        hints = [_JsonHint.of(branch) for branch in branches.values()]
        types = {hint.steps: hint.leaf_type for hint in hints}
        # An object of a few bytes still gets a missing value for each key that it lacks.
        enough_objects = arrow.CHUNK_VALUES // max(1, len(branches))
        text = _text_of(block)
        offset = 0
        while offset < len(text):
            records = make_lines(text[offset:], enough_objects)
            lines = text[offset : offset + records.scanned]
            _check_records(records, lines, block, offset)
            if records.end:
                yield json_types.parse_leaves(lines, types)
            offset += records.scanned

    def find_schema(self, tables: Iterable[Any]) -> Schema:
        self._unclosed_arrays = 0
        leaves = _JsonLeaves(self.options.decimal)
        for table in tables:
            leaves.see(table)
        if self._unclosed_arrays:
            raise Error("truncated: its array is not closed")
        is_one_document = self.stream.location.name.lower().endswith(".json") and leaves.rows == 1
        if is_one_document and all(len(steps) > 1 for steps in leaves.types):
            raise Error(
                "it is one object around all the data; "
                "write an array of objects, or one object per line"
            )
        return leaves.schema()

    def convert(self, table: Any, branches: Mapping[str, Branch]) -> Chunk:
        chunk = {}
        for name, branch in branches.items():
            hint = _JsonHint.of(branch)
            conversion = None
            if hint.leaf_type == "string":
                cell_branch = replace(branch, hint=hint.cell_hint)
                conversion = functools.partial(cells.converted, branch=cell_branch)
            keys = json_types.keys_of(hint.steps)
            chunk[name] = arrow.to_jagged(table[keys[0]], keys[1:], branch, conversion)
        return chunk


class _JsonLeaves:
    """What the blocks seen so far say of each leaf."""

    def __init__(self, decimal: str | None) -> None:
        self.rows = 0
        self.types: dict[Steps, str] = {}
        self._decimal = decimal
        self._texts: dict[Steps, Evidence] = {}
        """A text may hold a number or a time, as a CSV cell does."""

    def see(self, table: Any) -> None:
        for steps, leaf_type in json_types.leaf_types(table).items():
            if leaf_type == "bool" and not pc.count(json_types.leaf_values(table, steps)).as_py():
                leaf_type = "null"  # it was only parsed as a bool
            type_so_far = self.types.get(steps, "null")
            self.types[steps] = json_types.common_type(steps, type_so_far, leaf_type)
            if leaf_type == "string":
                evidence = self._texts.setdefault(steps, Evidence(self._decimal))
                evidence.see(json_types.leaf_values(table, steps), self.rows)
        self.rows += len(table)

    def schema(self) -> Schema:
        text_branches = dict(zip(self._texts, branches_of(self._texts.values()), strict=True))
        containers = self._containers()
        schema: Schema = {}
        for steps, leaf_type in self.types.items():
            if leaf_type == "null" and steps in containers:
                continue  # in some block, this list or object was always null or empty
            name = ".".join(json_types.keys_of(steps))
            if name in schema or steps in containers:
                schema[name] = _CHANGES_SHAPE
            else:
                schema[name] = _branch(steps, leaf_type, text_branches.get(steps))
        return schema

    def _containers(self) -> set[Steps]:
        """The way to each list and object that has a leaf inside."""
        containers = set()
        for steps in self.types:
            for length in range(len(steps)):
                containers.add(steps[:length])
        return containers


def _branch(steps: Steps, leaf_type: str, from_text: Branch | None) -> Branch:
    """`from_text` is what the leaf's texts hold, if it has any."""
    stated_type = json_types.type_to_state(leaf_type)
    branch = from_text
    if branch is None:
        dtype = stated_type.replace("double", "float64")
        branch = Branch(dtype, untyped=leaf_type == "null")
    hint = _JsonHint(steps, stated_type, branch.hint)
    return replace(branch, depth=steps.count(INTO_LIST), hint=json.dumps(hint))


def _without_byte_order_mark(data: bytes) -> bytes:
    """Spaces take its place, so that positions stay the file's."""
    return data.replace(_BYTE_ORDER_MARK, b" " * len(_BYTE_ORDER_MARK), 1)


def _writable(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8).copy()


def _text_of(block: TextBlock) -> Array:
    if block.first_byte == 0:
        return _writable(_without_byte_order_mark(block.data))
    return _writable(block.data)


def _check_records(records: JsonRecords, lines: Array, block: TextBlock, offset: int) -> None:
    """Refuses anything but whole events in `lines`, which start at `offset` in the block."""
    if records.first_stray >= 0:
        stray = offset + records.first_stray
        shown = block.data[stray : stray + _SHOWN_BYTES].decode(errors="replace")
        raise Error(
            "expected an object, {...}, for each event, "
            f"but byte {block.first_byte + stray:,} starts {shown!r}"
        )
    if lines[records.end :].tobytes().strip():
        end = block.first_byte + offset + records.end
        raise Error(f"truncated: the object after byte {end:,} is not closed")


TABLE = JsonTable
