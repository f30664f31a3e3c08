"""The JSON form of all stored metadata."""

import json
import math
from typing import Any, TypeVar

import msgspec

from tfds_adapters.errors import Error, reading

FORMAT_VERSION = 1
"""Covers the shards' layout and every JSON file stored beside them."""

Stored = TypeVar("Stored")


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
