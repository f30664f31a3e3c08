"""How many of a feature's values did not reach the stored tensor as they were."""

from dataclasses import dataclass


@dataclass
class Losses:
    values: int = 0
    truncated: int = 0
    """Of the `values`, those beyond the length of their list."""
    missing: int = 0
    """Of the others, those that are missing."""


@dataclass
class Tally(Losses):
    """All that pass 2 counts. `build.json` has the further counts under keys of their own."""

    clipped: int = 0
    rounded: int = 0
    """Whole numbers that cannot be told from their neighbours any more."""

    def add(self, other: "Tally") -> None:
        self.values += other.values
        self.truncated += other.truncated
        self.missing += other.missing
        self.clipped += other.clipped
        self.rounded += other.rounded

    @property
    def losses(self) -> Losses:
        return Losses(self.values, self.truncated, self.missing)
