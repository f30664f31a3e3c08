"""Writing a file so that a failure leaves the old one as it was."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hep_datasets.basics.errors import Error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` when the block ends."""
    if path.is_dir():
        raise Error(f"{path}: it is a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".report-") as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)
