"""Text for the terminal."""

import logging
import re
from collections.abc import Iterable, Sequence

LOG = logging.getLogger("hep_datasets")


def printable(text: str) -> str:
    """With control characters spelled out, so that a name from a file cannot drive the terminal."""
    unsafe = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unsafe, lambda found: found[0].encode("unicode_escape").decode(), text)


def warn(message: str) -> None:
    LOG.warning("%s", printable(message))


def listing(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def size_text(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.1f} TB"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "<") -> str:
    """Aligned columns. `align` has < or > for the first columns; the rest go right."""
    cells = [[printable(str(cell)).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(header), ">")
    lines = (
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def date_text(created: str) -> str:
    return f"{created[:16].replace('T', ' ')} UTC"
