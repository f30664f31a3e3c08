"""What the two packages show of themselves."""

import pytest

import hep_datasets
import tfds_adapters
from support import python


@pytest.mark.parametrize("package", [hep_datasets, tfds_adapters], ids=lambda item: item.__name__)
def test_dir_lists_the_public_names(package):
    assert [name for name in dir(package) if not name.startswith("_")] == sorted(package.__all__)
    assert "__version__" in dir(package)
    assert all(hasattr(package, name) for name in dir(package))


def test_the_version_is_cheap():
    code = "import sys, hep_datasets; print(hep_datasets.__version__, 'numpy' in sys.modules)"
    assert python(code).split() == [tfds_adapters.__version__, "False"]


def test_everything_imports_without_jax():
    code = """
import sys
sys.modules["jax"] = None
from hep_datasets import *
try:
    device_batches(None, 1)
except Error as error:
    print(error)
"""
    assert python(code).startswith("device_batches needs JAX")
