"""A table whose events pass through a Python function, one by one."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hep_datasets.basics.errors import Error, PreprocessingError
from hep_datasets.columns.jagged import Chunk, Jagged, take_events
from hep_datasets.readers import arrow
from hep_datasets.readers.preproc import Function
from hep_datasets.readers.table import Description, Table
from hep_datasets.schema.branches import Branch

_STEP = 2000


class PreprocessedTable(Table):
    """What the function returns is known only by running it, so it sees each event twice: to describe and to read."""

    def __init__(self, table: Table, function: Function) -> None:
        super().__init__(table.stream, table.options)
        self._table, self._function = table, function

    @cached_property
    def _inner(self) -> Description:
        return self._table.describe()

    def _results(self, start: int, stop: int) -> Iterator[list[dict[str, Any]]]:
        usable = {name: branch for name, branch in self._inner.schema.items() if not branch.problem}
        if doubts := [
            f"branch {name!r} {branch.problem}"
            for name, branch in self._inner.schema.items()
            if branch.doubtful
        ]:
            raise Error(doubts[0])
        cuts = [start, *(cut for cut in self._inner.clusters if start < cut < stop), stop]
        entries = itertools.count(start)
        for first, last in itertools.pairwise(cuts) if start < stop else ():
            for chunk in self._table.read(usable, first, last):
                events = len(next(iter(chunk.values())))
                for at in range(0, events, _STEP):
                    columns = take_events(chunk, slice(at, min(events, at + _STEP))).values()
                    rows = zip(*map(_python, columns), strict=True)
                    yield [
                        self._applied(dict(zip(chunk, row, strict=True)), next(entries))
                        for row in rows
                    ]

    def _applied(self, record: dict[str, Any], entry: int) -> dict[str, Any]:
        try:
            result = self._function(record)
        except Exception as error:
            raise PreprocessingError(
                f"the preprocessing function failed on entry {entry}: {error!r}"
            ) from error
        if not isinstance(result, dict) or not result:
            raise PreprocessingError(
                f"the preprocessing function gave {result!r} for entry {entry}; it must give a dict"
            )
        return result

    def describe(self) -> Description:
        schemas = [
            _arrow(results, self._inner.schema).schema
            for results in self._results(0, self._inner.entries)
        ]
        unified = pa.unify_schemas(schemas or [pa.schema([])], promote_options="permissive")
        schema = {}
        for name, (fields, branch) in arrow.named_leaves(pa.struct(list(unified))).items():
            schema[name] = replace(
                branch, hint=pa.schema([unified.field(fields[0])]).serialize().to_pybytes().hex()
            )
        return replace(
            self._inner,
            schema=schema,
            nbytes=[sum(self._inner.nbytes) // max(1, len(schema))] * len(schema),
        )

    def read(self, branches: Mapping[str, Branch], start: int, stop: int) -> Iterator[Chunk]:
        fields = {
            pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(branch.hint))).field(0)
            for branch in branches.values()
        }
        kind = pa.struct(list(fields))
        paths = arrow.named_leaves(kind)
        for results in self._results(start, stop):
            array = pa.array(results, kind)
            yield {
                name: arrow.to_jagged(array, paths[name][0], branch)
                for name, branch in branches.items()
            }


def _arrow(results: list[dict[str, Any]], inputs: Mapping[str, Branch]) -> Any:
    columns = {}
    for key in dict.fromkeys(key for result in results for key in result):
        values = [result.get(key) for result in results]
        unsigned = inputs.get(key) == replace(
            inputs.get(key, Branch()), dtype="uint64", depth=0
        ) and all(value is None or (isinstance(value, int) and value >= 0) for value in values)
        try:
            columns[key] = pa.array(values, pa.uint64() if unsigned else None)
        except (pa.ArrowException, OverflowError) as error:
            raise PreprocessingError(
                f"the preprocessing function's values for {key!r} are not of one type: {error}"
            ) from None
    return pa.table(columns)


def _python(column: Jagged) -> list[Any]:
    items: list[Any] = column.values.tolist()
    if column.words is not None:
        items = [column.words.get(code) for code in items]
    for index in () if column.missing is None else np.flatnonzero(column.missing).tolist():
        items[index] = None
    for offsets in reversed(column.offsets):
        items = [items[start:stop] for start, stop in itertools.pairwise(offsets.tolist())]
    return items
