"""Taking medians of measured figures, and printing them as Markdown."""

import statistics
from collections.abc import Iterable, Sequence

Figures = dict[str, float]
"""What one round measured, by name."""


def medians(rounds: Sequence[Figures]) -> Figures:
    """The median of each figure over the rounds."""
    middle = {}
    for name in rounds[0]:
        middle[name] = statistics.median(figures[name] for figures in rounds)
    return middle


def three_digits(number: float) -> str:
    """A whole number with three significant digits, such as 1,230,000."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}"


def megabytes(nbytes: float) -> str:
    return f"{nbytes / 1e6:,.0f}"


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_header(title, columns)
    for row in rows:
        print_row(row)
