"""The part of the package that knows TFDS."""

# Importing TFDS runs `start_up`, which needs several modules of this folder. So it has to happen
# here, before any of them is half loaded.
import tensorflow_datasets  # noqa: F401
