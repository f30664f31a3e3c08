"""`shards.json`, which marks a dataset as written by columns."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from tfds_adapters.encoding.documents import load, to_json
from tfds_adapters.encoding.layout import Layout

FILE_NAME = "shards.json"


@dataclass(frozen=True)
class Manifest:
    columns: Layout
    checksums: dict[str, str]
    """XXH3-64 of each shard, by file name."""


def manifest_in(directory: Any) -> Manifest | None:
    """`directory` is a `pathlib.Path` or TFDS's kind of path."""
    path = directory / FILE_NAME
    return load(path, Manifest) if path.exists() else None


def checksum(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def write_manifest(directory: Path, columns: Layout, checksums: dict[str, str]) -> None:
    """Call it last, when the shards and all other metadata are in `directory`."""
    (directory / FILE_NAME).write_text(to_json(Manifest(columns, checksums)))
