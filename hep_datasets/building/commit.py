"""Getting a finished dataset onto the disk and under its name, whole or not at all."""

import contextlib
import ctypes
import os
import sys
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

from hep_datasets.basics.documents import flush_to_disk

_SECONDS_BETWEEN_REQUESTS = 0.05
_SYNC_FILE_RANGE_WRITE = 2


def commit(staged: Path, target: Path) -> None:
    """Renames the folder `staged` to `target`. After a power cut, `target` is whole or absent.

    A dataset that is replaced moves to beside `staged`, to be removed with the scratch files.
    """
    flush_to_disk(staged)
    if target.exists():
        target.rename(staged.with_name(f"replaced-{uuid.uuid4().hex}"))
    staged.rename(target)


@contextlib.contextmanager
def written_out_meanwhile(path: Path) -> Iterator[None]:
    """Has the disk take a file while it is being written, so that `commit` waits for less.

    This only asks the system to start. An `fsync` in the background would do more, but it would
    also be the one to learn of a failed write, and `commit` then would not.
    """
    if sys.platform != "linux":
        yield
        return
    path.touch()
    descriptor = os.open(path, os.O_RDONLY)
    is_written = threading.Event()
    threading.Thread(target=_write_out, args=(descriptor, is_written), daemon=True).start()
    try:
        yield
    finally:
        is_written.set()


def _write_out(descriptor: int, is_written: threading.Event) -> None:
    sync_file_range = ctypes.CDLL(None).sync_file_range
    from_start = to_end = ctypes.c_int64(0)
    is_last_request = False
    while not is_last_request:
        is_last_request = is_written.wait(_SECONDS_BETWEEN_REQUESTS)
        sync_file_range(descriptor, from_start, to_end, _SYNC_FILE_RANGE_WRITE)
    os.close(descriptor)
