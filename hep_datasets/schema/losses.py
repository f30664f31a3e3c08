"""How many of a feature's values did not reach the stored tensor."""

from dataclasses import dataclass


@dataclass
class Losses:
    values: int = 0
    truncated: int = 0
    """Of the `values`, those beyond the length of their list."""
    missing: int = 0
    """Of the others, those that are missing."""

    def add(self, other: "Losses") -> None:
        self.values += other.values
        self.truncated += other.truncated
        self.missing += other.missing
