"""Temporary folders."""

from tfds_adapters.native.scratch import scratch_folder

__all__ = ["scratch_folder"]
