"""File formats for any TFDS dataset: TFRecord, Riegeli, ArrayRecord, Parquet, ROOT and Avro.

Importing this package teaches TFDS the formats, at once if TFDS is loaded and otherwise when it is.
"""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from tfds_adapters.errors import Error

if TYPE_CHECKING:
    from tfds_adapters.bridge.adapters import (
        ArrayRecordAdapter,
        AvroAdapter,
        ParquetAdapter,
        RiegeliAdapter,
        RootAdapter,
        TfRecordAdapter,
    )
    from tfds_adapters.bridge.convert import convert
    from tfds_adapters.bridge.patch import register, shard_naming

__all__ = [
    "ArrayRecordAdapter",
    "AvroAdapter",
    "Error",
    "ParquetAdapter",
    "RiegeliAdapter",
    "RootAdapter",
    "TfRecordAdapter",
    "convert",
    "register",
    "shard_naming",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"convert": "convert", "register": "patch", "shard_naming": "patch"}.get(
        name, "adapters"
    )
    return getattr(importlib.import_module(f"{__name__}.bridge.{module}"), name)


# Deferred, because build workers and `--help` need this package and must not pay for TFDS.
wrapt.register_post_import_hook(
    lambda _: importlib.import_module(f"{__name__}.bridge"), "tensorflow_datasets"
)
