"""The file formats, one module each. None imports TFDS, so build workers can use them."""

import importlib
from typing import TYPE_CHECKING

from tfds_adapters.errors import Error, suggestion

if TYPE_CHECKING:
    from tfds_adapters.formats.shard import Shard

BUILT_IN = ("tfrecord", "riegeli", "array_record", "parquet", "root", "avro")
REGISTERED: "dict[str, type[Shard]]" = {}
"""Formats that `register` has added or replaced."""


def shard_class(name: str) -> "type[Shard]":
    if name in REGISTERED:
        return REGISTERED[name]
    if name not in BUILT_IN:
        known = list(dict.fromkeys([*BUILT_IN, *REGISTERED]))
        raise Error(f"no format {name!r}; there are {', '.join(known)}.{suggestion(name, known)}")
    found: type[Shard] = importlib.import_module(f"{__name__}.{name}").SHARD
    return found
