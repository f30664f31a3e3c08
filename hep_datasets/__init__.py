"""From particle-physics event files to a training loop, as the TFDS dataset `hep_events`."""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from tfds_adapters import Error

if TYPE_CHECKING:
    from hep_datasets.loading.batches import batches
    from hep_datasets.loading.device import device_batches
    from hep_datasets.loading.stream import stream
    from hep_datasets.specs import Specs

__all__ = ["Error", "Specs", "batches", "device_batches", "stream"]
_MODULES = {
    "Specs": "specs",
    "batches": "loading.batches",
    "device_batches": "loading.device",
    "stream": "loading.stream",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


# Deferred, because build workers and `--help` need this package and must not pay for TFDS.
wrapt.register_post_import_hook(
    lambda _: importlib.import_module(f"{__name__}.builder"), "tensorflow_datasets"
)
