"""CSV and TSV files. pyarrow splits them into cells, and `cells` decides what those are."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Chunk
from hep_datasets.readers import arrow
from hep_datasets.readers.table import Description
from hep_datasets.readers.text import cells
from hep_datasets.readers.text.csv_header import Header, find_header
from hep_datasets.readers.text.table import TextTable
from hep_datasets.schema.branches import Branch, Schema

_SAMPLE_LINES, _LONGEST_LINE = 300, 16_000_000
_TOTALS = pa.array(["total", "totals", "sum"])
INDEX = "index"
"""The name of a first column that has none, which is how pandas and R write their row labels."""


class CsvTable(TextTable):
    @functools.cached_property
    def _start(self) -> tuple[Header, int]:
        """The header, and the byte at which the data starts."""
        with self.text() as text:
            lines = list(
                itertools.islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _SAMPLE_LINES)
            )
        header = find_header(lines, self.options)
        return header, len("".join(lines[: header.lines]).encode())

    @functools.cached_property
    def _names(self) -> list[str]:
        given = self._start[0].names
        return [
            name or (f"column_{i + 1}" if i or INDEX in given else INDEX)
            for i, name in enumerate(given)
        ]

    def whole_records(self, data: bytes) -> int:
        end, quotes = len(data), data.count(b'"')
        while (previous := max(data.rfind(b"\n", 0, end), data.rfind(b"\r", 0, end))) >= 0:
            quotes, end = quotes - data.count(b'"', previous, end), previous
            if not quotes % 2:
                return end + 1
        return 0

    def parse(self, block: bytes, at: int, branches: Mapping[str, Branch] | None) -> Any:
        header, data_at = self._start
        block = block[max(0, data_at - at) :]
        if (opened := _open_quote(block, header.delimiter)) is not None:
            raise Error(f"a quote is left open after byte {max(at, data_at) + opened:,}")
        numbers = [str(number) for number in range(len(header.names))]
        odd: list[Any] = []

        def skip_if_blank(row: Any) -> str:
            odd.extend([row] if row.text.strip(f' \t\x1a"{header.delimiter}') else [])
            return "error" if odd else "skip"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block + b"\n"),
                pyarrow.csv.ReadOptions(
                    column_names=numbers, use_threads=False, block_size=len(block) + 2
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=skip_if_blank,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
            )
        except pa.ArrowInvalid:
            if not odd:
                raise
            raise Error(
                f"a row has {odd[0].actual_columns} cells and the header has {len(numbers)}: {odd[0].text[:80]!r}; "
                "correct the row, or set csv.delimiter or csv.columns"
            ) from None
        blank = None
        for column in table.columns:
            empty = pc.equal(pc.utf8_trim_whitespace(column), "")
            if not pc.any(blank := empty if blank is None else pc.and_(blank, empty)).as_py():
                return table
        return table.filter(pc.invert(blank))

    def survey(self, tables: Iterator[Any]) -> Schema:
        evidence, rows = [cells.Evidence(self.options.decimal) for _ in self._names], 0
        totals, ends_in_total = 0, False
        for table in tables:
            for seen, column in zip(evidence, table.columns, strict=True):
                seen.see(column.combine_chunks(), rows)
            rows += len(table)
            if len(table):
                is_total = pc.is_in(pc.utf8_lower(pc.utf8_trim(table.column(0), " :")), _TOTALS)
                totals, ends_in_total = totals + pc.sum(is_total).as_py(), is_total[-1].as_py()
        if ends_in_total and totals == 1:
            raise Error("its last row seems to be a total, and not an event; remove it")
        uses = collections.Counter(self._names)
        columns = zip(self._names, self._start[0].names, cells.branches_of(evidence), strict=True)
        return {
            name: branch
            if uses[name] == 1
            else Branch(problem="is in the header twice; use csv.columns", doubtful=True)
            for name, given, branch in columns
            if given or not branch.untyped  # what a delimiter at the end of each line leaves
        }

    def describe(self) -> Description:
        description = super().describe()
        if not self._start[0].names[0] or re.fullmatch(r"Unnamed: \d+", self._names[0]):
            description.identifiers = self._names[:1]
        return description

    def convert(self, table: Any, branches: Mapping[str, Branch]) -> Chunk:
        return {
            name: arrow.to_jagged(
                table.column(self._names.index(name)),
                (),
                branch,
                functools.partial(cells.converted, branch=branch),
            )
            for name, branch in branches.items()
        }


def _open_quote(block: bytes, delimiter: str) -> int | None:
    """Two stray quotes would make one cell of the rows between them. Text right after the second shows that."""
    if b'"' not in block:
        return None
    data = np.frombuffer(b"\n" + block + b"\n", np.uint8)
    quotes, breaks = (
        np.flatnonzero(data == ord('"')),
        np.flatnonzero((data == ord("\n")) | (data == ord("\r"))),
    )
    if len(quotes) % 2:
        return 0
    opens, closes, edges = quotes[::2], quotes[1::2], list(f'{delimiter}\r\n" '.encode())
    spans_lines = np.searchsorted(breaks, opens) != np.searchsorted(breaks, closes)
    stray = opens[spans_lines & np.isin(data[opens - 1], edges) & ~np.isin(data[closes + 1], edges)]
    return int(stray[0]) - 1 if len(stray) else None


TABLE = CsvTable
