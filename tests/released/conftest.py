import tarfile
from pathlib import Path

import pytest


def unpacked(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def released(shared, tmp_path_factory):
    """The twelve datasets that commit 5b3024c built from a public NanoAOD file."""
    return unpacked(shared / "released/format-1.tar.xz", tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def golden(tmp_path_factory):
    """Four datasets that commit 5b3024c built from `golden_inputs`, in shards of 15 kB."""
    archive = Path(__file__).with_name("golden-1.tar.xz")
    return unpacked(archive, tmp_path_factory.mktemp("golden"))
