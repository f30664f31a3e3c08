"""The part of the package that knows TFDS. Importing it registers the six formats."""

# TFDS comes first, so that its import hooks have run before any module below is half loaded.
import tensorflow_datasets  # noqa: F401

from tfds_adapters.bridge import adapters, patch

patch.install()
for _adapter in adapters.BUILT_IN:
    patch.add_format(_adapter)
