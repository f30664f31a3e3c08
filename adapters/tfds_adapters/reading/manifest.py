"""`shards.json`, which marks a dataset as written by columns, and the JSON form of all stored metadata."""

import hashlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import xxhash

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.errors import Error, reading

FORMAT_VERSION = 1
"""Covers the shards' layout and every JSON file stored beside them."""
FILE_NAME = "shards.json"

Stored = TypeVar("Stored")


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


def to_json(value: object) -> str:
    """Strict JSON with the format version first. Floats that are not finite are strings, such as "nan"."""
    return (
        json.dumps(
            {"format_version": FORMAT_VERSION} | _finite(msgspec.to_builtins(value)), indent=1
        )
        + "\n"
    )


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def load(path: Any, kind: type[Stored]) -> Stored:
    with reading(path, f"not a valid {kind.__name__.lower()} file"):
        return from_builtins(json.loads(path.read_bytes()), kind)


def from_builtins(document: Any, kind: type[Stored]) -> Stored:
    version = document["format_version"]
    if version > FORMAT_VERSION:
        raise Error(
            f"stored in format version {version}; this release reads up to {FORMAT_VERSION}. Upgrade it."
        )
    return msgspec.convert(document, kind, strict=False)
