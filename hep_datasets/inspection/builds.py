"""`inspect DATASET` and `list`: what finished builds hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.basics import documents
from hep_datasets.basics.messages import date_text, listing, printable, size_text, table
from hep_datasets.datasets.catalog import Build
from hep_datasets.planning.patterns import matcher
from hep_datasets.schema.cutflow import Cut, cutflow_text
from hep_datasets.specs import Specs
from tfds_adapters.reading import manifest


@dataclass(frozen=True)
class Tensor:
    type: str
    shape: tuple[int, ...]
    features: list[str]


@dataclass(frozen=True)
class Overview:
    name: str
    path: str
    format: str
    created: str
    partial: bool
    bytes: int
    files: int
    splits: dict[str, int]
    classes: dict[str, dict[str, int]]
    tensors: dict[str, Tensor]
    cutflow: dict[str, list[Cut]]
    warnings: list[str]

    def text(self) -> str:
        title = f"{self.name}: {self.format}, {size_text(self.bytes)}, from {self.files:,} files"
        title += f", built {date_text(self.created)}{' (partial)' * self.partial}\n{self.path}"
        classes = dict.fromkeys(name for counts in self.classes.values() for name in counts)
        counts = [["events", *(f"{events:,}" for events in self.splits.values())]]
        counts += [
            [f"  {c}", *(f"{self.classes[split].get(c, 0):,}" for split in self.splits)]
            for c in classes
        ]
        tensors = [
            [name, t.type, list(t.shape), listing(t.features)] for name, t in self.tensors.items()
        ]
        parts = [
            printable(title),
            table(["split", *self.splits], counts),
            table(["tensor", "type", "shape", "features"], tensors, "<<<<"),
            cutflow_text(self.cutflow),
            "\n".join(printable(f"warning: {warning}") for warning in self.warnings),
        ]
        return "\n\n".join(filter(None, parts))


def overview(directory: Path, pattern: str | None) -> Overview:
    """`pattern` chooses the features that are named."""
    build, matches = Build.at(directory), matcher(pattern or "*").fullmatch
    record, tensors = build.record, {}
    for group in Specs.load(directory).groups:
        values, mask = group.stored()
        tensors[values.name] = Tensor(
            values.dtype, values.shape, [f.name for f in group.features if matches(f.name)]
        )
        tensors[mask.name] = Tensor(mask.dtype, mask.shape, [])
    for column in documents.load(directory / manifest.FILE_NAME, manifest.Manifest).columns:
        if not column.name.startswith("inputs/"):
            tensors[column.name] = Tensor(column.dtype, column.shape, [])
    return Overview(
        name=record.name,
        path=str(directory),
        format=build.file_format,
        created=record.created,
        partial=record.partial,
        bytes=build.nbytes,
        files=len(record.files),
        splits=record.splits,
        classes=record.classes,
        tensors=tensors,
        cutflow=record.cutflow,
        warnings=record.warnings,
    )


def builds_text(builds: Sequence[Build]) -> str:
    rows = [
        [
            build.record.name,
            build.file_format,
            f"{sum(build.record.splits.values()):,}",
            size_text(build.nbytes),
            date_text(build.record.created),
            build.directory.parent.name + " (partial)" * build.record.partial,
        ]
        for build in builds
    ]
    return table(["name", "format", "events", "size", "built", "full name"], rows, "<<>><<")
