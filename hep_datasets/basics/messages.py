"""Text for the terminal."""

import logging
import re
from collections.abc import Iterable, Sequence

LOG = logging.getLogger("hep_datasets")

# Control characters other than the newline, marks that reverse the text, and lone surrogates.
_UNSAFE_CHARACTER = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_ROUNDS_TO_THOUSAND = 999.5


def printable(text: str) -> str:
    """With control characters spelled out, so that a name from a file cannot drive the terminal."""
    return re.sub(_UNSAFE_CHARACTER, _spelled_out, text)


def _spelled_out(character: re.Match[str]) -> str:
    return character[0].encode("unicode_escape").decode()


def warn(message: str) -> None:
    LOG.warning("%s", printable(message))


def listing(names: Iterable[str], most: int = 6) -> str:
    """The first few names with commas, and how many more there are."""
    names = list(names)
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def size_text(nbytes: float) -> str:
    """Such as "1.23 MB"."""
    size = nbytes
    for unit in ("B", "kB", "MB", "GB"):
        if size < _ROUNDS_TO_THOUSAND:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "<") -> str:
    """Aligned columns. `align` has < or > for the first columns; the rest go right."""
    text_rows = []
    for row in [header, *rows]:
        text_rows.append([_cell_text(cell) for cell in row])
    widths = []
    for column in zip(*text_rows, strict=True):
        widths.append(max(len(cell) for cell in column))
    sides = align.ljust(len(header), ">")

    lines = []
    for text_row in text_rows:
        cells = zip(text_row, sides, widths, strict=True)
        padded = [f"{cell:{side}{width}}" for cell, side, width in cells]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _cell_text(cell: object) -> str:
    return printable(str(cell)).replace("\n", "\\n")


def date_text(created: str) -> str:
    """A time in ISO form, cut to the minute."""
    to_the_minute = created[: len("2024-12-31T23:59")]
    return f"{to_the_minute.replace('T', ' ')} UTC"
