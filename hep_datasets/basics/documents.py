"""Stored metadata: its JSON form, its checksums, and getting it onto the disk."""

from tfds_adapters.encoding.documents import from_builtins, load, to_json
from tfds_adapters.native.disk import flush_file, flush_to_disk
from tfds_adapters.reading.integrity import check_metadata, check_stored
from tfds_adapters.reading.manifest import checksum

__all__ = [
    "check_metadata",
    "check_stored",
    "checksum",
    "flush_file",
    "flush_to_disk",
    "from_builtins",
    "load",
    "to_json",
]
