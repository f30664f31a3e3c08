import os
from pathlib import Path

import pytest

os.environ |= {
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "TF_CPP_MIN_LOG_LEVEL": "2",
}

import tensorflow_datasets as tfds

import hep_datasets  # noqa: F401

tfds.disable_progress_bar()


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files."""
    folder = Path(
        os.environ.get("HEP_DATASETS_SHARED", Path(__file__).parents[2] / "shared")
    ).resolve()
    if not (folder / "samples").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the public test files are not in {folder}; set HEP_DATASETS_SHARED")
    return folder


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, with a data directory of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "data"))
