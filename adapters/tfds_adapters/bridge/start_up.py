"""Imported once, right after TFDS: patches it, and adds the six formats."""

from tfds_adapters.bridge.adapters import BUILT_IN
from tfds_adapters.bridge.patch import add_format, install

install()
for adapter in BUILT_IN:
    add_format(adapter)
