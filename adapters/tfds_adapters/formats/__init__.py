"""The file formats, one module each. None imports TFDS, so build workers can use them.

A format is a subclass of `shard.Shard`, which its module names `SHARD`. This file imports none of
them until it is asked for one: they load Numba and pyarrow, and `--help` needs only the names.
"""

import importlib
from typing import Any

from tfds_adapters.errors import Error, suggestion

BUILT_IN = ("tfrecord", "riegeli", "array_record", "parquet", "root", "avro")
REGISTERED: dict[str, type[Any]] = {}
"""Formats that `register` has added or replaced."""


def shard_class(name: str) -> type[Any]:
    """The subclass of `Shard` that reads and writes this format."""
    if name in REGISTERED:
        return REGISTERED[name]
    if name not in BUILT_IN:
        added = [other for other in REGISTERED if other not in BUILT_IN]
        known = [*BUILT_IN, *added]
        raise Error(f"no format {name!r}; there are {', '.join(known)}.{suggestion(name, known)}")
    format_class: type[Any] = importlib.import_module(f"{__name__}.{name}").SHARD
    return format_class
