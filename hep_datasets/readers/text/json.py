"""JSON Lines, and JSON arrays of objects. Lists are jagged branches, and absent keys are missing values."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.basics.kernels import kernel
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.text import cells
from hep_datasets.readers.text.table import TextTable
from hep_datasets.schema.branches import Branch, Schema

Steps = tuple[str | None, ...]
"""The way to a leaf: a key, or None for a list."""
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_QUOTE, _BACKSLASH, _SPACE, _NEWLINE, _COMMA = b'"\\ \n,'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_NULL_FIRST = re.compile(rb"\[\s*null")
_WIDER = ["null", "int64", "uint64", "double"]


class JsonTable(TextTable):
    _open_lists = 0

    def whole_records(self, data: bytes) -> int:
        return _as_lines(np.frombuffer(data.replace(_BYTE_ORDER_MARK, b"   ", 1), np.uint8).copy())[
            0
        ]

    def parse(self, block: bytes, at: int, branches: Mapping[str, Branch] | None) -> Any:
        data = np.frombuffer(
            block if at else block.replace(_BYTE_ORDER_MARK, b"   ", 1), np.uint8
        ).copy()
        end, stray, opened, records = _as_lines(data)
        self._open_lists += opened
        if stray >= 0:
            found = block[stray : stray + 30].decode(errors="replace")
            raise Error(
                f"expected an object, {{...}}, for each event, but byte {at + stray:,} starts {found!r}"
            )
        if data[end:].tobytes().strip():
            raise Error(f"truncated: the object after byte {at + end:,} is not closed")
        if not records:
            return pa.table({})
        if branches is None:
            return _inferred(data)
        hints = [json.loads(branch.hint) for branch in branches.values()]
        # A column that is always there keeps the rows, even if none of the wanted keys is in this block.
        return _parsed(
            data, {("",): "null"} | {tuple(steps): kind for steps, kind, _ in hints}, "ignore"
        )

    def survey(self, tables: Iterator[Any]) -> Schema:
        self._open_lists = rows = 0
        kinds: dict[Steps, str] = {}
        texts: dict[Steps, cells.Evidence] = {}
        for table in tables:
            for steps, kind in _leaves(pa.struct(list(table.schema))):
                kind = (
                    "null" if kind == "bool" and not pc.count(_leaf(table, steps)).as_py() else kind
                )
                kinds[steps] = _common(steps, kinds.get(steps, "null"), kind)
                if kind == "string":
                    texts.setdefault(steps, cells.Evidence(self.options.decimal)).see(
                        _leaf(table, steps), rows
                    )
            rows += len(table)
        if self._open_lists:
            raise Error("truncated: its array is not closed")
        if (
            rows == 1
            and self.stream.location.name.lower().endswith(".json")
            and all(len(steps) > 1 for steps in kinds)
        ):
            raise Error(
                "it is one object around all the data; write an array of objects, or one object per line"
            )
        as_text = dict(zip(texts, cells.branches_of(texts.values()), strict=True))
        deeper = {steps[:end] for steps in kinds for end in range(len(steps))}
        schema: Schema = {}
        for steps, kind in kinds.items():
            if kind == "null" and steps in deeper:
                continue
            name = ".".join(step for step in steps if step is not None)
            stated = _stated(kind)
            branch = as_text.get(steps) or Branch(
                stated.replace("double", "float64"), untyped=kind == "null"
            )
            hint = json.dumps([steps, stated, branch.hint])
            clash = Branch(
                problem="is a list, an object or a value in different events", doubtful=True
            )
            schema[name] = (
                clash
                if name in schema or steps in deeper
                else replace(branch, depth=steps.count(None), hint=hint)
            )
        return schema

    def convert(self, table: Any, branches: Mapping[str, Branch]) -> Chunk:
        chunk = {}
        for name, branch in branches.items():
            steps, kind, hint = json.loads(branch.hint)
            convert = (
                functools.partial(cells.converted, branch=replace(branch, hint=hint))
                if kind == "string"
                else None
            )
            keys = tuple(step for step in steps if step is not None)
            chunk[name] = arrow.to_jagged(table[keys[0]], keys[1:], branch, convert)
        return chunk


def _stated(kind: str) -> str:
    """The type to tell pyarrow. It guesses that some texts are times, and miscounts nulls that have no type."""
    return "bool" if kind == "null" else "string" if kind.startswith("timestamp") else kind


def _common(steps: Steps, first: str, second: str) -> str:
    if first in _WIDER and second in _WIDER:
        return max(first, second, key=_WIDER.index)
    if first != second and "null" not in (first, second):
        raise Error(
            f"{'.'.join(filter(None, steps))} is a {first} in some events and a {second} in others"
        )
    return second if first == "null" else first


def _leaves(kind: Any, steps: Steps = ()) -> Iterator[tuple[Steps, str]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*steps, field.name))
    elif pa.types.is_list(kind):
        yield from _leaves(kind.value_type, (*steps, None))
    else:
        yield steps, str(kind)


def _leaf(table: Any, steps: Steps) -> Any:
    values = table[steps[0]].combine_chunks()
    for step in steps[1:]:
        values = values.flatten() if step is None else pc.struct_field(values, [step])
    return values


def _type(kinds: Mapping[Steps, str]) -> Any:
    """The inverse of `_leaves`."""
    if () in kinds:
        return pa.type_for_alias(kinds[()])
    below: dict[str | None, dict[Steps, str]] = {}
    for steps, kind in kinds.items():
        below.setdefault(steps[0], {})[steps[1:]] = kind
    return (
        pa.list_(_type(below[None]))
        if None in below
        else pa.struct({key: _type(own) for key, own in below.items()})
    )


def _parsed(data: Array, kinds: Mapping[Steps, str], others: str) -> Any:
    schema = pa.schema(list(_type(kinds))) if kinds else None
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = pyarrow.json.ParseOptions(
        explicit_schema=schema, newlines_in_values=True, unexpected_field_behavior=others
    )
    try:
        return pyarrow.json.read_json(pa.BufferReader(pa.py_buffer(data)), reading, parsing)
    except pa.ArrowInvalid as error:
        raise Error(str(error)) from None


def _inferred(data: Array) -> Any:
    """Where pyarrow's first reading is wrong, this reads again and tells it the types.

    It takes some texts for times and a whole number above 2**63 for a float, and loses nulls at the start of a list.
    """
    table = _parsed(data, {}, "infer")
    kinds = dict(_leaves(pa.struct(list(table.schema))))
    nulls_in_lists = _NULL_FIRST.search(data.data)
    stated = {
        steps: _stated(kind)
        for steps, kind in kinds.items()
        if kind.startswith("timestamp") or (nulls_in_lists and None in steps)
    }
    table = _parsed(data, stated, "infer") if stated else table
    for steps, kind in kinds.items():
        if kind == "double" and 2.0**63 <= (pc.max(_leaf(table, steps)).as_py() or 0) <= 2.0**64:
            try:
                table = _parsed(data, stated | {steps: "uint64"}, "infer")
            except Error:
                continue  # it has fractions or negative numbers too
            stated[steps] = "uint64"
    return table


@kernel
def _as_lines(data: Array) -> tuple[int, int, int, int]:
    """Blanks out the brackets and commas between top-level objects, which leaves what JSON Lines would be.

    Returns where the last whole object ends, the first byte that belongs to none (or -1), the lists
    that were opened and not closed, and the number of objects.
    """
    depth = end = opened = records = 0
    stray, in_text, escaped = -1, False, False
    for at in range(len(data)):
        byte = data[at]
        if in_text:
            in_text, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
        elif byte == _OPEN_OBJECT:
            depth += 1
        elif depth:
            in_text = byte == _QUOTE
            if byte == _CLOSE_OBJECT:
                depth -= 1
                if not depth:
                    end, records = at + 1, records + 1
        elif byte <= _SPACE or byte in (_OPEN_LIST, _CLOSE_LIST, _COMMA):
            opened += int(byte == _OPEN_LIST) - int(byte == _CLOSE_LIST)
            data[at] = _NEWLINE
        elif stray < 0:
            stray = at
    return end, stray, opened, records


TABLE = JsonTable
