"""`build.json`: how a dataset was made, and what became of the events."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hep_datasets.basics import documents
from hep_datasets.basics.messages import listing, table
from hep_datasets.schema.cutflow import Cut, cutflow_text

FILE_NAME = "build.json"


@dataclass(frozen=True)
class RecordedFile:
    path: str
    size: int
    modified: str
    sample: str
    tree: str | None
    entries: tuple[int, int]
    """The range that was read."""
    skipped: str | None


@dataclass(frozen=True)
class Losses:
    """Of one feature, over all splits."""

    values: int
    truncated: int
    missing: int


@dataclass(frozen=True)
class Record:
    name: str
    created: str
    partial: bool
    """Made with `max_events` or `max_examples_per_split`."""
    recipe: dict[str, Any]
    files: list[RecordedFile]
    """`origin/file` is an index into this."""
    cutflow: dict[str, list[Cut]]
    splits: dict[str, int]
    empty_splits: dict[str, str]
    classes: dict[str, dict[str, int]]
    """Events by split and class, before any `max_examples_per_split`."""
    features: dict[str, dict[str, Losses]]
    """By group and feature."""
    vocabularies: dict[str, tuple[str, ...]]
    warnings: list[str]

    @classmethod
    def load(cls, directory: Path) -> "Record":
        documents.check_stored(directory / FILE_NAME)
        return documents.load(directory / FILE_NAME, cls)

    def text(self) -> str:
        """The summary that a build prints."""
        names = list(dict.fromkeys(name for counts in self.classes.values() for name in counts))
        names = names if len(names) <= 12 else []
        rows = [
            [split, f"{events:,}", *(f"{self.classes[split].get(name, 0):,}" for name in names)]
            for split, events in self.splits.items()
        ]
        lines = [cutflow_text(self.cutflow), "", table(["split", "events", *names], rows)]
        for group, features in self.features.items():
            values, cut = (
                sum(getattr(item, key) for item in features.values())
                for key in ("values", "truncated")
            )
            if cut:
                lines.append(f"{group}: {cut / values:.2%} of the values are in truncated objects")
            if gaps := [
                f"{name} {item.missing:,}" for name, item in features.items() if item.missing
            ]:
                lines.append(f"{group}: missing values: {listing(gaps)}")
        return "\n".join(lines)
