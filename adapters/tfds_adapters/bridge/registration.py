"""Adding a third party's format."""

import re
from typing import Any

from tensorflow_datasets.core.file_adapters import FileAdapter

from tfds_adapters import formats
from tfds_adapters.bridge.adapters import Adapter
from tfds_adapters.bridge.foreign import shard_class_for
from tfds_adapters.bridge.patch import add_format
from tfds_adapters.errors import Error


def register(adapter: Any) -> Any:
    r"""Adds a file format to TFDS, with data sources and bulk writing. Works as a class decorator.

    Args:
        adapter: A subclass of TFDS's `FileAdapter`, whose `FILE_SUFFIX` names the format. A data
            source loads a shard whole: through a class method `read_records(path)` if there is
            one, and otherwise through `make_tf_data`.

    Returns:
        `adapter` itself.

    Example:
        >>> from pathlib import Path
        >>> import tensorflow_datasets as tfds
        >>> import hep_datasets, tfds_adapters
        >>> @tfds_adapters.register
        ... class HexAdapter(tfds.core.file_adapters.FileAdapter):
        ...     FILE_SUFFIX = "hex"
        ...
        ...     @classmethod
        ...     def write_examples(cls, path, iterator):
        ...         Path(path).write_text("\n".join(record.hex() for _, record in iterator))
        ...
        ...     @classmethod
        ...     def read_records(cls, path):
        ...         return [bytes.fromhex(line) for line in Path(path).read_text().split()]
        ...
        ...     @classmethod
        ...     def num_examples(cls, filename):
        ...         return len(cls.read_records(filename))
        >>> arguments = {"files": "toy://signal.root", "max_events": 50, "file_format": "hex"}
        >>> len(tfds.data_source("hep_events", split="train", builder_kwargs=arguments))
        50
    """
    if not (isinstance(adapter, type) and issubclass(adapter, FileAdapter)):
        raise Error(f"{adapter!r} is not a subclass of TFDS's FileAdapter")
    name = getattr(adapter, "FILE_SUFFIX", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise Error(f"{adapter.__name__}.FILE_SUFFIX must be a lower-case word, not {name!r}")
    if not issubclass(adapter, Adapter):
        formats.REGISTERED[name] = shard_class_for(adapter)
    elif name not in formats.BUILT_IN:
        raise Error(
            f"{adapter.__name__} renames a built-in format; derive it from TFDS's FileAdapter"
        )
    add_format(adapter)
    return adapter
