"""Stored metadata as JSON, with its format version."""

from tfds_adapters.encoding.documents import from_builtins, load, to_json

__all__ = ["from_builtins", "load", "to_json"]
