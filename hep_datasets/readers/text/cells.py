"""Telling what a column of text cells holds, and converting it."""

import contextlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hep_datasets.readers.arrow import seconds
from hep_datasets.schema.branches import TEXT, Branch

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N")
NO_NUMBER = (*_NO_TEXT, "na", "None", "-")
"""In a column of text, the last three are words like any other."""
_TIME, _ZONE = "time", r"[T ]\d.*(Z|[+-]\d\d(:?\d\d)?)$"
_LOOKS_NUMERIC = r"^[-+(\p{Sc}\s\x{a0}]*[.,]?\d[\d.,'_\s\x{a0}\x{202f}]*([eEdD][-+]?\d+)?([-)%\p{Sc}\s\x{a0}]*|\s\pL{1,4})$"
_DOUBTFUL_SHARE = 0.2


def _number_pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    digits = rf"(\d+|[1-9]\d{{0,2}}([{group} '\x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"^[-+]?(({digits}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))$"


def cleaned(cells: Any, nulls: tuple[str, ...] = NO_NUMBER) -> Any:
    """Without the spaces around them, with a plain minus sign, and with the usual words for nothing as null."""
    cells = pc.utf8_trim(cells, ' \t\u00a0"')
    cells = pc.replace_substring(cells, "\u2212", "-")
    return pc.if_else(pc.is_in(cells, pa.array(nulls)), pa.scalar(None, cells.type), cells)


def is_number(cells: Any, decimal: str) -> Any:
    return pc.match_substring_regex(cells, _number_pattern(decimal))


def _plain(cells: Any, decimal: str) -> Any:
    group = "," if decimal == "." else "."
    return pc.replace_substring(
        pc.replace_substring_regex(cells, rf"^\+|[{group} '\x{{a0}}\x{{202f}}]", ""), ",", "."
    )


def _numbers(cells: Any, decimal: str, dtype: str) -> Any:
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(dtype)
    return _plain(cells, decimal).cast(dtype)


def _times(cells: Any) -> Any:
    zoned = pc.if_else(pc.match_substring_regex(cells, _ZONE), cells, pa.scalar(None, cells.type))
    naive = pc.if_else(zoned.is_null(), cells, pa.scalar(None, cells.type))
    return pc.coalesce(
        seconds(zoned.cast(pa.timestamp("us", "UTC"))), seconds(naive.cast(pa.timestamp("us")))
    )


def converted(cells: Any, branch: Branch) -> Any:
    if branch.dtype == TEXT:
        return cleaned(cells, _NO_TEXT)
    cells, hint = cleaned(cells), branch.hint
    if branch.dtype == "bool":
        return pc.equal(pc.utf8_lower(cells), "true")
    return (
        _times(cells)
        if hint == _TIME
        else _numbers(cells, "," if hint == "," else ".", branch.dtype)
    )


def _succeeds(function: Any, *arguments: Any) -> bool:
    try:
        function(*arguments)
    except pa.ArrowInvalid:
        return False
    return True


class Evidence:
    """What every cell of one column, seen so far, can be read as."""

    def __init__(self, decimal: str | None) -> None:
        self.dtypes = {mark: ["int64", "uint64", "float64"] for mark in decimal or ".,"}
        """For each decimal mark that fits, the types that do."""
        self._is_bool = self._is_time = True
        self._cells = self._numeric = 0
        self._marked: str | None = None
        self._odd: tuple[int, str] | None = None

    def see(self, raw: Any, first_row: int) -> None:
        column = cleaned(raw)
        cells = column.drop_null()
        if not len(cells):
            return
        self._cells += len(cells)
        was_number = "".join(self.dtypes)
        for mark, dtypes in list(self.dtypes.items()):
            if (mark == "." and _succeeds(cells.cast, "float64")) or pc.all(
                is_number(cells, mark)
            ).as_py():
                # Arrow takes long to fail on a whole block, so the first cells go ahead of it.
                dtypes[:-1] = [
                    t
                    for t in dtypes[:-1]
                    if all(_succeeds(_numbers, c, mark, t) for c in (cells[:16], cells))
                ]
            else:
                del self.dtypes[mark]
        if len(self.dtypes) == 2 and not self._marked:
            self._marked = next(
                iter(cells.filter(pc.match_substring_regex(cells, "[.,]"))[:1].to_pylist()), None
            )
        if self.dtypes:
            self._numeric += len(cells)
            self._is_bool = self._is_time = False
            return
        self._numeric += pc.sum(pc.match_substring_regex(cells, _LOOKS_NUMERIC)).as_py()
        self._is_bool = (
            self._is_bool
            and pc.all(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"]))).as_py()
        )
        self._is_time = self._is_time and _succeeds(_times, cells[:16]) and _succeeds(_times, cells)
        if was_number:
            row = max(pc.index(is_number(column, mark), False).as_py() for mark in was_number)
            self._odd = first_row + row, column[row].as_py()

    def branch(self, decimal: str | None) -> Branch:
        """`decimal` is the mark that the file's other columns use, if they settle it."""
        if not self._cells:
            return Branch("bool", untyped=True)
        if len(self.dtypes) == 2 and self._marked and not decimal and "," in self._marked:
            problem = f"has {self._marked!r}, whose comma may mark decimals or thousands; say which with csv.decimal"
            return Branch(problem=problem, doubtful=True)
        if self.dtypes:
            mark = (
                decimal
                if decimal and decimal in self.dtypes and (self._marked or len(self.dtypes) == 1)
                else next(iter(self.dtypes))
            )
            return Branch(self.dtypes[mark][0], hint=mark)
        if self._is_bool or self._is_time:
            return Branch("bool") if self._is_bool else Branch("float64", hint=_TIME)
        if self._odd and self._numeric >= _DOUBTFUL_SHARE * self._cells:
            row, cell = self._odd
            problem = f"looks numeric, but data row {row + 1:,} has {cell[:40]!r}"
            problem += "; correct it, set csv.decimal, or exclude the column"
            problem += "" if row else ". If the header is that row, start the title above it with #"
            return Branch(problem=problem, doubtful=True)
        return Branch(TEXT)


def branches_of(columns: Iterable[Evidence]) -> list[Branch]:
    columns = list(columns)
    marks = {mark for column in columns if len(column.dtypes) == 1 for mark in column.dtypes}
    decimal = marks.pop() if len(marks) == 1 else None
    return [column.branch(decimal) for column in columns]
