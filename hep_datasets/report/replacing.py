"""Writing a file so that a failure leaves the old one as it was."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from hep_datasets.basics.errors import Error
from hep_datasets.basics.scratch import scratch_folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` when the block ends."""
    if path.is_dir():
        raise Error(f"{path}: it is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent, prefix=".report-") as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)
