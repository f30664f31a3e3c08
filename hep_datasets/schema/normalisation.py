"""Σg, the sum of generator weights that a sample's cross section is divided by."""

from dataclasses import dataclass

from hep_datasets.basics.messages import table


@dataclass(frozen=True)
class SumOfWeights:
    value: float
    source: str
    """Where it came from, in words."""


def sums_of_weights_text(by_sample: dict[str, SumOfWeights]) -> str:
    """A table, or nothing if no sample has a cross section."""
    if not by_sample:
        return ""
    rows = [[name, f"{total.value:,.9g}", total.source] for name, total in by_sample.items()]
    return table(["sample", "Σg", "from"], rows, "<><")
