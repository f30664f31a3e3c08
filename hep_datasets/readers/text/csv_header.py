"""Finding a CSV file's delimiter and header from its first lines.

Each usual delimiter is tried with Python's CSV reader. `csv.Sniffer` cannot be asked: a title above the header
stops it, and it takes the decimal commas of a file with semicolons for delimiters.
"""

import collections
import csv
import re
from dataclasses import dataclass

from hep_datasets.basics.errors import Error
from hep_datasets.readers.table import Options
from hep_datasets.readers.text.cells import NO_NUMBER

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_AS_HEADER = "If that row is the header, list its own cells in csv.columns, in quotes"


@dataclass(frozen=True)
class Header:
    delimiter: str
    names: list[str]
    """Empty for a column without one."""
    lines: int
    """Before the data."""


@dataclass(frozen=True)
class _Trial:
    header: Header
    is_text: bool
    """Whether the header's cells are names, and not data."""
    fit: tuple[float, float]
    """The share of rows that have the header's width, and of cells that are numbers."""


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _trial(lines: list[str], delimiter: str, columns: tuple[str, ...] | None) -> _Trial:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [
        (cells, reader.line_num) for row in reader if any(cells := [cell.strip() for cell in row])
    ]
    counts = collections.Counter(len(cells) for cells, _ in reversed(rows))
    width = len(columns) if columns else counts.most_common(1)[0][0]
    # A title has another width or, from a spreadsheet, only its first cell filled. A comment starts with #.
    wide = [
        i
        for i, (cells, _) in enumerate(rows)
        if len(cells) == width or (len(cells) == width - 1 and _trails(rows[i + 1 :], width))
    ]
    first = next(
        (i for i in wide if not _is_title(rows[i][0], rows[i + 1 : i + 2])), wide[0] if wide else 0
    )
    (cells, end), body = rows[first], [cells for cells, _ in rows[first + 1 :]]
    if (
        len(cells) > 1 and body and all(re.fullmatch("-*", cell) for cell in body[0])
    ):  # a rule, or a row of no units
        end, body = rows[first + 1][1], body[1:]
    is_text = not _numbers(cells) and not any(
        _numbers(above) > width / 2 for above, _ in rows[:first]
    )
    if columns and not (cells == list(columns) or (is_text and _heads_numbers(cells, body))):
        if (
            _counts_columns(cells)
            and body
            and all(re.search(r"\d[.,]\d", cell) for cell in body[0][1:])
        ):
            raise Error(
                f"its first row may be a header. {_AS_HEADER}; if it is an event, write 1.0 for 1"
            )
        body, end = [cells for cells, _ in rows], 0
        if wide and not any(_numbers(above) for above, _ in rows[:first]):
            end = rows[first - 1][1] if first else 0
    names = list(
        columns or [cells[0].lstrip("#").strip(), *cells[1:], *[""] * (width - len(cells))]
    )
    fit = (
        sum(len(row) == width for row in body) / max(1, len(body)),
        sum(map(_numbers, body)) / max(1, sum(map(len, body))),
    )
    return _Trial(Header(delimiter, names, end), is_text or bool(columns), fit)


def _heads_numbers(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a word stands above numbers. An event whose numbers are all missing has none."""
    words = [
        i
        for i, cell in enumerate(cells)
        if cell not in NO_NUMBER and not _NOT_FINITE.fullmatch(cell)
    ]
    return any(_numbers(row[i : i + 1]) for row in body for i in words)


def _counts_columns(cells: list[str]) -> bool:
    """As the header does that pandas writes for columns without names."""
    named = cells if cells[0] else cells[1:]
    return len(named) > 1 and named == list(map(str, range(len(named))))


def _trails(rows: list[tuple[list[str], int]], width: int) -> bool:
    """Whether the rows below all end in a delimiter, which the header need not."""
    return bool(rows) and all(len(cells) == width and not cells[-1] for cells, _ in rows[:50])


def _is_title(cells: list[str], below: list[tuple[list[str], int]]) -> bool:
    followed_by_names = any(not _numbers(row) and len(row) == len(cells) for row, _ in below)
    sparse = len(cells) > 1 and sum(map(bool, cells)) <= max(1, len(cells) // 3) and bool(cells[0])
    return (
        followed_by_names
        and (sparse or cells[0].startswith("#"))
        and not _NUMBER.fullmatch(cells[0])
    )


def find_header(lines: list[str], options: Options) -> Header:
    lines = [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []
    delimiters = options.delimiter or _DELIMITERS.replace(options.decimal or ".", "")
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?[\r\n]*', lines[0])):  # as Excel writes
        lines[0], delimiters = "\n", options.delimiter or stated[1]
    if not any(line.strip(' \t\r\n,;"') for line in lines):
        raise Error("it is empty")
    trials = [_trial(lines, delimiter, options.columns) for delimiter in delimiters]
    if options.decimal == "," and not options.delimiter:
        trials += [
            trial for trial in [_trial(lines, ",", options.columns)] if trial.is_text
        ]  # the cells are quoted
    split = [trial for trial in trials if len(trial.header.names) > 1] or trials[:1]
    named = sorted(
        (trial for trial in split if trial.is_text), key=lambda trial: trial.fit, reverse=True
    )
    if not named:
        cells = ", ".join(max(split, key=lambda trial: trial.fit).header.names[:4])
        raise Error(
            f"it seems to have no header, since its first row has numbers ({cells[:80]}); name the columns in "
            f"csv.columns, or set csv.delimiter or csv.decimal if they were misread. {_AS_HEADER}; "
            "if it is a title, start it with #"
        )
    if (
        len(named) > 1
        and named[0].fit == named[1].fit
        and named[0].header.names != named[1].header.names
    ):
        options_text = " and ".join(repr(trial.header.delimiter) for trial in named[:2])
        raise Error(f"both {options_text} divide it evenly; say which is meant with csv.delimiter")
    header = named[0].header
    if (
        len(header.names) == 1
        and not options.delimiter
        and all(map(_NUMBER.fullmatch, spaced := lines[-1].split()))
        and len(spaced) > 1
    ):
        raise Error('its numbers seem to be divided by spaces; if so, set csv.delimiter to " "')
    return header
