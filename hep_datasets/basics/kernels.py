"""Compiling a function, and the raw memory access that compiled functions may use."""

from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.crc32c import crc32c_of_each
from tfds_adapters.native.forking import no_fork
from tfds_adapters.native.memory import copy, store64

__all__ = ["copy", "crc32c_of_each", "kernel", "no_fork", "store64"]
