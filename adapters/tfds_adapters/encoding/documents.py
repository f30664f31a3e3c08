"""The JSON form of all stored metadata."""

import json
import math
from typing import Any, TypeVar

import msgspec

from tfds_adapters.errors import Error, reading

FORMAT_VERSION = 2
"""Covers the shards' layout and every JSON file stored beside them."""

Stored = TypeVar("Stored")


def to_json(value: object) -> str:
    """Strict JSON with the format version first.

    Floats that are not finite become strings, such as "nan".
    """
    document = {"format_version": FORMAT_VERSION}
    document.update(_with_strict_floats(msgspec.to_builtins(value)))
    return json.dumps(document, indent=1) + "\n"


def _with_strict_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_strict_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_strict_floats(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def load(path: Any, kind: type[Stored]) -> Stored:
    """The dataclass `kind`, from a file that `to_json` wrote."""
    with reading(path, f"not a valid {kind.__name__.lower()} file"):
        return from_builtins(json.loads(path.read_bytes()), kind)


def from_builtins(document: Any, kind: type[Stored]) -> Stored:
    """The dataclass `kind`, from parsed JSON of this format version or an earlier one."""
    version = document["format_version"]
    if version > FORMAT_VERSION:
        raise Error(upgrade_advice(version))
    return msgspec.convert(document, kind, strict=False)


def upgrade_advice(version: int) -> str:
    return (
        f"stored in format version {version}; "
        f"this release reads up to {FORMAT_VERSION}. Upgrade it."
    )
