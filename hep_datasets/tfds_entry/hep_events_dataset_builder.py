"""Installed into TFDS's own `datasets` folder, the one place where it looks without being told."""

from hep_datasets.builder import HepEvents as Builder

__all__ = ["Builder"]
