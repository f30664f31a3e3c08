"""Getting a finished dataset onto the disk and under its name, whole or not at all."""

import contextlib
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hep_datasets.basics.documents import flush_file, flush_to_disk

_SECONDS_BETWEEN_FLUSHES = 0.05


def commit(staged: Path, target: Path) -> None:
    """Renames the folder `staged` to `target`. After a power cut, `target` is whole or absent.

    A dataset that is replaced moves to beside `staged`, to be removed with the scratch files.
    """
    flush_to_disk(staged)
    if target.exists():
        target.rename(staged.with_name(f"replaced-{uuid.uuid4().hex}"))
    staged.rename(target)


@contextlib.contextmanager
def flushed_meanwhile(path: Path) -> Iterator[None]:
    """Has the disk take a file while it is being written, so that `commit` waits for less."""
    is_written = threading.Event()
    path.touch()
    with ThreadPoolExecutor(1) as background:
        flushing = background.submit(_flush_until, is_written, path)
        try:
            yield
        finally:
            is_written.set()
        # The system tells of a failed write only once, so `commit` would not hear of it.
        flushing.result()


def _flush_until(is_written: threading.Event, path: Path) -> None:
    while not is_written.wait(_SECONDS_BETWEEN_FLUSHES):
        flush_file(path)
